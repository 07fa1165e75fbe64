//! One action: its intent is recorded, it is performed, and its fact is applied.

use jiff::Timestamp;

use super::Session;
use crate::agent;
use crate::error::{Cause, Result};
use crate::outcome::Outcome;
use crate::project::ledger::Ledger;
use crate::proof::CriterionRow;
use crate::reconcile::act::{self, Context};
use crate::reconcile::action::Action;
use crate::reconcile::desired::Mode;
use crate::reconcile::fact::{Fact, RunFact};
use crate::reconcile::observe::Observation;
use crate::reconcile::state::State;
use crate::reconcile::{decide, describe, inbox, prompts};

impl Session<'_> {
    pub(super) fn carry_out(&mut self, action: &Action, observation: Observation) -> Result<()> {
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
                self.held.apply(Fact::Failed(Outcome::of_error(
                    &error,
                    decide::reason_for_failing(action),
                )));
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
    pub(super) fn acknowledge_last_change(&mut self) -> Result<()> {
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
    pub(super) fn book_unaccounted_run(&mut self) {
        if let Some(run) = self.state().unaccounted_run()
            && let Some(usage) = agent::usage_so_far(&self.held.store.run_dir(run.number))
        {
            let ledger = Ledger(self.project);
            let row = usage.as_row(run.started, &self.desired.task.name, Some(run.number));
            // The controller may have been killed between writing that row and the state.
            let mut booked = ledger
                .agent_runs(run.started - jiff::SignedDuration::from_secs(1))
                .into_iter();
            if !booked.any(|old| old.task == row.task && old.run == row.run)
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
