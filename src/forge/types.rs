//! What the forges' answers come to, in one form for all of them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::git::CommitId;

/// How each comment of ours begins.
pub const OWN_COMMENT: &str = "<!-- trellis:";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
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
    Open {
        /// The forge will not merge it while it lacks the tip of its base.
        must_update: bool,
    },
    Closed,
    /// With the commit on the base, if the forge says which.
    Merged {
        commit: Option<CommitId>,
    },
}

#[derive(Default)]
pub struct Checks {
    pub failing: Vec<FailedCheck>,
    pub pending: usize,
    pub passed: usize,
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

pub struct ReviewComment {
    pub id: String,
    pub author: String,
    /// Empty, or ` on PATH`.
    pub place: String,
    pub body: String,
}

/// Where a comment goes.
#[derive(Clone, Copy)]
pub enum Thread {
    PullRequest(u64),
    Issue(u64),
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

#[derive(Debug, Clone)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub url: String,
    pub(super) author: User,
    pub(super) updated: Option<Timestamp>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct User {
    pub login: String,
    /// GitLab asks by this.
    pub id: u64,
}

/// Somebody has added a label to an issue.
pub(super) struct Labelling {
    pub label: String,
    pub by: User,
    pub at: Option<Timestamp>,
}

impl User {
    pub(super) fn of(user: &Value) -> Self {
        let login = user["login"].as_str().or(user["username"].as_str());
        Self {
            login: login.unwrap_or_default().to_owned(),
            id: user["id"].as_u64().unwrap_or_default(),
        }
    }
}

impl Checks {
    /// Counts a check by its `state`, in the words of any of the forges.
    pub(super) fn add(&mut self, state: &str, failure: impl FnOnce() -> FailedCheck) {
        match state {
            "failure" | "failed" | "error" | "timed_out" | "startup_failure" => {
                self.failing.push(failure())
            }
            "success" | "neutral" | "skipped" | "warning" => self.passed += 1,
            // A check that was cancelled has not passed, and waits for someone to run it again.
            _ => self.pending += 1,
        }
    }
}

/// What a general comment asks for, if it starts with `/trellis`.
pub(super) fn request_in(comment: &str) -> Option<&str> {
    let rest = comment.trim_start().strip_prefix("/trellis")?;
    let request = rest.trim_start_matches([':', ',']);
    (request.starts_with(char::is_whitespace) && !request.trim().is_empty()).then(|| request.trim())
}

/// Whether a reply only thanks or agrees.
pub(super) fn asks_nothing(reply: &str) -> bool {
    let polite = "thanks thank you thx ty lgtm ok okay great nice good looks to me done perfect cool agreed 1";
    let reply = reply.to_lowercase();
    let mut words = reply
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.all(|word| polite.split(' ').any(|known| known == word))
}

/// Reads a pull request and its description, given what the forge calls those three fields.
pub(super) fn read_pull_request(
    answer: &Value,
    [number, url, body]: [&str; 3],
) -> Result<(PullRequest, String)> {
    let (number, url) = answer[number]
        .as_u64()
        .zip(answer[url].as_str())
        .ok_or_else(|| {
            Error::environment("the forge's answer is no pull request or issue")
                .remedy("check `forge.kind` and `forge.api_url`")
        })?;
    let url = url.to_owned();
    Ok((PullRequest { number, url }, string(&answer[body])))
}

/// Reads an issue out of an answer, in which its parts are named `fields`.
pub(super) fn read_issue(answer: &Value, fields: [&str; 3]) -> Result<Issue> {
    let (PullRequest { number, url }, body) = read_pull_request(answer, fields)?;
    Ok(Issue {
        number,
        url,
        body,
        title: string(&answer["title"]),
        author: User::of(answer.get("user").unwrap_or(&answer["author"])),
        updated: time(&answer["updated_at"]),
    })
}

pub(super) fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
