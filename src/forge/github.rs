//! GitHub and GitHub Enterprise. Written from the API's documentation, and tested against a mock.

use serde_json::json;
use ureq::http::{Method, StatusCode};

use super::api::{Api, encode};
use super::{
    Draft, FailedCheck, Forge, PullRequest, PullRequestState, ReviewComment, pulls,
    read_pull_request, string,
};
use crate::error::Result;

const FIELDS: [&str; 3] = ["number", "html_url", "body"];

pub struct GitHub<'a> {
    pub api: Api<'a>,
    pub owner: String,
}

impl Forge for GitHub<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let pulls = self.api.list(&format!(
            "/pulls?state=open&per_page=100&head={}",
            encode(&format!("{}:{branch}", self.owner))
        ))?;
        pulls
            .iter()
            .find(|pull| pull["head"]["ref"] == branch)
            .map(|pull| read_pull_request(pull, FIELDS))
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
        let create = |draft| {
            let request = json!({
                "title": title,
                "head": branch,
                "base": base,
                "body": body,
                "draft": draft,
            });
            self.api.try_send(Method::POST, "/pulls", &request)
        };
        // Some plans have no drafts in private repositories.
        let created = match create(true)? {
            Err(refusal)
                if refusal.status == StatusCode::UNPROCESSABLE_ENTITY
                    && refusal
                        .body
                        .contains("Draft pull requests are not supported") =>
            {
                create(false)??
            }
            answer => answer?,
        };
        Ok(read_pull_request(&created, FIELDS)?.0)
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
        let runs = self
            .api
            .list(&format!("/commits/{commit}/check-runs?per_page=100"))?;
        let failed = runs
            .iter()
            .filter(|run| run["conclusion"] == "failure" || run["conclusion"] == "timed_out")
            .map(|run| {
                // A check run of Actions has the id of its job.
                let log = (run["app"]["slug"] == "github-actions").then(|| {
                    self.api
                        .log_tail(&format!("/actions/jobs/{}/logs", run["id"]))
                });
                let output = || {
                    ["title", "summary", "text"]
                        .map(|part| string(&run["output"][part]))
                        .join("\n")
                };
                FailedCheck {
                    name: string(&run["name"]),
                    log: log.flatten().unwrap_or_else(output),
                }
            });
        Ok(failed
            .chain(pulls::failing_statuses(&self.api, commit)?)
            .collect())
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
