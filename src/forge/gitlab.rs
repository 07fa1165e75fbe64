//! Pull requests on GitLab, which calls them merge requests, with their pipelines and the merge train.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use ureq::http::Method;

use super::api::{Api, encode};
use super::types::*;
use super::{Forge, Pulls, access, comments, gitlab_reviews};
use crate::config::MergeMethod;
use crate::error::{Error, Result};
use crate::git::CommitId;

const DRAFT_PREFIX: &str = "Draft: ";
/// The values of `detailed_merge_status` that pass by themselves.
const PASSING: [&str; 5] = [
    "checking",
    "unchecked",
    "preparing",
    "approvals_syncing",
    "ci_still_running",
];

pub struct GitLab<'a> {
    pub api: Api<'a>,
}

#[derive(Deserialize)]
struct Request {
    iid: u64,
    web_url: String,
    #[serde(flatten)]
    more: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    title: String,
    description: String,
    state: String,
    draft: bool,
    author: User,
    source_branch: String,
    target_branch: String,
    source_project_id: u64,
    target_project_id: u64,
    detailed_merge_status: String,
    sha: Option<CommitId>,
    merge_commit_sha: Option<CommitId>,
    squash_commit_sha: Option<CommitId>,
    head_pipeline: Option<Pipeline>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pipeline {
    id: u64,
    sha: String,
    /// What started it, such as `push` or `merge_request_event`.
    source: String,
    status: String,
    yaml_errors: String,
    web_url: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    id: u64,
    name: String,
    status: String,
    description: String,
    allow_failure: bool,
}

#[derive(Deserialize)]
struct TrainEntry {
    status: String,
}

impl Request {
    fn with_description(self) -> (PullRequest, String) {
        let (number, url) = (self.iid, self.web_url);
        (PullRequest { number, url }, self.more.description)
    }
}

impl GitLab<'_> {
    fn request(&self, number: u64) -> Result<Details> {
        Ok(self
            .api
            .get::<Request>(&format!("/merge_requests/{number}"))?
            .more)
    }

    fn project_id(&self) -> Result<u64> {
        #[derive(Deserialize)]
        struct Project {
            id: u64,
        }
        Ok(self.api.get::<Project>("")?.id)
    }

    fn edit(&self, number: u64, change: &Value) -> Result<()> {
        self.api
            .send(Method::PUT, &format!("/merge_requests/{number}"), change)
    }

    /// A pipeline for merged results runs on a commit of its own. Just after a push, it is still that of the earlier head.
    fn is_for(&self, pipeline: &Pipeline, commit: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Commit {
            parent_ids: Vec<String>,
        }
        if pipeline.sha == commit {
            return Ok(true);
        }
        let tested = self
            .api
            .get_if_visible::<Commit>(&format!("/repository/commits/{}", pipeline.sha))?;
        Ok(tested.is_some_and(|tested| {
            tested
                .parent_ids
                .get(1)
                .is_some_and(|merged| merged == commit)
        }))
    }

    /// A pipeline's own status decides. Its jobs only say why, since a child pipeline or a bad configuration has none.
    fn add_pipeline(
        &self,
        pipeline: &Pipeline,
        wants_logs: bool,
        checks: &mut Checks,
    ) -> Result<()> {
        let Pipeline {
            id, sha, status, ..
        } = pipeline;
        let mut jobs: Vec<Job> = Vec::new();
        if status == "failed" {
            jobs = self.api.list(&format!(
                "/repository/commits/{sha}/statuses?per_page=100&pipeline_id={id}"
            ))?;
            jobs.retain(|job| job.status == "failed" && !job.allow_failure);
        }
        if jobs.is_empty() {
            checks.add("pipeline", status, || {
                format!("{}\n{}", pipeline.yaml_errors, pipeline.web_url)
            });
        }
        for job in jobs {
            // The status of a pipeline's job has the id of that job.
            let log = wants_logs.then(|| self.api.log(&format!("/jobs/{}/trace", job.id)));
            checks.add(&job.name, status, || {
                log.flatten().unwrap_or(job.description)
            });
        }
        Ok(())
    }

    fn is_on_train(&self, number: u64) -> Result<bool> {
        let entry = self
            .api
            .get_if_visible::<TrainEntry>(&format!("/merge_trains/merge_requests/{number}"))?;
        Ok(entry.is_some_and(|entry| entry.status != "merged"))
    }
}

impl Pulls for GitLab<'_> {
    fn offer(&self, number: u64) -> Result<Offer> {
        let Request { web_url, more, .. } = self.api.get(&format!("/merge_requests/{number}"))?;
        Ok(Offer {
            url: web_url,
            author: more.author.login().to_owned(),
            title: more.title,
            body: more.description,
            head: more.sha.unwrap_or_default(),
            head_ref: format!("refs/merge-requests/{number}/head"),
            base: more.target_branch,
        })
    }

    fn keep_comment(&self, number: u64, key: &str, body: &str) -> Result<bool> {
        let path = format!("/merge_requests/{number}/notes");
        let edit = |id| (Method::PUT, format!("{path}/{id}"));
        comments::keep_comment(&self.api, &path, edit, key, body)
    }

    fn decorate(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
        if !labels.is_empty() {
            self.edit(number, &json!({"add_labels": labels.join(",")}))?;
        }
        let mut ids = Vec::new();
        for name in reviewers {
            let members: Vec<User> = self
                .api
                .list(&format!("/members/all?query={}", encode(name)))?;
            let member = members.iter().find(|member| member.login() == name);
            ids.push(
                member
                    .ok_or_else(|| Error::input(format!("{name} is no member of the project")))?
                    .id,
            );
        }
        if ids.is_empty() {
            return Ok(());
        }
        self.edit(number, &json!({"reviewer_ids": ids}))
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        self.edit(number, &json!({"description": body}))
    }

    fn retarget(&self, number: u64, base: &str) -> Result<()> {
        self.edit(number, &json!({"target_branch": base}))
    }

    fn close(&self, number: u64) -> Result<()> {
        self.edit(number, &json!({"state_event": "close"}))
    }

    fn state(&self, number: u64) -> Result<PullRequestState> {
        let request = self.request(number)?;
        Ok(match &*request.state {
            "merged" => PullRequestState::Merged {
                commit: request
                    .merge_commit_sha
                    .or(request.squash_commit_sha)
                    .or(request.sha),
            },
            "closed" => PullRequestState::Closed,
            _ => PullRequestState::Open(Open {
                is_draft: request.draft,
                must_update: request.detailed_merge_status == "need_rebase",
            }),
        })
    }

    fn say_once(&self, number: u64, key: &str, body: &str) -> Result<()> {
        let path = format!("/merge_requests/{number}/notes");
        comments::say_once(&self.api, &path, key, body)
    }
}

impl Forge for GitLab<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let requests: Vec<Request> = self.api.list(&format!(
            "/merge_requests?state=opened&per_page=100&source_branch={}",
            encode(branch)
        ))?;
        let fork = self
            .api
            .fork
            .as_ref()
            .map(|_| self.api.in_source(|| self.project_id()))
            .transpose()?;
        // Another fork may have a branch of the same name.
        let is_own = |Request { more, .. }: &Request| {
            more.source_branch == branch
                && more.source_project_id == fork.unwrap_or(more.target_project_id)
        };
        Ok(requests
            .into_iter()
            .find(is_own)
            .map(Request::with_description))
    }

    fn create(&self, draft: Draft) -> Result<PullRequest> {
        let prefix = if draft.is_draft { DRAFT_PREFIX } else { "" };
        let mut request = json!({
            "source_branch": draft.branch,
            "target_branch": draft.base,
            "title": format!("{prefix}{}", draft.title),
            "description": draft.body,
        });
        if self.api.fork.is_some() {
            request["target_project_id"] = json!(self.project_id()?);
        }
        let created = self
            .api
            .in_source(|| self.api.try_send(Method::POST, "/merge_requests", &request))??;
        Ok(created.read::<Request>()?.with_description().0)
    }

    fn upload(&self, _number: u64, file: &Upload) -> Result<Option<String>> {
        // Unless a project asks for it, GitLab shows an image to anyone who has its address.
        let project: serde_json::Value = self.api.get("")?;
        if project["visibility"] != "public" && project["enforce_auth_checks_on_uploads"] != true {
            return Ok(None);
        }
        Ok(self.api.upload("/uploads", "file", file)?["url"]
            .as_str()
            .map(str::to_owned))
    }

    /// One push can start a pipeline for the branch and one for the merge request, so the newest of each source counts.
    fn checks(&self, number: u64, commit: &str, wants_logs: bool) -> Result<Checks> {
        let mut pipelines = Vec::new();
        // The list of the commit's pipelines lacks one for merged results, which runs on a commit of its own.
        if let Some(head) = self.request(number)?.head_pipeline
            && self.is_for(&head, commit)?
        {
            pipelines.push(head);
        }
        let listed = self
            .api
            .list_if_visible(&format!("/pipelines?per_page=100&sha={commit}"))?;
        pipelines.extend(listed.into_iter().flatten());
        // The sort is stable, so the head stays ahead of its own entry in the list, which has fewer fields.
        pipelines.sort_by_key(|pipeline: &Pipeline| std::cmp::Reverse(pipeline.id));
        let mut sources = std::collections::HashSet::new();
        let mut checks = Checks::default();
        for pipeline in pipelines
            .iter()
            .filter(|pipeline| sources.insert(&pipeline.source))
        {
            self.add_pipeline(pipeline, wants_logs, &mut checks)?;
        }
        Ok(checks)
    }

    fn discussion(&self, number: u64, commit: &str, is_new: IsNew) -> Result<Discussion> {
        gitlab_reviews::read(&self.api, number, commit, is_new)
    }

    fn leave_draft(&self, number: u64) -> Result<()> {
        let title = self.request(number)?.title;
        self.edit(
            number,
            &json!({"title": title.trim_start_matches(DRAFT_PREFIX)}),
        )
    }

    fn merge(&self, request: MergeRequest) -> Result<Merging> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Project {
            merge_trains_enabled: bool,
        }
        let number = request.number;
        let has_train = self.api.get::<Project>("")?.merge_trains_enabled;
        if has_train && self.is_on_train(number)? {
            return Ok(Merging::Queued);
        }
        let status = self.request(number)?.detailed_merge_status;
        if PASSING.contains(&&*status) {
            return Ok(Merging::NotYet);
        }
        // An old server does not say.
        if !["mergeable", ""].contains(&&*status) {
            return Ok(Merging::Refused(format!("its status is `{status}`")));
        }
        let mut body =
            json!({"sha": request.commit, "squash": request.method == MergeMethod::Squash});
        if has_train {
            let path = format!("/merge_trains/merge_requests/{number}");
            return Ok(match self.api.merge(Method::POST, &path, &body, &[])? {
                Merging::Merged => Merging::Queued,
                other => other,
            });
        }
        // The project may squash whatever is asked for.
        body["squash_commit_message"] =
            json!(format!("{}\n\n{}", request.subject, request.trailers));
        let path = format!("/merge_requests/{number}/merge");
        self.api.merge(Method::PUT, &path, &body, &[])
    }

    fn drop_from_queue(&self, number: u64, wants_log: bool) -> Result<Option<String>> {
        // In this order, since it leaves the train when it is merged.
        let (is_on_train, request) = (self.is_on_train(number)?, self.request(number)?);
        if is_on_train || request.state != "opened" {
            return Ok(None);
        }
        // The train's pipeline is the head. With a squash or a fast-forward, its commit does not descend from ours.
        let mut checks = Checks::default();
        if let Some(pipeline) = request.head_pipeline.filter(|_| wants_log) {
            self.add_pipeline(&pipeline, true, &mut checks)?;
        }
        let logs = String::from_iter(
            checks
                .failing
                .iter()
                .map(|check| format!("{}\n", check.log)),
        );
        Ok(Some(format!("{logs}It was taken off the merge train.")))
    }

    fn shortcomings(&self) -> Result<Vec<String>> {
        self.api.get::<IgnoredAny>("")?;
        Ok(Vec::from_iter(
            (self.api.status_of("/members/all")? == 403).then(|| access::CANNOT_ASK.to_owned()),
        ))
    }
}
