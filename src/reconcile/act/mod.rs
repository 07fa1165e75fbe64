//! Carries out what was decided, and reports what happened as a `Fact`.
//!
//! Each job is a module of functions that take a `Context`, which can read the state and cannot write it. They make no
//! choice that `decide` could have made, and each is safe to repeat after a crash.

mod acknowledge;
mod commit;
mod context;
mod description;
mod discard;
mod dispatch;
mod evaluate;
mod family;
mod merge;
mod poll;
mod publish;
mod start;
mod team;
mod worktree;

use super::action::Action;
use super::fact::{DeliveryFact, Fact, Steering, WorkspaceFact};
use crate::error::Result;
pub use context::{Context, private_folder, private_refs};
pub use team::claim_of;

pub fn perform(cx: &Context, action: &Action) -> Result<Fact> {
    Ok(match action {
        Action::Start { origin, adopted } => start::start(cx, origin, adopted)?.into(),
        Action::CheckOut { restores_branch } => worktree::check_out(cx, *restores_branch)?.into(),
        Action::SetUp { is_repeat } => worktree::set_up(cx, *is_repeat)?.into(),
        Action::ForgetFailures => evaluate::forget_failures(cx)?.into(),
        Action::Discard => discard::discard(cx)?.into(),
        Action::Restart => discard::restart(cx)?.into(),
        Action::FindWorktree => worktree::find_worktree(cx)?.into(),
        Action::RenameBranch { to } => start::rename_branch(cx, to)?.into(),
        Action::ChangeBase { to } => start::change_base(cx, to)?.into(),
        Action::ResetSnapshots => acknowledge::reset_snapshots(cx)?.into(),
        Action::Acknowledge { drift, head } => acknowledge::acknowledge(cx, *drift, head)?.into(),
        Action::Evaluate(target) => evaluate::evaluate(cx, target)?.into(),
        Action::AcceptTests(files) => evaluate::accept_tests(cx, files)?.into(),
        Action::CloseChallenge { files, ruling } => {
            evaluate::close_challenge(cx, files, ruling).into()
        }
        Action::DropTests { files, faults } => evaluate::drop_tests(cx, files, faults)?.into(),
        Action::EndEscalation => WorkspaceFact::EscalationEnded.into(),
        Action::Dispatch(dispatch) => Fact::Run(dispatch::dispatch(cx, dispatch)?),
        Action::Provide(children) => Fact::Family(family::provide(cx, children)?),
        Action::Drop(names) => Fact::Family(family::drop_children(cx, names)?),
        Action::Compare(names) => Fact::Family(family::compare(cx, names)?),
        Action::Gather(gathering) => Fact::Family(family::gather(cx, gathering)),
        Action::Commit {
            tree,
            merge,
            amends,
            timeout,
        } => commit::commit(cx, tree, merge.as_ref(), *amends, *timeout)?.into(),
        Action::Deliver { phase, commit } => commit::deliver(cx, phase.clone(), commit.clone())?,
        Action::Push {
            remote,
            commit,
            timeout,
        } => publish::push(cx, remote, commit, *timeout)?.into(),
        Action::Publish {
            remote,
            is_verified,
        } => publish::publish(cx, remote, *is_verified)?.into(),
        Action::KeepLocal => DeliveryFact::KeptLocal.into(),
        Action::Poll(question) => poll::poll(cx, question.as_ref())?.into(),
        Action::AcceptReview(awaited) => {
            cx.control.note(format!("a review has approved {awaited}"));
            Fact::Steered(Steering::Approve(awaited.clone()))
        }
        Action::Claim { overrides_idle } => team::claim(cx, *overrides_idle)?.into(),
        Action::Reply(reply) => team::reply(cx, reply)?.into(),
        Action::FollowRewrittenBase(tip) => merge::follow_rewritten_base(cx, tip)?.into(),
        Action::BeginBaseMerge {
            commit,
            starts_afresh,
        } => merge::begin_base_merge(cx, commit, *starts_afresh)?.into(),
        Action::Unstack => merge::unstack(cx)?.into(),
        Action::ApplyMerge(merge) => merge::apply_merge(cx, merge)?.into(),
        Action::Complete => DeliveryFact::Merged.into(),
        Action::Wait { until, why } => cx
            .control
            .wait(*until, why.clone())
            .map(|()| Fact::Waited)?,
        Action::Delegate => Fact::Waited,
        Action::Stop(stop) => Fact::Stopped(stop.outcome.clone()),
    })
}
