//! GitLab. Written from the API's documentation, and tested against a mock.

use serde_json::{Value, json};
use ureq::http::Method;

use super::api::{Api, encode};
use super::types::*;
use super::{Forge, access};
use crate::config::MergeMethod;
use crate::error::{Error, Result};

const FIELDS: [&str; 3] = ["iid", "web_url", "description"];
const DRAFT_PREFIX: &str = "Draft: ";

pub struct GitLab<'a> {
    pub api: Api<'a>,
}

fn notes_path(thread: Thread) -> String {
    match thread {
        Thread::PullRequest(number) => format!("/merge_requests/{number}/notes"),
        Thread::Issue(number) => format!("/issues/{number}/notes"),
    }
}

impl GitLab<'_> {
    fn request(&self, number: u64) -> Result<Value> {
        self.api.get(&format!("/merge_requests/{number}"))
    }

    fn edit(&self, number: u64, change: &Value) -> Result<()> {
        self.api
            .send(Method::PUT, &format!("/merge_requests/{number}"), change)
            .map(drop)
    }

    /// An approval names no commit and may outlast a push, so it has to be newer than the version with `commit`.
    fn approvers(&self, number: u64, commit: &str) -> Result<Vec<String>> {
        let approvals = self
            .api
            .get_if_visible(&format!("/merge_requests/{number}/approvals"))?
            .unwrap_or_default();
        let mut approvers = Vec::new();
        for approval in approvals["approved_by"].as_array().into_iter().flatten() {
            let versions = self
                .api
                .list(&format!("/merge_requests/{number}/versions"))?;
            let latest = versions
                .iter()
                .max_by_key(|version| time(&version["created_at"]));
            let pushed = latest.filter(|version| version["head_commit_sha"] == commit);
            let pushed = pushed.and_then(|version| time(&version["created_at"]));
            let user = User::of(&approval["user"]);
            if pushed.is_some()
                && time(&approval["approved_at"]) > pushed
                && access::may_write(&self.api, &user)?
            {
                approvers.push(user.login);
            }
        }
        Ok(approvers)
    }

    fn add_thread(
        &self,
        notes: &[Value],
        is_new: &dyn Fn(&str) -> bool,
        discussion: &mut Discussion,
    ) -> Result<()> {
        let mut earlier = String::new();
        for note in notes {
            let id = format!("note-{}", note["id"]);
            let body = string(&note["body"]);
            let user = User::of(&note["author"]);
            let is_open = note["resolvable"] == true && note["resolved"] != true;
            let asks = is_open && !asks_nothing(&body) && !body.starts_with(OWN_COMMENT);
            let Some(request) = request_in(&body).or(asks.then_some(&body)) else {
                continue;
            };
            if !access::is_trusted(&self.api, &user)? {
                discussion
                    .ignored
                    .extend(is_new(&id).then_some((user.login, id)));
                continue;
            }
            if is_open && !discussion.changes_requested_by.contains(&user.login) {
                discussion.changes_requested_by.push(user.login.clone());
            }
            let position = &note["position"];
            let line = position["new_line"]
                .as_u64()
                .map(|line| format!(":{line}"))
                .unwrap_or_default();
            if is_new(&id) {
                discussion.comments.push(ReviewComment {
                    id,
                    author: user.login.clone(),
                    place: position["new_path"]
                        .as_str()
                        .map(|path| format!(" on {path}{line}"))
                        .unwrap_or_default(),
                    body: format!("{request}{earlier}"),
                });
            }
            earlier += &format!(
                "\n\nEarlier in this thread, {} wrote: {request}",
                user.login
            );
        }
        Ok(())
    }
}

impl Forge for GitLab<'_> {
    fn find(&self, branch: &str) -> Result<Option<(PullRequest, String)>> {
        let requests = self.api.list(&format!(
            "/merge_requests?state=opened&per_page=100&source_branch={}",
            encode(branch)
        ))?;
        // A fork may have a branch of the same name.
        let own = requests.iter().find(|request| {
            request["source_branch"] == branch
                && request["source_project_id"] == request["target_project_id"]
        });
        own.map(|request| read_pull_request(request, FIELDS))
            .transpose()
    }

    fn create(&self, draft: Draft) -> Result<PullRequest> {
        let prefix = if draft.is_draft { DRAFT_PREFIX } else { "" };
        let request = json!({
            "source_branch": draft.branch,
            "target_branch": draft.base,
            "title": format!("{prefix}{}", draft.title),
            "description": draft.body,
        });
        Ok(read_pull_request(
            &self.api.send(Method::POST, "/merge_requests", &request)?,
            FIELDS,
        )?
        .0)
    }

    fn decorate(&self, number: u64, labels: &[String], reviewers: &[String]) -> Result<()> {
        if !labels.is_empty() {
            self.edit(number, &json!({"add_labels": labels.join(",")}))?;
        }
        let mut ids = Vec::new();
        for name in reviewers {
            let members = self
                .api
                .list(&format!("/members/all?query={}", encode(name)))?;
            let member = members.iter().find(|member| member["username"] == **name);
            ids.push(
                User::of(
                    member.ok_or_else(|| {
                        Error::input(format!("{name} is no member of the project"))
                    })?,
                )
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
        let commit = ["merge_commit_sha", "squash_commit_sha", "sha"]
            .iter()
            .find_map(|key| request[key].as_str());
        Ok(match request["state"].as_str() {
            Some("merged") => PullRequestState::Merged {
                commit: commit.map(Into::into),
            },
            Some("closed") => PullRequestState::Closed,
            _ => PullRequestState::Open {
                must_update: request["detailed_merge_status"] == "need_rebase",
            },
        })
    }

    fn checks(&self, number: u64, commit: &str, wants_logs: bool) -> Result<Checks> {
        let mut jobs = self.api.list(&format!(
            "/repository/commits/{commit}/statuses?per_page=100"
        ))?;
        // A pipeline for merged results runs on a commit of its own.
        let request = self.request(number)?;
        let pipeline = &request["head_pipeline"];
        if !pipeline.is_null()
            && pipeline["sha"] != commit
            && request["sha"] == commit
            && string(&pipeline["ref"]).ends_with("/merge")
        {
            jobs.extend(
                self.api
                    .list(&format!("/pipelines/{}/jobs?per_page=100", pipeline["id"]))?,
            );
        }
        let mut checks = Checks::default();
        for job in jobs.iter().filter(|job| job["allow_failure"] != true) {
            checks.add(job["status"].as_str().unwrap_or_default(), || {
                // The status of a pipeline's job has the id of that job.
                let log = wants_logs
                    .then(|| self.api.log(&format!("/jobs/{}/trace", job["id"])))
                    .flatten();
                FailedCheck {
                    name: string(&job["name"]),
                    log: log.unwrap_or_else(|| string(&job["description"])),
                }
            });
        }
        Ok(checks)
    }

    fn discussion(
        &self,
        number: u64,
        commit: &str,
        is_new: &dyn Fn(&str) -> bool,
    ) -> Result<Discussion> {
        let mut discussion = Discussion {
            approved_by: self.approvers(number, commit)?,
            ..Discussion::default()
        };
        for thread in self.api.list(&format!(
            "/merge_requests/{number}/discussions?per_page=100"
        ))? {
            let notes = thread["notes"].as_array().map_or(&[][..], Vec::as_slice);
            self.add_thread(notes, is_new, &mut discussion)?;
        }
        // Whoever has approved since has no request left.
        discussion
            .changes_requested_by
            .retain(|login| !discussion.approved_by.contains(login));
        Ok(discussion)
    }

    fn comments(&self, thread: Thread) -> Result<Vec<String>> {
        let notes = self
            .api
            .list(&format!("{}?per_page=100", notes_path(thread)))?;
        Ok(notes.iter().map(|note| string(&note["body"])).collect())
    }

    fn comment(&self, thread: Thread, body: &str) -> Result<()> {
        self.api
            .send_once(Method::POST, &notes_path(thread), &json!({"body": body}))
    }

    fn merge(&self, number: u64, commit: &str, method: MergeMethod) -> Result<Merging> {
        let request = self.request(number)?;
        if let Some(title) = string(&request["title"]).strip_prefix(DRAFT_PREFIX) {
            self.edit(number, &json!({"title": title}))?;
        }
        let body = json!({"sha": commit, "squash": method == MergeMethod::Squash});
        let has_train = self.api.get("")?["merge_trains_enabled"] == true;
        let train = format!("/merge_trains/merge_requests/{number}");
        let answer = match has_train {
            true if self.api.get_if_visible(&train)?.is_some() => return Ok(Merging::Queued),
            true => self.api.try_send(Method::POST, &train, &body)?,
            false => self.api.try_send(
                Method::PUT,
                &format!("/merge_requests/{number}/merge"),
                &body,
            )?,
        };
        let status = string(&self.request(number)?["detailed_merge_status"]);
        Ok(match answer {
            Ok(_) if has_train => Merging::Queued,
            Ok(_) => Merging::Merged,
            Err(refusal)
                if refusal.status == 409
                    || ["checking", "unchecked", "preparing"].contains(&&*status) =>
            {
                Merging::NotYet
            }
            Err(refusal) => Merging::Refused(format!("{} ({status})", refusal.words())),
        })
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let issue = self.api.get_if_visible(&format!("/issues/{number}"))?;
        read_issue(
            &issue.ok_or_else(|| Error::input(format!("there is no issue {number}")))?,
            FIELDS,
        )
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        let issues = self.api.list(&format!(
            "/issues?state=opened&per_page=100&labels={}",
            encode(label)
        ))?;
        issues
            .iter()
            .map(|issue| read_issue(issue, FIELDS))
            .collect()
    }

    fn doubt_about_label(&self, issue: &Issue, label: &str) -> Result<Option<String>> {
        let all = self.api.list(&format!(
            "/issues/{}/resource_label_events?per_page=100",
            issue.number
        ))?;
        let events = all
            .iter()
            .filter(|event| event["action"] == "add")
            .map(|event| Labelling {
                label: string(&event["label"]["name"]),
                by: User::of(&event["user"]),
                at: time(&event["created_at"]),
            });
        access::doubt_about_label(&self.api, issue, label, &events.collect::<Vec<_>>())
    }

    fn shortcomings(&self) -> Result<Vec<String>> {
        self.api.get("")?;
        let problem =
            "the token may not ask who has write access, so reviews and labels will be ignored";
        Ok(Vec::from_iter(
            (self.api.status_of("/members/all")? == 403).then(|| problem.to_owned()),
        ))
    }
}
