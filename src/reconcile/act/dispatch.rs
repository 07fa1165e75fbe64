//! Runs an agent, or a phase's command.

use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;

use super::actor::Actor;
use crate::agent::{self, Ending, Request};
use crate::config::{Role, Work};
use crate::error::Result;
use crate::gate::{self, Isolation, markers};
use crate::git::{CommitId, Scan};
use crate::process::Job;
use crate::project::backup::Backup;
use crate::project::ledger::Ledger;
use crate::reconcile::action::Dispatch;
use crate::reconcile::describe;
use crate::reconcile::fact::{RunEnded, RunFact};
use crate::reconcile::prompts::Briefing;
use crate::{files, text};

impl Actor<'_> {
    pub(super) fn dispatch(&mut self, dispatch: &Dispatch) -> Result<RunFact> {
        let workspace = self.workspace()?;
        let dir = workspace.git.dir();
        let number = self.state.next_run_number();
        self.desired.task.copy_into(&dir)?;
        self.store.prune_runs(number)?;
        let stash = if self.scan()?.has_stash() {
            self.git.commit_of("refs/stash")?
        } else {
            None
        };
        let started = Instant::now();
        if self.state.history.runs.is_empty()
            && let Some(warning) = describe::warnings::of_base(self.state, self.found()?)
        {
            self.control.warn(warning);
        }
        let run_dir = self.store.run_dir(number);
        let backup = self
            .state
            .placement
            .is_in_place()
            .then(|| Backup::of(&self.git));
        if let Some(backup) = &backup {
            backup.make(self.project, &self.git)?;
        }
        let outcome = match dispatch.role() {
            Some(role) => self.run_agent(dispatch, role, &dir, &run_dir),
            None => self.run_command(dispatch, &dir, &run_dir),
        };
        match backup.map(|backup| backup.restore_if_lost(self.project, &self.desired.task)) {
            Some(Ok(true)) => self
                .control
                .warn("that run removed the task's own files; they are put back"),
            Some(Err(error)) => self.control.warn(error.to_string()),
            _ => {}
        }
        let outcome = outcome?;
        if let Some(refused) = &outcome.refused_write {
            self.control.warn(refused);
        }
        self.control
            .emit(outcome.ending.event(dispatch.label().to_owned(), started));

        // The run has happened and its cost has to be recorded, so nothing from here on may fail the action.
        if let Some(stash) = stash {
            self.warn_if_lost(&stash);
        }
        let after = self.scan_after_run();
        if let Err(error) = self.keep_documents(dispatch, &outcome.ending) {
            self.control.warn(error.to_string());
        }
        let mut marked = None;
        if self.has_markers(dispatch, &outcome.ending) {
            marked = after.as_ref().map(|after| after.tree.clone());
        }
        self.left = after;
        Ok(RunFact::Ended(Box::new(RunEnded {
            dispatch: dispatch.clone(),
            disk_is_full: matches!(&outcome.ending, Ending::Failed(why) if gate::disk_is_full(&dir, why)),
            outcome,
            marked,
            at: Timestamp::now(),
            backoff: self.desired.config.backoff,
            jitter_seed: fastrand::u64(..),
        })))
    }

    /// All worktrees share one stash. The user may have popped it meanwhile, so it is not simply put back.
    fn warn_if_lost(&self, stash: &CommitId) {
        if self
            .git
            .run(&["stash", "list", "--format=%H"])
            .is_ok_and(|all| !all.contains(&**stash))
        {
            self.control.warn(format!(
                "your latest stash went during that run; if that was not you, `git stash store {stash}` restores it"
            ));
        }
    }

    /// `None` if the run has broken the workspace, which the next pass deals with.
    fn scan_after_run(&self) -> Option<Scan> {
        let workspace = self
            .workspace()
            .ok()
            .filter(|workspace| self.is_intact(workspace))?;
        if self.state.placement.is_in_place() {
            workspace.scan().ok()
        } else {
            workspace.scan_and_refresh().ok()
        }
    }

    /// The next generation is told how the documents differ from those that were implemented.
    fn keep_documents(&self, dispatch: &Dispatch, ending: &Ending) -> Result<()> {
        let has_finished =
            matches!(ending, Ending::Finished(_)) && ending.blocked_reason().is_none();
        if dispatch.role() == Some(Role::Implement) && has_finished {
            files::write_json(
                &self.store.implemented_file(),
                &self.desired.documents.redacted(),
            )?;
        }
        Ok(())
    }

    fn variables(&self, dispatch: &Dispatch, dir: &Path) -> Result<Vec<(String, String)>> {
        let isolation = Isolation::of(self.project, self.workspace()?)?;
        isolation.secure(&self.desired.config.gates)?;
        let task = Some(&self.desired.task);
        let mut variables = agent::variables(
            task,
            dir,
            &dispatch.phase.name,
            dispatch.role(),
            dispatch.count.number,
        );
        variables.extend(isolation.variables());
        Ok(variables)
    }

    fn run_agent(
        &self,
        dispatch: &Dispatch,
        role: Role,
        dir: &Path,
        run_dir: &Path,
    ) -> Result<agent::Outcome> {
        let config = &self.desired.config;
        let agent = &config.agents[dispatch.agent.as_ref().unwrap_or(&dispatch.phase.agent)];
        let resume = self
            .state
            .conversation_for(dispatch.label(), Some(&agent.name));
        let briefing = Briefing {
            project: self.project,
            desired: self.desired,
            state: self.state,
            workspace: Some((self.workspace()?, self.found()?)),
        };
        let is_confined = self.observed.is_confined;
        let prompt = briefing.for_run(dispatch, role, resume.is_some(), is_confined)?;
        let resumed = if resume.is_some() { ", resumed" } else { "" };
        self.control
            .emit(dispatch.started(format!("{}{resumed}", agent.name)));
        let request = Request {
            agent,
            access: agent::Access::Work,
            root: &self.project.root,
            dir,
            run_dir,
            prompt: &prompt,
            resume,
            tools: &dispatch.phase.tools,
            timeout: dispatch.phase.timeout,
            budget_usd: self.state.total_usage().dollars_left(config.limits),
            env: self.variables(dispatch, dir)?,
            sandbox: self.sandbox()?,
            is_in_pod: self.desired.options.in_pod,
            control: self.control,
        };
        let outcome = agent::run(&request)?;
        let number = Some(self.state.next_run_number());
        let row = outcome
            .usage
            .as_row(Timestamp::now(), &self.desired.task.name, number);
        if let Err(error) = Ledger(self.project).add_agent_run(&row) {
            self.control
                .warn(format!("this run is missing from the ledger: {error}"));
        }
        if matches!(outcome.ending, Ending::Finished(_)) {
            if config.limits.daily_usd.is_some() && outcome.usage.cost_usd.is_none() {
                self.control.warn(format!(
                    "{} reports no cost, so limits.daily_usd does not count it",
                    agent.name
                ));
            }
            if config.limits.cost_usd.is_some() && outcome.usage.cost_usd.is_none() {
                self.control.warn(format!(
                    "{} reports no cost, so limits.cost_usd cannot stop it",
                    agent.name
                ));
            }
            if config.limits.tokens.is_some() && outcome.usage.tokens() == 0 {
                self.control.warn(format!(
                    "{} reports no tokens, so limits.tokens cannot stop it",
                    agent.name
                ));
            }
        }
        Ok(outcome)
    }

    fn run_command(
        &self,
        dispatch: &Dispatch,
        dir: &Path,
        run_dir: &Path,
    ) -> Result<agent::Outcome> {
        let command = match &dispatch.phase.work {
            Work::Run(command) => command,
            Work::Agent(_) | Work::Deliver => "",
        };
        self.control
            .emit(dispatch.started(format!("`{}`", text::one_line(command, 80))));
        let mut job = Job::shell(command, dir, dispatch.phase.timeout);
        for (name, value) in self.variables(dispatch, dir)? {
            job.set(&name, value);
        }
        let sandbox = self.sandbox()?;
        sandbox.confine(&mut job)?;
        let finished = job.run(&run_dir.join("output.log"), self.control)?;
        let mut refused_write = None;
        if sandbox.is_active() {
            refused_write = crate::sandbox::refused_write(&finished.output());
        }
        let ending = if finished.exit.ok() {
            Ending::Finished(finished.output())
        } else {
            Ending::Failed(text::one_line(
                &format!("{} {}", finished.exit, text::tail(&finished.output(), 250)),
                300,
            ))
        };
        Ok(agent::Outcome {
            ending,
            usage: agent::Usage::default(),
            conversation: None,
            refused_write,
        })
    }

    /// Whether markers stand in for gates, and the agent gave them all.
    fn has_markers(&self, dispatch: &Dispatch, ending: &Ending) -> bool {
        let Ending::Finished(message) = ending else {
            return false;
        };
        if !dispatch.phase.until_verified
            || !self.desired.config.gates.is_empty()
            || ending.blocked_reason().is_some()
        {
            return false;
        }
        // A manifest that has been broken since is reported when the next prompt is built.
        let Ok(wanted) = markers::of(self.project, &self.desired.task) else {
            return false;
        };
        let missing = markers::missing(&wanted, message);
        if !missing.is_empty() {
            self.control
                .note(format!("markers missing: {}", missing.join(", ")));
        }
        missing.is_empty()
    }
}
