//! Gitea and Forgejo.

use std::collections::BTreeSet;

use serde_json::json;
use ureq::http::Method;

use super::Forge;
use super::api::Api;
use super::hub::{self, Pull};
use super::reviews::Reader;
use super::types::{self, *};

use crate::error::Result;

/// It is what makes a pull request a draft.
const DRAFT_PREFIX: &str = "WIP: ";

pub struct Gitea<'a> {
    pub api: Api<'a>,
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

    fn offer(&self, number: u64) -> Result<Offer> {
        hub::offer(&self.api, number)
    }

    fn keep_comment(&self, number: u64, key: &str, body: &str) -> Result<bool> {
        hub::keep_comment(&self.api, number, key, body)
    }

    fn create(&self, draft: Draft) -> Result<PullRequest> {
        let prefix = if draft.is_draft { DRAFT_PREFIX } else { "" };
        let title = format!("{prefix}{}", draft.title);
        let request = json!({"head": hub::head(&self.api, draft.branch), "base": draft.base, "title": title, "body": draft.body});
        let created = self.api.try_send(Method::POST, "/pulls", &request)??;
        Ok(created.read::<Pull>()?.with_body().0)
    }

    fn decorate(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
        hub::decorate(&self.api, number, labels, reviewers)
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        hub::edit(&self.api, number, &json!({"body": body}))
    }

    fn upload(&self, number: u64, file: &Upload) -> Result<Option<String>> {
        let stored = self
            .api
            .upload(&format!("/issues/{number}/assets"), "attachment", file)?;
        Ok(stored["browser_download_url"].as_str().map(str::to_owned))
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        hub::edit(&self.api, number, &json!({"base": base}))
    }

    fn close(&self, number: u64) -> Result<()> {
        hub::close(&self.api, number)
    }

    fn state(&self, number: u64) -> Result<PullRequestState> {
        hub::state(&self.api, number)
    }

    fn say_once(&self, number: u64, key: &str, body: &str) -> Result<()> {
        types::say_once(&self.api, &hub::comments_path(number), key, body)
    }

    fn checks(&self, _number: u64, commit: &str, _wants_logs: bool) -> Result<Checks> {
        let mut checks = Checks::default();
        hub::add_statuses(&self.api, commit, &mut checks)?;
        Ok(checks)
    }

    fn discussion(
        &self,
        number: u64,
        commit: &str,
        is_new: &dyn Fn(&str) -> bool,
    ) -> Result<Discussion> {
        let reader = Reader {
            api: &self.api,
            number,
            is_new,
            // Each comment says so itself.
            resolved: &|| Ok(BTreeSet::new()),
        };
        reader.read(commit)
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
        Ok(
            match self.api.try_send(
                Method::POST,
                &format!("/pulls/{}/merge", request.number),
                &body,
            )? {
                Ok(_) => Merging::Merged,
                // It takes note of a push in the background, and says these meanwhile.
                Err(refusal)
                    if refusal.body.contains("try again later") || refusal.status == 409 =>
                {
                    Merging::NotYet
                }
                Err(refusal) => Merging::Refused(refusal.words()),
            },
        )
    }

    fn shortcomings(&self) -> Result<Vec<String>> {
        let mut found = hub::shortcomings(&self.api)?;
        if self.api.status_of("/issues?limit=1")? == 403 {
            found.push("the token lacks the scope write:issue, which comments need".to_owned());
        }
        Ok(found)
    }
}
