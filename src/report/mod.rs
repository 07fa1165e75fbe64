//! What happened, what it cost and what needs a person. The terminal, the dashboard and the page all go by this.
//!
//! It relies on the statuses of `reconcile`, and on the ledger.

pub mod advice;
mod group;
pub mod layout;
mod record;
pub mod specs;
mod totals;

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde::Serialize;

use crate::config::Layers;
use crate::error::{Error, Result};
use crate::files;
use crate::project::{Project, Task};
use crate::reconcile::{Status, TaskStore, inspect, overview};
pub use group::{Group, Standing};
pub use totals::{Spending, Totals};

/// Its fields are a promise to users.
#[derive(Default, Serialize)]
pub struct Report {
    pub since: Timestamp,
    pub needs_you: Vec<Status>,
    pub ready: Vec<Status>,
    pub merged: Vec<Status>,
    pub running: Vec<Status>,
    pub waiting: Vec<Status>,
    /// How many tasks are not started, or given up.
    pub idle: usize,
    pub usage: Totals,
    pub daily_usd: Option<f64>,
    #[serde(flatten)]
    pub record: record::Record,
}

impl Report {
    /// Only what was merged and what was used depend on `since`. A task that needs a person does so however old it is.
    pub fn of(project: &Project, layers: &Layers, since: Timestamp) -> Result<Self> {
        let is_shown = |status: &Status| {
            Group::of(status) != Group::Idle || !status.runs.is_empty() || status.owner.is_some()
        };
        let all = overview(project, layers, |status| {
            is_shown(status).then(|| Box::new(status.clone()))
        });
        let unstarted = all.iter().filter(|status| status.is_none()).count();
        let mut statuses: Vec<Status> = all.into_iter().flatten().map(|status| *status).collect();
        let archived = archived_since(project, since);
        statuses.par_extend(archived.par_iter().map(|dir| inspect(project, layers, dir)));
        statuses.sort_by_cached_key(|status| Standing::of(status).rank);
        let mut report = Self {
            since,
            idle: unstarted,
            record: record::Record::of(&crate::project::ledger::Ledger(project).marks()),
            usage: Spending::of(project, since, &statuses).total(),
            daily_usd: layers.resolve(None)?.limits.daily_usd,
            ..Self::default()
        };
        statuses.retain(|status| is_counted(project, status, since));
        for status in statuses {
            match Group::of(&status) {
                Group::NeedsYou => report.needs_you.push(status),
                Group::Ready => report.ready.push(status),
                Group::Running => report.running.push(status),
                Group::Waiting => report.waiting.push(status),
                Group::Merged => report.merged.push(status),
                Group::Idle => report.idle += 1,
            }
        }
        Ok(report)
    }
}

/// Whether the report and the inbox have the task. They leave out old merges, and parts and attempts that are over.
pub fn is_counted(project: &Project, status: &Status, since: Timestamp) -> bool {
    match Group::of(status) {
        Group::Merged => TaskStore::new(project, &status.task).has_changed_since(since),
        Group::Idle => status.owner.is_none(),
        _ => true,
    }
}

/// The archived tasks that were still worked on or merged after `since`. An archive may hold thousands of others.
pub fn archived_since(project: &Project, since: Timestamp) -> Vec<PathBuf> {
    // A day's leeway covers time zones.
    let first_day = since
        .checked_sub(SignedDuration::from_hours(24))
        .unwrap_or(since)
        .strftime("%Y-%m-%d")
        .to_string();
    let mut dirs = project.archived_task_dirs();
    dirs.retain(|dir| {
        TaskStore::new(project, &files::name(dir)).has_changed_since(since)
            && Task::load(project, dir).is_ok_and(|task| {
                task.text("completedAt")
                    .is_none_or(|day| *day >= *first_day)
            })
    });
    dirs
}

/// The moment that is `period` ago, which is such as `24h` or `7d`.
pub fn start_of(period: &str) -> Result<Timestamp> {
    let period = humantime::parse_duration(period).map_err(|error| {
        Error::input(format!("`{period}` is no length of time: {error}"))
            .remedy("write it as 12h or 7d")
    })?;
    let start = Timestamp::now()
        .checked_sub(period)
        .unwrap_or(Timestamp::UNIX_EPOCH);
    Ok(start.max(Timestamp::UNIX_EPOCH))
}
