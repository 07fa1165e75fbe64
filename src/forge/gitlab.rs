//! GitLab. Written from the API's documentation, and tested against a mock.

use serde_json::json;
use ureq::http::Method;

use super::api::{Api, encode};
use super::{Draft, Forge, PullRequest, read_pull_request};
use crate::error::Result;

const FIELDS: [&str; 3] = ["iid", "web_url", "description"];

pub struct GitLab<'a> {
    pub api: Api<'a>,
}

impl Forge for GitLab<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let requests =
            self.api.list(&format!("/merge_requests?state=opened&per_page=100&source_branch={}", encode(branch)))?;
        // A fork may have a branch of the same name.
        let own = requests.iter().find(|request| {
            request["source_branch"] == branch && request["source_project_id"] == request["target_project_id"]
        });
        own.map(|request| read_pull_request(request, FIELDS)).transpose()
    }

    fn create(&self, Draft { branch, base, title, body }: Draft) -> Result<PullRequest> {
        let request = json!({"source_branch": branch, "target_branch": base, "title": format!("Draft: {title}"), "description": body});
        Ok(read_pull_request(&self.api.send(Method::POST, "/merge_requests", &request)?, FIELDS)?.0)
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        self.api.send(Method::PUT, &format!("/merge_requests/{number}"), &json!({"description": body})).map(drop)
    }
}
