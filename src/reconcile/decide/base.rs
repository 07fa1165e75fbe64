//! What the base means for a task: its failures, and when a newer one is taken in.

use super::admission::may_poll;
use super::evidence::Evidence;
use super::gates::{block_if_machine_failed, cannot_start, content_of};
use super::pass::{Step, stop};
use crate::config::BaselinePolicy;
use crate::gate::{GateResult, GateStatus, Report};
use crate::outcome::Reason;
use crate::reconcile::action::{Action, Dispatch, Purpose, Target};
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;
use crate::text;

pub fn has_baseline(desired: &Desired) -> bool {
    let config = &desired.config;
    config.baseline != BaselinePolicy::Off && config.gates.iter().any(|gate| !gate.is_tasks_own)
}

/// The gates that fail on the branch point, unless they are known to pass with the change.
pub fn inherited(workspace: &ObservedWorkspace) -> Vec<&GateResult> {
    let failures = workspace
        .baseline
        .iter()
        .flat_map(|baseline| baseline.with(GateStatus::Failed));
    failures
        .filter(|failure| {
            !workspace
                .gates
                .of(&failure.name)
                .is_some_and(GateResult::passed)
        })
        .collect()
}

/// The workspace's failing gates on one line, each with whether the branch point has that failure too.
pub fn failure(evidence: &Evidence) -> String {
    let workspace = evidence.workspace;
    let inherited = inherited(workspace);
    let is_tolerant = evidence.config.baseline == BaselinePolicy::Tolerate;
    let describe = |result: &GateResult| {
        let is_inherited = inherited.iter().any(|old| old.name == result.name);
        let compared = result.compared.as_ref();
        let broken = compared.map_or(&[][..], |compared| &compared.broken);
        let missing = compared.map_or(&[][..], |compared| &compared.missing);
        if is_inherited && !broken.is_empty() {
            let tests = text::list(broken, 3);
            format!(
                "{} in tests that the branch point does not fail: {tests}",
                result.failure()
            )
        } else if is_inherited && is_tolerant && !missing.is_empty() {
            format!(
                "{} without running {}",
                result.failure(),
                text::list(missing, 3)
            )
        } else if is_inherited && is_tolerant {
            let why = "and no per-test results show that it is only for the same tests";
            format!("{} as it does on the branch point, {why}", result.failure())
        } else if is_inherited {
            format!("{} as it does on the branch point", result.failure())
        } else if inherited.is_empty() {
            result.failure()
        } else {
            format!("{} only with the change", result.failure())
        }
    };
    evidence
        .failures(&workspace.gates)
        .into_iter()
        .map(describe)
        .collect::<Vec<_>>()
        .join(", ")
}

/// With `tolerate`, what a failure means depends on the baseline.
pub fn before_tolerating(evidence: &Evidence) -> Step {
    let config = evidence.config;
    if config.baseline == BaselinePolicy::Tolerate
        && config.gates.iter().any(|gate| !gate.is_tasks_own)
        && evidence.workspace.baseline.is_none()
        && !evidence.is_in_place
    {
        return Err(Action::Evaluate(Target::Baseline(content_of(
            evidence.point,
        ))));
    }
    Ok(())
}

/// The name of the base in a message.
pub fn base_name(state: &State) -> &str {
    state
        .placement
        .worktree()
        .map_or("the checkout", |worktree| &worktree.base)
}

/// Each failure on a line, with its likely cause.
pub fn with_causes(failures: &[&GateResult]) -> String {
    let line = |failure: &&GateResult| match &failure.cause {
        Some(cause) => format!("{}: {cause}", failure.failure()),
        None => failure.failure(),
    };
    failures.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The baseline runs before any agent does, and with `require` it has to pass.
pub fn before_run(
    desired: &Desired,
    state: &State,
    workspace: &ObservedWorkspace,
    dispatch: &Dispatch,
) -> Step {
    let Some(point) = state.placement.point() else {
        return Ok(());
    };
    if !has_baseline(desired) {
        return Ok(());
    }
    let is_unchanged = point.tree == workspace.tree;
    let Some(baseline) = &workspace.baseline else {
        return match (state.placement.is_in_place(), is_unchanged) {
            (false, _) => Err(Action::Evaluate(Target::Baseline(content_of(point)))),
            (true, true) => Err(Action::Evaluate(Target::BaselineInPlace)),
            // The user's checkout cannot be put back to how it was.
            (true, false) => Ok(()),
        };
    };
    // A merge that is half done has to be finished, whatever it has brought.
    if desired.config.baseline != BaselinePolicy::Require || dispatch.purpose == Purpose::Resolve {
        return Ok(());
    }
    let inherited = inherited(workspace);
    if baseline.has(GateStatus::Error) && state.generation.done.is_empty() {
        return block_if_machine_failed(baseline);
    }
    if inherited.is_empty() {
        return Ok(());
    }
    if !is_unchanged && !workspace.gates.is_complete() {
        return Err(Action::Evaluate(Target::Workspace));
    }
    if let Some(result) = inherited.iter().find(|result| result.lacks_program) {
        return cannot_start(result);
    }
    wake_if_mended(desired, state, workspace)?;
    let message = format!(
        "{} fails its gates at {}, before any change:\n{}",
        base_name(state),
        point.commit.short(),
        with_causes(&inherited)
    );
    stop(Reason::BaseBroken, message)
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
    let inherited = inherited(workspace);
    let is_unknown = workspace.baseline.is_none() && workspace.gates.has(GateStatus::Failed);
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
        return Err(Action::Evaluate(Target::Baseline(content_of(
            &worktree.point,
        ))));
    }
    let there: &Report = newer
        .baseline
        .as_ref()
        .ok_or(Action::Evaluate(Target::Baseline(content_of(&newer.tip))))?;
    if inherited
        .iter()
        .all(|old| there.of(&old.name).is_some_and(GateResult::passed))
    {
        return Err(Action::BeginBaseMerge {
            commit: newer.tip.commit.clone(),
            starts_afresh: true,
        });
    }
    Ok(())
}

/// Whether a person has asked for the base as it is now, with `retry` or `--sync`.
pub fn is_newer_base_wanted(desired: &Desired, state: &State) -> bool {
    state.delivery.wants_newer_base || (desired.options.sync && !state.command.has_merged_base)
}

pub fn merge_on_request(desired: &Desired, state: &State, workspace: &ObservedWorkspace) -> Step {
    if !is_newer_base_wanted(desired, state) || state.placement.is_in_place() {
        return Ok(());
    }
    if may_poll(desired, state) {
        return Err(Action::Poll(None));
    }
    match &workspace.newer_base {
        Some(newer) => Err(Action::BeginBaseMerge {
            commit: newer.tip.commit.clone(),
            starts_afresh: true,
        }),
        None => Ok(()),
    }
}
