//! From a proven tree to a pull request: the commit, the push, merges and feedback.

use super::admission::may_poll;
use super::rounds;
use super::turn::{Step, Turn, stop};
use crate::config::{Phase, Work};

use crate::git::{CommitId, Head};
use crate::outcome::Reason;
use crate::reconcile::action::{Action, Purpose};
use crate::reconcile::state::Progress;
use crate::text;

/// How many rounds an agent gets for the conflicts of one merge.
pub const RESOLVE_ROUNDS: u32 = 3;
/// How many commits in a row a hook may spoil.
const COMMIT_TRIES: u32 = 3;

impl Turn<'_> {
    /// A merge that was begun gets into the workspace, and its conflicts are resolved.
    pub(super) fn finish_merge(&self) -> Step {
        let Some(merge) = &self.state.delivery.incoming else {
            return Ok(());
        };
        if self.state.command.overtaken > self.limits().iterations {
            let message = format!(
                "{} moves faster than it can be verified\n  help: run the same command later",
                merge.from
            );
            return stop(Reason::DeliveryFailed, message);
        }
        if !merge.is_applied {
            return Err(Action::ApplyMerge(merge.clone()));
        }
        // Not every conflict leaves markers, so somebody has to have looked.
        if merge.conflicts.is_empty() || (merge.is_attended && !self.workspace.has_conflict_markers)
        {
            return Ok(());
        }
        let spent = self.state.counts().resolves;
        let conflicts = merge.conflicts.join(", ");
        let failure = format!("merging {} conflicts in {conflicts}", merge.from);
        if spent >= RESOLVE_ROUNDS {
            let message =
                format!("{failure}, still after {spent} rounds; resolve that in the worktree");
            return stop(Reason::NeedsHuman, message);
        }
        let (repair, cap) = (&self.desired.config.repair, RESOLVE_ROUNDS);
        let round = rounds::next(repair, Purpose::Resolve, spent, cap, Some(failure));
        Err(self.dispatch(round, spent))
    }

    /// The pull request's failing checks and review comments get one round.
    pub(super) fn answer_feedback(&self) -> Step {
        let Some(feedback) = &self.state.delivery.feedback else {
            return Ok(());
        };
        let spent = self.state.counts().feedback;
        let cap = self.limits().feedback;
        let failure = format!("the pull request has {}", feedback.summary);
        if spent >= cap {
            let message = format!("{failure}, after {}", text::count(spent, "repair round"));
            return stop(Reason::IterationsExhausted, message);
        }
        let repair = &self.desired.config.repair;
        let round = rounds::next(repair, Purpose::Feedback, spent, cap, Some(failure));
        Err(self.dispatch(round, 0))
    }

    /// The delivered commit can be merged into the base as that is now.
    pub(super) fn follow_base(&self) -> Step {
        if self.state.delivery.is_in_queue() {
            return Ok(());
        }
        if self.workspace.is_stack_merged {
            return Err(Action::Unstack);
        }
        let Some(base) = &self.workspace.moved_base else {
            return Ok(());
        };
        if base.is_rewritten {
            return Err(Action::FollowRewrittenBase(base.tip.clone()));
        }
        let review = self.state.delivery.current_review();
        let is_wanted = self.desired.options.updates
            || self.desired.config.always_updates
            || review.is_some_and(|review| review.must_update);
        // Once in a command, or a busy base would keep it from ever ending.
        if base.conflicts || (is_wanted && !self.state.command.has_merged_base) {
            return Err(Action::BeginBaseMerge {
                commit: base.tip.clone(),
                starts_afresh: false,
            });
        }
        Ok(())
    }

    /// With `on_exhausted: draft`, what there is goes out marked unverified before the task stalls.
    pub(super) fn deliver_draft(&self) -> Step {
        if !self.desired.config.draft_when_exhausted
            || self.state.placement.is_in_place()
            || self.is_unchanged()
            || self.refusal().is_some()
        {
            return Ok(());
        }
        let mut phases = self.desired.config.phases.iter();
        let Some(phase) = phases.find(|phase| phase.work == Work::Deliver) else {
            return Ok(());
        };
        if !self.may_go_out_as_draft() {
            self.await_file_approval()?;
        }
        self.await_phase_approval(phase)?;
        self.deliver(phase, false)
    }

    /// The branch holds exactly this tree, and so does the remote. A draft does not complete the phase.
    pub(super) fn deliver(&self, phase: &Phase, completes_phase: bool) -> Step {
        let state = self.state;
        let mut commit = None;
        if !state.placement.is_in_place() {
            commit = Some(self.commit(phase)?);
        }
        let is_recorded = commit == state.delivery.commit() && state.delivery.incoming.is_none();
        if !is_recorded || (completes_phase && !state.is_done(&phase.name)) {
            let phase = completes_phase.then(|| phase.name.clone());
            return Err(Action::Deliver {
                phase,
                commit: commit.cloned(),
            });
        }
        self.publish(phase)
    }

    /// The commit that holds this tree. A hook may change what is committed, so that is always observed afterwards.
    fn commit(&self, phase: &Phase) -> Step<&CommitId> {
        let workspace = self.workspace;
        if let Some(head) = &workspace.head
            && head.tree == workspace.tree
            && !workspace.lacks_incoming
            && !self.state.approvals.is_unrecorded
        {
            return Ok(&head.commit);
        }
        if self.state.counts().commits >= COMMIT_TRIES {
            return stop(
                Reason::UnstableGate,
                "a commit hook changes the files, or leaves the branch, every time it runs",
            );
        }
        let (family, delivery) = (&self.state.family, &self.state.delivery);
        let incoming = delivery.incoming.clone();
        let merge = incoming.filter(|_| workspace.lacks_incoming);
        let is_last_parts = |head: &Head| {
            head.tree == workspace.tree
                && family.taken.as_ref() == Some(&head.commit)
                && delivery.commit() != Some(&head.commit)
        };
        Err(Action::Commit {
            amends: merge.is_none()
                && family.race.is_empty()
                && workspace.head.as_ref().is_some_and(is_last_parts),
            tree: workspace.tree.clone(),
            merge,
            timeout: phase.timeout,
        })
    }

    fn publish(&self, phase: &Phase) -> Step {
        let delivery = &self.state.delivery;
        let (Some(remote), Some(commit)) = (self.workspace.remote.clone(), delivery.commit())
        else {
            return Ok(());
        };
        let is_verified = self.workspace.verdict.doubt().is_none();
        let is_published = matches!(delivery.progress, Progress::Published { is_verified: was, .. } if was == is_verified);
        if is_published || self.state.command.kept_local {
            Ok(())
        } else if self.desired.options.no_push {
            Err(Action::KeepLocal)
        } else if self.workspace.unpushed > 0 && may_poll(self.desired, self.state) {
            Err(Action::Poll(None))
        } else if self.workspace.unpushed > 0 {
            // They are the user's to publish.
            Ok(())
        } else if delivery.is_pushed() {
            Err(Action::Publish {
                remote,
                is_verified,
            })
        } else {
            Err(Action::Push {
                remote,
                commit: commit.clone(),
                timeout: phase.timeout,
            })
        }
    }
}
