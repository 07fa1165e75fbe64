//! What the loop does next, and what it has just found, in words.

use crate::lab::{Experiment, Replayed};
use crate::reconcile::action::{Action, Drift};
use crate::reconcile::state::State;
use crate::text;

const UNSAVED: &str = "save the tree: it is not saved yet";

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
        Action::RenameBranch { to } => &format!("rename the branch: task.json now names {to}"),
        Action::ChangeBase { to } => &format!("go over to another base: task.json now names {to}"),
        Action::ResetSnapshots => UNSAVED,
        Action::Acknowledge { drift, .. } => match drift {
            Drift::Unsaved => UNSAVED,
            Drift::OwnRun => "carry on: the last run was interrupted",
            Drift::Documents => "implement again: the task's documents changed",
            Drift::Gates => "run the gates: their definitions changed",
            Drift::Code => "run the gates: the code changed outside trellis",
        },
        Action::Evaluate(order) => match order.experiment {
            Experiment::Change | Experiment::FirstLook => {
                "run the gates: they have no result for this code"
            }
            Experiment::Base { .. } => "run the gates on the base: they have no result for it",
            Experiment::Replay {
                of: Replayed::OldTests,
                ..
            } => "replay the gates: tests or protected files changed",
            _ => match order.purpose() {
                Some(purpose) => &format!("gather evidence: {purpose}"),
                None => "gather evidence: trying the tests on faults",
            },
        },
        Action::Provide(children) => {
            let names = children.iter().map(|(name, _)| name);
            &format!("make or update {}", text::list(names, 5))
        }
        Action::Drop(names) => &format!("give up {}", text::list(names, 5)),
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
        Action::Dispatch(dispatch) => match &dispatch.failure {
            Some(failure) => &format!("run {dispatch}: {failure}"),
            None => &format!("run {dispatch}: the phase is not complete"),
        },
        Action::Commit { .. } | Action::Deliver { .. } => {
            "deliver: the code is verified and not yet delivered"
        }
        Action::Push { remote, .. } | Action::Publish { remote, .. } => {
            &format!("push to {remote} and propose the commit: that is not done yet")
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
        Action::Wait { until, why } => &format!("wait until {until:.0}: {why}"),
        Action::Stop(stop) => &stop.outcome.message,
    };
    words.to_owned()
}

/// What a change of the state means to the user, where the action that led to it could not know.
pub fn news(before: &State, after: &State, action: &Action) -> Option<String> {
    if let Some(merge) = &after.delivery.incoming
        && after.command.overtaken > before.command.overtaken
    {
        let from = &merge.from;
        return Some(match merge.replaces {
            Some(_) => format!("someone has rewritten {from}; adopting their history"),
            None => format!("{from} has commits that someone else pushed; taking them in"),
        });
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
