//! GitLab. Written from the API's documentation, and tested against a mock.

use serde_json::json;
use ureq::http::Method;

use super::api::{Api, encode};
use super::{
    Draft, FailedCheck, Forge, PullRequest, PullRequestState, ReviewComment, read_pull_request,
    string,
};
use crate::error::Result;

/// The lowest access level that may push.
const DEVELOPER: u64 = 30;
const FIELDS: [&str; 3] = ["iid", "web_url", "description"];

pub struct GitLab<'a> {
    pub api: Api<'a>,
}

impl GitLab<'_> {
    fn may_write(&self, user: &serde_json::Value) -> Result<bool> {
        let member = self
            .api
            .get_if_visible(&format!("/members/all/{}", user["id"]))?;
        Ok(member.is_some_and(|member| member["access_level"].as_u64() >= Some(DEVELOPER)))
    }
}

impl Forge for GitLab<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let requests = self.api.list(&format!(
            "/merge_requests?state=opened&per_page=100&source_branch={}",
            encode(branch)
        ))?;
        // A fork may have a branch of the same name.
        let own = requests.iter().find(|request| {
            request["source_branch"] == branch
                && request["source_project_id"] == request["target_project_id"]
        });
        own.map(|request| read_pull_request(request, FIELDS))
            .transpose()
    }

    fn create(
        &self,
        Draft {
            branch,
            base,
            title,
            body,
        }: Draft,
    ) -> Result<PullRequest> {
        let request = json!({
            "source_branch": branch,
            "target_branch": base,
            "title": format!("Draft: {title}"),
            "description": body,
        });
        Ok(read_pull_request(
            &self.api.send(Method::POST, "/merge_requests", &request)?,
            FIELDS,
        )?
        .0)
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        self.api
            .send(
                Method::PUT,
                &format!("/merge_requests/{number}"),
                &json!({"target_branch": base}),
            )
            .map(drop)
    }

    fn close(&self, number: u64) -> Result<()> {
        let change = json!({"state_event": "close"});
        self.api
            .send(Method::PUT, &format!("/merge_requests/{number}"), &change)
            .map(drop)
    }

    fn state(&self, number: u64) -> Result<PullRequestState> {
        let request = self.api.get(&format!("/merge_requests/{number}"))?;
        let commit = ["merge_commit_sha", "squash_commit_sha", "sha"]
            .iter()
            .find_map(|key| request[key].as_str())
            .map(Into::into);
        Ok(match request["state"].as_str() {
            Some("merged") => PullRequestState::Merged { commit },
            Some("closed") => PullRequestState::Closed,
            _ => PullRequestState::Open,
        })
    }

    fn failing_checks(&self, commit: &str) -> Result<Vec<FailedCheck>> {
        let statuses = self.api.list(&format!(
            "/repository/commits/{commit}/statuses?per_page=100"
        ))?;
        let failed = statuses
            .iter()
            .filter(|status| status["status"] == "failed" && status["allow_failure"] != true);
        // The status of a pipeline's job has the id of that job.
        let log = |status: &serde_json::Value| {
            self.api
                .log_tail(&format!("/jobs/{}/trace", status["id"]))
                .unwrap_or_else(|| string(&status["description"]))
        };
        Ok(failed
            .map(|status| FailedCheck {
                name: string(&status["name"]),
                log: log(status),
            })
            .collect())
    }

    /// An approval names no commit and may outlast a push, so it has to be newer than the version with `commit`.
    fn is_approved(&self, number: u64, commit: &str) -> Result<bool> {
        let time = |value: &serde_json::Value| value.as_str()?.parse::<jiff::Timestamp>().ok();
        let versions = self
            .api
            .list(&format!("/merge_requests/{number}/versions"))?;
        let latest = versions
            .iter()
            .max_by_key(|version| time(&version["created_at"]));
        let latest = latest.filter(|version| version["head_commit_sha"] == commit);
        let Some(pushed) = latest.and_then(|version| time(&version["created_at"])) else {
            return Ok(false);
        };
        let approvals = self
            .api
            .get(&format!("/merge_requests/{number}/approvals"))?;
        for approval in approvals["approved_by"].as_array().into_iter().flatten() {
            if time(&approval["approved_at"]) > Some(pushed) && self.may_write(&approval["user"])? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn review_comments(
        &self,
        number: u64,
        is_new: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<ReviewComment>> {
        let discussions = self.api.list(&format!(
            "/merge_requests/{number}/discussions?per_page=100"
        ))?;
        let mut comments = Vec::new();
        for note in discussions
            .iter()
            .filter_map(|discussion| discussion["notes"].as_array())
            .flatten()
        {
            let id = format!("note-{}", note["id"]);
            if note["resolvable"] != true || note["resolved"] == true || !is_new(&id) {
                continue;
            }
            if self.may_write(&note["author"])? {
                let place = note["position"]["new_path"]
                    .as_str()
                    .map(|path| format!(" on {path}"))
                    .unwrap_or_default();
                comments.push(ReviewComment {
                    id,
                    author: string(&note["author"]["username"]),
                    place,
                    body: string(&note["body"]),
                });
            }
        }
        Ok(comments)
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        self.api
            .send(
                Method::PUT,
                &format!("/merge_requests/{number}"),
                &json!({"description": body}),
            )
            .map(drop)
    }
}
