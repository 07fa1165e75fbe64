//! Runs an agent, or a phase's command.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;

use super::{Session, View, prompts};
use crate::agent::{self, Conversation, Ending, Request};
use crate::config::{Role, Work};
use crate::error::Result;
use crate::event::Event;
use crate::gate::{self, GateStatus, markers};
use crate::git::{Scan, Workspace};
use crate::process::Job;
use crate::reconcile::decide::Dispatch;
use crate::reconcile::guard;
use crate::reconcile::transition::Ended;
use crate::{context, files, text};

/// File times come from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_millis(4);

impl Session<'_> {
    pub(super) fn dispatch(
        &mut self,
        dispatch: &Dispatch,
        (workspace, sight): View,
        before: &Scan,
    ) -> Result<()> {
        let resume = self
            .state
            .conversations
            .get(dispatch.label())
            .filter(|old| Some(&old.agent) == dispatch.agent.as_ref())
            .cloned();
        let prompt = dispatch
            .role()
            .map(|role| self.prompt(dispatch, role, resume.is_some(), (workspace, sight)))
            .transpose()?;
        self.desired.task.copy_into(&workspace.git.dir())?;
        self.state.guarded = self
            .state
            .is_in_place()
            .then(|| guard::configuration(self.project, &self.desired.task));
        let number = self.state.begin(dispatch, Timestamp::now());
        self.save()?;
        self.store.prune_runs(number)?;
        let (phase, run_dir) = (dispatch.label().to_owned(), self.store.run_dir(number));
        let runner = match (&dispatch.phase.work, &dispatch.agent) {
            (Work::Run(command), _) => format!("`{}`", text::one_line(command, 80)),
            (_, agent) => {
                format!(
                    "{}{}",
                    agent.as_deref().unwrap_or_default(),
                    if resume.is_some() { ", resumed" } else { "" }
                )
            }
        };
        self.control.emit(Event::RunStarted {
            phase: phase.clone(),
            round: dispatch.round_text(),
            runner,
        });
        let (started, started_at) = (Instant::now(), SystemTime::now() - CLOCK_SLACK);
        let stash = before
            .has_stash()
            .then(|| self.git.commit_of("refs/stash"))
            .flatten();
        let outcome = match &dispatch.phase.work {
            Work::Run(command) => self.run_command(dispatch, command, workspace, &run_dir),
            _ => self.run_agent(
                dispatch,
                &prompt.unwrap_or_default(),
                resume.as_ref(),
                workspace,
                &run_dir,
            ),
        };
        let outcome = outcome.or_else(|error| {
            self.state.abandon();
            self.save().and(Err(error))
        })?;
        self.control.emit(outcome.ending.event(phase, started));
        // All worktrees share one stash. The user may have popped it meanwhile, so it is not simply put back.
        if let Some(lost) = stash.filter(|stash| {
            !self
                .git
                .query(&["stash", "list", "--format=%H"])
                .is_some_and(|all| all.contains(stash))
        }) {
            self.control.warn(format!(
                "your latest stash went during that run; if that was not you, `git stash store {lost}` restores it"
            ));
        }
        let after = self.scan_after_run(workspace);
        if sight.gates.with(GateStatus::Failed).next().is_some()
            && after
                .as_ref()
                .is_none_or(|after| workspace.ignored_files_changed(after, started_at))
        {
            gate::Store::forget_failures(&workspace.evidence)?;
        }
        let is_marked = self.has_markers(dispatch, &outcome.ending)?;
        let marked = after
            .as_ref()
            .filter(|_| is_marked)
            .map(|after| after.tree.clone());
        let left_tree = after.as_ref().map(|after| after.tree.clone());
        self.left = after.map(|after| (workspace.clone(), after));
        self.state.end(
            dispatch,
            Ended {
                outcome,
                marked,
                at: Timestamp::now(),
                jitter_seed: fastrand::u64(..),
            },
            &self.desired.config,
        );
        std::thread::scope(|scope| {
            // The next pass asks this first, and git can work it out while we wait for the disk.
            scope.spawn(|| {
                workspace
                    .point
                    .as_ref()
                    .zip(left_tree)
                    .map(|(point, tree)| workspace.git.changes(point, &tree))
            });
            self.save()
        })?;
        if dispatch.role() == Some(Role::Implement)
            && self.state.done.contains(&dispatch.phase.name)
        {
            files::write_json(
                &self.store.implemented_file(),
                &self.desired.documents.redacted(),
            )?;
        }
        Ok(())
    }

    /// `None` if the run has broken the workspace, which the next pass deals with.
    fn scan_after_run(&self, workspace: &Workspace) -> Option<Scan> {
        let scan = if self.state.is_in_place() {
            Workspace::scan
        } else {
            Workspace::scan_and_refresh
        };
        self.is_intact(workspace)
            .then(|| scan(workspace).ok())
            .flatten()
    }

    fn prompt(&self, dispatch: &Dispatch, role: Role, resumes: bool, view: View) -> Result<String> {
        let mut situation = prompts::situation(
            self.project,
            &self.desired,
            &self.state,
            &dispatch.phase,
            role,
            Some(view),
        )?;
        prompts::add_purpose(&mut situation, dispatch, &self.desired, &self.state, view.1);
        if resumes {
            return context::follow_up(self.project, &situation);
        }
        Ok(context::build(
            self.project,
            &self.desired.task,
            role,
            self.desired.config.budgets,
            &situation,
        )?
        .text)
    }

    fn variables(&self, dispatch: &Dispatch, dir: &Path) -> Vec<(&'static str, String)> {
        agent::variables(
            Some(&self.desired.task),
            dir,
            &dispatch.phase.name,
            dispatch.role(),
            dispatch.round,
        )
    }

    fn run_agent(
        &self,
        dispatch: &Dispatch,
        prompt: &str,
        resume: Option<&Conversation>,
        workspace: &Workspace,
        run_dir: &Path,
    ) -> Result<agent::Outcome> {
        let (config, dir) = (&self.desired.config, workspace.git.dir());
        let request = Request {
            agent: &config.agents[dispatch.agent.as_ref().unwrap_or(&dispatch.phase.agent)],
            access: agent::Access::Work,
            root: &self.project.root,
            dir: &dir,
            run_dir,
            prompt,
            resume,
            tools: &dispatch.phase.tools,
            timeout: dispatch.phase.timeout,
            budget_usd: self.state.total_usage().dollars_left(config.limits),
            env: self.variables(dispatch, &dir),
        };
        let outcome = agent::run(&request, &self.control)?;
        if matches!(outcome.ending, Ending::Finished(_)) {
            let unmeasured = [
                (
                    config.limits.cost_usd.is_some() && outcome.usage.cost_usd.is_none(),
                    "cost",
                    "cost_usd",
                ),
                (
                    config.limits.tokens.is_some() && outcome.usage.tokens() == 0,
                    "tokens",
                    "tokens",
                ),
            ];
            for (_, what, key) in unmeasured.into_iter().filter(|(applies, ..)| *applies) {
                self.control.warn(format!(
                    "{} reports no {what}, so limits.{key} cannot stop it",
                    request.agent.name
                ));
            }
        }
        Ok(outcome)
    }

    fn run_command(
        &self,
        dispatch: &Dispatch,
        command: &str,
        workspace: &Workspace,
        run_dir: &Path,
    ) -> Result<agent::Outcome> {
        let dir = workspace.git.dir();
        let mut job = Job::shell(
            command,
            &dir,
            dispatch.phase.timeout,
            run_dir.join("output.log"),
        );
        self.variables(dispatch, &dir)
            .into_iter()
            .for_each(|(name, value)| job.set(name, value));
        let finished = job.run(&self.control)?;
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
        })
    }

    /// Whether markers decide, and the agent gave them all.
    fn has_markers(&self, dispatch: &Dispatch, ending: &Ending) -> Result<bool> {
        let Ending::Finished(message) = ending else {
            return Ok(false);
        };
        if !dispatch.phase.until_verified
            || !self.desired.config.gates.is_empty()
            || ending.blocked_reason().is_some()
        {
            return Ok(false);
        }
        let wanted = markers::of(self.project, &self.desired.task)?;
        let missing = markers::missing(&wanted, message);
        if !missing.is_empty() {
            self.control
                .note(format!("markers missing: {}", missing.join(", ")));
        }
        Ok(missing.is_empty())
    }
}
