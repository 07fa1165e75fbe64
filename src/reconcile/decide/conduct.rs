//! How an action is carried out: what is recorded first, what may cut it short, and what its failure means.

use jiff::Timestamp;

use crate::config::Role;
use crate::outcome::Reason;
use crate::reconcile::action::{Action, Purpose};
use crate::reconcile::fact::{Fact, FamilyFact, RunFact, WorkspaceFact};
use crate::reconcile::observed::{Observed, ObservedWorkspace};
use crate::reconcile::state::Intent;

/// What has to be on disk before `action` is carried out, so that whatever it changes is known to be ours.
pub fn intent_of(action: &Action, observed: &Observed, now: Timestamp) -> Option<Fact> {
    match action {
        Action::SetUp { .. } => Some(WorkspaceFact::SetUpBegun.into()),
        Action::Evaluate(order) if order.experiment.is_in_checkout() => {
            Some(Fact::Intended(Intent::Tool))
        }
        Action::ApplyMerge(_) | Action::DropTests { .. } => Some(Fact::Intended(Intent::Tool)),
        Action::Provide(children) => {
            let planned = children
                .iter()
                .map(|(name, wanted)| (name.clone(), wanted.slug.clone()));
            Some(Fact::Family(FamilyFact::Planned(planned.collect())))
        }
        Action::Drop(names) => Some(Fact::Family(FamilyFact::Dropping(names.clone()))),
        Action::Commit { tree, .. } => Some(Fact::Intended(Intent::Commit { tree: tree.clone() })),
        Action::Dispatch(dispatch) => Some(Fact::Run(RunFact::Started {
            dispatch: dispatch.clone(),
            at: now,
            is_confined: observed.is_confined,
            configuration: observed.configuration.clone(),
            strictness: observed.strictness.clone().map(Box::new),
            challenged: (observed.workspace.as_ref())
                .filter(|found| {
                    dispatch.role() == Some(Role::Finish)
                        && dispatch.purpose == Purpose::Phase
                        && found.can_be_challenged()
                })
                .map(ObservedWorkspace::own_tests),
        })),
        _ => None,
    }
}

/// Whether it runs what the sandbox is for, or has no other purpose than to.
pub fn leads_to_foreign_code(action: &Action) -> bool {
    matches!(
        action,
        Action::Start { .. }
            | Action::SetUp { .. }
            | Action::Evaluate(_)
            | Action::Compare(_)
            | Action::Dispatch(_)
            | Action::Commit { .. }
            | Action::Push { .. }
    )
}

/// Whether `suspend` stops it. The others are quick, or should not be left half done.
pub fn may_be_cut_short(action: &Action) -> bool {
    matches!(
        action,
        Action::SetUp { .. }
            | Action::Evaluate(_)
            | Action::Compare(_)
            | Action::Dispatch(_)
            | Action::Wait { .. }
    )
}

/// Whether a command that only looks for a merge, as `clean` does, may carry it out.
pub fn is_only_a_look(action: &Action) -> bool {
    matches!(action, Action::Poll(_) | Action::Complete | Action::Discard)
}

/// What the task is blocked with if the machine fails `action`.
pub fn reason_for_failing(action: &Action) -> Reason {
    match action {
        Action::Evaluate(_) | Action::Compare(_) => Reason::GateError,
        Action::Commit { .. }
        | Action::Deliver { .. }
        | Action::Push { .. }
        | Action::Publish { .. }
        | Action::Poll(_)
        | Action::BeginBaseMerge { .. }
        | Action::Unstack
        | Action::Claim { .. }
        | Action::Reply(_)
        | Action::FollowRewrittenBase(_)
        | Action::Discard
        | Action::ApplyMerge(_) => Reason::DeliveryFailed,
        _ => Reason::SetupFailed,
    }
}
