//! What the base means for a task: its failures, and when a newer one is taken in.

use jiff::Timestamp;

use super::admission::may_poll;
use super::turn::{Step, block_on, stop};
use crate::config::BaselinePolicy;
use crate::lab::{GateResult, GateStatus, Order, Report};
use crate::outcome::Reason;
use crate::proof::{cannot_start, machine_fault};
use crate::reconcile::action::{Action, Purpose};
use crate::reconcile::desired::{Desired, Mode};
use crate::reconcile::observed::{NewerBase, ObservedWorkspace};
use crate::reconcile::state::State;

/// The pause before `watch` tries a failing base again doubles up to this many times.
const MOST_DOUBLINGS: u32 = 7;

fn has_baseline(desired: &Desired) -> bool {
    let config = &desired.config;
    config.baseline != BaselinePolicy::Off && config.gates.iter().any(|gate| !gate.is_tasks_own)
}

/// The name of the base in a message.
pub fn base_name(state: &State) -> &str {
    state
        .placement
        .worktree()
        .map_or("the checkout", |worktree| &worktree.base)
}

/// Each failure on a line, with its likely cause.
fn with_causes(failures: &[&GateResult]) -> String {
    let line = |failure: &&GateResult| match &failure.cause {
        Some(cause) => format!("{}: {cause}", failure.failure()),
        None => failure.failure(),
    };
    failures.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The baseline runs before any agent does, and with `require` it has to pass. Its services always have to start.
pub fn before_run(
    desired: &Desired,
    state: &State,
    workspace: &ObservedWorkspace,
    purpose: Purpose,
    now: Timestamp,
) -> Step {
    let Some(point) = state.placement.point() else {
        return Ok(());
    };
    if !has_baseline(desired) {
        return Ok(());
    }
    let is_unchanged = point.tree == workspace.tree;
    let Some(baseline) = &workspace.results.baseline else {
        // The user's checkout cannot be put back to how it was.
        if state.placement.is_in_place() && !is_unchanged {
            return Ok(());
        }
        return Err(workspace.baseline(&desired.config).into());
    };
    try_again(desired, state, workspace, now)?;
    // A merge that is half done has to be finished, whatever it has brought. No mended base can come in before that.
    let incoming = state.delivery.incoming.as_ref();
    let is_merging =
        purpose == Purpose::Resolve || incoming.is_some_and(|merge| merge.commit != point.commit);
    let inherited = workspace.results.base_failures();
    // No test can run without its services, and no agent can install one.
    let is_of_service = |result: &&GateResult| result.failed_service.is_some();
    let lacks_service = !desired.config.has_own_baseline && inherited.iter().any(is_of_service);
    if (desired.config.baseline != BaselinePolicy::Require && !lacks_service) || is_merging {
        return Ok(());
    }
    if baseline.has(GateStatus::Error) && state.generation.done.is_empty() {
        return block_on(machine_fault(baseline).as_ref());
    }
    if inherited.is_empty() {
        return Ok(());
    }
    if !is_unchanged && !workspace.results.gates.is_complete() {
        return Err(Order::in_checkout(&desired.config).into());
    }
    if let Some(result) = inherited.iter().find(|result| result.lacks_program) {
        return block_on(Some(&cannot_start(result)));
    }
    wake_if_mended(desired, state, workspace)?;
    let age = inherited.iter().find_map(|result| result.age(now));
    let age = age.map(|age| format!(" (tried {age})")).unwrap_or_default();
    let message = format!(
        "{} fails its gates at {}, before any change{age}:\n{}",
        base_name(state),
        point.commit.short(),
        with_causes(&inherited)
    );
    let ways: Option<Vec<String>> = inherited.iter().map(|result| result.way_round()).collect();
    let help = ways
        .and_then(|mut ways| ways.pop())
        .map(|way| format!("\n  help: mend that, or {way}"));
    stop(Reason::BaseBroken, message + &help.unwrap_or_default())
}

/// A stored failure of the base may have been the machine's. A person's command tries it again, and `watch` with backoff.
pub fn try_again(
    desired: &Desired,
    state: &State,
    workspace: &ObservedWorkspace,
    now: Timestamp,
) -> Step {
    let is_due = |failure: &&GateResult| {
        let pause = desired.config.timing.poll
            * 2u32.pow((failure.earlier_failures + 1).min(MOST_DOUBLINGS));
        !desired.options.is_unattended()
            || failure
                .at
                .is_none_or(|at| now.duration_since(at).unsigned_abs() >= pause)
    };
    // The user's checkout cannot be put back to how it was.
    let can_run = !state.placement.is_in_place() || workspace.change.is_empty();
    if desired.options.mode == Mode::Work
        && !state.command.has_tried_base
        && can_run
        && has_baseline(desired)
        && workspace.results.base_failures().iter().any(is_due)
    {
        return Err(workspace.baseline(&desired.config).repeated().into());
    }
    Ok(())
}

/// Whether a task that rests for `reason` may be held up by its base.
pub fn may_be_inherited(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::IterationsExhausted | Reason::AgentFailed | Reason::NeedsHuman
    )
}

/// A task that rests on inherited failures starts afresh once the base has moved to where those pass.
pub fn wake_if_mended(desired: &Desired, state: &State, workspace: &ObservedWorkspace) -> Step {
    let Some(worktree) = state.placement.worktree() else {
        return Ok(());
    };
    let inherited = workspace.results.base_failures();
    let is_unknown =
        workspace.results.baseline.is_none() && workspace.results.gates.has(GateStatus::Failed);
    if !has_baseline(desired) || (inherited.is_empty() && !is_unknown) {
        return Ok(());
    }
    if may_poll(desired, state) {
        return Err(Action::Poll(None));
    }
    let Some(newer) = &workspace.newer_base else {
        return Ok(());
    };
    if is_unknown {
        return Err(Order::baseline(&desired.config, &worktree.point, false).into());
    }
    let there: &Report = newer
        .baseline
        .as_ref()
        .ok_or_else(|| Order::baseline(&desired.config, &newer.tip, false))?;
    let is_mended = |old: &&GateResult| there.of(&old.name).is_some_and(GateResult::passed);
    if inherited.iter().all(is_mended) {
        return Err(start_afresh_on(newer));
    }
    Ok(())
}

fn start_afresh_on(newer: &NewerBase) -> Action {
    Action::BeginBaseMerge {
        commit: newer.tip.commit.clone(),
        starts_afresh: true,
    }
}

/// Whether a person has asked for the base as it is now, with `retry` or `--sync`.
pub fn is_newer_base_wanted(desired: &Desired, state: &State) -> bool {
    state.delivery.wants_newer_base || (desired.options.sync && !state.command.has_merged_base)
}

/// The base waits while children are at work, since their commits are to be merged in first.
pub fn merge_on_request(desired: &Desired, state: &State, workspace: &ObservedWorkspace) -> Step {
    if !is_newer_base_wanted(desired, state)
        || state.placement.is_in_place()
        || state.family.is_at_work()
    {
        return Ok(());
    }
    if may_poll(desired, state) {
        return Err(Action::Poll(None));
    }
    match &workspace.newer_base {
        Some(newer) => Err(start_afresh_on(newer)),
        None => Ok(()),
    }
}

/// What is wrong with the base, for the start of a task's work and for a task that rests.
pub fn warning(state: &State, workspace: &ObservedWorkspace) -> Option<String> {
    let failures = with_causes(&workspace.results.base_failures());
    let base = base_name(state);
    (!failures.is_empty()).then(|| format!("{base} already fails without the change: {failures}"))
}
