//! GitHub and GitHub Enterprise. Written from the API's documentation, and tested against a mock.

use serde_json::json;
use ureq::http::Method;

use super::api::{Api, encode};
use super::{Draft, Forge, PullRequest, read_pull_request};
use crate::error::Result;

const FIELDS: [&str; 3] = ["number", "html_url", "body"];

pub struct GitHub<'a> {
    pub api: Api<'a>,
    pub owner: String,
}

impl Forge for GitHub<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let pulls = self
            .api
            .list(&format!("/pulls?state=open&per_page=100&head={}", encode(&format!("{}:{branch}", self.owner))))?;
        pulls.iter().find(|pull| pull["head"]["ref"] == branch).map(|pull| read_pull_request(pull, FIELDS)).transpose()
    }

    fn create(&self, Draft { branch, base, title, body }: Draft) -> Result<PullRequest> {
        let create = |draft| {
            self.api.send(
                Method::POST,
                "/pulls",
                &json!({"title": title, "head": branch, "base": base, "body": body, "draft": draft}),
            )
        };
        // Some plans have no drafts in private repositories.
        let created = create(true).or_else(|error| {
            if error.message.contains("Draft pull requests are not supported") { create(false) } else { Err(error) }
        })?;
        Ok(read_pull_request(&created, FIELDS)?.0)
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        self.api.send(Method::PATCH, &format!("/pulls/{number}"), &json!({"body": body})).map(drop)
    }
}
