//! Pull requests on GitHub and GitHub Enterprise. What Gitea does in the same way is in `hub`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use ureq::http::{Method, StatusCode};

use super::api::{Api, encode};
use super::hub::{self, Hub, Pull};
use super::service::Nodes;
use super::types::*;
use super::{Forge, actions, reviews};

use crate::error::{Error, Result};

pub struct GitHub<'a> {
    pub api: Api<'a>,
}

/// How a pull request stands with the rules of its base.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MergeState {
    id: String,
    state: String,
    merge_state_status: String,
    review_decision: Option<String>,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
    timeline_items: Nodes<Removal>,
}

#[derive(Deserialize)]
struct Removal {
    reason: Option<String>,
}

impl GitHub<'_> {
    /// What `operation` says about one pull request.
    fn ask<T: DeserializeOwned>(&self, operation: &str, number: u64) -> Result<T> {
        #[derive(Deserialize)]
        struct Data<T> {
            repository: Repository<T>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Repository<T> {
            pull_request: T,
        }
        let repository = self.api.repository();
        let (owner, name) = repository.split_once('/').unwrap_or_default();
        let answer = self.api.graphql::<Data<T>>(
            operation,
            &json!({"owner": owner, "name": name, "number": number}),
        )?;
        Ok(answer.map_err(Error::environment)?.repository.pull_request)
    }

    /// REST does not know which threads are resolved.
    fn resolved_comments(&self, number: u64) -> Result<BTreeSet<u64>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Threads {
            review_threads: Nodes<Thread>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Thread {
            is_resolved: bool,
            comments: Nodes<Id>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Id {
            full_database_id: Option<String>,
        }
        let threads = self.ask::<Threads>("Threads", number)?.review_threads.nodes;
        let comments = threads
            .into_iter()
            .filter(|thread| thread.is_resolved)
            .flat_map(|thread| thread.comments.nodes);
        Ok(comments
            .filter_map(|comment| comment.full_database_id?.parse().ok())
            .collect())
    }

    /// What a workflow's own token pushes starts no workflow, so no check is then no sign that there are none.
    fn has_missed_its_checks(&self, request: &MergeRequest) -> Result<bool> {
        if request.has_checks || !self.api.is_app {
            return Ok(false);
        }
        let base = hub::pull(&self.api, request.number)?.base.sha;
        Ok(self
            .api
            .has_any(&format!("/commits/{base}/check-runs?per_page=1"))?
            || self
                .api
                .has_any("/actions/runs?per_page=1&event=pull_request")?)
    }
}

impl Hub for GitHub<'_> {
    fn api(&self) -> &Api<'_> {
        &self.api
    }
}

impl Forge for GitHub<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let head = hub::with_owner(&self.api, branch);
        let pulls: Vec<Pull> = self.api.list(&format!(
            "/pulls?state=open&per_page=100&head={}",
            encode(&head)
        ))?;
        Ok(pulls
            .into_iter()
            .find(|pull| pull.more.head.name == branch)
            .map(Pull::with_body))
    }

    fn create(&self, draft: Draft) -> Result<PullRequest> {
        let create = |is_draft| {
            let request = json!({"title": draft.title, "head": hub::head(&self.api, draft.branch), "base": draft.base, "body": draft.body, "draft": is_draft});
            self.api.try_send(Method::POST, "/pulls", &request)
        };
        // Some plans have no drafts in private repositories.
        let created = match create(draft.is_draft)? {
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
        Ok(created.read::<Pull>()?.with_body().0)
    }

    fn checks(&self, _number: u64, commit: &str, wants_logs: bool) -> Result<Checks> {
        let mut checks = actions::checks(&self.api, commit, wants_logs)?;
        hub::add_statuses(&self.api, commit, &mut checks)?;
        Ok(checks)
    }

    fn discussion(&self, number: u64, commit: &str, is_new: IsNew) -> Result<Discussion> {
        let resolved = std::cell::LazyCell::new(|| self.resolved_comments(number));
        reviews::read(&self.api, number, commit, is_new, &|| (*resolved).clone())
    }

    fn leave_draft(&self, number: u64) -> Result<()> {
        let id = hub::pull(&self.api, number)?.node_id;
        let answer = self
            .api
            .graphql::<IgnoredAny>("MarkReady", &json!({"id": id}))?;
        answer.map(drop).map_err(Error::environment)
    }

    fn merge(&self, request: MergeRequest) -> Result<Merging> {
        let MergeRequest { number, commit, .. } = request;
        let refused = |why: &str| Ok(Merging::Refused(why.to_owned()));
        if self.has_missed_its_checks(&request)? {
            return refused(
                "no check has started on it, as happens to what a workflow's own token pushes; close and reopen it, or use another token",
            );
        }
        // For an admin the call below skips every rule, so the rules are asked about first.
        let standing: MergeState = self.ask("MergeState", number)?;
        match (
            standing.review_decision.as_deref(),
            &*standing.merge_state_status,
        ) {
            _ if standing.is_in_merge_queue => return Ok(Merging::Queued),
            (Some("REVIEW_REQUIRED"), _) => return refused("an approving review is required"),
            (Some("CHANGES_REQUESTED"), _) => return refused("a review asks for changes"),
            (_, "UNKNOWN") => return Ok(Merging::NotYet),
            _ if standing.is_merge_queue_enabled => {
                let answer = self.api.graphql::<IgnoredAny>(
                    "Enqueue",
                    &json!({"id": standing.id, "head": commit}),
                )?;
                return Ok(answer.map_or_else(Merging::Refused, |_| Merging::Queued));
            }
            (_, "BLOCKED") => {
                return refused(
                    "a rule of its base blocks it, such as a required check or an open conversation",
                );
            }
            // The caller has found all checks green. A cancelled run keeps it unstable, though a later one has replaced it.
            (_, "CLEAN" | "HAS_HOOKS" | "UNSTABLE") => {}
            _ => return Ok(Merging::NotYet),
        }
        let Some(method) = hub::allowed_method(&self.api, request.method)? else {
            return refused(hub::NO_METHOD);
        };
        let mut body = json!({"sha": commit, "merge_method": method});
        if method == "squash" {
            body["commit_message"] = json!(request.trailers);
        }
        let path = format!("/pulls/{number}/merge");
        self.api
            .merge(Method::PUT, &path, &body, &["Base branch was modified"])
    }

    fn drop_from_queue(&self, number: u64, wants_log: bool) -> Result<Option<String>> {
        let standing: MergeState = self.ask("MergeState", number)?;
        if standing.is_in_merge_queue || standing.state != "OPEN" {
            return Ok(None);
        }
        let reason = standing
            .timeline_items
            .nodes
            .into_iter()
            .find_map(|node| node.reason);
        let log = wants_log
            .then(|| actions::queue_log(&self.api, number))
            .flatten();
        Ok(Some(format!(
            "{}\nIt was taken out of the queue: {}",
            log.unwrap_or_default(),
            reason.unwrap_or_default()
        )))
    }

    fn shortcomings(&self) -> Result<Vec<String>> {
        hub::shortcomings(&self.api)
    }
}
