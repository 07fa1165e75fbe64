//! The part of the API in which Gitea follows GitHub.

use serde_json::json;
use ureq::http::Method;

use super::api::{Api, encode};
use super::{FailedCheck, Fate, Remark, string};
use crate::error::Result;

pub fn retarget(api: &Api, number: u64, base: &str) -> Result<()> {
    api.send(
        Method::PATCH,
        &format!("/pulls/{number}"),
        &json!({"base": base}),
    )
    .map(drop)
}

pub fn fate(api: &Api, number: u64) -> Result<Fate> {
    let pull = api.get(&format!("/pulls/{number}"))?;
    Ok(match (pull["merged"] == true, pull["state"] == "closed") {
        (true, _) => Fate::Merged {
            commit: pull["merge_commit_sha"].as_str().map(str::to_owned),
        },
        (false, true) => Fate::Closed,
        (false, false) => Fate::Open,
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

/// A review that requests changes counts whole. Of one that only comments, which is all that the pull request's own
/// author can give, the comments on lines count.
pub fn remarks(api: &Api, number: u64, is_new: &dyn Fn(&str) -> bool) -> Result<Vec<Remark>> {
    let mut remarks = Vec::new();
    for review in api.list(&format!("/pulls/{number}/reviews"))? {
        let (id, author, state) = (
            format!("review-{}", review["id"]),
            string(&review["user"]["login"]),
            string(&review["state"]),
        );
        let asks_for_changes = matches!(state.as_str(), "CHANGES_REQUESTED" | "REQUEST_CHANGES");
        if !(asks_for_changes || state.starts_with("COMMENT"))
            || review["dismissed"] == true
            || !is_new(&id)
        {
            continue;
        }
        let access = api
            .get_if_visible(&format!("/collaborators/{}/permission", encode(&author)))?
            .unwrap_or_default();
        if !matches!(
            access["permission"].as_str(),
            Some("write" | "admin" | "owner")
        ) {
            continue;
        }
        let remark = |place, body| Remark {
            id: id.clone(),
            author: author.clone(),
            place,
            body,
        };
        remarks.extend(
            Some(string(&review["body"]))
                .filter(|body| asks_for_changes && !body.is_empty())
                .map(|body| remark(String::new(), body)),
        );
        for comment in api.list(&format!(
            "/pulls/{number}/reviews/{}/comments",
            review["id"]
        ))? {
            let lines = crate::text::tail(comment["diff_hunk"].as_str().unwrap_or_default(), 400);
            remarks.push(remark(
                format!(" on {}", string(&comment["path"])),
                format!("{}\n\n{lines}", string(&comment["body"])),
            ));
        }
    }
    Ok(remarks)
}
