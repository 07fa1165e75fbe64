//! The rules: given what is desired and what is observed, the one thing to do next. No I/O, clock or randomness.
//!
//! Each rule is a function that returns a `Step`, and they speak in the order of `converge` below. The first that has
//! something to do returns it as `Err`, so `?` reads as "and only if there was nothing to do there".

#![expect(
    clippy::result_large_err,
    reason = "`Err` is the decision, which is made once in a turn"
)]

mod admission;
pub mod base;
mod challenge;
mod conduct;
mod delivery;
mod family;
pub mod landing;
mod parts;
mod phases;
pub mod race;
pub mod rounds;
pub mod steering;
pub mod team;
#[cfg(test)]
pub mod tests;
mod turn;
mod verdict;
pub mod wake;
mod workspace;

use jiff::Timestamp;

use super::action::{Action, Purpose};
use super::desired::{Desired, Venue};
use super::observed::Observed;
use super::state::State;
use crate::config::{Phase, PhaseName, Role, SandboxMode, Work};
use crate::git::TreeId;
use crate::lab::Experiment;
use crate::outcome::{Outcome, Reason};
pub use conduct::{intent_of, is_only_a_look, may_be_cut_short, reason_for_failing};
#[cfg(test)]
pub use delivery::RESOLVE_ROUNDS;
use turn::{Step, Turn};

pub fn decide(desired: &Desired, state: &State, observed: &Observed, now: Timestamp) -> Action {
    let (Ok(action) | Err(action)) = converge(desired, state, observed, now);
    if state.approvals.is_hand_edited && !leaves_edit_alone(&action) {
        return Action::stop(
            Reason::Suspended,
            "the worktree was edited by hand, so only its gates were run",
        );
    }
    // A pod is an enclosure by itself, with nothing of the user's in it.
    if (desired.options.venue != Venue::Pod || desired.config.sandbox.mode == SandboxMode::Required)
        && let Some(fault) = &observed.sandbox_fault
        && conduct::leads_to_foreign_code(&action)
    {
        return Action::stop(Reason::SandboxUnavailable, fault);
    }
    if matches!(&action, Action::Dispatch(dispatch) if dispatch.role().is_some())
        && let Some(outcome) = rounds::daily_stop(&desired.config, &observed.costs_of_the_day, now)
    {
        return Action::stop(outcome.reason, outcome.message);
    }
    if matches!(&action, Action::Dispatch(dispatch) if dispatch.role().is_some())
        && let Some(excess) =
            (state.total_usage() + observed.usage_of_kin).excess(desired.config.limits)
    {
        return Action::stop(
            Reason::BudgetExceeded,
            format!("{excess}, for all parts and attempts together"),
        );
    }
    team::claim_for(desired, state, &action)
        .err()
        .unwrap_or(action)
}

fn converge(desired: &Desired, state: &State, observed: &Observed, now: Timestamp) -> Step<Action> {
    admission::admit(desired, state, observed)?;
    family::admit(desired, state)?;
    let origin = admission::origin(desired, state, observed)?;
    workspace::follow_names(desired, state, observed)?;
    admission::poll(desired, state)?;
    if desired.options.venue == Venue::Cluster {
        return Ok(Action::Delegate);
    }
    let workspace = workspace::prepare(desired, state, observed, origin)?;
    workspace::acknowledge(desired, state, workspace)?;
    base::merge_on_request(desired, state, workspace)?;
    workspace::keep_set_up(state, workspace)?;
    let turn = Turn {
        desired,
        state,
        workspace,
        children: &observed.children,
        now,
    };
    let (Ok(action) | Err(action)) = match &state.attempts.halt {
        Some(halt) => Ok(Action::stop(halt.reason, &halt.message)),
        None => turn.unless_it_needs_all_tests(turn.walk_phases()),
    };
    match &action {
        Action::Dispatch(dispatch) => {
            base::before_run(desired, state, workspace, dispatch.purpose, now)?
        }
        Action::Provide(_) if state.family.made.is_empty() => {
            base::before_run(desired, state, workspace, Purpose::Phase, now)?
        }
        Action::Stop(stop) if base::may_be_inherited(stop.outcome.reason) => {
            base::try_again(desired, state, workspace, now)?;
            base::wake_if_mended(desired, state, workspace)?;
        }
        _ => {}
    }
    Ok(action)
}

/// Whether the delivered commit holds all that is wanted, given that the workspace holds `tree`.
pub fn has_delivered_all(desired: &Desired, state: &State, tree: Option<&TreeId>) -> bool {
    let is_current = desired.is_as(&state.seen) && Some(&state.seen.tree) == tree;
    let mut phases = desired.config.phases.iter();
    let has_delivered =
        phases.any(|phase| phase.work == Work::Deliver && state.is_done(&phase.name));
    let is_picked = state.family.picked.is_none()
        || state.family.picked.as_ref() == state.family.winner().map(|winner| &winner.agent);
    state.delivery.commit().is_some()
        && (state.delivery.is_merged() || (has_delivered && is_current && is_picked))
}

/// The phases that are complete from the start. Work that is taken over is there already, and check mends what it lacks.
pub fn spared_phases(desired: &Desired) -> Vec<PhaseName> {
    let writes = |phase: &&Phase| matches!(phase.work, Work::Agent(Role::Test | Role::Implement));
    let spared = desired
        .config
        .phases
        .iter()
        .filter(writes)
        .filter(|_| desired.task.taken_over().is_some());
    spared.map(|phase| phase.name.clone()).collect()
}

/// Whether the tests of the `test` role have yet to be accepted. Once any code has been written, it is too late for them.
pub fn awaits_tests(desired: &Desired, state: &State) -> bool {
    let with = |role| {
        desired
            .config
            .phases
            .iter()
            .filter(move |phase| phase.work == Work::Agent(role))
    };
    let has_begun = with(Role::Implement)
        .any(|phase| state.is_done(&phase.name) || state.attempts_of(&phase.name) > 0);
    with(Role::Test).next().is_some()
        && !state.generation.has_tests
        && !has_begun
        && desired.parts.list.is_empty()
}

/// A person's edit may be half done, so the watcher neither sends an agent into it nor delivers it.
fn leaves_edit_alone(action: &Action) -> bool {
    use Action::*;
    matches!(
        action,
        Start { .. }
            | CheckOut { .. }
            | SetUp { .. }
            | ForgetFailures
            | FindWorktree
            | RenameBranch { .. }
            | ChangeBase { .. }
            | ResetSnapshots
            | Acknowledge { .. }
            | EndEscalation
            | Poll(_)
            | Claim { .. }
            | Discard
            | Restart
            | Complete
            | Stop(_)
    ) || matches!(action, Evaluate(order) if order.experiment == Experiment::Change)
}

/// What is left to do when a command ends with an intent open, so that any later edit is known to be a person's.
pub fn last_acknowledgement(
    desired: &Desired,
    state: &State,
    observed: &Observed,
) -> Option<Action> {
    if state.intent.is_none() || admission::suspect_edit(state, observed).is_some() {
        return None;
    }
    let step = workspace::acknowledge(desired, state, observed.workspace.as_ref()?);
    step.err()
        .filter(|action| matches!(action, Action::Acknowledge { .. }))
}

/// A generation that has converged by work of this checkout gets one entry in the journal.
pub fn is_due_for_journal(state: &State, outcome: &Outcome) -> bool {
    matches!(
        outcome.reason,
        Reason::Verified | Reason::KnownFailures | Reason::MarkersOnly
    ) && !(state.history.runs.is_empty() && state.family.made.is_empty())
        && state.history.journaled != state.generation.number
}
