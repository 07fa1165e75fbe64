//! What a task's status means to a person.

use serde::Serialize;

use crate::reconcile::{CheckState, Queued, Reason, Status, TaskState};
use crate::text;

/// In the order in which they are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    NeedsYou,
    Ready,
    Running,
    /// It goes on by itself under `watch`.
    Waiting,
    Merged,
    /// Not started, or given up.
    Idle,
}

/// A task in a few words.
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub group: Group,
    /// Such as `Needs approval`.
    pub label: &'static str,
    /// Why, on one line.
    pub reason: String,
    /// What can be answered at once comes first.
    pub rank: (Group, u8),
}

impl Group {
    pub fn of(status: &Status) -> Self {
        classify(status).0
    }
}

impl Standing {
    pub fn of(status: &Status) -> Self {
        let (group, urgency, label) = classify(status);
        let message = status
            .message
            .split("\n  help: ")
            .next()
            .unwrap_or_default();
        let own = status.not_landed.clone().or(status.awaited_push());
        let reason = match own.or(objection(status)).or(unproven(status)) {
            _ if status.is_queued() && group == Group::Waiting => {
                "it starts once a worker of `trellis ui` or `trellis watch` is free".to_owned()
            }
            _ if label == LANDING => "it is tested together with its base".to_owned(),
            _ if let (Some(other), Group::NeedsYou) = (&status.discarded_dependency, group)
                && !status.parts.is_empty() =>
            {
                format!("its part {other} was discarded")
            }
            _ if let (Some(child), Group::Running) = (running_child(status), group) => {
                format!("{child} is running")
            }
            Some(objection) if status.state == TaskState::Converged && group == Group::NeedsYou => {
                objection
            }
            _ if matches!(group, Group::Ready | Group::Merged)
                && !status.evidence.proof_reason.is_empty() =>
            {
                status.evidence.proof_reason.clone()
            }
            _ if group == Group::Waiting && status.state == TaskState::Pending => {
                "ready to go on".to_owned()
            }
            // The message has them last, where a line may be cut.
            _ if status.reason == Some(Reason::ProtectedChange)
                && !status.evidence.protected.is_empty()
                && let Some(lost) = status.evidence.lost_count() =>
            {
                format!("{lost}; {message}")
            }
            _ => message.to_owned(),
        };
        Self {
            group,
            label,
            reason: text::one_line(&reason, 300),
            rank: (group, urgency),
        }
    }
}

const LANDING: &str = "Landing";

fn running_child(status: &Status) -> Option<&String> {
    let parts = status.parts.iter().map(|part| (part.state, &part.slug));
    let mut children = parts.chain(
        status
            .race
            .iter()
            .map(|entrant| (entrant.state, &entrant.agent)),
    );
    children
        .find(|(state, _)| *state == TaskState::Reconciling)
        .map(|(_, name)| name)
}

fn classify(status: &Status) -> (Group, u8, &'static str) {
    use Group::*;
    let words = status.headline();
    let awaits_children =
        status.state == TaskState::Pending || status.reason == Some(Reason::Dependency);
    let review = status.review.as_ref();
    let checks = review.map(|review| review.checks);
    match (status.state, status.reason) {
        (_, Some(Reason::Merged | Reason::Completed | Reason::Discarded)) if status.is_attempt => {
            (Idle, 1, "Race is over")
        }
        (_, Some(Reason::Merged)) if status.owner.is_some() => (Idle, 1, "Landed as a part"),
        (TaskState::Converged, _) if status.owner.is_some() && status.not_landed.is_none() => {
            (Waiting, 1, "Waits for its task")
        }
        (_, Some(Reason::Merged)) => (Merged, 0, "Merged"),
        (_, Some(Reason::Completed)) => (Idle, 1, "Completed"),
        (_, Some(Reason::Discarded)) => (Idle, 1, "Discarded"),
        _ if status.queued.as_ref().is_some_and(Queued::has_begun) && status.is_queued() => {
            (Running, 0, LANDING)
        }
        _ if status.is_queued() => (
            Waiting,
            0,
            if status.queued == Some(Queued::Run) {
                "Queued"
            } else {
                "Queued to land"
            },
        ),
        (_, Some(Reason::Approval | Reason::ProtectedChange)) => (NeedsYou, 0, words),
        (_, Some(Reason::Disputed | Reason::NeedsHuman)) => (NeedsYou, 1, words),
        (_, Some(Reason::BaseBroken)) => (NeedsYou, 2, words),
        (_, Some(Reason::Rejected)) => (NeedsYou, 4, words),
        (_, Some(Reason::Suspended)) => (NeedsYou, 5, words),
        _ if awaits_children
            && status.discarded_dependency.is_some()
            && !status.parts.is_empty() =>
        {
            (NeedsYou, 4, "Lacks a part")
        }
        _ if awaits_children && running_child(status).is_some() => (Running, 0, "Running"),
        (_, Some(Reason::Dependency)) if status.discarded_dependency.is_some() => {
            (NeedsYou, 4, "Cannot start")
        }
        (TaskState::Blocked | TaskState::Invalid, _) => (NeedsYou, 2, words),
        (TaskState::Stalled, _) => (NeedsYou, 3, words),
        (TaskState::Converged, _) if checks == Some(CheckState::Failing) => {
            (NeedsYou, 3, "Checks fail")
        }
        (TaskState::Converged, _) if status.not_landed.is_some() => (NeedsYou, 2, "Not landed"),
        (TaskState::Converged, _) if status.unpushed_base > 0 => (NeedsYou, 4, "Not pushed"),
        (TaskState::Converged, _) if objection(status).is_some() => (NeedsYou, 3, "Changes asked"),
        (TaskState::Converged, _) if !status.unproven().is_empty() => {
            (NeedsYou, 4, "Not all proven")
        }
        (TaskState::Converged, _) if checks == Some(CheckState::Pending) => {
            (Ready, 1, "Checks pending")
        }
        (TaskState::Converged, _) => (Ready, 0, "Ready"),
        (TaskState::Reconciling, _) => (Running, 0, "Running"),
        (_, Some(Reason::Locked)) if status.held_by.is_none() => (Running, 0, "Running"),
        (_, Some(Reason::DailyBudget)) => (Waiting, 0, "Daily budget"),
        (TaskState::Waiting, _) => (Waiting, 1, words),
        (TaskState::Pending, _) if status.started => (Waiting, 2, "Pending"),
        (TaskState::Pending, _) => (Idle, 0, "Not started"),
    }
}

/// The first thing that a person has to look at.
fn unproven(status: &Status) -> Option<String> {
    Some(match &status.unproven()[..] {
        [] => return None,
        [only] => only.text.clone(),
        [first, rest @ ..] => format!(
            "{} ({} more not proven)",
            text::one_line(&first.text, 260),
            rest.len()
        ),
    })
}

/// What the forge holds against the pull request.
fn objection(status: &Status) -> Option<String> {
    let review = status.review.as_ref()?;
    let mut words = if review.checks == CheckState::Failing {
        format!("checks fail: {}", text::list(&review.failing, 3))
    } else if !review.changes_requested_by.is_empty() {
        format!(
            "changes requested by {}",
            text::list(&review.changes_requested_by, 3)
        )
    } else {
        return None;
    };
    words.extend(status.pr_url.iter().map(|url| format!(" ({url})")));
    Some(words)
}
