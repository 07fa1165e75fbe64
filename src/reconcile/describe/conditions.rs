//! The conditions of a status: `Ready`, `Verified` and `Delivered`.

use jiff::Timestamp;

use crate::outcome::{Reason, TaskState};
use crate::reconcile::decide::has_delivered_all;
use crate::reconcile::desired::Desired;
use crate::reconcile::state::State;
use crate::reconcile::status::{Condition, Status};
use crate::text;

pub fn conditions(status: &Status, desired: &Desired, state: &State) -> Vec<Condition> {
    let gates = &status.evidence.gates;
    let verified = match &status.tree {
        None => (
            None,
            "NotObserved",
            "there is no worktree to look at".to_owned(),
        ),
        Some(_) if gates.0.is_empty() => (
            None,
            "MarkersOnly",
            "unverified: there are no gates".to_owned(),
        ),
        Some(tree) if gates.passed() => (
            Some(true),
            "GatesPassed",
            format!("every gate passed on {}", tree.short()),
        ),
        Some(_) if status.reason == Some(Reason::KnownFailures) => (
            Some(true),
            "KnownFailures",
            text::one_line(&status.message, 300),
        ),
        Some(_) if gates.is_complete() => (Some(false), "GatesFailed", gates.failure()),
        Some(_) => (
            None,
            "GatesNotRun",
            "the gates have not run on this code".to_owned(),
        ),
    };
    let delivered = match state.delivery.commit().map(|commit| commit.short()) {
        Some(commit) if state.delivery.is_merged() => {
            (Some(true), "Merged", format!("{commit} is merged"))
        }
        Some(commit) if has_delivered_all(desired, state, status.tree.as_ref()) => {
            (Some(true), "Committed", format!("as {commit}"))
        }
        Some(commit) => (
            Some(false),
            "Outdated",
            format!("the task has moved on since {commit}"),
        ),
        None if status.in_place => (
            Some(false),
            "InPlace",
            "the change stays in the working tree".to_owned(),
        ),
        None => (
            Some(false),
            "NotCommitted",
            "nothing is committed yet".to_owned(),
        ),
    };
    let reason = status
        .reason
        .map_or(format!("{:?}", status.state), |reason| {
            format!("{reason:?}")
        });
    let ready = (
        Some(status.state == TaskState::Converged),
        reason.as_str(),
        text::one_line(&status.message, 300),
    );
    let condition = |(kind, (holds, reason, message)): (&str, (Option<bool>, &str, String))| {
        let status = holds
            .map_or("Unknown", |holds| if holds { "True" } else { "False" })
            .to_owned();
        let unchanged = state
            .history
            .reported
            .conditions
            .iter()
            .find(|old| old.kind == kind && old.status == status);
        let last_transition_time =
            unchanged.map_or_else(Timestamp::now, |old| old.last_transition_time);
        Condition {
            kind: kind.to_owned(),
            status,
            reason: reason.to_owned(),
            message,
            last_transition_time,
        }
    };
    [
        ("Ready", ready),
        ("Verified", verified),
        ("Delivered", delivered),
    ]
    .into_iter()
    .map(condition)
    .collect()
}
