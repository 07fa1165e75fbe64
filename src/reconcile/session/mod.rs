//! One command's work on one task, under that task's locks: it turns the loop, and asks `decide` whatever is a choice.
//!
//! An action's intent is on disk before the action touches anything. Its fact is saved before the next action that
//! could not be repeated, so a crash at any moment costs at most the action that was under way.

mod carry_out;

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::act::claim_of;
use super::action::{Action, Stop};
use super::decide::team::{self, AfterCommand};
use super::decide::{self, decide};
use super::desired::{Desired, Mode, Options, Venue};
use super::fact::{ClusterFact, DeliveryFact, Fact, RunFact};
use super::observe::{Observation, Observer};
use super::state::{Reported, State};
use super::status::Status;
use super::store::{EventLog, Held, TaskStore};
use super::{describe, inbox, locks, mirror};
use crate::config::Layers;
use crate::error::Result;
use crate::event::Event;
use crate::git::{Git, Heartbeat};
use crate::outcome::{Outcome, Reason, TaskState};
use crate::process::{Control, sweep};
use crate::project::Project;
use crate::project::ledger::{Ledger, MarkKind};

/// How long the processes of a killed controller get to end by themselves.
const PATIENCE: Duration = Duration::from_secs(5);

/// One task, locked, with the loop that works on it.
pub struct Session<'a> {
    pub project: &'a Project,
    layers: &'a Layers,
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

pub enum Opening<'a> {
    Open(Box<Session<'a>>),
    /// Another process has the task, as this status says.
    Locked(Box<Status>),
}

impl<'a> Session<'a> {
    pub fn open(
        project: &'a Project,
        layers: &'a Layers,
        dir: &Path,
        options: &Options,
        control: &Control,
    ) -> Result<Opening<'a>> {
        let locked = |outcome| {
            Ok(Opening::Locked(Box::new(describe::stored(
                project, dir, outcome,
            ))))
        };
        let desired = Desired::load(project, layers, dir, options)?;
        let store = TaskStore::new(project, &desired.task.name);
        let Some(mut held) = store.hold()? else {
            return locked(locks::task_is_held());
        };
        let log = EventLog::new(store.events_file());
        let control = control.child(&store.owner(), move |event| log.record(event));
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
        Ok(Opening::Open(Box::new(Self {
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
        })))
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
            let action = decide(
                &self.desired,
                self.state(),
                &observation.observed,
                Timestamp::now(),
            );
            tracing::debug!(task = self.desired.task.name, "decided: {action:?}");
            let status = describe::status(
                self.project,
                &self.desired,
                self.state(),
                &observation,
                &action,
            );
            let options = &self.desired.options;
            let changes_files = matches!(action, Action::Discard);
            if options.mode != Mode::Work
                && (!decide::is_only_a_look(&action)
                    || (options.mode == Mode::DryLook && changes_files))
            {
                return Ok(Some(status));
            }
            match action {
                Action::Delegate => return Ok(None),
                Action::Stop(stop) => return self.stop(stop, status).map(Some),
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
    pub fn close(mut self, result: Result<Status>) -> Result<Status> {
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
        self.desired = Desired::load(
            self.project,
            self.layers,
            &self.desired.task.dir,
            &self.desired.options,
        )?;
        Ok(())
    }

    /// Carries out what people have asked for since the last turn.
    pub fn take_steering(&mut self) -> Result<()> {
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
        let stop = Stop {
            outcome,
            awaited: None,
        };
        let action = Action::Stop(stop.clone());
        let status = describe::status(
            self.project,
            &self.desired,
            self.state(),
            &Observation::default(),
            &action,
        );
        self.stop(stop, status)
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
        self.desired
            .options
            .pauses
            .exchange(&mut faults, &self.desired.config, Timestamp::now());
        self.held.apply(Fact::Run(RunFact::PausesShared(faults)));
    }

    fn report(&mut self, status: &Status) {
        let phases = status
            .phases
            .iter()
            .map(|phase| (phase.name.to_string(), phase.done))
            .collect();
        self.control.emit(Event::Progress {
            phases,
            cost_usd: status.usage.cost_usd,
        });
        self.held.apply(Fact::Reported(Reported {
            phase: status.phase.clone(),
            conditions: status.conditions.clone(),
            has_converged: status.state == TaskState::Converged,
            rest: status
                .reason
                .map(|reason| Outcome::new(reason, &status.message)),
            fixed_tests: status
                .evidence
                .tests
                .iter()
                .filter(|_| status.owner.is_some())
                .flat_map(|tests| tests.fixed.clone())
                .collect(),
            has_delivered_all: decide::has_delivered_all(
                &self.desired,
                self.state(),
                status.tree.as_ref(),
            ),
            has_inherited_failures: !status.evidence.inherited.is_empty(),
            proof: status.evidence.proof,
            proof_reason: status.evidence.proof_reason.clone(),
            criteria: status.evidence.criteria.clone(),
            reach: status.evidence.reach.clone(),
            mutants: status.evidence.mutants.clone(),
            hunks: status
                .evidence
                .hunks
                .iter()
                .filter(|hunk| hunk.is_open())
                .take(100)
                .cloned()
                .collect(),
            unproven: status.evidence.unproven.clone(),
            entries: status.evidence.entries.clone(),
        }));
    }

    fn stop(&mut self, Stop { outcome, .. }: Stop, status: Status) -> Result<Status> {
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
        let run = status
            .runs
            .iter()
            .find(|run| run.role == Some(crate::config::Role::Implement));
        if let Some(agent) = run
            .and_then(|run| run.agent.as_ref())
            .filter(|_| status.race.is_empty())
        {
            Ledger(self.project).mark(
                &status.task,
                kind,
                agent,
                self.state().total_usage().cost_usd,
            );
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
}

impl Session<'_> {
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
}
