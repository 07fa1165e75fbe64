//! The conditions of a status: `Ready`, `Verified` and `Delivered`.

use jiff::Timestamp;

use crate::outcome::{Reason, TaskState};
use crate::reconcile::decide::has_delivered_all;
use crate::reconcile::desired::Desired;
use crate::reconcile::state::State;
use crate::reconcile::status::{Condition, Status};
use crate::text;

pub fn conditions(status: &Status, desired: &Desired, state: &State) -> Vec<Condition> {
    let condition = |kind: &str, (holds, reason, message): (&str, &str, &str)| {
        let mut earlier = state.history.reported.conditions.iter();
        let unchanged = earlier.find(|old| old.kind == kind && old.status == holds);
        Condition {
            kind: kind.to_owned(),
            status: holds.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            last_transition_time: unchanged
                .map_or_else(Timestamp::now, |old| old.last_transition_time),
        }
    };
    let message = &*text::one_line(&status.message, 300);
    let reason = match status.reason {
        Some(reason) => &*format!("{reason:?}"),
        None => &*format!("{:?}", status.state),
    };
    let ready = match status.state {
        TaskState::Converged => ("True", reason, message),
        _ => ("False", reason, message),
    };
    let gates = &status.evidence.gates;
    let verified = match status.tree.as_ref().map(|tree| tree.short()) {
        None => ("Unknown", "NotObserved", "there is no worktree to look at"),
        _ if gates.0.is_empty() => ("Unknown", "MarkersOnly", "unverified: there are no gates"),
        Some(tree) if gates.passed() => (
            "True",
            "GatesPassed",
            &*format!("every gate passed on {tree}"),
        ),
        _ if status.reason == Some(Reason::KnownFailures) => ("True", "KnownFailures", message),
        _ if gates.is_complete() => ("False", "GatesFailed", &*gates.failure()),
        _ => (
            "Unknown",
            "GatesNotRun",
            "the gates have not run on this code",
        ),
    };
    let delivered = match state.delivery.commit().map(|commit| commit.short()) {
        Some(commit) if state.delivery.is_merged() => {
            ("True", "Merged", &*format!("{commit} is merged"))
        }
        Some(commit) if has_delivered_all(desired, state, status.tree.as_ref()) => {
            ("True", "Committed", &*format!("as {commit}"))
        }
        Some(commit) => (
            "False",
            "Outdated",
            &*format!("the task has moved on since {commit}"),
        ),
        None if status.in_place => ("False", "InPlace", "the change stays in the working tree"),
        None => ("False", "NotCommitted", "nothing is committed yet"),
    };
    vec![
        condition("Ready", ready),
        condition("Verified", verified),
        condition("Delivered", delivered),
    ]
}
