//! The rules: given what is desired and what is observed, the one thing to do next. No I/O, clock or randomness.
//!
//! Each rule is a function that returns a `Step`, and they speak in the order of `converge` below. The first that has
//! something to do returns it as `Err`, so `?` reads as "and only if there was nothing to do there".

#![expect(
    clippy::result_large_err,
    reason = "`Err` is the decision, which is made once in a pass"
)]

mod admission;
pub mod base;
mod conduct;
mod configuration;
mod delivery;
mod dependencies;
mod discard;
mod evidence;
mod fresh;
mod gates;
pub mod landing;
mod pass;
mod phases;
pub mod proof;
pub mod protection;
pub mod rounds;
pub mod steering;
pub mod team;
mod workspace;

use jiff::Timestamp;

use super::action::{Action, Target};
use super::desired::Desired;
use super::observed::{Observed, ObservedWorkspace};
use super::state::{BranchPoint, State};
use crate::config::SandboxMode;
use crate::outcome::{Outcome, Reason};
pub use conduct::{intent_of, is_only_a_look, may_be_cut_short, reason_for_failing};
#[cfg(test)]
pub use delivery::RESOLVE_ROUNDS;
pub use evidence::{Evidence, Lacking};
pub use fresh::{fresh_checkout, fresh_failure, is_excused, reason_for_fresh_checkout};
pub use gates::content_of;
use pass::{Pass, Step};

pub fn decide(desired: &Desired, state: &State, observed: &Observed, now: Timestamp) -> Action {
    let (Ok(action) | Err(action)) = converge(desired, state, observed, now);
    if state.approvals.is_hand_edited && !leaves_edit_alone(&action) {
        return Action::stop(
            Reason::Suspended,
            "the worktree was edited by hand, so only its gates were run",
        );
    }
    if desired.config.sandbox.mode == SandboxMode::Required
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
    team::claim_for(desired, state, &action)
        .err()
        .unwrap_or(action)
}

fn converge(desired: &Desired, state: &State, observed: &Observed, now: Timestamp) -> Step<Action> {
    admission::admit(desired, state, observed)?;
    let origin = admission::origin(desired, state, observed)?;
    workspace::follow_names(desired, state, observed)?;
    admission::poll(desired, state)?;
    if desired.options.in_cluster {
        return Ok(Action::Delegate);
    }
    let workspace = workspace::prepare(desired, state, observed, origin)?;
    workspace::acknowledge(desired, state, workspace)?;
    base::merge_on_request(desired, state, workspace)?;
    workspace::keep_set_up(state, workspace)?;
    let unknown = BranchPoint::default();
    let pass = Pass {
        point: state.placement.point().unwrap_or(&unknown),
        desired,
        state,
        workspace,
        now,
    };
    let (Ok(action) | Err(action)) = match &state.attempts.halt {
        Some(halt) => Ok(Action::stop(halt.reason, &halt.message)),
        None => pass.walk_phases(),
    };
    match &action {
        Action::Dispatch(dispatch) => base::before_run(desired, state, workspace, dispatch)?,
        Action::Stop(stop) if base::may_be_inherited(stop.outcome.reason) => {
            base::wake_if_mended(desired, state, workspace)?;
        }
        _ => {}
    }
    Ok(action)
}

/// Why the workspace's tree is not proven, if it is not. Commits and pull requests say this.
pub fn doubt(evidence: &Evidence) -> Option<String> {
    let gates = &evidence.workspace.gates;
    if gates.0.is_empty() {
        return Some("there are no gates".to_owned());
    }
    if !evidence.accepts(gates) {
        return Some(gates.failure());
    }
    if let Some(fresh) = fresh::fresh_failure(evidence) {
        return Some(fresh.failure());
    }
    proof::shortfall(evidence.config, &evidence.proof_so_far())
        .or_else(|| Some(protection::awaited(evidence)?.1))
}

/// Whether `report` would count as a pass on a base whose own results are `baseline`.
pub fn is_accepted_on(
    config: &crate::config::Config,
    report: &crate::gate::Report,
    baseline: &crate::gate::Report,
) -> bool {
    let workspace = &ObservedWorkspace {
        baseline: Some(baseline.clone()),
        ..ObservedWorkspace::default()
    };
    let evidence = Evidence {
        config,
        workspace,
        approvals: &Default::default(),
        point: &BranchPoint::default(),
        is_in_place: false,
    };
    evidence.accepts(report)
}

/// What is known of the task's workspace. `None` until the task is started.
pub fn evidence<'a>(
    desired: &'a Desired,
    state: &'a State,
    workspace: &'a ObservedWorkspace,
) -> Option<Evidence<'a>> {
    Some(Evidence {
        config: &desired.config,
        workspace,
        approvals: &state.approvals,
        point: state.placement.point()?,
        is_in_place: state.placement.is_in_place(),
    })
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
            | Evaluate(Target::Workspace | Target::WithoutChange { .. })
            | EndEscalation
            | Poll(_)
            | Claim { .. }
            | Discard
            | Restart
            | Complete
            | Stop(_)
    )
}

/// What is left to do when a command ends with an intent open, so that any later edit is known to be a person's.
pub fn last_acknowledgement(
    desired: &Desired,
    state: &State,
    observed: &Observed,
) -> Option<Action> {
    if state.intent.is_none() || configuration::suspect_edit(state, observed).is_some() {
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
    ) && !state.history.runs.is_empty()
        && state.history.journaled != state.generation.number
}
