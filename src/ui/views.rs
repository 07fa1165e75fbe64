//! What the API says of the tasks.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::snapshot::{Entry, Snapshot};
use super::{Backend, markdown};
use crate::config::Config;
use crate::error::Result;
use crate::process::secrets;
use crate::project::Task;
use crate::project::documents::{Documents, without_placeholders};
use crate::reconcile::{Reason, Status, TaskState, landing, steer};
use crate::report::{Report, Spending, Standing, Totals, advice, is_counted, start_of};
use crate::text;

/// The rest of a longer requirement is in the file alone.
const REQUIREMENT_BYTES: usize = 200_000;

#[derive(Deserialize)]
pub struct Period {
    since: Option<String>,
}

#[derive(Deserialize)]
pub struct NoQuery {}

impl Period {
    fn start(&self) -> Result<jiff::Timestamp> {
        start_of(self.since.as_deref().unwrap_or("24h"))
    }
}

/// What a page has heard so far. With nothing, it has only just opened.
#[derive(Deserialize)]
pub struct Heard {
    version: Option<u64>,
    notice: Option<u64>,
}

/// The page asks for this again and again. A stream for each tab would use up the six connections that a browser allows.
pub fn news(snapshot: &Snapshot, heard: Heard) -> Result<Value> {
    let (version, tasks) = snapshot.changes_after(heard.version.unwrap_or(u64::MAX));
    let backend = &snapshot.backend;
    let (notice, notices) = backend
        .board
        .notices_after(heard.notice.unwrap_or(u64::MAX));
    let problem = configuration(backend).err();
    let problem = problem.map(|error| secrets::redact(&error.to_string()));
    Ok(
        json!({"version": version, "tasks": tasks, "notice": notice, "notices": notices, "problem": problem}),
    )
}

pub fn report(snapshot: &Snapshot, period: Period) -> Result<Value> {
    let backend = &snapshot.backend;
    let report = Report::of(&backend.project, &backend.layers()?, period.start()?)?;
    Ok(json!(report))
}

pub fn tasks(snapshot: &Snapshot, period: Period) -> Result<Value> {
    let mut entries = snapshot.entries()?;
    entries.sort_by_cached_key(|entry| Standing::of(&entry.status).rank);
    let (backend, since) = (&snapshot.backend, period.start()?);
    let statuses = entries.iter().map(|entry| &entry.status);
    let spending = Spending::of(&backend.project, since, statuses);
    // A part waits for other parts, which only its task knows.
    let mut needs = HashMap::new();
    for parts in entries.iter().map(|entry| &entry.status.parts) {
        for part in parts {
            let needed = parts
                .iter()
                .filter(|other| part.needs.contains(&other.slug));
            let needed = Vec::from_iter(needed.filter_map(|other| other.task.clone()));
            needs.insert(part.task.as_ref(), needed);
        }
    }
    let listed = |entry: &Entry| {
        let mut fields = row(entry);
        if let Some(parts) = needs.get(&Some(&entry.status.task)) {
            fields["depends_on"] = json!([&entry.depends_on[..], parts].concat());
        }
        fields["is_counted"] = json!(is_counted(&backend.project, &entry.status, since));
        fields
    };
    Ok(json!({
        "watches": backend.watches,
        "tasks": entries.iter().map(|entry| listed(entry)).collect::<Vec<_>>(),
        "usage": spending.total(),
        "daily_usd": configuration(backend)?.limits.daily_usd,
    }))
}

pub fn spending(snapshot: &Snapshot, period: Period) -> Result<Value> {
    let (backend, entries) = (&snapshot.backend, snapshot.entries()?);
    let statuses = entries.iter().map(|entry| &entry.status);
    let spending = Spending::of(&backend.project, period.start()?, statuses);
    let with = |key: &str, value: Value, totals: Totals| {
        let mut fields = json!(totals);
        fields[key] = value;
        fields
    };
    let slots = spending.over_time().into_iter();
    let slots = slots.map(|(at, totals)| with("at", json!(at), totals));
    let tasks = spending.by_task().into_iter();
    let tasks = tasks.map(|(task, totals)| with("task", json!(task), totals));
    Ok(json!({
        "usage": spending.total(),
        "daily_usd": configuration(backend)?.limits.daily_usd,
        "slots": slots.collect::<Vec<_>>(),
        "tasks": tasks.collect::<Vec<_>>(),
    }))
}

pub fn task(backend: &Backend, dir: &Path, _: NoQuery) -> Result<Value> {
    let project = &backend.project;
    let layers = backend.layers()?;
    let entry = Entry::read(project, &layers, dir, 0);
    let status = &entry.status;
    // A task whose files are not valid still has a page, which says so.
    let requirement = Task::load(project, dir).and_then(|task| {
        let documents = Documents::read(project, &task)?;
        let prd = documents.get("prd.md").or(task.text("description"));
        let prd = prd.unwrap_or_default();
        // The page has the title already.
        let heading = format!("# {}\n", task.title());
        let prd = text::head(prd.strip_prefix(&heading).unwrap_or(prd), REQUIREMENT_BYTES);
        Ok(secrets::redact(&without_placeholders(prd)))
    });
    Ok(json!({
        "row": row(&entry),
        "status": status,
        "actions": steer::offers(project, &layers, dir, status),
        "criteria_details": Vec::from_iter(status.evidence.criteria.iter().map(|row| row.details())),
        "has_table": status.evidence.has_table(),
        "unproven": status.unproven(),
        "notes": status.evidence.notes(),
        "has_preview": status.tree.is_some() && layers.resolve_files(Task::load(project, dir).ok().as_ref()).is_ok_and(|config| !config.preview.is_empty()),
        "preview_url": backend.previews.address(dir),
        "shown": digest_of(status),
        "refusal": refusal(backend, status),
        "repair": landing::unread_repair(project, dir)?.map(|diff| json!({"digest": text::sha256(&diff), "diff": diff})),
        "requirement": markdown::parse(&requirement.unwrap_or_default()),
        "account": markdown::parse(status.account.as_deref().unwrap_or_default()),
    }))
}

/// Tells apart what a task may wait with. The tree alone does not, since the configuration is no part of it.
pub fn digest_of(status: &Status) -> String {
    let split = status
        .awaits_split()
        .then(|| json!(status.parts).to_string());
    let keys = status.evidence.criteria.iter().map(|row| &row.key);
    let criteria = json!(Vec::from_iter(keys)).to_string();
    let is_asking = matches!(status.reason, Some(Reason::NeedsHuman | Reason::Disputed));
    text::digest(
        [
            Some(&*criteria),
            is_asking.then_some(&*status.message),
            status.tree.as_deref(),
            status.diff.as_deref(),
            split.as_deref(),
        ]
        .map(Option::unwrap_or_default),
    )
}

/// Why the latest landing that was asked for here did not happen, while the task is still open.
fn refusal(backend: &Backend, status: &Status) -> Option<String> {
    let mut notices = backend.board.notices_after(0).1.into_iter();
    let latest = notices.rfind(|notice| notice.task == status.task)?;
    (!latest.ok && status.state == TaskState::Converged && status.reason != Some(Reason::Merged))
        .then_some(latest.message)
}

/// The project's own, as it is on disk now.
fn configuration(backend: &Backend) -> Result<Config> {
    backend.layers()?.resolve_files(None)
}

fn row(entry: &Entry) -> Value {
    let status = &entry.status;
    let standing = Standing::of(status);
    json!({
        "task": status.task,
        "title": text::one_line(&status.title, 300),
        "group": standing.group,
        "state": status.state,
        "reason": status.reason,
        "label": standing.label,
        "message": standing.reason,
        "command": advice::answer(status),
        "proof": status.evidence.proof,

        "tree": status.tree,
        "owner": status.owner,
        "pr_url": status.pr_url,
        "cost_usd": status.usage.cost_usd,
        "depends_on": entry.depends_on,
    })
}
