//! What the watcher knows about a task from its files alone: whether to run it, and how soon.

use std::path::Path;

use crate::config::Layers;
use crate::project::documents::{DOCUMENTS, Documents};
use crate::project::{Lifecycle, MIRRORED_FIELDS, Project, Task};
use crate::reconcile::TaskStore;
use crate::{files, text};

#[derive(Debug, Default)]
pub struct TaskFiles {
    pub title: String,
    /// Why the watcher does not run it.
    pub left_alone: Option<String>,
    /// Priority, then age.
    pub rank: (u8, String),
    pub(super) generation: String,
    /// A digest of all that a person can change.
    pub(super) manifest: String,
    /// The fields that both we and a person write. A change to them is news only to a task that is stuck.
    pub(super) branches: String,
    pub(super) base: Option<String>,

    /// The files' times as they were read, for the resync.
    stamp: u64,
}

pub fn read_task(project: &Project, layers: &Layers, dir: &Path, all: bool) -> TaskFiles {
    // A task that cannot be read is run, which shows it as Invalid.
    let Ok(task) = &Task::load(project, dir) else {
        return TaskFiles {
            manifest: stamp(dir, true).to_string(),
            stamp: stamp(dir, true),
            ..TaskFiles::default()
        };
    };
    let left_alone = reason_to_leave(project, layers, task, all);
    let title = match task.meta("slug").and_then(|slug| slug.as_str()) {
        Some(slug) if task.kinship().is_some() => &format!("[{slug}] {}", task.title()),
        _ => task.title(),
    };
    let mut found = TaskFiles {
        title: text::one_line(title, 100),
        stamp: stamp(dir, left_alone.is_none()),
        left_alone,
        ..TaskFiles::default()
    };
    if found.left_alone.is_some() {
        return found;
    }
    let priority = task.text("priority").unwrap_or_default().to_lowercase();
    let priority = match priority.as_str() {
        "p0" | "critical" => 0,
        "p1" | "high" => 1,
        "p3" | "low" => 3,
        _ => 2,
    };
    found.rank = (priority, task.text("createdAt").unwrap_or("~").to_owned());
    found.base = task.text("base_branch").map(str::to_owned);
    found.branches = format!("{} {:?}", task.branch(), found.base);
    found.generation = Documents::read(project, task)
        .map(|documents| documents.generation())
        .unwrap_or_default();
    let fields = task
        .fields
        .iter()
        .filter(|(key, _)| !MIRRORED_FIELDS.contains(&key.as_str()))
        .map(|(key, value)| format!("{key}{value}").into_bytes());
    let settings = files::list(dir).into_iter().filter(|path| {
        path.extension()
            .is_some_and(|kind| kind == "yaml" || kind == "jsonl")
    });
    let settings = settings.map(|path| files::read_start(&path, 1 << 20).unwrap_or_default());
    let generation = found.generation.clone().into_bytes();
    found.manifest = text::digest(fields.chain(settings).chain([generation]));
    found
}

fn reason_to_leave(project: &Project, layers: &Layers, task: &Task, all: bool) -> Option<String> {
    let store = TaskStore::new(project, &task.name);
    let state = store.peek();
    let is_me = |name| {
        project
            .developer()
            .is_some_and(|me| me.eq_ignore_ascii_case(name))
    };
    let assignee = || task.text("assignee").filter(|name| !all && !is_me(name));
    Some(match task.lifecycle() {
        Lifecycle::Planning if task.status() == "planning" => {
            "not started; see `trellis task start`".to_owned()
        }
        Lifecycle::Planning => format!(
            "its status is `{}`, not in_progress",
            text::one_line(&task.status(), 40)
        ),
        Lifecycle::Rejected => "rejected".to_owned(),
        // One that we saw merged still has to be archived.
        Lifecycle::Completed if !state.delivery.is_merged() => "completed".to_owned(),
        _ if let Some(name) = assignee() => format!("assigned to {}", text::one_line(name, 40)),
        _ if store.notes().is_reserved => {
            "a conversation has it; `trellis resume` hands it over".to_owned()
        }
        _ if state.placement.is_in_place() => "it is worked on in place".to_owned(),
        _ if layers.resolve_files(Some(task)).ok()?.suspend => "suspended".to_owned(),
        _ => return None,
    })
}

/// For a task that is left alone, only what could end that counts.
fn stamp(dir: &Path, is_active: bool) -> u64 {
    let mut names = vec!["task.json", "reconcile.yaml"];
    if is_active {
        names.extend(DOCUMENTS);
        names.extend(["implement.jsonl", crate::config::PARTS_FILE]);
    }
    files::stamp(names.into_iter().map(|name| dir.join(name)))
}

impl TaskFiles {
    pub(super) fn is_stale(&self, project: &Project, name: &str) -> bool {
        stamp(&project.path("tasks").join(name), self.left_alone.is_none()) != self.stamp
    }
}
