//! What the forges' answers come to, in one form for all forges.

use serde::{Deserialize, Serialize};

use crate::config::MergeMethod;
use crate::git::CommitId;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
}

/// What a pull request offers, whoever has made it.
pub struct Offer {
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: String,
    pub head: CommitId,
    /// The ref of the repository itself that has the head, even if that is in a fork.
    pub head_ref: String,
    pub base: String,
}

#[derive(Clone, Copy)]
pub struct Draft<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    /// If not, it is ready for review at once.
    pub is_draft: bool,
}

pub enum PullRequestState {
    Open(Open),
    Closed,
    /// With the commit on the base, if the forge says which.
    Merged {
        commit: Option<CommitId>,
    },
}

#[derive(Clone, Copy, Default)]
pub struct Open {
    pub is_draft: bool,
    /// The forge will not merge it while it lacks the tip of its base.
    pub must_update: bool,
}

#[derive(Default)]
pub struct Checks {
    pub failing: Vec<FailedCheck>,
    /// The names of those that have ended with no result, or wait for a person to start them.
    pub stopped: Vec<String>,
    pub pending: usize,
    pub passed: usize,
    pub skipped: usize,
}

pub struct FailedCheck {
    pub name: String,
    pub log: String,
}

#[derive(Default)]
pub struct Discussion {
    pub comments: Vec<ReviewComment>,
    /// The people whose latest verdict is an approval of the head commit.
    pub approved_by: Vec<String>,
    /// The people whose latest verdict asks for changes.
    pub changes_requested_by: Vec<String>,
    /// The people whose requests were left out, with the ids of those, since they are not known to have write access.
    pub ignored: Vec<(String, String)>,
}

/// Says whether the comment with this id has yet to be dealt with.
pub type IsNew<'a> = &'a dyn Fn(&str) -> bool;

pub struct ReviewComment {
    pub id: String,
    pub author: String,
    /// Empty, or ` on PATH`.
    pub place: String,
    pub body: String,
}

#[derive(Clone, Copy)]
pub struct MergeRequest<'a> {
    pub number: u64,
    /// It is merged only while this is its head.
    pub commit: &'a str,
    pub method: MergeMethod,
    /// The message of a squashed commit, in its two parts. The forge's own would lose the trailers.
    pub subject: &'a str,
    pub trailers: &'a str,
    pub has_checks: bool,
}

pub enum Merging {
    Merged,
    /// The forge's own queue has it.
    Queued,
    /// The forge has not worked out yet whether it can be merged.
    NotYet,
    /// In the forge's words, such as those of its branch protection.
    Refused(String),
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct User {
    login: String,
    /// GitLab has only this, and Gitea both.
    username: String,
    /// GitLab asks by this. Gitea gives its own Actions one below 0.
    pub id: i64,
}

impl User {
    pub fn is_bot(&self) -> bool {
        self.id < 0 || self.login.ends_with("[bot]")
    }

    pub(super) fn login(&self) -> &str {
        if self.login.is_empty() {
            &self.username
        } else {
            &self.login
        }
    }
}

impl Checks {
    /// Counts a check by its `state`, in the words of any of the forges.
    pub(super) fn add(&mut self, name: &str, state: &str, log: impl FnOnce() -> String) {
        let name = name.to_owned();
        match state {
            "failure" | "failed" | "error" | "timed_out" | "startup_failure" => {
                self.failing.push(FailedCheck { name, log: log() })
            }
            "success" | "neutral" | "warning" => self.passed += 1,
            "skipped" => self.skipped += 1,
            // Actions also cancels a job that passes its time limit.
            "cancelled" | "canceled" | "action_required" | "stale" | "manual" => {
                self.stopped.push(name)
            }
            _ => self.pending += 1,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.failing.len() + self.stopped.len() + self.pending + self.passed + self.skipped == 0
    }
}

/// A file for a pull request's description to show.
pub struct Upload<'a> {
    /// It has no quotes or line breaks.
    pub name: &'a str,
    pub media_type: &'a str,
    pub bytes: &'a [u8],
}
