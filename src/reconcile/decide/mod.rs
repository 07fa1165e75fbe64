//! The rules: given what is desired and what is observed, the one thing to do next. No I/O, clock or randomness.

mod action;
mod delivery;

use jiff::Timestamp;

use super::dependencies::Start;
use super::desired::Desired;
use super::observe::{Observed, Sight};
use super::outcome::{Outcome, Reason};
use super::protection;
use super::state::State;
use crate::agent::provider::Choice;
use crate::config::{Limits, Phase, Role, Work};
pub use action::{Action, Dispatch, Drift, Purpose};

use crate::project::Lifecycle;
use crate::text;

/// `Err` is the action that has to come first; `Ok` lets the next rule speak.
type Step<T = ()> = Result<T, Action>;

pub fn decide(desired: &Desired, state: &State, observed: &Observed, now: Timestamp) -> Action {
    let converge = || {
        is_open(desired, state, observed)?;
        let may_poll =
            !state.command.has_polled && !state.command.no_push && desired.config.delivery.push;
        match &observed.start {
            Start::Waits(_) if may_poll => return Err(Action::Poll),
            Start::Waits(why) => return stop(Reason::Dependency, why),
            _ if may_poll && state.pushed.is_some() && state.flight.is_none() => {
                return Err(Action::Poll);
            }
            _ => {}
        }
        let sight = observed.sight.as_ref().ok_or(Action::Prepare)?;
        is_acknowledged(desired, state, sight)?;
        state
            .halt
            .clone()
            .map_or(Ok(()), |halt| Err(Action::Stop(halt)))?;
        Pass {
            desired,
            state,
            sight,
            now,
        }
        .walk()
    };
    match converge().map_or_else(|action| action, Action::Stop) {
        action @ (Action::Prepare
        | Action::Acknowledge(_)
        | Action::RunGates
        | Action::Poll
        | Action::Complete
        | Action::Stop(_)) => action,
        _ if state.is_hand_edited => Action::Stop(Outcome::new(
            Reason::Suspended,
            "the worktree was edited by hand, so only its gates were run",
        )),
        action => action,
    }
}

fn stop<T>(reason: Reason, message: impl Into<String>) -> Step<T> {
    Err(Action::Stop(Outcome::new(reason, message)))
}

fn is_open(desired: &Desired, state: &State, observed: &Observed) -> Step {
    if let Some(site) = state.site.as_ref().filter(|_| state.merged) {
        let is_delivered =
            |phase: &Phase| phase.work == Work::Deliver && state.done.contains(&phase.name);
        let is_behind = state.seen.documents != desired.generation
            || (state.generation > 1 && !desired.config.phases.iter().any(is_delivered));
        let left_out = if is_behind {
            ", without the latest edits to the task's documents; those need a new task"
        } else {
            ""
        };
        return stop(
            Reason::Merged,
            format!("merged into {}{left_out}", site.base),
        );
    }
    if observed.merged {
        return Err(Action::Complete);
    }
    // Once a task is started its `status` is only our mirror, which an agent may have scribbled on.
    match desired.task.lifecycle() {
        Lifecycle::Completed if state.site.is_none() || desired.task.is_archived() => stop(
            Reason::Completed,
            "the task is marked as completed; nothing was run or verified here",
        ),
        Lifecycle::Rejected if state.site.is_none() => stop(
            Reason::Rejected,
            format!(
                "the requirement was rejected; see {}/REJECTED.md",
                desired.task.path
            ),
        ),
        _ if !observed.configuration_edit.is_empty() => stop(
            Reason::ProtectedChange,
            "trellis's configuration changed during an agent's run, which needs approval",
        ),
        _ if desired.config.suspend => stop(Reason::Suspended, "the task is suspended"),
        _ => state
            .command
            .blocked
            .clone()
            .map_or(Ok(()), |blocked| Err(Action::Stop(blocked))),
    }
}

fn is_acknowledged(desired: &Desired, state: &State, sight: &Sight) -> Step {
    let drift = if state.flight.is_some() {
        Drift::OwnRun
    } else if state.seen.documents != desired.generation {
        Drift::Documents
    } else if state.seen.gates != desired.gates {
        Drift::Gates
    } else if state.seen.tree != sight.tree || sight.has_moved_from(state) {
        Drift::Code
    } else {
        return Ok(());
    };
    Err(Action::Acknowledge(drift))
}

struct Pass<'a> {
    desired: &'a Desired,
    state: &'a State,
    sight: &'a Sight,
    now: Timestamp,
}

impl Pass<'_> {
    fn walk(&self) -> Step<Outcome> {
        let config = &self.desired.config;
        self.is_merged_in()?;
        self.is_answered()?;
        for (index, phase) in config.phases.iter().enumerate() {
            let later = &config.phases[index + 1..];
            if phase.work == Work::Deliver {
                self.is_proven(&config.repair, &[])?;
                self.has_run_clean()?;
                self.is_approved(phase)?;
                self.is_delivered(Some(phase))?;
                self.fits_base()?;
            } else if phase.until_verified {
                self.is_reviewed(phase)?;
                self.is_proven(phase, later)?;
            } else if !self.is_done(phase) {
                self.is_approved(phase)?;
                return self.attempt(phase, None);
            }
            if self.desired.options.until.as_ref() == Some(&phase.name)
                && !later.iter().all(|phase| self.is_done(phase))
            {
                return stop(
                    Reason::UntilReached,
                    format!("stopped after {}, as asked", phase.name),
                );
            }
        }
        self.is_proven(&config.repair, &[])?;
        self.has_run_clean()?;
        Ok(match config.gates.len() {
            0 => Outcome::new(
                Reason::MarkersOnly,
                "unverified: there are no gates, so only the agent's word says it works",
            ),
            gates => {
                let tree = text::short(&self.sight.tree);
                Outcome::new(
                    Reason::Verified,
                    format!("{} passed on tree {tree}", text::count(gates, "gate")),
                )
            }
        })
    }

    fn is_done(&self, phase: &Phase) -> bool {
        self.state.done.contains(&phase.name)
    }

    fn is_unchanged(&self) -> bool {
        self.state
            .site
            .as_ref()
            .is_some_and(|site| site.point_tree == self.sight.tree)
    }

    fn limits(&self) -> Limits {
        self.desired.config.limits
    }

    /// What stands between this tree and a pass.
    fn failure(&self) -> Step<Option<String>> {
        if self.desired.config.gates.is_empty() {
            let marked = self.state.marked.as_ref() == Some(&self.sight.tree);
            return Ok(
                (!marked).then(|| "the completion markers were not given for this code".to_owned())
            );
        }
        if !self.sight.gates.is_complete() {
            return Err(Action::RunGates);
        }
        let clean = protection::clean_pass(self.desired, self.state, self.sight)
            .filter(|report| !report.passed());
        let on_fresh_checkout =
            clean.map(|report| format!("on a fresh checkout, {}", report.failure()));
        Ok((!self.sight.gates.passed())
            .then(|| self.sight.gates.failure())
            .or(on_fresh_checkout))
    }

    /// The first round runs even when the gates pass, since it reviews against the specs.
    fn is_reviewed(&self, phase: &Phase) -> Step {
        if self.is_done(phase) {
            return Ok(());
        }
        self.is_approved(phase)?;
        match self.failure()? {
            Some(failure) => self.ladder(phase, failure),
            None => self.attempt(phase, None),
        }
    }

    /// The gates pass on this very tree, and it holds a change unless a `later` phase may yet make one.
    fn is_proven(&self, repair: &Phase, later: &[Phase]) -> Step {
        if let Some(failure) = self.failure()? {
            return self.ladder(repair, failure);
        }
        let may_change = |p: &Phase| {
            matches!(p.work, Work::Agent(Role::Implement) | Work::Run(_)) && !self.is_done(p)
        };
        if self.is_unchanged() && !later.iter().any(may_change) {
            return stop(
                Reason::NoChange,
                "the files are as they were at the start, so there is nothing to deliver",
            );
        }
        self.is_unweakened(repair)
    }

    /// Check rounds up to the cap, then debug, then a stall.
    fn ladder<T>(&self, phase: &Phase, failure: String) -> Step<T> {
        let (counts, limits, rounds) = (
            &self.state.counts,
            self.limits(),
            self.state.attempts(&phase.name),
        );
        let faced = (self.sight.tree.clone(), failure.clone());
        // What the latest round began with is what the one before it ended with.
        let is_stuck =
            rounds >= 2 && counts.last_failure.is_none() && counts.faced.last() == Some(&faced);
        if rounds < limits.iterations && !is_stuck && !counts.escalated {
            return self.attempt(phase, Some(failure));
        }
        if counts.debug < limits.debug {
            let phase = Phase {
                timeout: limits.debug_timeout,
                ..phase.clone()
            };
            return self.dispatch(
                Dispatch::new(
                    &phase,
                    Purpose::Debug,
                    counts.debug,
                    limits.debug,
                    Some(failure),
                ),
                rounds,
            );
        }
        self.is_drafted()?;
        let spent = format!(
            "{} and {}",
            text::count(rounds, "check round"),
            text::count(counts.debug, "debug round")
        );
        match &counts.last_failure {
            Some(why) => stop(
                Reason::AgentFailed,
                format!("{failure} after {spent}; the last run failed: {why}"),
            ),
            None => stop(
                Reason::IterationsExhausted,
                format!("{failure} after {spent}"),
            ),
        }
    }

    fn attempt<T>(&self, phase: &Phase, failure: Option<String>) -> Step<T> {
        let (spent, cap) = (self.state.attempts(&phase.name), self.limits().iterations);
        if spent >= cap {
            let reason = if matches!(phase.work, Work::Run(_)) {
                Reason::IterationsExhausted
            } else {
                Reason::AgentFailed
            };
            let why = self
                .state
                .counts
                .last_failure
                .as_ref()
                .map(|why| format!(": {why}"))
                .unwrap_or_default();
            return stop(
                reason,
                format!(
                    "{} did not finish in {}{why}",
                    phase.name,
                    text::count(spent, "attempt")
                ),
            );
        }
        self.dispatch(
            Dispatch::new(phase, Purpose::Phase, spent, cap, failure),
            spent,
        )
    }

    fn dispatch<T>(&self, mut dispatch: Dispatch, failures: u32) -> Step<T> {
        if dispatch.role().is_some() {
            if let Some(excess) = self.state.total_usage().excess(self.limits()) {
                return stop(Reason::BudgetExceeded, excess);
            }
            match self.state.command.faults.choose(
                &dispatch.phase.agent,
                &self.desired.config,
                self.now,
            ) {
                Choice::Agent(name) => dispatch.agent = Some(name),
                Choice::Wait { until, why } => return Err(Action::Wait { until, why }),
                Choice::GiveUp(why) => return stop(Reason::RetriesExhausted, why),
            }
        }
        let pause = self.desired.config.backoff.delay(failures, None);
        // A time in the future means that the clock was set back.
        let ended = self
            .state
            .counts
            .last_ended
            .filter(|ended| *ended <= self.now);
        match ended
            .and_then(|ended| ended.checked_add(pause).ok())
            .filter(|until| *until > self.now)
        {
            Some(until) => Err(Action::Wait {
                until,
                why: format!("backoff before {dispatch}"),
            }),
            None => Err(Action::Dispatch(Box::new(dispatch))),
        }
    }
}
