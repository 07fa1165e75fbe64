//! The rules between passing gates and a pull request: protected files, approval, merges, the commit and the push.

use super::{Action, Dispatch, Pass, Purpose, Step, stop};
use crate::config::{Phase, Work};
use crate::gate::MAX_PASSES;
use crate::reconcile::outcome::Reason;
use crate::reconcile::protection::{self, Verdict};
use crate::text;

const RESOLVE_ROUNDS: u32 = 3;

impl Pass<'_> {
    /// The gates' pass does not rest on an edit to a protected file, unless a person has approved that edit.
    pub(super) fn is_unweakened(&self, repair: &Phase) -> Step {
        let (desired, state, sight) = (self.desired, self.state, self.sight);
        if !desired.config.gates.is_empty() && protection::replayable(state, sight).next().is_some()
        {
            let replay = protection::replay(desired, state, sight).ok_or(Action::Replay)?;
            if !replay.passed() && state.counts.challenges == 0 {
                let failure = Some(format!(
                    "without the edits to protected files, {}",
                    replay.failure()
                ));
                return self.dispatch(Dispatch::new(repair, Purpose::Challenge, 0, 1, failure), 0);
            }
        }
        self.awaits_no_approval()
    }

    fn awaits_no_approval(&self) -> Step {
        let files = protection::verdicts(self.desired, self.state, self.sight);
        let open: Vec<&str> = files
            .iter()
            .filter(|file| file.verdict == Verdict::NeedsApproval)
            .map(|file| file.path.as_str())
            .collect();
        if open.is_empty() {
            return Ok(());
        }
        let why = match protection::replay(self.desired, self.state, self.sight)
            .filter(|replay| !replay.passed())
        {
            Some(replay) => format!("without the edits, {}", replay.failure()),
            None => "changes to CI workflows and to trellis's configuration always do".to_owned(),
        };
        stop(
            Reason::ProtectedChange,
            format!(
                "the change to {} needs approval: {why}",
                text::one_line(&open.join(", "), 300)
            ),
        )
    }

    /// With `clean_verify`, the gates have also run on a fresh checkout. A failure there is a failure like any other.
    pub(super) fn has_run_clean(&self) -> Step {
        let config = &self.desired.config;
        let is_due = config.delivery.clean_verify && !config.gates.is_empty();
        if is_due && protection::clean_pass(self.desired, self.state, self.sight).is_none() {
            Err(Action::VerifyClean)
        } else {
            Ok(())
        }
    }

    /// An approval is for one tree. A phase that has begun under it may go on.
    pub(super) fn is_approved(&self, phase: &Phase) -> Step {
        let approved = self.state.approved_trees.get(&phase.name);
        let has_begun = phase.work != Work::Deliver
            && (self.is_done(phase) || self.state.attempts(&phase.name) > 0);
        if !phase.approval
            || approved == Some(&self.sight.tree)
            || (has_begun && approved.is_some())
        {
            return Ok(());
        }
        stop(
            Reason::Approval,
            format!(
                "{} waits for approval of tree {}",
                phase.name,
                text::short(&self.sight.tree)
            ),
        )
    }

    /// A merge that was begun is in the workspace, with its conflicts resolved.
    pub(super) fn is_merged_in(&self) -> Step {
        let Some(merge) = &self.state.merge else {
            return Ok(());
        };
        if !merge.is_applied {
            return Err(Action::ApplyMerge);
        }
        // Not every conflict leaves markers, so somebody has to have looked.
        if merge.conflicts.is_empty() || (merge.is_attended && !self.sight.has_conflict_markers) {
            return Ok(());
        }
        let (spent, failure) = (
            self.state.counts.resolves,
            format!(
                "merging {} conflicts in {}",
                merge.from,
                merge.conflicts.join(", ")
            ),
        );
        if spent >= RESOLVE_ROUNDS {
            return stop(
                Reason::NeedsHuman,
                format!("{failure}, still after {spent} rounds; resolve that in the worktree"),
            );
        }
        self.dispatch(
            Dispatch::new(
                &self.desired.config.repair,
                Purpose::Resolve,
                spent,
                RESOLVE_ROUNDS,
                Some(failure),
            ),
            spent,
        )
    }

    /// The pull request's failing checks and review comments have had their round.
    pub(super) fn is_answered(&self) -> Step {
        let Some(feedback) = &self.state.feedback else {
            return Ok(());
        };
        let (spent, cap, failure) = (
            self.state.counts.feedback,
            self.limits().feedback,
            format!("the pull request has {}", feedback.summary),
        );
        if spent >= cap {
            return stop(
                Reason::IterationsExhausted,
                format!("{failure}, after {}", text::count(spent, "repair round")),
            );
        }
        self.dispatch(
            Dispatch::new(
                &self.desired.config.repair,
                Purpose::Feedback,
                spent,
                cap,
                Some(failure),
            ),
            0,
        )
    }

    /// The delivered commit can be merged into the base as that is now.
    pub(super) fn fits_base(&self) -> Step {
        if self.sight.has_lost_its_stack {
            return Err(Action::Unstack);
        }
        self.sight
            .conflicting_base
            .clone()
            .map_or(Ok(()), |commit| Err(Action::MergeBase { commit }))
    }

    /// With `on_exhausted: draft`, what there is goes out marked unverified before the task stalls.
    pub(super) fn is_drafted(&self) -> Step {
        let config = &self.desired.config;
        let is_wanted = config.delivery.draft_when_exhausted
            && !self.state.is_in_place()
            && !self.is_unchanged();
        let Some(phase) = config
            .phases
            .iter()
            .find(|phase| is_wanted && phase.work == Work::Deliver)
        else {
            return Ok(());
        };
        self.awaits_no_approval()?;
        self.is_approved(phase)?;
        self.is_delivered(None)
    }

    /// `phase` is `None` for a draft, which completes no phase.
    pub(super) fn is_delivered(&self, phase: Option<&Phase>) -> Step {
        let state = self.state;
        let head = self
            .sight
            .head
            .as_ref()
            .filter(|head| head.tree == self.sight.tree && state.merge.is_none());
        let is_committed = head.is_some_and(|head| state.delivered.as_ref() == Some(&head.commit));
        if !(phase.is_none_or(|phase| self.is_done(phase)) && (is_committed || state.is_in_place()))
        {
            if state.counts.rewrites as usize >= MAX_PASSES {
                return stop(
                    Reason::UnstableGate,
                    "a commit hook changes the files every time it runs",
                );
            }
            return Err(Action::Deliver {
                phase: phase.map(|phase| phase.name.clone()),
            });
        }
        let is_published = state.published
            == state
                .delivered
                .clone()
                .map(|commit| (commit, self.sight.gates.passed()));
        match &self.sight.remote {
            Some(remote) if !is_published && !state.command.no_push => Err(Action::Publish {
                remote: remote.clone(),
            }),
            _ => Ok(()),
        }
    }
}
