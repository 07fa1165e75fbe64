//! Gitea and Forgejo.

use serde_json::json;
use ureq::http::Method;

use super::api::Api;
use super::{
    Draft, FailedCheck, Forge, PullRequest, PullRequestState, ReviewComment, pulls,
    read_pull_request,
};
use crate::error::Result;

const FIELDS: [&str; 3] = ["number", "html_url", "body"];

pub struct Gitea<'a> {
    pub api: Api<'a>,
}

impl Forge for Gitea<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let pulls = self.api.list("/pulls?state=open&limit=50")?;
        // A fork may have a branch of the same name.
        let own = pulls.iter().find(|pull| {
            pull["head"]["ref"] == branch && pull["head"]["repo_id"] == pull["base"]["repo_id"]
        });
        own.map(|pull| read_pull_request(pull, FIELDS)).transpose()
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
        // The prefix is what makes it a draft.
        let request =
            json!({"head": branch, "base": base, "title": format!("WIP: {title}"), "body": body});
        Ok(read_pull_request(&self.api.send(Method::POST, "/pulls", &request)?, FIELDS)?.0)
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        pulls::retarget(&self.api, number, base)
    }

    fn close(&self, number: u64) -> Result<()> {
        pulls::close(&self.api, number)
    }

    fn state(&self, number: u64) -> Result<PullRequestState> {
        pulls::state(&self.api, number)
    }

    fn failing_checks(&self, commit: &str) -> Result<Vec<FailedCheck>> {
        pulls::failing_statuses(&self.api, commit)
    }

    fn is_approved(&self, number: u64, commit: &str) -> Result<bool> {
        pulls::is_approved(&self.api, number, commit)
    }

    fn review_comments(
        &self,
        number: u64,
        is_new: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<ReviewComment>> {
        pulls::review_comments(&self.api, number, is_new)
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        self.api
            .send(
                Method::PATCH,
                &format!("/pulls/{number}"),
                &json!({"body": body}),
            )
            .map(drop)
    }
}
