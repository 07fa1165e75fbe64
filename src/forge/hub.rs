//! The part of the API in which Gitea follows GitHub.

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::api::Api;
use super::types::*;
use super::{Pulls, access, comments};
use crate::config::MergeMethod;
use crate::error::Result;
use crate::git::CommitId;

pub const NO_METHOD: &str = "the repository does not allow the method that `land.method` names";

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
    pub repo: Named,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub full_name: String,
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

/// `branch` with the owner of the repository that has it.
pub fn with_owner(api: &Api, branch: &str) -> String {
    let source = api.in_source(|| api.repository());
    format!("{}:{branch}", source.split('/').next().unwrap_or_default())
}

/// How a new pull request names `branch`.
pub fn head(api: &Api, branch: &str) -> String {
    api.fork
        .as_ref()
        .map_or(branch.to_owned(), |_| with_owner(api, branch))
}

pub fn edit(api: &Api, number: u64, change: &Value) -> Result<()> {
    api.send(Method::PATCH, &format!("/pulls/{number}"), change)
}

/// A forge whose pull requests are read and edited as GitHub's are.
pub trait Hub {
    fn api(&self) -> &Api<'_>;
}

impl<T: Hub> Pulls for T {
    fn offer(&self, number: u64) -> Result<Offer> {
        let Pull { html_url, more, .. } = self.api().get(&format!("/pulls/{number}"))?;
        Ok(Offer {
            url: html_url,
            author: more.user.login().to_owned(),
            title: more.title,
            body: more.body,
            head: more.head.sha.into(),
            head_ref: format!("refs/pull/{number}/head"),
            base: more.base.name,
        })
    }

    fn close(&self, number: u64) -> Result<()> {
        match self.state(number)? {
            PullRequestState::Open(_) => edit(self.api(), number, &json!({"state": "closed"})),
            _ => Ok(()),
        }
    }

    fn decorate(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
        if !labels.is_empty() {
            let path = format!("/issues/{number}/labels");
            self.api()
                .send(Method::POST, &path, &json!({"labels": labels}))?;
        }
        if reviewers.is_empty() {
            return Ok(());
        }
        // Naming the author fails the whole request.
        let author = pull(self.api(), number)?.user;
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
        let path = format!("/pulls/{number}/requested_reviewers");
        self.api().send(Method::POST, &path, &request)
    }

    fn state(&self, number: u64) -> Result<PullRequestState> {
        let pull = pull(self.api(), number)?;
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

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        edit(self.api(), number, &json!({"body": body}))
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        edit(self.api(), number, &json!({"base": base}))
    }

    fn say_once(&self, number: u64, key: &str, body: &str) -> Result<()> {
        comments::say_once(self.api(), &comments_path(number), key, body)
    }

    fn keep_comment(&self, number: u64, key: &str, body: &str) -> Result<bool> {
        let edit = |id| (Method::PATCH, format!("/issues/comments/{id}"));
        comments::keep_comment(self.api(), &comments_path(number), edit, key, body)
    }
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

/// The forge's name for `wanted`. Where merge commits are turned off, it is that of a method which is allowed.
pub fn allowed_method(api: &Api, wanted: MergeMethod) -> Result<Option<&'static str>> {
    /// The aliases are Gitea's names. Not every token is told.
    #[derive(Deserialize)]
    struct Repository {
        #[serde(alias = "allow_merge_commits")]
        allow_merge_commit: Option<bool>,
        allow_squash_merge: Option<bool>,
        #[serde(alias = "allow_rebase")]
        allow_rebase_merge: Option<bool>,
    }
    let repository: Repository = api.get("")?;
    let all = [
        ("merge", repository.allow_merge_commit),
        ("squash", repository.allow_squash_merge),
        ("rebase", repository.allow_rebase_merge),
    ];
    // Only a squash keeps commits out that the base has dropped, so nothing stands in for it.
    let fit = if wanted == MergeMethod::Squash {
        &all[1..2]
    } else {
        &all
    };
    Ok(fit
        .iter()
        .find(|(_, is_allowed)| *is_allowed != Some(false))
        .map(|(name, _)| *name))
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
    if !api.is_app && api.fork.is_none() && permissions.is_some_and(|may| !may.push) {
        found.push("the token may not write to the repository".to_owned());
    }
    if access::ask(api, &owner.user)?.is_none() && owner.kind != "Organization" {
        found.push(access::CANNOT_ASK.to_owned());
    }
    Ok(found)
}
