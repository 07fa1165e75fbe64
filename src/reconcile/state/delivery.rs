//! The way from a verified commit to its merge.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::forge::PullRequest;
use crate::git::{CommitId, TreeId};
use crate::reconcile::status::{CheckState, Review};

/// How far a task's commit has come, from its branch to its base.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delivery {
    pub progress: Progress,
    /// It stays open while the task delivers further commits.
    pub pull_request: Option<PullRequest>,
    /// The forge says that the pull request is closed unmerged.
    pub is_closed: bool,
    /// Someone else's commit on its way into the branch.
    pub incoming: Option<Merge>,
    /// `retry` has asked for the base as it is now. That holds until it is merged in, a run starts or the task rests.
    pub wants_newer_base: bool,
    /// What the pull request says, until an agent has had its round on it.
    pub feedback: Option<Feedback>,
    /// The ids of the comments, and of the commits whose failing checks, that have been taken up.
    pub answered: BTreeSet<String>,
    /// The commit that the latest round on feedback began with.
    pub answered_at: Option<CommitId>,
    /// What the reviewers have yet to be told.
    pub reply: Option<Reply>,
    /// What the forge last said of the pull request.
    pub review: Option<Review>,
    /// Some commit of the pull request has had checks, so the next will too.
    pub has_had_checks: bool,
    /// Until then, checks of that commit may have yet to appear.
    pub awaits_checks: Option<(CommitId, Timestamp)>,
    /// The commit that was put into the forge's merge queue.
    pub queued: Option<CommitId>,
    /// A person has approved the work, and only the base has been merged into it since.
    pub is_approved: bool,
    /// The branch's history has commits that were dropped from the base.
    pub has_dropped_commits: bool,
    /// A person's `land` is under way, or was killed. It lasts until they have been told how it went.
    pub landing: Option<Landing>,
    /// Why this commit could not be landed, where only a person can mend that.
    pub not_landed: Option<(CommitId, String)>,
    /// Why the files have changed since the latest commit, for the message of the next.
    pub occasion: Option<Occasion>,
}

/// The task as the person knew it who asked for it to be landed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub commit: CommitId,
    pub next_run: u32,
}

/// How far the task's latest commit has come. A new commit goes back to `Committed`, and any of them may be merged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    #[default]
    Uncommitted,
    /// Another checkout delivered this commit, and it has not been verified here yet.
    Adopted { commit: CommitId },
    /// It is on the task's branch. `pushed_before` is an earlier one that is on the remote.
    Committed {
        commit: CommitId,
        pushed_before: Option<CommitId>,
    },
    /// It is on the remote, and no pull request describes it yet.
    Pushed { commit: CommitId },
    /// The pull request, if there is a forge, describes it as verified or as not.
    Published { commit: CommitId, is_verified: bool },
    /// The base holds it. This is final.
    Merged {
        /// `None` if it was delivered from another checkout.
        commit: Option<CommitId>,
        /// The commit on the base that the forge says the merge made.
        merge_commit: Option<CommitId>,
        was_pushed: bool,
    },
}

/// Someone else's commit, on its way into the workspace.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub commit: CommitId,
    /// The branch that it is from.
    pub from: String,
    /// A commit of the task's branch that it holds squashed, which git cannot know.
    pub squashed: Option<CommitId>,
    /// The pushed commit that it takes the place of, since a person has rewritten the branch.
    #[serde(default)]
    pub replaces: Option<CommitId>,
    /// It is the work of the task's own parts or attempts.
    #[serde(default)]
    pub is_of_children: bool,
    /// The workspace holds the result, conflict markers included.
    pub is_applied: bool,
    pub conflicts: Vec<String>,
    /// An agent or a person has worked on the conflicts.
    pub is_attended: bool,
}

/// Why there will be another commit. Its message says that.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// What `revise` asked for.
    Request(String),
    /// The task's documents were edited.
    Documents,
    /// What the pull request had.
    Feedback(String),
    /// What failed.
    Repair(String),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Tells the comment from all others, so that it is posted once.
    pub key: String,
    /// Of the feedback.
    pub summary: String,
    /// The commit that the feedback was on.
    pub since: CommitId,
    /// The agent's last message.
    pub words: String,
}

/// A git hook of the user's would not let this tree through.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HookRefusal {
    pub hook: String,
    pub tree: TreeId,
    pub words: String,
}

/// Failing checks and review comments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    /// Such as `1 failing check and 2 review comments`.
    pub summary: String,
    /// Each as it stands in the prompt.
    pub items: Vec<String>,
}

impl Merge {
    /// One that has only just been begun.
    pub fn of(commit: CommitId, from: String) -> Self {
        Self {
            commit,
            from,
            ..Self::default()
        }
    }
}

impl Delivery {
    /// The commit that this checkout has delivered.
    pub fn commit(&self) -> Option<&CommitId> {
        match &self.progress {
            Progress::Uncommitted | Progress::Adopted { .. } => None,
            Progress::Committed { commit, .. }
            | Progress::Pushed { commit }
            | Progress::Published { commit, .. } => Some(commit),
            Progress::Merged { commit, .. } => commit.as_ref(),
        }
    }

    /// The latest commit that this checkout has pushed.
    pub fn last_pushed(&self) -> Option<&CommitId> {
        match &self.progress {
            Progress::Committed { pushed_before, .. } => pushed_before.as_ref(),
            Progress::Pushed { .. }
            | Progress::Published { .. }
            | Progress::Merged {
                was_pushed: true, ..
            } => self.commit(),
            _ => None,
        }
    }

    /// What the forge last said, if that was of the delivered commit.
    pub fn current_review(&self) -> Option<&Review> {
        self.review
            .as_ref()
            .filter(|review| Some(&review.commit) == self.commit())
    }

    pub fn was_queued(&self) -> bool {
        self.queued.is_some() && self.queued.as_ref() == self.commit()
    }

    /// As far as is known, the merge queue still has it. A push would then be refused.
    pub fn is_in_queue(&self) -> bool {
        self.was_queued()
            && self
                .current_review()
                .is_none_or(|review| review.checks != CheckState::Failing)
    }

    /// The delivered commit, if a review approves it and none objects.
    pub fn reviewed(&self) -> Option<&CommitId> {
        let review = self.current_review()?;
        (!review.approved_by.is_empty() && review.changes_requested_by.is_empty())
            .then_some(&review.commit)
    }

    /// Why the delivered commit could not be landed.
    pub fn refusal(&self) -> Option<&str> {
        let (commit, why) = self.not_landed.as_ref()?;
        (Some(commit) == self.commit() && !self.is_merged()).then_some(why)
    }

    /// Whether the delivered commit is on the remote.
    pub fn is_pushed(&self) -> bool {
        self.commit().is_some() && self.last_pushed() == self.commit()
    }

    pub fn is_merged(&self) -> bool {
        matches!(self.progress, Progress::Merged { .. })
    }

    /// The commit to look for in the base.
    pub fn commit_in_base(&self) -> Option<&CommitId> {
        match &self.progress {
            Progress::Merged {
                merge_commit: Some(commit),
                ..
            }
            | Progress::Adopted { commit } => Some(commit),
            _ => self.commit(),
        }
    }
}
