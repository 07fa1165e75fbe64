//! What the loop does next, and what it has just found, in words.

use crate::lab::{Experiment, Replayed};
use crate::reconcile::action::{Action, Drift};
use crate::reconcile::state::State;

/// What the next turn would do, and why.
pub fn next_step(action: &Action) -> String {
    let words = match action {
        Action::Start { .. } => "start: the task has not been worked on yet",
        Action::SetUp { is_repeat: true } => {
            "run set-up again: its commands or a dependency manifest changed"
        }
        Action::CheckOut { .. } | Action::SetUp { .. } | Action::FindWorktree => {
            "make the worktree again: it is missing or was not finished"
        }
        Action::RenameBranch { to } => {
            return format!("rename the branch: task.json now names {to}");
        }
        Action::ChangeBase { to } => {
            return format!("go over to another base: task.json now names {to}");
        }
        Action::ResetSnapshots
        | Action::Acknowledge {
            drift: Drift::Unsaved,
            ..
        } => "save the tree: it is not saved yet",
        Action::Acknowledge {
            drift: Drift::OwnRun,
            ..
        } => "carry on: the last run was interrupted",
        Action::Acknowledge {
            drift: Drift::Documents,
            ..
        } => "implement again: the task's documents changed",
        Action::Acknowledge {
            drift: Drift::Gates,
            ..
        } => "run the gates: their definitions changed",
        Action::Acknowledge {
            drift: Drift::Code, ..
        } => "run the gates: the code changed outside trellis",
        Action::Evaluate(order) => match order.experiment {
            Experiment::Change | Experiment::FirstLook => {
                "run the gates: they have no result for this code"
            }
            Experiment::Base { .. } => "run the gates on the base: they have no result for it",
            Experiment::Replay {
                of: Replayed::OldTests,
                ..
            } => "replay the gates: tests or protected files changed",
            _ => {
                return format!(
                    "gather evidence: {}",
                    order
                        .purpose()
                        .as_deref()
                        .unwrap_or("trying the tests on faults")
                );
            }
        },
        Action::Provide(children) => {
            return format!(
                "make or update {}",
                crate::text::list(children.iter().map(|child| &child.0), 5)
            );
        }
        Action::Drop(names) => return format!("give up {}", crate::text::list(names, 5)),
        Action::Compare(_) => "run each attempt's tests on the code of the others",
        Action::Gather(_) => "take in the work of its parts, or of the chosen attempt",
        Action::Discard => "give the task up, as asked",
        Action::Restart => "begin again from the base, as asked",
        Action::AcceptReview(_) => "take the approving review for an approval",
        Action::ForgetFailures => "run the gates again: an agent has had its round on them",
        Action::AcceptTests(_) => "accept the new tests: they fail on the old code",
        Action::CloseChallenge { .. } => "keep the tests of the challenge",
        Action::DropTests { .. } => {
            "take out the tests of the challenge that fail for a reason of their own"
        }
        Action::EndEscalation => "carry on: the gates pass",
        Action::Dispatch(dispatch) => {
            return format!(
                "run {dispatch}: {}",
                dispatch
                    .failure
                    .as_deref()
                    .unwrap_or("the phase is not complete")
            );
        }
        Action::Commit { .. } | Action::Deliver { .. } => {
            "deliver: the code is verified and not yet delivered"
        }
        Action::Push { remote, .. } | Action::Publish { remote, .. } => {
            return format!("push to {remote} and propose the commit: that is not done yet");
        }
        Action::KeepLocal => "leave the commit unpushed, as asked",
        Action::Poll(_) => "ask the remote for news",
        Action::Claim { .. } => "claim the task on the remote",
        Action::Reply(_) => "tell the reviewers what has come of their feedback",
        Action::FollowRewrittenBase(_) => "take out what was dropped from the base",
        Action::BeginBaseMerge {
            starts_afresh: true,
            ..
        } => "merge the base in: it has moved on",
        Action::BeginBaseMerge { .. } => {
            "merge the base in: it has moved, and conflicts or has to be followed"
        }
        Action::Unstack => "go over to the real base: the task below this one is merged",
        Action::ApplyMerge(_) => "merge in what others have pushed",
        Action::Complete => "complete the task: its commit has been merged",
        Action::Delegate => "run it in the cluster",
        Action::Wait { until, why } => return format!("wait until {until:.0}: {why}"),
        Action::Stop(stop) => &stop.outcome.message,
    };
    words.to_owned()
}

/// What a change of the state means to the user, where the action that led to it could not know.
pub fn news(before: &State, after: &State, action: &Action) -> Option<String> {
    if let Some(merge) = &after.delivery.incoming
        && after.command.overtaken > before.command.overtaken
    {
        if merge.replaces.is_some() {
            return Some(format!(
                "someone has rewritten {}; adopting their history",
                merge.from
            ));
        }
        return Some(format!(
            "{} has commits that someone else pushed; taking them in",
            merge.from
        ));
    }
    let Action::Acknowledge { drift, .. } = action else {
        return None;
    };
    match drift {
        _ if after.generation.number > before.generation.number => {
            Some("the task's documents changed; its phases start afresh".to_owned())
        }
        Drift::Gates => Some("the gates changed; counts start afresh".to_owned()),
        Drift::Code => Some("the code changed outside trellis; counts start afresh".to_owned()),
        Drift::OwnRun | Drift::Documents | Drift::Unsaved => None,
    }
}
