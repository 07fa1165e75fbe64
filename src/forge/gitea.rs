//! Gitea and Forgejo.

use std::collections::BTreeSet;

use serde_json::json;
use ureq::http::Method;

use super::api::Api;
use super::hub::{self, FIELDS};
use super::reviews::Reader;
use super::types::*;
use super::{Forge, access};
use crate::config::MergeMethod;
use crate::error::Result;

/// It is what makes a pull request a draft.
const DRAFT_PREFIX: &str = "WIP: ";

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

    fn create(&self, draft: Draft) -> Result<PullRequest> {
        let prefix = if draft.is_draft { DRAFT_PREFIX } else { "" };
        let title = format!("{prefix}{}", draft.title);
        let request =
            json!({"head": draft.branch, "base": draft.base, "title": title, "body": draft.body});
        Ok(read_pull_request(&self.api.send(Method::POST, "/pulls", &request)?, FIELDS)?.0)
    }

    fn decorate(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
        hub::decorate(&self.api, number, labels, reviewers)
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        hub::edit(&self.api, number, &json!({"body": body}))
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
            resolved: &BTreeSet::new,
        };
        reader.read(commit)
    }

    fn comments(&self, thread: Thread) -> Result<Vec<String>> {
        hub::comments(&self.api, thread)
    }

    fn comment(&self, thread: Thread, body: &str) -> Result<()> {
        hub::comment(&self.api, thread, body)
    }

    fn merge(&self, number: u64, commit: &str, method: MergeMethod) -> Result<Merging> {
        let pull = self.api.get(&format!("/pulls/{number}"))?;
        if let Some(title) = string(&pull["title"]).strip_prefix(DRAFT_PREFIX) {
            hub::edit(&self.api, number, &json!({"title": title}))?;
        }
        let request = json!({"Do": method, "head_commit_id": commit});
        Ok(
            match self
                .api
                .try_send(Method::POST, &format!("/pulls/{number}/merge"), &request)?
            {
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

    fn issue(&self, number: u64) -> Result<Issue> {
        hub::issue(&self.api, number)
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        hub::issues(&self.api, label)
    }

    fn doubt_about_label(&self, issue: &Issue, label: &str) -> Result<Option<String>> {
        let timeline = self
            .api
            .list(&format!("/issues/{}/timeline", issue.number))?;
        // The body of such an event is `1` if the label was added.
        let added = timeline
            .iter()
            .filter(|event| event["type"] == "label" && event["body"] == "1");
        let events = added.map(|event| Labelling {
            label: string(&event["label"]["name"]),
            by: User::of(&event["user"]),
            at: time(&event["created_at"]),
        });
        access::doubt_about_label(&self.api, issue, label, &events.collect::<Vec<_>>())
    }

    fn shortcomings(&self) -> Result<Vec<String>> {
        let mut found = hub::shortcomings(&self.api)?;
        if self.api.status_of("/issues?limit=1")? == 403 {
            found.push("the token lacks the scope write:issue, which comments need".to_owned());
        }
        Ok(found)
    }
}
