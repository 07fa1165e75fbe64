//! Facts about commits, the remote, the pull request and merges.

use crate::git::CommitId;
use crate::outcome::{Outcome, Reason};
use crate::reconcile::fact::{AppliedMerge, DeliveryFact, News, PullRequestNews, RemoteCommit};
use crate::reconcile::state::{BranchPoint, Intent, Merge, Progress, State};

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
                let branch = self
                    .placement
                    .worktree()
                    .map_or("", |worktree| &worktree.branch);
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
            DeliveryFact::Suspended => {
                self.delivery.is_closed = false;
                self.delivery.pull_request = None;
                // If the task is resumed, it gets a new pull request, and its branch may have been deleted by then.
                self.forget_push();
            }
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
            DeliveryFact::Merged => self.complete(None),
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

    fn hear(
        &mut self,
        News {
            pull_request,
            unknown_commit,
            reviewed,
        }: News,
    ) {
        self.delivery.reviewed = reviewed;
        self.command.has_polled = true;
        match pull_request {
            Some(PullRequestNews::Merged(merge_commit)) => return self.complete(merge_commit),
            Some(PullRequestNews::Closed) => self.delivery.is_closed = true,
            Some(PullRequestNews::Open(Some((feedback, ids)))) => {
                self.delivery.feedback = Some(feedback);
                self.delivery.answered.extend(ids);
            }
            Some(PullRequestNews::Open(None)) | None => {}
        }
        // Our own pushed commit is unknown to the branch after a person has amended it, and must not come back.
        if let Some(theirs) = unknown_commit
            && self.delivery.last_pushed() != Some(&theirs.commit)
            && self.delivery.incoming.is_none()
        {
            self.begin_merge_of(theirs);
        }
    }

    /// Has what someone else pushed merged in before anything more is pushed.
    fn begin_merge_of(&mut self, RemoteCommit { commit, from }: RemoteCommit) {
        self.command.overtaken += 1;
        self.delivery.incoming = Some(Merge {
            commit,
            from,
            ..Merge::default()
        });
    }

    fn begin_base_merge(&mut self, commit: CommitId, squashed: Option<CommitId>) {
        let from = self
            .placement
            .worktree()
            .map(|worktree| worktree.base.clone())
            .unwrap_or_default();
        self.delivery.incoming = Some(Merge {
            commit,
            from,
            squashed,
            ..Merge::default()
        });
    }

    /// Merging the real base in keeps a squashed dependency out of this task's diff.
    fn unstack(&mut self, tip: Option<BranchPoint>) {
        let old_point = self.placement.point().map(|point| point.commit.clone());
        self.edit_worktree(|worktree| {
            worktree.base = worktree.final_base().to_owned();
            worktree.stacked_on = None;
        });
        // A new branch point can change the fingerprint, and that is our doing.
        self.intent = Some(Intent::Tool);
        if let Some(tip) = tip {
            self.begin_base_merge(tip.commit.clone(), old_point);
            self.move_point(tip);
        }
    }

    fn apply_merge(
        &mut self,
        AppliedMerge {
            conflicts,
            is_fast_forward,
            point,
            their_changes,
        }: AppliedMerge,
    ) {
        let Some(merge) = self.delivery.incoming.take() else {
            return;
        };
        // Whoever may push to the branch may approve, so their edits to protected files stand.
        if point.commit != merge.commit {
            self.approvals.files.extend(
                their_changes
                    .into_iter()
                    .map(|change| (change.path, change.id)),
            );
        }
        if !is_fast_forward {
            self.delivery.incoming = Some(Merge {
                is_applied: true,
                conflicts,
                ..merge
            });
        }
        self.move_point(point);
        self.attempts.counts.resolves = 0;
    }

    fn complete(&mut self, merge_commit: Option<CommitId>) {
        let commit = self.delivery.commit().cloned();
        self.delivery.progress = Progress::Merged {
            commit,
            merge_commit,
            was_pushed: self.delivery.is_pushed(),
        };
    }
}
