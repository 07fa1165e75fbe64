//! The part of the API in which Gitea follows GitHub.

use std::collections::BTreeMap;

use serde_json::json;
use ureq::http::Method;

use super::api::{Api, encode};
use super::{FailedCheck, PullRequestState, ReviewComment, string};
use crate::error::Result;

pub fn retarget(api: &Api, number: u64, base: &str) -> Result<()> {
    api.send(
        Method::PATCH,
        &format!("/pulls/{number}"),
        &json!({"base": base}),
    )
    .map(drop)
}

pub fn close(api: &Api, number: u64) -> Result<()> {
    if !matches!(state(api, number)?, PullRequestState::Open) {
        return Ok(());
    }
    api.send(
        Method::PATCH,
        &format!("/pulls/{number}"),
        &json!({"state": "closed"}),
    )
    .map(drop)
}

pub fn state(api: &Api, number: u64) -> Result<PullRequestState> {
    let pull = api.get(&format!("/pulls/{number}"))?;
    Ok(match (pull["merged"] == true, pull["state"] == "closed") {
        (true, _) => PullRequestState::Merged {
            commit: pull["merge_commit_sha"].as_str().map(Into::into),
        },
        (false, true) => PullRequestState::Closed,
        (false, false) => PullRequestState::Open,
    })
}

/// From the combined status, which has only the latest of each context.
pub fn failing_statuses(api: &Api, commit: &str) -> Result<Vec<FailedCheck>> {
    let statuses = api.list(&format!("/commits/{commit}/status"))?;
    let failed = statuses.iter().filter(|status| {
        matches!(
            status["state"].as_str().or(status["status"].as_str()),
            Some("failure" | "error")
        )
    });
    let check = |status: &serde_json::Value| FailedCheck {
        name: string(&status["context"]),
        log: format!(
            "{}\n{}",
            string(&status["description"]),
            string(&status["target_url"])
        ),
    };
    Ok(failed.map(check).collect())
}

pub fn may_write(api: &Api, login: &str) -> Result<bool> {
    let access = api.get_if_visible(&format!("/collaborators/{}/permission", encode(login)))?;
    let access = access.unwrap_or_default();
    Ok(matches!(
        access["permission"].as_str(),
        Some("write" | "admin" | "owner")
    ))
}

/// Only the latest verdict of each reviewer counts, and a request for changes outweighs any approval.
pub fn is_approved(api: &Api, number: u64, commit: &str) -> Result<bool> {
    let mut latest = BTreeMap::new();
    for review in api.list(&format!("/pulls/{number}/reviews"))? {
        let state = string(&review["state"]);
        if !state.starts_with("COMMENT") && state != "PENDING" && state != "REQUEST_REVIEW" {
            latest.insert(string(&review["user"]["login"]), review);
        }
    }
    let mut is_approved = false;
    for (login, review) in latest {
        let is_dismissed = review["dismissed"] == true || review["state"] == "DISMISSED";
        if is_dismissed || review["commit_id"] != commit || !may_write(api, &login)? {
            continue;
        }
        if review["state"] != "APPROVED" {
            return Ok(false);
        }
        is_approved = true;
    }
    Ok(is_approved)
}

/// A review that requests changes counts whole. Of one that only comments, which is all that the pull request's own
/// author can give, the comments on lines count.
pub fn review_comments(
    api: &Api,
    number: u64,
    is_new: &dyn Fn(&str) -> bool,
) -> Result<Vec<ReviewComment>> {
    let mut comments = Vec::new();
    for review in api.list(&format!("/pulls/{number}/reviews"))? {
        let id = format!("review-{}", review["id"]);
        let author = string(&review["user"]["login"]);
        let state = string(&review["state"]);
        let asks_for_changes = matches!(state.as_str(), "CHANGES_REQUESTED" | "REQUEST_CHANGES");
        if !(asks_for_changes || state.starts_with("COMMENT"))
            || review["dismissed"] == true
            || !is_new(&id)
        {
            continue;
        }
        if !may_write(api, &author)? {
            continue;
        }
        let review_comment = |place, body| ReviewComment {
            id: id.clone(),
            author: author.clone(),
            place,
            body,
        };
        comments.extend(
            Some(string(&review["body"]))
                .filter(|body| asks_for_changes && !body.is_empty())
                .map(|body| review_comment(String::new(), body)),
        );
        for comment in api.list(&format!(
            "/pulls/{number}/reviews/{}/comments",
            review["id"]
        ))? {
            let lines = crate::text::tail(comment["diff_hunk"].as_str().unwrap_or_default(), 400);
            comments.push(review_comment(
                format!(" on {}", string(&comment["path"])),
                format!("{}\n\n{lines}", string(&comment["body"])),
            ));
        }
    }
    Ok(comments)
}
