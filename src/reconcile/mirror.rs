//! Mirrors the lifecycle into `task.json` and the journal, for people and for the original's scripts.
//!
//! It is the same for every executor. Nothing here is evidence: `review` spares another checkout the agents, but never
//! the gates.

use serde_json::{Value, json};

use super::describe;
use super::desired::Desired;
use super::message::Topic;
use super::state::{Placement, State};
use crate::config::{Housekeeping, Work};
use crate::error::Result;
use crate::outcome::Outcome;
use crate::project::create::today;
use crate::project::journal::Entry;
use crate::project::{Project, Task};
use crate::text;

/// The user's to change once they are there, and the loop follows such a change.
const WRITTEN_ONCE: [&str; 3] = ["branch", "base_branch", "completedAt"];

/// Returns the task anew if `task.json` had to be written.
pub fn to_task_json(project: &Project, desired: &Desired, state: &State) -> Result<Option<Task>> {
    let task = &desired.task;
    let mut fields = fields(project, desired, state);
    fields.retain(|(key, value)| {
        if WRITTEN_ONCE.contains(key) {
            task.text(key).is_none()
        } else {
            task.fields.get(*key) != Some(value)
        }
    });
    // If two clones wrote to a tracked `task.json`, a `git pull` in one of them would fail.
    if task.is_archived() || fields.is_empty() || state.is_from_elsewhere() {
        return Ok(None);
    }
    let updated = task.update(project, |all| {
        for (key, value) in fields {
            // The user may have written it since the task was read.
            let is_taken = all
                .get(key)
                .and_then(Value::as_str)
                .is_some_and(|text| !text.trim().is_empty());
            if !(WRITTEN_ONCE.contains(&key) && is_taken) {
                all.insert(key.to_owned(), value);
            }
        }
    });
    updated.map(Some)
}

fn fields(project: &Project, desired: &Desired, state: &State) -> Vec<(&'static str, Value)> {
    if let Some(discard) = &state.discard
        && !discard.restarts
        && discard.is_done
    {
        return vec![
            ("status", json!("discarded")),
            ("worktree_path", Value::Null),
        ];
    }
    let status = match &state.placement {
        _ if state.discard.is_some() => return Vec::new(),
        Placement::Unstarted => return Vec::new(),
        Placement::Cluster(task) => task.result.clone().unwrap_or_default().1,
        Placement::Worktree(_) | Placement::InPlace(_) => {
            describe::without_observing(project, desired, state)
        }
    };
    let is_merged = state.delivery.is_merged();
    let delivering = desired.phases_where(|phase| phase.work == Work::Deliver);
    let mut phases = status.phases.iter();
    let is_delivered = phases.any(|phase| phase.done && delivering.contains(&phase.name));
    let is_adopted = status.runs.is_empty()
        && state.family.made.is_empty()
        && status.phases.iter().any(|phase| phase.done);
    let lifecycle = if is_merged {
        "completed"
    } else if is_delivered || is_adopted {
        "review"
    } else {
        "in_progress"
    };
    let reached = status
        .phases
        .iter()
        .rposition(|phase| phase.done || phase.attempts > 0);
    let mut fields = vec![
        ("status", json!(lifecycle)),
        ("current_phase", json!(reached.map_or(0, |index| index + 1))),
    ];
    if let Some(branch) = &status.branch {
        fields.push(("branch", json!(branch)));
    }
    if let Some(worktree) = state.placement.worktree() {
        fields.push(("base_branch", json!(worktree.final_base())));
        let path = (!is_merged).then(|| worktree.top.to_string_lossy());
        fields.push(("worktree_path", json!(path)));
    } else if let Some(base) = &status.base {
        fields.push(("base_branch", json!(base)));
    }
    if let Some(commit) = state.delivery.commit() {
        fields.push(("commit", json!(commit)));
    }
    if let Some(url) = &status.pr_url {
        fields.push(("pr_url", json!(url)));
    }
    if is_merged {
        fields.push(("completedAt", json!(today().to_string())));
    }
    fields
}

/// Adds a converged generation to the developer's journal.
pub fn to_journal(
    project: &Project,
    desired: &Desired,
    state: &State,
    outcome: &Outcome,
) -> Result<()> {
    let task = &desired.task;
    let header = Topic::of_task(task, state).header(desired)?;
    let (commit, gates) = (state.delivery.commit(), desired.config.gates.iter());
    let entry = Entry {
        title: task.title().to_owned(),
        summary: format!("{} converged: {}.", task.name, outcome.message),
        commits: Vec::from_iter(commit.map(|commit| (commit.short().to_owned(), header))),
        tests: Vec::from_iter(gates.map(|gate| format!("{} passed", text::code_span(&gate.run)))),
        package: task.text("package").map(str::to_owned),
        branch: state.placement.branch().cloned(),
        ..Entry::default()
    };
    project
        .add_to_journal(&entry, Housekeeping::load(project)?.max_journal_lines()?)
        .map(drop)
}
