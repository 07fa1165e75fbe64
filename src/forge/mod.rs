//! Pull requests on GitHub, GitLab and Gitea, and issues there, in Linear and in Jira, through their APIs.
//!
//! A proposal is safe to repeat, since it first looks for the branch's open pull request, and so is a comment, which
//! carries a key. Only our marked part of a description is rewritten. Words count only if their author has write access.
//!
//! It relies on `git` for the remote's address.

mod access;
mod actions;
mod api;
mod comments;
mod defuse;
mod gitea;
mod github;
mod gitlab;
mod gitlab_reviews;
mod http;
mod hub;
mod location;
mod reviews;
mod service;
pub mod trackers;
mod types;

use crate::config::{Config, ForgeKind};
use crate::error::Result;
use crate::git::Git;
use crate::process::Control;
use api::Api;
pub use defuse::{closed_issues, defused, quote};
pub use types::*;

/// Our part of a description. What people write around it is kept.
const BODY_START: &str = "<!-- trellis:start -->";
const BODY_END: &str = "<!-- trellis:end -->";

/// Reads and edits a pull request that is there. Forges that follow GitHub in this get it from `hub`.
pub trait Pulls {
    fn offer(&self, number: u64) -> Result<Offer>;

    /// Adds the labels and the reviewers that the configuration names.
    fn decorate(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()>;

    fn describe(&self, number: u64, body: &str) -> Result<()>;

    fn retarget(&self, number: u64, base: &str) -> Result<()>;

    fn close(&self, number: u64) -> Result<()>;

    fn state(&self, number: u64) -> Result<PullRequestState>;

    /// Comments, unless a comment with `key` is there already.
    fn say_once(&self, number: u64, key: &str, body: &str) -> Result<()>;

    /// Posts the comment with `key`, or brings it up to date. Returns whether the token may do that.
    fn keep_comment(&self, number: u64, key: &str, body: &str) -> Result<bool>;
}

/// What a task needs of a forge: to open its pull request, follow that, and have it merged.
pub trait Forge: Pulls {
    /// The open pull request from our own `branch`, and its description.
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>>;

    fn create(&self, draft: Draft) -> Result<PullRequest>;

    /// The latest result of each check on `commit`, the head of that pull request.
    fn checks(&self, number: u64, commit: &str, wants_logs: bool) -> Result<Checks>;

    /// What people with write access have said. Only the comments whose ids are new are given.
    fn discussion(&self, number: u64, commit: &str, is_new: IsNew) -> Result<Discussion>;

    fn leave_draft(&self, number: u64) -> Result<()>;

    /// Merges or queues it, unless the forge would refuse that to an ordinary member.
    fn merge(&self, request: MergeRequest) -> Result<Merging>;

    /// What the forge says of a pull request that was queued, if it has left the queue unmerged.
    fn drop_from_queue(&self, _number: u64, _wants_log: bool) -> Result<Option<String>> {
        Ok(None)
    }

    /// Stores `file` where only those can see it who can see the pull request, and returns its address. `None` if there is no such place.
    fn upload(&self, _number: u64, _file: &Upload) -> Result<Option<String>> {
        Ok(None)
    }

    /// Tries the token. Returns what it may not do.
    fn shortcomings(&self) -> Result<Vec<String>>;
}

/// The forge behind `remote`, if it is one that we know.
pub fn connect<'a>(
    git: &Git,
    remote: &str,
    config: &Config,
    control: &'a Control,
) -> Result<Option<Box<dyn Forge + 'a>>> {
    let Some(api) = Api::of(git, remote, config, control)? else {
        return Ok(None);
    };
    Ok(match api.kind {
        ForgeKind::GitHub => Some(Box::new(github::GitHub { api })),
        ForgeKind::GitLab => Some(Box::new(gitlab::GitLab { api })),
        ForgeKind::Gitea => Some(Box::new(gitea::Gitea { api })),
        ForgeKind::None => None,
    })
}

/// The forge of the remote that tasks use, for questions that are simply asked again later if they fail.
pub fn connect_once<'a>(
    git: &Git,
    config: &Config,
    control: &'a Control,
) -> Result<Option<Box<dyn Forge + 'a>>> {
    let Some(remote) = git.remotes().chosen()? else {
        return Ok(None);
    };
    let mut config = config.clone();
    config.limits.retries = 0;
    connect(git, &remote, &config, control)
}

/// Opens the branch's pull request, or updates the one that it has. Also returns whether it is new.
pub fn propose(forge: &dyn Forge, draft: Draft) -> Result<(PullRequest, bool)> {
    let with_ours = |old: &str| {
        crate::text::edit_region(old, BODY_START, BODY_END, |_| {
            draft.body.replace(BODY_END, "")
        })
    };
    let Some((existing, old)) = forge.find(draft.branch)? else {
        let body = &with_ours("");
        // A request whose answer was lost may have gone through, and its repeat is then refused as a duplicate.
        let created = forge.create(Draft { body, ..draft }).or_else(|error| {
            Ok::<_, crate::error::Error>(forge.find(draft.branch)?.ok_or(error)?.0)
        })?;
        return Ok((created, true));
    };
    let new = with_ours(&old);
    if new != old {
        forge.describe(existing.number, &new)?;
    }
    Ok((existing, false))
}
