//! One command's work on one task, under that task's locks: it turns the loop, and asks `decide` whatever is a choice.
//!
//! An action's intent is on disk before the action touches anything. Its fact is saved before the next action that
//! could not be repeated, so a crash at any moment costs at most the action that was under way.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::act::{self, Context, claim_of};
use super::action::Action;
use super::decide::team::{self, AfterCommand};
use super::decide::{self, decide};
use super::desired::{Desired, Mode, Options, Venue};
use super::fact::{ClusterFact, DeliveryFact, Fact, RunFact};
use super::observe::{Observation, Observer};
use super::state::State;
use super::status::{Run, Status};
use super::store::{Held, TaskStore};
use super::{describe, inbox, locks, mirror, prompts};
use crate::agent;
use crate::config::{Layers, Role};
use crate::error::{Cause, Result};
use crate::event::Event;
use crate::git::{Git, Heartbeat};
use crate::outcome::{Outcome, Reason, TaskState};
use crate::process::{Control, sweep};
use crate::project::Project;
use crate::project::ledger::{Ledger, MarkKind};
use crate::proof::CriterionRow;

/// How long the processes of a killed controller get to end by themselves.
const PATIENCE: Duration = Duration::from_secs(5);

/// One task, locked, with the loop that works on it.
pub struct Session<'a> {
    pub project: &'a Project,
    pub layers: &'a Layers,
    /// The user's checkout.
    pub git: Git,
    pub control: Control,
    pub desired: Desired,
    held: Held,
    _locks: Vec<File>,
    /// Renews the task's claim while this command holds it.
    heartbeat: Option<Heartbeat>,
    has_checked_manifests: bool,
    /// It has done more than ask for news, so its end is worth an event.
    has_worked: bool,
}

impl<'a> Session<'a> {
    /// Locks the task in `dir`, does `work` on it, and ends the command. If another process has the task, `work` is not
    /// called, and the status has the reason `Locked`.
    pub fn run(
        project: &'a Project,
        layers: &'a Layers,
        dir: &Path,
        options: &Options,
        control: &Control,
        work: impl FnOnce(&mut Self) -> Result<Status>,
    ) -> Result<Status> {
        let locked = |outcome| Ok(describe::stored(project, dir, outcome));
        let desired = Desired::load(project, layers, dir, options)?;
        let store = TaskStore::new(project, &desired.task.name);
        let Some(mut held) = store.hold()? else {
            return locked(locks::task_is_held());
        };
        let control = control.child(&store.owner(), store.event_writer());
        let git = Git::open(&project.root)?
            .with_control(&control)
            .with_remotes(&desired.config);
        let placement = &held.state().placement;
        let in_place = if placement.is_started() {
            placement.is_in_place()
        } else {
            options.venue == Venue::InPlace
        };
        let _locks = match locks::take(&git, &desired.task, held.state(), in_place)? {
            Ok(locks) => locks,
            Err(outcome) => return locked(outcome),
        };
        if !options.is_unattended() {
            store.note(|notes| notes.is_reserved = false)?;
        }
        if held.lock.was_abandoned {
            sweep::end_marked(control.marker(), PATIENCE)?;
            locks::clear_stale(&git, &desired.task.name, held.state())?;
        }
        held.lock.mark_busy()?;
        held.apply(Fact::CommandStarted {
            unattended: options.is_unattended(),
        });
        let mut session = Self {
            project,
            layers,
            git,
            control,
            desired,
            held,
            _locks,
            heartbeat: None,
            has_checked_manifests: false,
            has_worked: false,
        };
        let result = work(&mut session);
        session.close(result)
    }

    pub fn state(&self) -> &State {
        self.held.state()
    }

    /// Runs the loop until the task is at rest. `None` if the rest is for the cluster's executor.
    pub fn converge(&mut self) -> Result<Option<Status>> {
        loop {
            self.book_unaccounted_run();
            self.control.check()?;
            self.take_steering()?;
            self.share_pauses();
            let observation = self.observe()?;
            let (desired, state) = (&self.desired, self.state());
            let action = decide(desired, state, &observation.observed, Timestamp::now());
            tracing::debug!(task = desired.task.name, "decided: {action:?}");
            let status = describe::status(self.project, desired, state, &observation, &action);
            let options = &desired.options;
            let changes_files = matches!(action, Action::Discard);
            if options.mode != Mode::Work
                && (!decide::is_only_a_look(&action)
                    || (options.mode == Mode::DryLook && changes_files))
            {
                return Ok(Some(status));
            }
            match action {
                Action::Delegate => return Ok(None),
                Action::Stop(stop) => return self.stop(stop.outcome, status).map(Some),
                action => {
                    self.report(&status);
                    self.has_worked |= !matches!(action, Action::Poll(_) | Action::Claim { .. });
                    self.carry_out(&action, observation)?;
                    self.keep_claim()?;
                    self.reload()?;
                }
            }
        }
    }

    /// Ends the command, whatever became of it, and returns its result.
    fn close(mut self, result: Result<Status>) -> Result<Status> {
        self.book_unaccounted_run();
        // If this fails, the next command acknowledges the change instead.
        let _ = self.acknowledge_last_change();
        if let Err(error) = self.leave_claim() {
            self.control.warn(format!(
                "the task's claim stays as it is: {}",
                error.message
            ));
        }
        let saved = self.save();
        // After a failure git may have died halfway, so the next command should look.
        let status = result?;
        self.held.lock.mark_idle()?;
        saved.map(|()| status)
    }

    pub fn reload(&mut self) -> Result<()> {
        let Desired { task, options, .. } = &self.desired;
        self.desired = Desired::load(self.project, self.layers, &task.dir, options)?;
        Ok(())
    }

    /// Carries out what people have asked for since the last turn.
    fn take_steering(&mut self) -> Result<()> {
        if self.desired.options.mode == Mode::DryLook {
            return Ok(());
        }
        inbox::carry_out(self.project, &mut self.held, &self.control)
    }

    /// Applies `fact` and saves the state.
    pub fn record(&mut self, fact: Fact) -> Result<()> {
        self.held.apply(fact);
        self.save()
    }

    /// Brings a task in a cluster to rest, for a reason that its executor has found.
    #[cfg(feature = "kubernetes")]
    pub fn rest(&mut self, outcome: Outcome) -> Result<Status> {
        let action = Action::stop(outcome.reason, &outcome.message);
        let nothing = Observation::default();
        let status = describe::status(self.project, &self.desired, self.state(), &nothing, &action);
        self.stop(outcome, status)
    }

    fn observe(&self) -> Result<Observation> {
        Observer {
            project: self.project,
            git: &self.git,
            desired: &self.desired,
            state: self.state(),
        }
        .observe()
    }

    fn share_pauses(&mut self) {
        let mut faults = self.state().command.faults.clone();
        let pauses = &self.desired.options.pauses;
        pauses.exchange(&mut faults, &self.desired.config, Timestamp::now());
        self.held.apply(Fact::Run(RunFact::PausesShared(faults)));
    }

    fn report(&mut self, status: &Status) {
        self.control.emit(Event::Progress {
            phases: status.progress(),
            cost_usd: status.usage.cost_usd,
        });
        let reported = describe::reported(status, &self.desired, self.state());
        self.held.apply(Fact::Reported(reported));
    }

    fn stop(&mut self, outcome: Outcome, status: Status) -> Result<Status> {
        // A command that does not fit the task says nothing about the task.
        if status.state == TaskState::Invalid {
            return Ok(status);
        }
        self.report(&status);
        if decide::is_due_for_journal(self.state(), &outcome)
            && status.owner.is_none()
            && self.project.developer().is_some()
        {
            self.held.apply(Fact::Journaled);
            // The journal is no part of the work, so a failure only warns.
            if let Err(error) =
                mirror::to_journal(self.project, &self.desired, self.state(), &outcome)
            {
                self.control
                    .warn(format!("the journal was not written: {error}"));
            }
        }
        self.held
            .apply(Fact::Cluster(ClusterFact::Rested(Box::new(status.clone()))));
        self.record(Fact::Stopped(outcome))?;
        if self.has_worked {
            self.mark_outcome(&status);
            self.control
                .emit(Event::stopped(status.state, status.reason, &status.message));
        }
        Ok(status)
    }

    /// Credits the agent that has implemented the task with how that has ended.
    fn mark_outcome(&self, status: &Status) {
        let kind = match status.state {
            TaskState::Converged => MarkKind::Converged,
            TaskState::Stalled if status.reason != Some(Reason::Discarded) => MarkKind::Stalled,
            _ => return,
        };
        let implemented = |run: &&Run| run.role == Some(Role::Implement);
        if let Some(run) = status.runs.iter().find(implemented)
            && let Some(agent) = &run.agent
            && status.race.is_empty()
        {
            let cost_usd = self.state().total_usage().cost_usd;
            Ledger(self.project).mark(&status.task, kind, agent, cost_usd);
        }
    }

    /// Writes the state if it has changed, then mirrors it into `task.json`.
    fn save(&mut self) -> Result<()> {
        if self.desired.options.mode == Mode::DryLook {
            return Ok(());
        }
        let state = self.state();
        // Merely waiting to start leaves nothing behind.
        if state.placement.is_started()
            || state.delivery.is_merged()
            || state.command.blocked.is_some()
            || self.held.is_on_disk()
        {
            self.held.save()?;
        }
        if let Some(task) = mirror::to_task_json(self.project, &self.desired, self.held.state())? {
            self.desired.task = task;
        }
        Ok(())
    }

    fn keep_claim(&mut self) -> Result<()> {
        let state = self.state();
        if self.heartbeat.is_some() || !state.command.has_claimed || state.claimed_until.is_none() {
            return Ok(());
        }
        let control = self.control.clone();
        let claim = claim_of(&self.git, &self.desired.task.name)?;
        self.heartbeat = claim.map(|claim| {
            claim.keep(self.desired.config.timing.lease, move || {
                control.warn("another clone has taken this task over, so the work here stops");
                control.cancel();
            })
        });
        Ok(())
    }

    fn leave_claim(&mut self) -> Result<()> {
        self.heartbeat = None;
        let now = Timestamp::now();
        let after = team::claim_after_command(&self.desired, self.state(), now);
        if after == AfterCommand::Leave
            || self.desired.options.mode == Mode::DryLook
            || !team::uses_remote(&self.desired)
        {
            return Ok(());
        }
        let git = self.git.with_control(&self.control.unstoppable());
        let Some(claim) = claim_of(&git, &self.desired.task.name)? else {
            return Ok(());
        };
        let kept = match after {
            AfterCommand::Hold(lease) => claim.take(lease, false)?.is_none().then_some(lease),
            AfterCommand::HoldIdle(lease) => claim.keep_idle(lease)?.is_none().then_some(lease),
            AfterCommand::Release | AfterCommand::Leave => claim.release().map(|()| None)?,
        };
        let until = kept.and_then(|lease| now.checked_add(lease).ok());
        self.held.apply(DeliveryFact::ClaimKept(until).into());
        Ok(())
    }

    /// One action: its intent is recorded, it is performed, and its fact is applied.
    fn carry_out(&mut self, action: &Action, observation: Observation) -> Result<()> {
        if matches!(action, Action::Start { .. }) && self.desired.config.kinship.is_none() {
            for row in CriterionRow::untried(&self.desired.criteria) {
                self.control
                    .note(format!("criterion {}: {}", row.id, row.reading()));
            }
        }
        if matches!(
            action,
            Action::Start { .. }
                | Action::CheckOut { .. }
                | Action::SetUp { .. }
                | Action::Dispatch(_)
        ) {
            self.check_manifests()?;
        }
        let before = self.state().clone();
        match decide::intent_of(action, &observation.observed, Timestamp::now()) {
            Some(intent) => self.record(intent)?,
            // An acknowledgement that is lost is simply made again, so the disk need not be waited for.
            None if matches!(action, Action::Acknowledge { .. }) => {}
            None => self.save()?,
        }
        match self.perform(action, &before, observation) {
            // What an agent did must not be done twice.
            Ok(fact @ Fact::Run(_)) => self.record(fact)?,
            Ok(fact) => self.held.apply(fact),
            // Ctrl-C also reaches git, which then fails for no fault of the machine.
            Err(error) if error.cause == Cause::Environment && self.control.check().is_ok() => {
                let outcome = Outcome::of_error(&error, decide::reason_for_failing(action));
                self.held.apply(Fact::Failed(outcome));
            }
            Err(error) => {
                if matches!(action, Action::Dispatch(_)) {
                    self.held
                        .apply(Fact::Run(RunFact::Stopped(Timestamp::now())));
                }
                self.held.apply(Fact::Interrupted);
                // If only the action was stopped, that was for a person's steering, which the next turn takes up.
                if error.cause != Cause::Interrupted || self.control.check().is_err() {
                    return Err(error);
                }
            }
        }
        if let Some(news) = describe::news(&before, self.state(), action) {
            self.control.note(news);
        }
        Ok(())
    }

    fn perform(
        &mut self,
        action: &Action,
        state: &State,
        Observation { observed, opened }: Observation,
    ) -> Result<Fact> {
        let control = self.control.part();
        let mut context = Context {
            project: self.project,
            git: self.git.with_control(&control),
            control: &control,
            store: &self.held.store,
            desired: &self.desired,
            state,
            observed: &observed,
            opened,
        };
        if let Some(opened) = &mut context.opened {
            opened.workspace.git = opened.workspace.git.with_control(&control);
        }
        let (store, task) = (&self.held.store, &self.desired.task);
        inbox::listening(store, task, action, &control, || {
            act::perform(&context, action)
        })
    }

    /// Takes note of what an action that was cut short has left, so that any later edit is known to be a person's.
    fn acknowledge_last_change(&mut self) -> Result<()> {
        if self.state().intent.is_none() || self.desired.options.mode != Mode::Work {
            return Ok(());
        }
        self.control = self.control.unstoppable();
        self.git = self.git.with_control(&self.control);
        self.reload()?;
        let observation = self.observe()?;
        match decide::last_acknowledgement(&self.desired, self.state(), &observation.observed) {
            Some(action) => self.carry_out(&action, observation),
            None => Ok(()),
        }
    }

    /// A run that was stopped has still cost what it had used by then.
    fn book_unaccounted_run(&mut self) {
        if let Some(run) = self.state().unaccounted_run()
            && let Some(usage) = agent::usage_so_far(&self.held.store.run_dir(run.number))
        {
            let ledger = Ledger(self.project);
            let row = usage.as_row(run.started, &self.desired.task.name, Some(run.number));
            // The controller may have been killed between writing that row and the state.
            let booked = ledger.agent_runs(run.started - jiff::SignedDuration::from_secs(1));
            if !booked
                .iter()
                .any(|old| old.task == row.task && old.run == row.run)
                && self.desired.options.mode != Mode::DryLook
            {
                let _ = ledger.add_agent_run(&row);
            }
            self.held.apply(Fact::Run(RunFact::CutShort(usage)));
        }
    }

    /// Reads every role's context before the first run, so that a bad row costs no agent's time.
    fn check_manifests(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.has_checked_manifests, true) {
            for warning in prompts::check(self.project, &self.desired)? {
                self.control.warn(warning);
            }
        }
        Ok(())
    }
}
