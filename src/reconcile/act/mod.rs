//! Carries out what was decided, and reports what happened as a `Fact`.
//!
//! An `Actor` can read the state and cannot write it. It makes no choice that `decide` could have made, and each of its
//! actions is safe to repeat after a crash.

mod acknowledge;
mod actor;
mod commit;
mod description;
mod discard;
mod dispatch;
mod evaluate;
mod merge;
mod poll;
mod publish;
mod rename;
mod start;
mod team;
mod worktree;

use super::action::Action;
use super::fact::{DeliveryFact, Fact, Steering, WorkspaceFact};
use crate::error::Result;
pub use actor::{Actor, private_folder, private_refs};
pub use team::claim_of;

impl Actor<'_> {
    pub fn perform(&mut self, action: &Action) -> Result<Fact> {
        Ok(match action {
            Action::Start { origin, adopted } => self.start(origin, adopted)?.into(),
            Action::CheckOut { restores_branch } => self.check_out(*restores_branch)?.into(),
            Action::SetUp { is_repeat } => self.set_up(*is_repeat)?.into(),
            Action::ForgetFailures => self.forget_failures()?.into(),
            Action::Discard => self.discard()?.into(),
            Action::Restart => self.restart()?.into(),
            Action::FindWorktree => self.find_worktree()?.into(),
            Action::RenameBranch { to } => self.rename_branch(to)?.into(),
            Action::ChangeBase { to } => self.change_base(to)?.into(),
            Action::ResetSnapshots => self.reset_snapshots()?.into(),
            Action::Acknowledge { drift, head } => self.acknowledge(*drift, head)?.into(),
            Action::Evaluate(target) => self.evaluate(target)?.into(),
            Action::EndEscalation => self.touching_nothing(WorkspaceFact::EscalationEnded.into()),
            Action::Dispatch(dispatch) => Fact::Run(self.dispatch(dispatch)?),
            Action::Commit {
                tree,
                merge,
                timeout,
            } => self.commit(tree, merge.as_ref(), *timeout)?.into(),
            Action::Deliver { phase, commit } => self.deliver(phase.clone(), commit.clone())?,
            Action::Push {
                remote,
                commit,
                timeout,
            } => self.push(remote, commit, *timeout)?.into(),
            Action::Publish {
                remote,
                is_verified,
            } => self.publish(remote, *is_verified)?.into(),
            Action::KeepLocal => self.touching_nothing(DeliveryFact::KeptLocal.into()),
            Action::Poll(question) => self.poll(question.as_ref())?.into(),
            Action::AcceptReview(awaited) => {
                self.control
                    .note(format!("a review has approved {awaited}"));
                self.touching_nothing(Fact::Steered(Steering::Approve(awaited.clone())))
            }
            Action::Claim { overrides_idle } => self.claim(*overrides_idle)?.into(),
            Action::Reply(reply) => self.reply(reply)?.into(),
            Action::FollowRewrittenBase(tip) => self.follow_rewritten_base(tip)?.into(),
            Action::BeginBaseMerge {
                commit,
                starts_afresh,
            } => self.begin_base_merge(commit, *starts_afresh)?.into(),
            Action::Unstack => self.unstack()?.into(),
            Action::ApplyMerge(merge) => self.apply_merge(merge)?.into(),
            Action::Complete => DeliveryFact::Merged.into(),
            Action::Wait { until, why } => self
                .control
                .wait(*until, why.clone())
                .map(|()| Fact::Waited)?,
            Action::Delegate => Fact::Waited,
            Action::Stop(stop) => Fact::Stopped(stop.outcome.clone()),
        })
    }
}
