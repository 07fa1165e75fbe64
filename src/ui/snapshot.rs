//! Every task's status, kept so that a thousand tasks cost a look at their files' times and no more.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::Backend;
use crate::config::{Layers, PROJECT_FILES};
use crate::error::Result;
use crate::files;
use crate::project::{Project, Task};
use crate::reconcile::{Status, TaskState, TaskStore, dependencies, inspect};
use crate::report::{archived_since, start_of};

/// Looks that come closer together than this share one answer.
const FRESH: Duration = Duration::from_millis(100);
/// An edit in a worktree and a move of the base show in no file of the task's, so all are looked at this often.
const RESYNC: Duration = Duration::from_secs(10);
/// However long that takes, it gets no more than this share of the time.
const RESYNC_SHARE: u32 = 30;

/// The status of every task as the page was last told it. Each is worked out again only once it may have changed.
pub struct Snapshot {
    pub backend: Arc<Backend>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    entries: BTreeMap<String, Arc<Entry>>,
    /// For each task that there is or was, the version in which it last changed.
    changed: BTreeMap<String, u64>,
    version: u64,
    configuration: u64,
    looked: Option<Instant>,
    resyncs_at: Option<Instant>,
}

pub struct Entry {
    pub status: Status,
    pub depends_on: Vec<String>,
    stamp: u64,
}

impl Snapshot {
    pub fn new(backend: Arc<Backend>) -> Self {
        Self {
            backend,
            inner: Mutex::default(),
        }
    }

    /// The active tasks and those archived in the last day, by name.
    pub fn entries(&self) -> Result<Vec<Arc<Entry>>> {
        let mut inner = self.lock();
        inner.refresh(&self.backend)?;
        Ok(inner.entries.values().cloned().collect())
    }

    /// It does not wait for a look that is under way, and then gives a version from before that.
    pub fn version(&self) -> u64 {
        self.inner.try_lock().map_or(0, |inner| inner.version)
    }

    /// The latest version, and the tasks that have changed since `version`.
    pub fn changes_after(&self, version: u64) -> (u64, Vec<String>) {
        let mut inner = self.lock();
        // A configuration that is not valid is reported to whoever asks for the tasks.
        let _ = inner.refresh(&self.backend);
        let changed = inner.changed.iter().filter(|(_, at)| **at > version);
        (
            inner.version,
            changed.map(|(task, _)| task.clone()).collect(),
        )
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inner {
    fn refresh(&mut self, backend: &Backend) -> Result<()> {
        if self.looked.is_some_and(|at| at.elapsed() < FRESH) {
            return Ok(());
        }
        let started = Instant::now();
        let project = &backend.project;
        let configuration = files::stamp(PROJECT_FILES.map(|name| project.root.join(name)));
        let layers = backend.layers()?;
        let is_resync =
            configuration != self.configuration || self.resyncs_at.is_none_or(|at| at <= started);
        let dirs = [
            project.task_dirs(),
            archived_since(project, start_of("24h")?),
        ]
        .concat();
        let look = |dir: &PathBuf| {
            let name = files::name(dir);
            let stamp = stamp_of(project, dir);
            // A process that is killed lets go of its lock without touching a file.
            let is_current = |old: &Arc<Entry>| {
                old.stamp == stamp
                    && old.status.state != TaskState::Reconciling
                    && old.status.open_children.is_empty()
            };
            let is_due = is_resync || !self.entries.get(&name).is_some_and(is_current);
            is_due.then(|| (name, Entry::read(project, &layers, dir, stamp)))
        };
        let read: Vec<(String, Entry)> = dirs.par_iter().filter_map(look).collect();

        self.version += 1;
        for (name, entry) in read {
            let is_same = |old: &Arc<Entry>| old.stamp == entry.stamp && old.status == entry.status;
            if !self.entries.get(&name).is_some_and(is_same) {
                self.changed.insert(name.clone(), self.version);
            }
            self.entries.insert(name, Arc::new(entry));
        }
        let present: HashSet<String> = dirs.iter().map(|dir| files::name(dir)).collect();
        let gone = self
            .entries
            .extract_if(.., |name, _| !present.contains(name));
        for (name, _) in gone {
            self.changed.insert(name, self.version);
        }
        if is_resync {
            self.resyncs_at = Some(Instant::now() + RESYNC.max(started.elapsed() * RESYNC_SHARE));
        }
        self.configuration = configuration;
        self.looked = Some(Instant::now());
        Ok(())
    }
}

impl Entry {
    pub fn read(project: &Project, layers: &Layers, dir: &Path, stamp: u64) -> Self {
        let needed = Task::load(project, dir).and_then(|task| {
            dependencies::direct(project, &task, &layers.resolve_files(Some(&task))?)
        });
        let mut status = inspect(project, layers, dir);
        // The conditions of a task that was never run bear the time of the look.
        status.conditions.clear();
        // What is wrong with the task's files is in its status.
        let needed = needed.unwrap_or_default();
        let mut depends_on = Vec::from_iter(needed.iter().map(|(dir, _)| files::name(dir)));
        depends_on.extend(status.parts.iter().filter_map(|part| part.task.clone()));
        depends_on.extend(status.race.iter().map(|entrant| entrant.task.clone()));
        Self {
            status,
            depends_on,
            stamp,
        }
    }
}

fn stamp_of(project: &Project, dir: &Path) -> u64 {
    let own = ["task.json", "reconcile.yaml", "prd.md", "parts.yaml"].map(|file| dir.join(file));
    let stored = TaskStore::at(project, dir).changing_files();
    files::stamp(own.into_iter().chain(stored))
}
