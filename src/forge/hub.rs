//! The part of the API in which Gitea follows GitHub.

use serde_json::{Value, json};
use ureq::http::Method;

use super::access;
use super::api::{Api, encode};
use super::types::*;
use crate::error::{Error, Result};

pub const FIELDS: [&str; 3] = ["number", "html_url", "body"];

pub fn edit(api: &Api, number: u64, change: &Value) -> Result<()> {
    api.send(Method::PATCH, &format!("/pulls/{number}"), change)
        .map(drop)
}

pub fn close(api: &Api, number: u64) -> Result<()> {
    match state(api, number)? {
        PullRequestState::Open { .. } => edit(api, number, &json!({"state": "closed"})),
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
    if !reviewers.is_empty() {
        let path = format!("/pulls/{number}/requested_reviewers");
        api.send(Method::POST, &path, &json!({"reviewers": reviewers}))?;
    }
    Ok(())
}

pub fn state(api: &Api, number: u64) -> Result<PullRequestState> {
    let pull = api.get(&format!("/pulls/{number}"))?;
    Ok(match (pull["merged"] == true, pull["state"] == "closed") {
        (true, _) => PullRequestState::Merged {
            commit: pull["merge_commit_sha"].as_str().map(Into::into),
        },
        (false, true) => PullRequestState::Closed,
        (false, false) => PullRequestState::Open {
            must_update: pull["mergeable_state"] == "behind",
        },
    })
}

/// From the combined status, which has only the latest of each context.
pub fn add_statuses(api: &Api, commit: &str, checks: &mut Checks) -> Result<()> {
    for status in api.list(&format!("/commits/{commit}/status"))? {
        let state = status["state"].as_str().or(status["status"].as_str());
        checks.add(state.unwrap_or_default(), || FailedCheck {
            name: string(&status["context"]),
            log: format!(
                "{}\n{}",
                string(&status["description"]),
                string(&status["target_url"])
            ),
        });
    }
    Ok(())
}

/// A pull request is an issue too, and its general comments are that issue's.
fn comments_path(thread: Thread) -> String {
    let (Thread::PullRequest(number) | Thread::Issue(number)) = thread;
    format!("/issues/{number}/comments")
}

pub fn whole_comments(api: &Api, thread: Thread) -> Result<Vec<Value>> {
    api.list(&comments_path(thread))
}

pub fn comments(api: &Api, thread: Thread) -> Result<Vec<String>> {
    Ok(whole_comments(api, thread)?
        .iter()
        .map(|comment| string(&comment["body"]))
        .collect())
}

pub fn comment(api: &Api, thread: Thread, body: &str) -> Result<()> {
    api.send_once(Method::POST, &comments_path(thread), &json!({"body": body}))
}

pub fn issue(api: &Api, number: u64) -> Result<Issue> {
    let answer = api.get_if_visible(&format!("/issues/{number}"))?;
    match answer.filter(|issue| issue["pull_request"].is_null()) {
        Some(issue) => read_issue(&issue, FIELDS),
        None => Err(Error::input(format!("there is no issue {number}"))
            .remedy("check its number, and that the token may read issues")),
    }
}

pub fn issues(api: &Api, label: &str) -> Result<Vec<Issue>> {
    let mut issues = api.list(&format!(
        "/issues?state=open&type=issues&per_page=100&limit=50&labels={}",
        encode(label)
    ))?;
    // Gitea ignores a label that does not exist, and lists every issue.
    issues.retain(|issue| {
        let mut labels = issue["labels"].as_array().into_iter().flatten();
        issue["pull_request"].is_null()
            && labels.any(|own| string(&own["name"]).eq_ignore_ascii_case(label))
    });
    issues
        .iter()
        .map(|issue| read_issue(issue, FIELDS))
        .collect()
}

pub fn shortcomings(api: &Api) -> Result<Vec<String>> {
    let repository = api.get("")?;
    let mut found = Vec::new();
    if repository["permissions"]["push"] == false {
        found.push("the token may not write to the repository".to_owned());
    }
    let owner = &repository["owner"];
    if access::ask(api, &User::of(owner))?.is_none() && owner["type"] != "Organization" {
        found.push(
            "the token may not ask who has write access, so reviews and labels will be ignored"
                .to_owned(),
        );
    }
    Ok(found)
}
