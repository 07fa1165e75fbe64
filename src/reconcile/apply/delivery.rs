//! Facts about commits, the remote, the pull request and merges.

use crate::git::CommitId;
use crate::outcome::{Outcome, Reason};
use crate::reconcile::fact::{AppliedMerge, DeliveryFact};
use crate::reconcile::state::{BranchPoint, Intent, Landing, Merge, Progress, State};

impl State {
    pub(super) fn apply_to_delivery(&mut self, fact: DeliveryFact) {
        match fact {
            DeliveryFact::CommitRan => {
                self.attempts.counts.commits += 1;
                self.approvals.is_unrecorded = false;
            }
            DeliveryFact::Refused(refusal) => self.attempts.refusal = Some(refusal),
            DeliveryFact::Delivered { phase, commit } => {
                self.delivery.occasion = None;
                self.attempts.counts.commits = 0;
                self.generation.done.extend(phase);
                self.delivery.incoming = None;
                if let Some(commit) = commit
                    && self.delivery.commit() != Some(&commit)
                {
                    let pushed_before = self.delivery.last_pushed().cloned();
                    self.delivery.progress = Progress::Committed {
                        commit,
                        pushed_before,
                    };
                }
            }
            DeliveryFact::Pushed(commit) => self.delivery.progress = Progress::Pushed { commit },
            DeliveryFact::PushRejected(theirs)
                if self.delivery.last_pushed() == Some(&theirs.commit) =>
            {
                let branch = self.placement.branch().map_or("", String::as_str);
                let message = format!(
                    "{branch} was amended or rebased after it was pushed, and trellis never forces a push\n  \
                     help: run `git push --force-with-lease` in the worktree, then the same command"
                );
                self.command.blocked = Some(Outcome::new(Reason::DeliveryFailed, message));
            }
            DeliveryFact::PushRejected(theirs) => self.begin_merge_of(theirs),
            DeliveryFact::Published {
                pull_request,
                is_verified,
            } => {
                if let Some(commit) = self.delivery.commit().cloned() {
                    self.delivery.progress = Progress::Published {
                        commit,
                        is_verified,
                    };
                }
                if pull_request.is_some() {
                    self.delivery.pull_request = pull_request;
                }
                // What has only just been published has no news.
                self.command.has_polled = true;
            }
            DeliveryFact::KeptLocal => self.command.kept_local = true,
            DeliveryFact::Polled(news) => self.hear(news),
            DeliveryFact::Claimed(claimed) => self.note_claim(claimed),
            DeliveryFact::ClaimKept(until) => self.claimed_until = until,
            DeliveryFact::Replied { is_posted } => {
                self.command.has_replied = true;
                self.delivery.reply.take_if(|_| is_posted);
            }
            DeliveryFact::BaseRewritten(tip) => {
                self.delivery.has_dropped_commits = true;
                self.go_over_to(tip);
            }
            DeliveryFact::LandingBegun if self.delivery.landing.is_some() => {}
            DeliveryFact::LandingBegun | DeliveryFact::RepairAccepted => {
                let next_run = self.next_run_number();
                let commit = self.delivery.commit().cloned();
                self.delivery.landing = commit.map(|commit| Landing { commit, next_run });
            }
            DeliveryFact::LandingEnded(why) => {
                self.delivery.landing = None;
                self.delivery.not_landed = self.delivery.commit().cloned().zip(why);
            }
            DeliveryFact::ChecksAwaited(until) => {
                self.delivery.awaits_checks =
                    self.delivery.commit().map(|commit| (commit.clone(), until));
            }
            DeliveryFact::Queued => self.delivery.queued = self.delivery.commit().cloned(),
            DeliveryFact::Landed(commit) => self.complete(Some(commit)),
            DeliveryFact::BaseMoved {
                commit,
                starts_afresh,
            } => {
                if starts_afresh {
                    self.reset_attempts(false);
                }
                self.delivery.wants_newer_base = false;
                self.command.has_merged_base = true;
                self.begin_base_merge(commit, None);
            }
            DeliveryFact::Unstacked(tip) => self.unstack(tip),
            DeliveryFact::MergeApplied(applied) => self.apply_merge(applied),
            DeliveryFact::Merged => {
                self.history.is_from_remote |= !self.placement.is_started();
                self.complete(None);
            }
        }
    }

    /// The delivered commit has to be pushed and proposed again.
    pub(super) fn forget_push(&mut self) {
        if let Some(commit) = self.delivery.commit().cloned() {
            self.delivery.progress = Progress::Committed {
                commit,
                pushed_before: None,
            };
        }
    }

    fn begin_base_merge(&mut self, commit: CommitId, squashed: Option<CommitId>) {
        let base = self.placement.worktree().map(|own| own.base.clone());
        self.delivery.incoming = Some(Merge {
            squashed,
            ..Merge::of(commit, base.unwrap_or_default())
        });
    }

    /// Merging the real base in keeps a squashed dependency out of this task's diff.
    fn unstack(&mut self, tip: Option<BranchPoint>) {
        self.edit_worktree(|worktree| {
            worktree.base = worktree.final_base().to_owned();
            worktree.stacked_on = None;
        });
        self.intent = Some(Intent::Tool);
        if let Some(tip) = tip {
            self.go_over_to(tip);
        }
    }

    /// Makes `tip` the branch point, though it does not descend from the old one.
    fn go_over_to(&mut self, tip: BranchPoint) {
        let old_point = self.placement.point().map(|point| point.commit.clone());
        // A new branch point can change the fingerprint, and that is our doing.
        self.intent = Some(Intent::Tool);
        self.begin_base_merge(tip.commit.clone(), old_point);
        self.move_point(tip);
    }

    fn apply_merge(&mut self, applied: AppliedMerge) {
        self.abandon_challenge();
        let Some(merge) = self.delivery.incoming.take() else {
            return;
        };
        // Whoever may push to the branch may approve, so their edits to protected files stand.
        if merge.replaces.is_some() {
            self.delivery.progress = Progress::Pushed {
                commit: merge.commit.clone(),
            };
        }
        if applied.point.commit != merge.commit {
            self.end_approval();
            if !merge.is_of_children {
                self.approvals.given.add_files(applied.their_changes);
            }
        }
        if !applied.is_fast_forward {
            self.delivery.incoming = Some(Merge {
                is_applied: true,
                conflicts: applied.conflicts,
                ..merge
            });
        }
        self.move_point(applied.point);
        self.attempts.counts.resolves = 0;
    }

    pub(super) fn complete(&mut self, merge_commit: Option<CommitId>) {
        let commit = self.delivery.commit().cloned();
        self.delivery.progress = Progress::Merged {
            commit,
            merge_commit,
            was_pushed: self.delivery.is_pushed(),
        };
    }
}
