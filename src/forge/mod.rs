//! Pull requests on GitHub, GitLab and Gitea, through their REST APIs.
//!
//! A proposal is safe to repeat, since it first looks for the branch's open pull request. Only our marked part of a
//! description is rewritten. Review comments count only if their author has write access.

mod api;
mod gitea;
mod github;
mod gitlab;
mod location;
mod pulls;
mod reply;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Config, ForgeKind};
use crate::error::{Error, Result};
use crate::git::{CommitId, Git};
use crate::process::Control;
use api::Api;
use location::Location;

/// Our part of a description. What people write around it is kept.
const BODY_START: &str = "<!-- trellis:start -->";
const BODY_END: &str = "<!-- trellis:end -->";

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
}

pub enum PullRequestState {
    Open,
    Closed,
    /// With the commit on the base, if the forge says which.
    Merged {
        commit: Option<CommitId>,
    },
}

pub struct FailedCheck {
    pub name: String,
    pub log: String,
}

pub struct ReviewComment {
    pub id: String,
    pub author: String,
    /// Empty, or ` on PATH`.
    pub place: String,
    pub body: String,
}

pub trait Forge {
    /// The open pull request from this repository's `branch`, and its description.
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>>;

    fn create(&self, draft: Draft) -> Result<PullRequest>;

    fn describe(&self, number: u64, body: &str) -> Result<()>;

    fn retarget(&self, number: u64, base: &str) -> Result<()>;

    fn close(&self, number: u64) -> Result<()>;

    fn state(&self, number: u64) -> Result<PullRequestState>;

    fn failing_checks(&self, commit: &str) -> Result<Vec<FailedCheck>>;

    /// Whether someone with write access has approved `commit`, and has not taken that back.
    fn is_approved(&self, number: u64, commit: &str) -> Result<bool>;

    /// The comments that ask for changes, from people with write access, whose ids are new.
    fn review_comments(
        &self,
        number: u64,
        is_new: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<ReviewComment>>;
}

/// The forge behind `remote`, if it is one that we know.
pub fn connect<'a>(
    git: &Git,
    remote: &str,
    config: &Config,
    control: &'a Control,
) -> Result<Option<Box<dyn Forge + 'a>>> {
    let Some(location) = Location::of(&git.remote_urls(remote)?, &config.delivery)? else {
        return Ok(None);
    };
    let api = Api::new(&location, config, control)?;
    Ok(match location.kind {
        ForgeKind::GitHub => Some(Box::new(github::GitHub {
            api,
            owner: location.owner().to_owned(),
        })),
        ForgeKind::GitLab => Some(Box::new(gitlab::GitLab { api })),
        ForgeKind::Gitea => Some(Box::new(gitea::Gitea { api })),
        ForgeKind::None => None,
    })
}

/// Opens the branch's draft pull request, or updates the one that it has. Safe to repeat.
pub fn propose(forge: &dyn Forge, draft: Draft) -> Result<PullRequest> {
    let with_ours = |old: &str| {
        crate::text::edit_region(old, BODY_START, BODY_END, |_| {
            draft.body.replace(BODY_END, "")
        })
    };
    let Some((existing, old)) = forge.find(draft.branch)? else {
        // A request whose answer was lost may have gone through, and its repeat is then refused as a duplicate.
        return forge
            .create(Draft {
                body: &with_ours(""),
                ..draft
            })
            .or_else(|error| Ok(forge.find(draft.branch)?.ok_or(error)?.0));
    };
    let new = with_ours(&old);
    if new != old {
        forge.describe(existing.number, &new)?;
    }
    Ok(existing)
}

/// Reads a pull request and its description, given what the forge calls those three fields.
fn read_pull_request(
    answer: &Value,
    [number, url, body]: [&str; 3],
) -> Result<(PullRequest, String)> {
    let (number, url) = answer[number]
        .as_u64()
        .zip(answer[url].as_str())
        .ok_or_else(|| {
            Error::environment("the forge's answer is no pull request")
                .remedy("check `forge.kind` and `forge.api_url`")
        })?;
    Ok((
        PullRequest {
            number,
            url: url.to_owned(),
        },
        answer[body].as_str().unwrap_or_default().to_owned(),
    ))
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
