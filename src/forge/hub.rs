//! The part of the API in which Gitea follows GitHub.

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::access;
use super::api::Api;
use super::types::*;
use crate::error::Result;
use crate::git::CommitId;

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    html_url: String,
    #[serde(flatten)]
    pub more: PullDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PullDetails {
    pub node_id: String,
    pub title: String,
    body: String,
    state: String,
    draft: bool,
    merged: bool,
    merge_commit_sha: Option<CommitId>,
    mergeable_state: String,
    user: User,
    pub head: Branch,
    pub base: Branch,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
    /// Only Gitea has it.
    pub repo_id: i64,
}

impl Pull {
    pub fn with_body(self) -> (PullRequest, String) {
        let (number, url) = (self.number, self.html_url);
        (PullRequest { number, url }, self.more.body)
    }
}

pub fn pull(api: &Api, number: u64) -> Result<PullDetails> {
    Ok(api.get::<Pull>(&format!("/pulls/{number}"))?.more)
}

pub fn edit(api: &Api, number: u64, change: &Value) -> Result<()> {
    api.send(Method::PATCH, &format!("/pulls/{number}"), change)
}

pub fn close(api: &Api, number: u64) -> Result<()> {
    match state(api, number)? {
        PullRequestState::Open(_) => edit(api, number, &json!({"state": "closed"})),
        _ => Ok(()),
    }
}

pub fn decorate(api: &Api, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
    if !labels.is_empty() {
        api.send(
            Method::POST,
            &format!("/issues/{number}/labels"),
            &json!({"labels": labels}),
        )?;
    }
    if reviewers.is_empty() {
        return Ok(());
    }
    // Naming the author fails the whole request.
    let author = pull(api, number)?.user;
    let names = reviewers.iter().map(|name| name.trim_start_matches('@'));
    let teams = Vec::from_iter(
        names
            .clone()
            .filter_map(|name| Some(name.split_once('/')?.1)),
    );
    let people = Vec::from_iter(
        names.filter(|name| !name.contains('/') && !name.eq_ignore_ascii_case(author.login())),
    );
    if people.is_empty() && teams.is_empty() {
        return Ok(());
    }
    let request = json!({"reviewers": people, "team_reviewers": teams});
    api.send(
        Method::POST,
        &format!("/pulls/{number}/requested_reviewers"),
        &request,
    )
}

pub fn state(api: &Api, number: u64) -> Result<PullRequestState> {
    let pull = pull(api, number)?;
    Ok(match (pull.merged, &*pull.state) {
        (true, _) => PullRequestState::Merged {
            commit: pull.merge_commit_sha,
        },
        (false, "closed") => PullRequestState::Closed,
        (false, _) => PullRequestState::Open(Open {
            is_draft: pull.draft,
            must_update: pull.mergeable_state == "behind",
        }),
    })
}

/// From the combined status, which has only the latest of each context.
pub fn add_statuses(api: &Api, commit: &str, checks: &mut Checks) -> Result<()> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        context: String,
        #[serde(alias = "status")]
        state: String,
        description: String,
        target_url: String,
    }
    for status in api.list::<Status>(&format!("/commits/{commit}/status"))? {
        checks.add(&status.context, &status.state, || {
            format!("{}\n{}", status.description, status.target_url)
        });
    }
    Ok(())
}

/// A pull request is an issue too, and its general comments are that issue's.
pub fn comments_path(number: u64) -> String {
    format!("/issues/{number}/comments")
}

pub fn shortcomings(api: &Api) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Repository {
        permissions: Option<Permissions>,
        owner: Owner,
    }
    #[derive(Deserialize)]
    struct Permissions {
        push: bool,
    }
    #[derive(Deserialize)]
    struct Owner {
        #[serde(rename = "type", default)]
        kind: String,
        #[serde(flatten)]
        user: User,
    }
    let Repository { permissions, owner } = api.get("")?;
    let mut found = Vec::new();
    // For an app's token that is always false.
    if !api.is_app && permissions.is_some_and(|may| !may.push) {
        found.push("the token may not write to the repository".to_owned());
    }
    if access::ask(api, &owner.user)?.is_none() && owner.kind != "Organization" {
        found.push(access::CANNOT_ASK.to_owned());
    }
    Ok(found)
}
