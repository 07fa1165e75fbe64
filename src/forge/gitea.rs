//! Pull requests on Gitea and Forgejo, where their API differs from GitHub's. What the two share is in `hub`.

use std::collections::BTreeSet;

use serde_json::json;
use ureq::http::Method;

use super::api::Api;
use super::hub::{self, Hub, Pull};
use super::types::*;
use super::{Forge, reviews};

use crate::error::Result;

/// It is what makes a pull request a draft.
const DRAFT_PREFIX: &str = "WIP: ";

pub struct Gitea<'a> {
    pub api: Api<'a>,
}

impl Hub for Gitea<'_> {
    fn api(&self) -> &Api<'_> {
        &self.api
    }
}

impl Forge for Gitea<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let pulls: Vec<Pull> = self.api.list("/pulls?state=open&limit=50")?;
        // Another fork may have a branch of the same name.
        let is_own = |pull: &Pull| {
            let source = self
                .api
                .fork
                .as_ref()
                .unwrap_or(&pull.more.base.repo.full_name);
            pull.more.head.name == branch
                && pull.more.head.repo.full_name.eq_ignore_ascii_case(source)
        };
        Ok(pulls.into_iter().find(is_own).map(Pull::with_body))
    }

    fn create(&self, draft: Draft) -> Result<PullRequest> {
        let prefix = if draft.is_draft { DRAFT_PREFIX } else { "" };
        let title = format!("{prefix}{}", draft.title);
        let request = json!({"head": hub::head(&self.api, draft.branch), "base": draft.base, "title": title, "body": draft.body});
        let created = self.api.try_send(Method::POST, "/pulls", &request)??;
        Ok(created.read::<Pull>()?.with_body().0)
    }

    fn upload(&self, number: u64, file: &Upload) -> Result<Option<String>> {
        let stored = self
            .api
            .upload(&format!("/issues/{number}/assets"), "attachment", file)?;
        Ok(stored["browser_download_url"].as_str().map(str::to_owned))
    }

    fn checks(&self, _number: u64, commit: &str, _wants_logs: bool) -> Result<Checks> {
        let mut checks = Checks::default();
        hub::add_statuses(&self.api, commit, &mut checks)?;
        Ok(checks)
    }

    fn discussion(&self, number: u64, commit: &str, is_new: IsNew) -> Result<Discussion> {
        // Each comment says itself whether it is resolved.
        reviews::read(&self.api, number, commit, is_new, &|| Ok(BTreeSet::new()))
    }

    fn leave_draft(&self, number: u64) -> Result<()> {
        let title = hub::pull(&self.api, number)?.title;
        hub::edit(
            &self.api,
            number,
            &json!({"title": title.trim_start_matches(DRAFT_PREFIX)}),
        )
    }

    /// An admin skips the rules only with `force_merge`.
    fn merge(&self, request: MergeRequest) -> Result<Merging> {
        let Some(method) = hub::allowed_method(&self.api, request.method)? else {
            return Ok(Merging::Refused(hub::NO_METHOD.to_owned()));
        };
        let mut body = json!({"Do": method, "head_commit_id": request.commit});
        if method == "squash" {
            body["MergeMessageField"] = json!(request.trailers);
        }
        let path = format!("/pulls/{}/merge", request.number);
        // It takes note of a push in the background, and says this or reports a conflict meanwhile.
        self.api
            .merge(Method::POST, &path, &body, &["try again later"])
    }

    fn shortcomings(&self) -> Result<Vec<String>> {
        let mut found = hub::shortcomings(&self.api)?;
        if self.api.status_of("/issues?limit=1")? == 403 {
            found.push("the token lacks the scope write:issue, which comments need".to_owned());
        }
        Ok(found)
    }
}
