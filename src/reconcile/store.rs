//! A task's directory under `.trellis/.runtime/reconcile/`: its state, lock, event log and runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::state::State;
use super::transition::KEPT_RUNS;
use crate::error::{Doing, Error, Result};
use crate::event::Event;
use crate::project::Project;
use crate::{files, text};

/// The format of `state.json`. Adding a field with a default keeps it; anything else needs a migration.
const VERSION: u64 = 1;
/// Past this the event log is set aside, in place of the one set aside before.
const EVENT_LOG_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone)]
pub struct Store {
    pub dir: PathBuf,
    task: String,
}

/// The right to work on a task, until dropped or until the process dies.
pub struct Lock {
    file: File,
    path: PathBuf,
    /// The last holder never said that it was done, so its processes may still run.
    pub was_abandoned: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub time: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u64,
    #[serde(flatten)]
    state: &'a State,
}

impl Store {
    pub fn new(project: &Project, task: &str) -> Self {
        Self {
            dir: project.states_dir().join(task),
            task: task.to_owned(),
        }
    }

    pub fn state_file(&self) -> PathBuf {
        self.dir.join("state.json")
    }

    pub fn load(&self) -> Result<State> {
        let path = self.state_file();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(State::default());
            }
            bytes => bytes.doing("read", &path)?,
        };
        let damaged = |problem: &dyn std::fmt::Display| {
            let retry = format!(
                "`trellis retry {}` starts its counts afresh",
                text::quoted(&self.task)
            );
            Error::environment(format!("{} is damaged: {problem}", path.display())).remedy(format!(
                "{retry}; the branch and the files in the worktree are kept"
            ))
        };
        let value: Value = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        match value["version"].as_u64() {
            Some(VERSION) => serde_json::from_value(value).map_err(|error| damaged(&error)),
            Some(newer) if newer > VERSION => {
                let message = format!(
                    "{} has format {newer}, and this trellis reads up to {VERSION}",
                    path.display()
                );
                Err(Error::input(message).remedy("upgrade trellis; the file was not touched"))
            }
            _ => Err(damaged(&"it has no version")),
        }
    }

    pub fn save(&self, state: &State) -> Result<()> {
        files::write_json(
            &self.state_file(),
            &Versioned {
                version: VERSION,
                state,
            },
        )
    }

    pub fn lock(&self, project: &Project) -> Result<Option<Lock>> {
        project.create_runtime()?;
        let path = self.dir.join("lock");
        let Some(file) = files::try_lock(&path)? else {
            return Ok(None);
        };
        let was_abandoned = file.metadata().doing("read", &path)?.len() > 0;
        Ok(Some(Lock {
            file,
            path,
            was_abandoned,
        }))
    }

    /// Marks the task as a person's, which `watch` leaves alone until they hand it over.
    pub fn reserve(&self, project: &Project) -> Result<()> {
        project.create_runtime()?;
        files::write(&self.dir.join("reserved"), "")
    }

    pub fn is_reserved(&self) -> bool {
        self.dir.join("reserved").exists()
    }

    pub fn release(&self) -> Result<()> {
        files::remove(&self.dir.join("reserved"))
    }

    /// A watcher looks at a task when a file of its name changes here.
    pub fn wake_dir(project: &Project) -> PathBuf {
        project.runtime().join("wake")
    }

    /// With no watcher there may be no such folder, and then there is nobody to tell.
    pub fn wake_watcher(&self, project: &Project) {
        let _ = fs::write(Self::wake_dir(project).join(&self.task), "!");
    }

    /// The state for a report, which asks no remote.
    pub fn load_to_report(&self) -> Result<State> {
        let mut state = self.load()?;
        state.command.has_polled = true;
        Ok(state)
    }

    pub fn is_locked(&self) -> bool {
        files::is_locked(&self.dir.join("lock"))
    }

    pub fn events_file(&self) -> PathBuf {
        self.dir.join("events.jsonl")
    }

    /// Appends to the event log. A log that cannot be written is no reason to stop the work.
    pub fn record(&self, event: &Event) {
        if matches!(event, Event::Progress { .. }) {
            return;
        }
        let path = self.events_file();
        if path.metadata().is_ok_and(|log| log.len() > EVENT_LOG_BYTES) {
            let _ = fs::rename(&path, path.with_extension("old.jsonl"));
        }
        if let Ok(line) = serde_json::to_string(&Entry {
            time: Timestamp::now(),
            event: event.clone(),
        }) {
            let _ = files::append(&path, &format!("{line}\n"));
        }
    }

    pub fn events(&self) -> Vec<Entry> {
        let log = fs::read(self.events_file()).unwrap_or_default();
        log.split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    pub fn run_dir(&self, number: u32) -> PathBuf {
        self.dir.join(format!("runs/{number:04}"))
    }

    /// Removes the runs that the state no longer lists.
    pub fn prune_runs(&self, latest: u32) -> Result<()> {
        let is_old = |dir: &PathBuf| {
            files::name(dir)
                .parse()
                .is_ok_and(|number: u32| number.saturating_add(KEPT_RUNS as u32) <= latest)
        };
        files::list(&self.dir.join("runs"))
            .into_iter()
            .filter(is_old)
            .try_for_each(|dir| files::remove(&dir))
    }

    /// The documents as the implement role last saw them.
    pub fn implemented_file(&self) -> PathBuf {
        self.dir.join("implemented.json")
    }

    /// The agents' edits to specs that git does not track.
    pub fn spec_patch_file(&self) -> PathBuf {
        self.dir.join("spec.patch")
    }
}

impl Lock {
    pub fn mark_busy(&self) -> Result<()> {
        self.mark_idle()?;
        writeln!(&self.file, "busy").doing("write", &self.path)
    }

    pub fn mark_idle(&self) -> Result<()> {
        self.file.set_len(0).doing("write", &self.path)
    }
}
