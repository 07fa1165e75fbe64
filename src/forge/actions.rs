//! The checks of a commit on GitHub, and the logs of those that Actions has run.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::api::Api;
use super::types::Checks;
use crate::error::Result;

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckRun {
    /// For Actions, that of its job.
    id: u64,
    name: String,
    conclusion: String,
    app: App,
    check_suite: Suite,
    output: Output,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct App {
    slug: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Suite {
    id: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    title: String,
    summary: String,
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkflowRun {
    id: u64,
    name: String,
    workflow_id: u64,
    event: String,
    check_suite_id: u64,
    head_branch: String,
    conclusion: String,
}

/// A check has only the name of its job, which several workflows may share, and one workflow may run for several events.
pub fn checks(api: &Api, commit: &str, wants_logs: bool) -> Result<Checks> {
    // A fine-grained token cannot call the Checks API, and an app's may be unable to list the runs of workflows.
    let jobs =
        api.list_if_visible::<CheckRun>(&format!("/commits/{commit}/check-runs?per_page=100"))?;
    let path = format!("/actions/runs?per_page=100&head_sha={commit}");
    let mut runs: Vec<WorkflowRun> = match jobs {
        Some(_) => api.list_if_visible(&path)?.unwrap_or_default(),
        None => api.list(&path)?,
    };
    runs.sort_by_key(|run| run.id);
    let newest = BTreeMap::from_iter(runs.iter().map(|run| ((run.workflow_id, &run.event), run)));
    let is_outdated = |suite: u64| {
        let is_its = |run: &WorkflowRun| run.check_suite_id == suite;
        runs.iter().any(is_its) && !newest.values().copied().any(is_its)
    };
    let mut jobs = jobs.unwrap_or_default();
    jobs.retain(|job| !is_outdated(job.check_suite.id));
    jobs.sort_by_key(|job| job.id);
    let jobs = BTreeMap::from_iter(
        jobs.iter()
            .map(|job| ((job.check_suite.id, &job.name), job)),
    );

    let mut checks = Checks::default();
    for job in jobs.values() {
        checks.add(&job.name, &job.conclusion, || {
            let Output {
                title,
                summary,
                text,
            } = &job.output;
            let log =
                (wants_logs && job.app.slug == "github-actions").then(|| job_log(api, job.id));
            log.flatten()
                .unwrap_or_else(|| format!("{title}\n{summary}\n{text}"))
        });
    }
    for run in newest.values() {
        // A job that waits for another has no check yet, so a run counts until it has ended.
        if run.conclusion.is_empty() || jobs.keys().all(|(suite, _)| *suite != run.check_suite_id) {
            checks.add(&run.name, &run.conclusion, || {
                wants_logs
                    .then(|| run_log(api, run))
                    .flatten()
                    .unwrap_or_default()
            });
        }
    }
    Ok(checks)
}

/// The log of what failed in the merge queue, which runs its checks on a branch of its own.
pub fn queue_log(api: &Api, number: u64) -> Option<String> {
    let runs: Vec<WorkflowRun> = api
        .first_page("/actions/runs?per_page=100&event=merge_group&status=failure")
        .ok()?;
    run_log(
        api,
        runs.iter()
            .find(|run| run.head_branch.contains(&format!("/pr-{number}-")))?,
    )
}

fn run_log(api: &Api, run: &WorkflowRun) -> Option<String> {
    let jobs: Vec<CheckRun> = api.list(&format!("/actions/runs/{}/jobs", run.id)).ok()?;
    job_log(api, jobs.iter().find(|job| job.conclusion == "failure")?.id)
}

/// The end of a job's log, up to its last error. Clean-up follows that, and each line starts with a time.
fn job_log(api: &Api, job: u64) -> Option<String> {
    let log = api.log(&format!("/actions/jobs/{job}/logs"))?;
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
