//! What agents and gates have used, and when. The daily budget and the report go by it.
//!
//! A row is one append, so any number of processes can write. It outlasts the task that it is about.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Project;
use crate::error::Result;
use crate::files;

/// One run of an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentRow {
    /// When it ended.
    pub at: Timestamp,
    /// Empty for research that is for no task.
    pub task: String,
    /// `None` for research and plan.
    pub run: Option<u32>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

/// One run of a gate.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GateRow {
    pub at: Timestamp,
    pub seconds: f64,
}

/// Something that happened to a task, and that `report` or `spec list` counts across tasks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mark {
    pub task: String,
    pub kind: MarkKind,
    /// An agent, a spec or a failure.
    pub subject: String,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkKind {
    Converged,
    Stalled,
    Won,
    /// A prompt had this spec.
    Given,
    /// This spec forbade a line.
    Fired,
    /// An agent was sent to mend this.
    Failed,
}

/// The project's record of what runs have used and how tasks have ended. It is only appended to.
pub struct Ledger<'a>(pub &'a Project);

impl Ledger<'_> {
    pub fn add_agent_run(&self, row: &AgentRow) -> Result<()> {
        self.add("agents", row.at, row)
    }

    pub fn add_gate_run(&self, seconds: f64) -> Result<()> {
        let at = Timestamp::now();
        self.add("gates", at, &GateRow { at, seconds })
    }

    /// These are only counted, so one that cannot be written is no reason to stop.
    pub fn mark(&self, task: &str, kind: MarkKind, subject: &str, cost_usd: Option<f64>) {
        let mark = Mark {
            task: task.to_owned(),
            kind,
            subject: subject.to_owned(),
            cost_usd,
        };
        let _ = self.add("marks", Timestamp::now(), &mark);
    }

    /// All of them, the oldest first.
    pub fn marks(&self) -> Vec<Mark> {
        self.read("marks", Timestamp::UNIX_EPOCH)
    }

    /// The tasks that have a mark of `kind`, by its subject.
    pub fn tasks_by_subject(marks: &[Mark], kind: MarkKind) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut tasks = BTreeMap::<_, BTreeSet<_>>::new();
        for mark in marks.iter().filter(|mark| mark.kind == kind) {
            tasks.entry(&*mark.subject).or_default().insert(&*mark.task);
        }
        tasks
    }

    pub fn agent_runs(&self, since: Timestamp) -> Vec<AgentRow> {
        let mut rows: Vec<AgentRow> = self.read("agents", since);
        rows.retain(|row| row.at > since);
        rows
    }

    pub fn gate_runs(&self, since: Timestamp) -> Vec<GateRow> {
        let mut rows: Vec<GateRow> = self.read("gates", since);
        rows.retain(|row| row.at > since);
        rows
    }

    /// Each cost of the last 24 hours, with when it stops counting, the soonest first.
    pub fn costs_of_the_day(&self) -> Vec<(Timestamp, f64)> {
        let day = SignedDuration::from_hours(24);
        let rows = self.agent_runs(Timestamp::now() - day).into_iter();
        let mut costs: Vec<_> = rows
            .filter_map(|row| Some((row.at.checked_add(day).ok()?, row.cost_usd?)))
            .collect();
        costs.sort_by_key(|(until, _)| *until);
        costs
    }

    /// A file for each day, so that a reader opens only those of its period.
    fn file(&self, kind: &str, day: Timestamp) -> PathBuf {
        self.0
            .runtime()
            .join(format!("ledger/{kind}/{}.jsonl", day.strftime("%Y-%m-%d")))
    }

    fn add(&self, kind: &str, at: Timestamp, row: &impl Serialize) -> Result<()> {
        let path = self.file(kind, at);
        if !path.exists() {
            files::create_dir(&self.0.create_runtime()?.join("ledger").join(kind))?;
        }
        // The line break comes first, so that a row that a crash has cut short does not spoil the next.
        files::append(&path, &format!("\n{}", serde_json::json!(row)))
    }

    fn read<T: for<'de> Deserialize<'de>>(&self, kind: &str, since: Timestamp) -> Vec<T> {
        let first = self.file(kind, since.max(Timestamp::UNIX_EPOCH));
        let mut rows = Vec::new();
        for path in files::list(&self.0.runtime().join("ledger").join(kind)) {
            if path >= first {
                let bytes = std::fs::read(path).unwrap_or_default();
                let lines = bytes.split(|byte| *byte == b'\n');
                rows.extend(lines.filter_map(|line| serde_json::from_slice(line).ok()));
            }
        }
        rows
    }
}
