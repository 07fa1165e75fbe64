//! GitHub and GitHub Enterprise. Written from the API's documentation, and tested against a mock.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use ureq::http::{Method, StatusCode};

use super::api::{Api, encode};
use super::hub::{self, FIELDS};
use super::reviews::Reader;
use super::types::*;
use super::{Forge, access};
use crate::config::MergeMethod;
use crate::error::Result;

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!) { repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { reviewThreads(last: 100) { nodes { isResolved comments(first: 100) { nodes { databaseId } } } } } } }";
const MARK_READY: &str = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }";
const ENQUEUE: &str = "mutation($id: ID!, $head: GitObjectID!) {
    enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }";

pub struct GitHub<'a> {
    pub api: Api<'a>,
}

impl GitHub<'_> {
    /// REST does not know which threads are resolved. If this fails, none is.
    fn resolved_comments(&self, number: u64) -> BTreeSet<u64> {
        let repository = self.api.repository();
        let (owner, name) = repository.split_once('/').unwrap_or_default();
        let answer = self.api.graphql(
            THREADS,
            &json!({"owner": owner, "name": name, "number": number}),
        );
        let answer = answer.unwrap_or_default();
        let threads = answer["repository"]["pullRequest"]["reviewThreads"]["nodes"].as_array();
        let resolved = threads
            .into_iter()
            .flatten()
            .filter(|thread| thread["isResolved"] == true);
        let comments = resolved
            .filter_map(|thread| thread["comments"]["nodes"].as_array())
            .flatten();
        comments
            .filter_map(|comment| comment["databaseId"].as_u64())
            .collect()
    }

    /// The end of a job's log, up to its last error. Clean-up follows that, and each line starts with a time.
    fn job_log(&self, job: &Value) -> Option<String> {
        let log = self.api.log(&format!("/actions/jobs/{job}/logs"))?;
        let error = log.rfind("##[error]");
        let end = error
            .and_then(|at| Some(at + log[at..].find('\n')?))
            .unwrap_or(log.len());
        let lines = crate::text::tail(&log[..end], 64 << 10)
            .lines()
            .map(|line| match line.split_once("Z ") {
                Some((time, rest)) if time.len() == 27 => rest,
                _ => line,
            });
        Some(lines.collect::<Vec<_>>().join("\n"))
    }

    fn log_of_check(&self, run: &Value) -> Option<String> {
        // A check run of Actions has the id of its job.
        (run["app"]["slug"] == "github-actions").then(|| self.job_log(&run["id"]))?
    }

    fn log_of_workflow(&self, run: &Value) -> Option<String> {
        let jobs = self
            .api
            .list(&format!("/actions/runs/{}/jobs", run["id"]))
            .ok()?;
        self.job_log(&jobs.iter().find(|job| job["conclusion"] == "failure")?["id"])
    }
}

impl Forge for GitHub<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let repository = self.api.repository();
        let head = format!(
            "{}:{branch}",
            repository.split('/').next().unwrap_or_default()
        );
        let pulls = self.api.list(&format!(
            "/pulls?state=open&per_page=100&head={}",
            encode(&head)
        ))?;
        let own = pulls.iter().find(|pull| pull["head"]["ref"] == branch);
        own.map(|pull| read_pull_request(pull, FIELDS)).transpose()
    }

    fn create(&self, draft: Draft) -> Result<PullRequest> {
        let create = |is_draft| {
            let request = json!({"title": draft.title, "head": draft.branch, "base": draft.base, "body": draft.body, "draft": is_draft});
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
        Ok(read_pull_request(&created, FIELDS)?.0)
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

    fn checks(&self, _number: u64, commit: &str, wants_logs: bool) -> Result<Checks> {
        // A fine-grained token cannot call the Checks API, and can list the runs of workflows.
        let check_runs = self
            .api
            .list_if_visible(&format!("/commits/{commit}/check-runs?per_page=100"))?;
        let are_workflows = check_runs.is_none();
        let mut runs = match check_runs {
            Some(runs) => runs,
            None => self
                .api
                .list(&format!("/actions/runs?per_page=100&head_sha={commit}"))?,
        };
        runs.sort_by_key(|run| run["id"].as_u64());
        let newest: BTreeMap<String, &Value> =
            runs.iter().map(|run| (string(&run["name"]), run)).collect();
        let mut checks = Checks::default();
        for (name, run) in newest {
            checks.add(run["conclusion"].as_str().unwrap_or_default(), || {
                let log = match (wants_logs, are_workflows) {
                    (false, _) => None,
                    (true, false) => self.log_of_check(run),
                    (true, true) => self.log_of_workflow(run),
                };
                let output = || {
                    ["title", "summary", "text"]
                        .map(|part| string(&run["output"][part]))
                        .join("\n")
                };
                let log = log.unwrap_or_else(output);
                FailedCheck { name, log }
            });
        }
        hub::add_statuses(&self.api, commit, &mut checks)?;
        Ok(checks)
    }

    fn discussion(
        &self,
        number: u64,
        commit: &str,
        is_new: &dyn Fn(&str) -> bool,
    ) -> Result<Discussion> {
        let resolved = std::cell::OnceCell::new();
        let reader = Reader {
            api: &self.api,
            number,
            is_new,
            resolved: &|| {
                resolved
                    .get_or_init(|| self.resolved_comments(number))
                    .clone()
            },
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
        if pull["draft"] == true {
            self.api
                .graphql(MARK_READY, &json!({"id": pull["node_id"]}))?;
        }
        let request = json!({"sha": commit, "merge_method": method});
        let Err(refusal) =
            self.api
                .try_send(Method::PUT, &format!("/pulls/{number}/merge"), &request)?
        else {
            return Ok(Merging::Merged);
        };
        let words = refusal.words();
        if words.contains("Base branch was modified") || refusal.status == StatusCode::CONFLICT {
            return Ok(Merging::NotYet);
        }
        if !words.to_lowercase().contains("merge queue") {
            return Ok(Merging::Refused(words));
        }
        Ok(
            match self
                .api
                .graphql(ENQUEUE, &json!({"id": pull["node_id"], "head": commit}))
            {
                Err(error) if !error.message.contains("already") => Merging::Refused(error.message),
                _ => Merging::Queued,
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
        let all = self
            .api
            .list(&format!("/issues/{}/events?per_page=100", issue.number))?;
        let events = all
            .iter()
            .filter(|event| event["event"] == "labeled")
            .map(|event| Labelling {
                label: string(&event["label"]["name"]),
                by: User::of(&event["actor"]),
                at: time(&event["created_at"]),
            });
        access::doubt_about_label(&self.api, issue, label, &events.collect::<Vec<_>>())
    }

    fn shortcomings(&self) -> Result<Vec<String>> {
        hub::shortcomings(&self.api)
    }
}
