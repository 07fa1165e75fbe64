//! A task's directory under `.trellis/.runtime/reconcile/`: its state, lock, event log, inbox and runs.
//!
//! Anyone may read the state. Only a `Held` writes it, and that takes the task's lock and changes it only by facts.

mod held;
mod log;
mod notes;
mod version_1;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::fact::Steering;
use super::state::{KEPT_RUNS, State};
use crate::config::Anchors;
use crate::error::{Doing, Error, Result};
use crate::project::documents::Documents;
use crate::project::{Project, Task};
use crate::{files, text};
pub use held::Held;

/// The format of `state.json`. It goes up whenever an earlier release would drop or misread something in it.
const VERSION: u64 = 4;

/// The files that we keep about one task, outside its own directory.
#[derive(Debug, Clone)]
pub struct TaskStore {
    pub dir: PathBuf,
    project: Project,
    task: String,
}

/// What `state.json` holds: a state, or else why it is damaged.
type Found = Result<State, String>;

impl TaskStore {
    pub fn new(project: &Project, task: &str) -> Self {
        Self {
            dir: project.states_dir().join(task),
            project: project.clone(),
            task: task.to_owned(),
        }
    }

    /// That of the task whose own directory is `dir`.
    pub fn at(project: &Project, dir: &Path) -> Self {
        Self::new(project, &files::name(dir))
    }

    /// The task's state, or an empty one if that cannot be read. It is for callers that leave the error to the task's
    /// own status.
    pub fn peek(&self) -> State {
        self.load().unwrap_or_default()
    }

    fn state_file(&self) -> PathBuf {
        self.dir.join("state.json")
    }

    fn read(&self) -> Result<Found> {
        let path = self.state_file();
        let Some(bytes) = files::read_if_there(&path)? else {
            return Ok(Ok(State::default()));
        };
        let value: Value = match serde_json::from_slice(&bytes) {
            Ok(value) => value,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let version = value["version"].as_u64();
        let mut state = match version {
            Some(1) => version_1::migrate(value),
            // Versions 3 and 4 only add fields, each with a default.
            Some(2..=VERSION) => serde_json::from_value(value),
            Some(newer) if newer > VERSION => {
                let message = format!(
                    "{} has format {newer}, and this trellis reads up to {VERSION}",
                    path.display()
                );
                return Err(
                    Error::input(message).remedy("upgrade trellis; the file was not touched")
                );
            }
            _ => return Ok(Err("it has no version".to_owned())),
        };
        if let (Ok(state), Some(..3)) = (&mut state, version) {
            self.migrate_digest(state);
        }
        Ok(state.map_err(|error| error.to_string()))
    }

    /// The task itself, whether it is active or archived. `None` if it cannot be read.
    pub fn task(&self) -> Option<Task> {
        Task::load(&self.project, &self.project.task_named(&self.task)?).ok()
    }

    /// Before version 3, the order of the criteria counted in the digest of the documents.
    fn migrate_digest(&self, state: &mut State) {
        if let Some(task) = self.task()
            && let Ok(documents) = Documents::read(&self.project, &task)
            && state.seen.documents == documents.digest()
        {
            state.seen.documents = documents.generation();
        }
    }

    pub fn load(&self) -> Result<State> {
        self.read()?.map_err(|problem| {
            let (file, task) = (self.state_file(), text::quoted(&self.task));
            Error::environment(format!("{} is damaged: {problem}", file.display())).remedy(format!(
                "`trellis retry {task}` starts its counts afresh; the branch and the files in the worktree are kept"
            ))
        })
    }

    /// Moves a damaged state out of the way. One that merely cannot be read just now stays.
    pub fn set_aside_if_damaged(&self) -> Result<()> {
        if self.read()?.is_err()
            && let Some(_lock) = self.lock()?
        {
            let path = self.state_file();
            fs::rename(&path, path.with_extension("damaged.json")).doing("move", &path)?;
        }
        Ok(())
    }

    pub fn is_locked(&self) -> bool {
        files::is_locked(&self.dir.join("lock"))
    }

    /// The name under which the task's processes are marked.
    pub fn owner(&self) -> String {
        self.dir.to_string_lossy().into_owned()
    }

    /// Leaves `steering` for whoever holds the task, or takes it next.
    pub fn post(&self, steering: &Steering) -> Result<()> {
        self.project.create_runtime()?;
        let name = format!(
            "inbox/{:020}-{:08x}.json",
            jiff::Timestamp::now().as_nanosecond(),
            fastrand::u32(..)
        );
        files::write_json(&self.dir.join(name), steering)
    }

    /// The files of the steering that waits, oldest first.
    pub fn inbox(&self) -> Vec<PathBuf> {
        let mut paths = files::list(&self.dir.join("inbox"));
        paths.retain(|path| path.extension().is_some_and(|kind| kind == "json"));
        paths
    }

    /// A watcher looks at a task when a file of its name changes here.
    pub fn wake_dir(project: &Project) -> PathBuf {
        project.runtime().join("wake")
    }

    /// With no watcher there may be no such folder, and then there is nobody to tell.
    pub fn wake_watcher(&self) {
        let _ = fs::write(Self::wake_dir(&self.project).join(&self.task), "!");
    }

    /// The tasks whose state guards the configuration. It is an index, which spares reading every task's state.
    pub fn guarding_tasks(project: &Project) -> impl Iterator<Item = String> {
        files::list(&project.runtime().join("guarding"))
            .into_iter()
            .map(|path| files::name(&path))
    }

    pub fn events_file(&self) -> PathBuf {
        self.dir.join("events.jsonl")
    }

    /// One of these is written whenever anything happens to the task.
    pub fn changing_files(&self) -> [PathBuf; 3] {
        [
            self.state_file(),
            self.events_file(),
            self.dir.join("notes.json"),
        ]
    }

    pub fn has_changed_since(&self, since: jiff::Timestamp) -> bool {
        let written = fs::metadata(self.state_file()).and_then(|file| file.modified());
        written.is_ok_and(|at| jiff::Timestamp::try_from(at).is_ok_and(|at| at > since))
    }

    pub fn run_dir(&self, number: u32) -> PathBuf {
        self.dir.join(format!("runs/{number:04}"))
    }

    /// Removes the event log and every run's files.
    pub fn remove_logs(&self) -> Result<()> {
        let logs = [
            self.dir.join("runs"),
            self.events_file().with_extension("old.jsonl"),
            self.events_file(),
        ];
        logs.iter().try_for_each(|path| files::remove(path))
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

    /// Which criteria the numbers in `parts.yaml` meant when the task's parts were last made.
    pub fn anchors(&self) -> Anchors {
        files::read_cache(&self.dir.join("anchors.json")).unwrap_or_default()
    }

    pub fn keep_anchors(&self, anchors: &Anchors) -> Result<()> {
        files::write_json(&self.dir.join("anchors.json"), anchors)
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
