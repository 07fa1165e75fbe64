//! What the API says of the tasks.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Backend;
use super::markdown;
use super::snapshot::{Entry, Snapshot};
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
    let (notice, notices) = snapshot
        .backend
        .board
        .notices_after(heard.notice.unwrap_or(u64::MAX));
    let problem = snapshot
        .backend
        .layers()
        .and_then(|layers| layers.resolve_files(None))
        .err()
        .map(|error| secrets::redact(&error.to_string()));
    Ok(
        json!({"version": version, "tasks": tasks, "notice": notice, "notices": notices, "problem": problem}),
    )
}

pub fn report(snapshot: &Snapshot, period: Period) -> Result<Value> {
    let backend = &snapshot.backend;
    Ok(json!(Report::of(
        &backend.project,
        &backend.layers()?,
        period.start()?
    )?))
}

pub fn tasks(snapshot: &Snapshot, period: Period) -> Result<Value> {
    let mut entries = snapshot.entries()?;
    entries.sort_by_cached_key(|entry| Standing::of(&entry.status).rank);
    let since = period.start()?;
    let spending = Spending::of(
        &snapshot.backend.project,
        since,
        entries.iter().map(|entry| &entry.status),
    );
    // A part waits for other parts, which only its task knows.
    let mut needs = HashMap::new();
    for parts in entries.iter().map(|entry| &entry.status.parts) {
        for part in parts {
            let needed = parts
                .iter()
                .filter(|other| part.needs.contains(&other.slug));
            needs.insert(
                part.task.as_ref(),
                Vec::from_iter(needed.filter_map(|other| other.task.as_ref())),
            );
        }
    }
    let listed = |entry: &Entry| {
        let mut fields = row(entry);
        fields["depends_on"] = json!(Vec::from_iter(
            entry.depends_on.iter().chain(
                needs
                    .get(&Some(&entry.status.task))
                    .into_iter()
                    .flatten()
                    .copied()
            )
        ));
        fields["is_counted"] = json!(is_counted(&snapshot.backend.project, &entry.status, since));
        fields
    };
    Ok(json!({
        "watches": snapshot.backend.watches,
        "tasks": entries.iter().map(|entry| listed(entry)).collect::<Vec<_>>(),
        "usage": spending.total(),
        "daily_usd": daily_usd(&snapshot.backend)?,
    }))
}

pub fn spending(snapshot: &Snapshot, period: Period) -> Result<Value> {
    let entries = snapshot.entries()?;
    let spending = Spending::of(
        &snapshot.backend.project,
        period.start()?,
        entries.iter().map(|entry| &entry.status),
    );
    let with = |key: &str, value: Value, totals: Totals| {
        let mut fields = json!(totals);
        fields[key] = value;
        fields
    };
    let slots = spending
        .over_time()
        .into_iter()
        .map(|(at, totals)| with("at", json!(at), totals));
    let tasks = spending
        .by_task()
        .into_iter()
        .map(|(task, totals)| with("task", json!(task), totals));
    Ok(json!({
        "usage": spending.total(),
        "daily_usd": daily_usd(&snapshot.backend)?,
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
        let prd = documents
            .get("prd.md")
            .or(task.text("description"))
            .unwrap_or_default();
        // The page has the title already.
        let prd = prd
            .strip_prefix(&format!("# {}\n", task.title()))
            .unwrap_or(prd);
        Ok(secrets::redact(&without_placeholders(text::head(
            prd,
            REQUIREMENT_BYTES,
        ))))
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
    let criteria = json!(Vec::from_iter(
        status.evidence.criteria.iter().map(|row| &row.key)
    ))
    .to_string();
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
    let latest = backend
        .board
        .notices_after(0)
        .1
        .into_iter()
        .rfind(|notice| notice.task == status.task)?;
    (!latest.ok && status.state == TaskState::Converged && status.reason != Some(Reason::Merged))
        .then_some(latest.message)
}

fn daily_usd(backend: &Backend) -> Result<Option<f64>> {
    Ok(backend.layers()?.resolve_files(None)?.limits.daily_usd)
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
