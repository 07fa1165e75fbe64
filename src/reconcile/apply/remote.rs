//! Facts from elsewhere: what news from the remote and the forge means, and from a cluster in which the task's loop
//! runs.

use crate::outcome::{Outcome, Reason, TaskState};
use crate::reconcile::fact::{Claimed, ClusterFact, News, PullRequestNews, RemoteCommit};
use crate::reconcile::state::{CheckState, Merge, Placement, RemoteOrder, Reply, Review, State};
use crate::text;

impl State {
    pub(super) fn hear(&mut self, news: News) {
        self.command.has_polled = true;
        match news.pull_request {
            Some(PullRequestNews::Merged(merge_commit)) => return self.complete(merge_commit),
            Some(PullRequestNews::Closed) => self.delivery.is_closed = true,
            Some(PullRequestNews::Open {
                review,
                feedback,
                ids,
            }) => {
                self.delivery.is_closed = false;
                self.delivery.feedback = feedback.or(self.delivery.feedback.take());
                self.delivery.answered.extend(ids);
                self.note_review(review);
            }
            None => {}
        }
        // Our own pushed commit is unknown to the branch after a person has amended it here, and must not come back.
        if let Some(theirs) = news.remote_branch
            && self.delivery.last_pushed() != Some(&theirs.commit)
            && (self.delivery.incoming.is_none() || theirs.replaces.is_some())
        {
            self.begin_merge_of(theirs);
        }
    }

    fn note_review(&mut self, review: Review) {
        let delivery = &mut self.delivery;
        let was_reviewed = delivery.reviewed().is_some();
        delivery.has_had_checks |= !matches!(review.checks, CheckState::None | CheckState::Unknown);
        let is_objected_to = !review.changes_requested_by.is_empty();
        delivery.review = Some(review);
        let is_reviewed = delivery.reviewed().is_some() && self.history.reported.has_delivered_all;
        if is_reviewed || was_reviewed || is_objected_to {
            delivery.is_approved = is_reviewed;
        }
    }

    /// Has what someone else pushed taken in before anything more is pushed.
    pub(super) fn begin_merge_of(&mut self, theirs: RemoteCommit) {
        self.command.overtaken += 1;
        self.delivery.incoming = Some(Merge {
            replaces: theirs.replaces,
            ..Merge::of(theirs.commit, theirs.from)
        });
    }

    pub(super) fn note_claim(&mut self, claimed: Claimed) {
        match claimed {
            Claimed::Held(until) => {
                // Another clone may have held it until a moment ago, and pushed.
                self.command.has_polled &= self.claimed_until.is_some();
                self.command.has_claimed = true;
                self.claimed_until = Some(until);
            }
            Claimed::Needless => self.command.has_claimed = true,
            Claimed::ByOther { who, message } => {
                self.claimed_until = None;
                // The holder answers it.
                self.delivery.feedback = None;
                self.command.held_by = Some(who);
                self.command.blocked = Some(Outcome::new(Reason::Locked, message));
            }
        }
    }

    /// A round on feedback has ended with `words`.
    pub(super) fn owe_reply(&mut self, words: &str) {
        let delivery = &mut self.delivery;
        let (Some(feedback), Some(since)) = (&delivery.feedback, delivery.last_pushed().cloned())
        else {
            return;
        };
        let key = text::digest(delivery.answered.iter().chain(&feedback.items));
        delivery.reply = Some(Reply {
            key: text::short(&key).to_owned(),
            summary: feedback.summary.clone(),
            since: since.clone(),
            words: words.to_owned(),
        });
        delivery.answered_at = Some(since);
        self.command.has_replied = false;
    }

    pub(super) fn apply_to_cluster(&mut self, fact: ClusterFact) {
        #[cfg(feature = "kubernetes")]
        if !self.placement.is_started() && !matches!(fact, ClusterFact::Rested(_)) {
            self.placement = Placement::Cluster(Box::default());
        }
        let Placement::Cluster(task) = &mut self.placement else {
            return;
        };
        match fact {
            #[cfg(feature = "kubernetes")]
            ClusterFact::Running => task.shown = None,
            #[cfg(feature = "kubernetes")]
            ClusterFact::Logged(time) => task.logged_until = task.logged_until.max(Some(time)),
            #[cfg(feature = "kubernetes")]
            ClusterFact::Ended(job, status) => {
                // A commit that is only on the pod's volume cannot be looked for here.
                if let Some(commit) = status.commit.clone()
                    && status.pushed
                {
                    self.delivery.progress = crate::reconcile::state::Progress::Pushed { commit };
                }
                if status.reason == Some(crate::outcome::Reason::Merged) {
                    let commit = self.delivery.commit().cloned();
                    self.delivery.progress = crate::reconcile::state::Progress::Merged {
                        commit,
                        merge_commit: None,
                        was_pushed: true,
                    };
                }
                task.shown = Some((*status).clone());
                task.result = Some((job, *status));
            }
            ClusterFact::Rested(status) => task.shown = Some(*status),
        }
    }

    pub(super) fn forward(&mut self, order: RemoteOrder) {
        let Placement::Cluster(task) = &mut self.placement else {
            return;
        };
        if !task.steering.contains(&order) {
            task.steering.push(order);
        }
        if let Some(shown) = &mut task.shown {
            shown.state = TaskState::Pending;
            shown.reason = None;
            shown.message = RemoteOrder::NOTED.to_owned();
        }
    }
}
