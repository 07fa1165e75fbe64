//! What one turn would find and do, with nothing done: for one task, or for all at once. Most of a large project's
//! tasks were never started, and those are all alike.
//!
//! A task's code can be read and tried from here too. None of this takes a lock, or changes anything of the task.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;

use super::action::{Action, Awaited};
use super::decide::decide;
use super::describe;
use super::desired::{Desired, Options};
use super::observe::{self, Observation};
use super::state::State;
use super::status::Status;
use super::store::TaskStore;
use crate::config::{self, Layers};
use crate::error::{Error, Result};
use crate::files;
use crate::git::{CommitId, FilePatch, Git, TreeId};
use crate::lab::{Experiment, Lab, Order, Reuse};
use crate::outcome::{Outcome, Reason, TaskState};
use crate::process::Control;
use crate::project::{Lifecycle, Project, Task};

pub fn inspect(project: &Project, layers: &Layers, dir: &Path) -> Status {
    let store = TaskStore::at(project, dir);
    let look = || {
        let state = store.load()?;
        if !store.is_locked() {
            return Ok(decision(project, layers, dir, &state)?.0);
        }
        if let Some(shown) = shown_by_cluster(&state) {
            return Ok(shown);
        }
        let desired = desired(project, layers, dir, &state)?;
        Ok(running(project, &desired, &state))
    };
    look().unwrap_or_else(|error: Error| failed(project, dir, &error))
}

/// The task's status by `state`, whoever holds it, and what it waits for approval of.
pub(super) fn decision(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    state: &State,
) -> Result<(Status, Option<Awaited>)> {
    let desired = desired(project, layers, dir, state)?;
    if state.placement.cluster().is_some() {
        let status = shown_by_cluster(state).unwrap_or_else(|| running(project, &desired, state));
        return Ok((status, None));
    }
    let observation = observe::for_report(project, &desired, state)?;
    Ok(decided(project, &desired, state, &observation))
}

fn decided(
    project: &Project,
    desired: &Desired,
    state: &State,
    found: &Observation,
) -> (Status, Option<Awaited>) {
    let action = decide(desired, state, &found.observed, Timestamp::now());
    let status = describe::status(project, desired, state, found, &action);
    match action {
        Action::Stop(stop) => (status, stop.awaited),
        _ => (status, None),
    }
}

fn shown_by_cluster(state: &State) -> Option<Status> {
    state.placement.cluster()?.shown.clone()
}

fn desired(project: &Project, layers: &Layers, dir: &Path, state: &State) -> Result<Desired> {
    let load = if state.placement.is_started() {
        Desired::started
    } else {
        Desired::load
    };
    load(project, layers, dir, &Options::for_report())
}

/// The status of a task that another process is working on.
fn running(project: &Project, desired: &Desired, state: &State) -> Status {
    let latest = TaskStore::new(project, &desired.task.name)
        .latest_events()
        .pop();
    let message = latest.map_or("starting".to_owned(), |entry| entry.event.to_string());
    Status {
        state: TaskState::Reconciling,
        message,
        ..describe::without_observing(project, desired, state)
    }
}

/// The status of a task that could not be looked at or worked on.
pub fn failed(project: &Project, dir: &Path, error: &Error) -> Status {
    describe::stored(project, dir, Outcome::of_error(error, Reason::SetupFailed))
}

/// A task's change to the code, from its branch point.
pub struct CodeChange {
    pub from: CommitId,
    pub tree: TreeId,
    pub changes: Vec<crate::git::FileChange>,
    pub patch: String,
}

/// `None` for a task in a cluster, whose code is there.
pub fn code_change(project: &Project, status: &Status) -> Result<Option<CodeChange>> {
    let state = TaskStore::new(project, &status.task).load()?;
    if state.placement.cluster().is_some() {
        return Ok(None);
    }
    let Some(point) = state.placement.point() else {
        return Err(Error::input(
            "the task has not been started, so no code has changed",
        ));
    };
    let git = Git::open(&project.root)?;
    let tree = status.tree.clone().unwrap_or(state.seen.tree.clone());
    Ok(Some(CodeChange {
        from: point.commit.clone(),
        changes: git.trees().changes(&point.tree, &tree)?,
        patch: git.trees().diff(&["-p", "-M"], &point.tree, &tree, &[])?,
        tree,
    }))
}

/// The files of a task's change, with their lines. There are none if its code is not here.
pub fn changed_files(project: &Project, status: &Status) -> Result<Vec<FilePatch>> {
    let state = TaskStore::new(project, &status.task).load()?;
    let Some((point, seen)) = state.change() else {
        return Ok(Vec::new());
    };
    Git::open(&project.root)?
        .trees()
        .patch(point, status.tree.as_ref().unwrap_or(seen), &[])
}

/// What `view` makes of each task's status, by name. The documents of a task that was never started are not read.
pub fn overview<T: Send>(
    project: &Project,
    layers: &Layers,
    view: impl Fn(&Status) -> T + Sync,
) -> Vec<T> {
    let known: HashSet<String> = files::list(&project.states_dir())
        .iter()
        .map(|dir| files::name(dir))
        .collect();
    let is_plain = |task: &Task| {
        task.lifecycle() != Lifecycle::Rejected
            && task.texts("children").is_empty()
            && config::is_default_for(task)
    };
    let look = |alike: &mut HashMap<Lifecycle, Option<Status>>, dir: &PathBuf| {
        if !known.contains(&files::name(dir))
            && let Ok(task) = Task::load(project, dir)
            && is_plain(&task)
            && let Some(status) = alike
                .entry(task.lifecycle())
                .or_insert_with(|| unstarted(project, layers, &task))
        {
            status.title = task.title().to_owned();
            status.task = task.name;
            return view(status);
        }
        view(&inspect(project, layers, dir))
    };
    project
        .task_dirs()
        .par_iter()
        .with_min_len(8)
        .map_init(HashMap::new, look)
        .collect()
}

fn unstarted(project: &Project, layers: &Layers, task: &Task) -> Option<Status> {
    let desired = Desired::plain(layers, task.clone()).ok()?;
    Some(
        decided(
            project,
            &desired,
            &State::default(),
            &Observation::default(),
        )
        .0,
    )
}

/// Starts the task's application, as its code is now. Returns once `control` is cancelled. `on_ready` gets the address.
pub fn preview(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    control: &Control,
    on_ready: &mut dyn FnMut(&str),
) -> Result<()> {
    let config = layers.resolve_files(Some(&Task::load(project, dir)?))?;
    let status = inspect(project, layers, dir);
    let state = TaskStore::new(project, &status.task).load()?;
    let Some(point) = state.placement.point() else {
        return Err(Error::input("the task has no code on this machine")
            .remedy("run `trellis reconcile` on it first"));
    };
    let order = Order {
        tree: status.tree.unwrap_or(state.seen.tree.clone()),
        ..Order::on(point, Experiment::InScratch, Vec::new())
    };
    let git = Git::open(&project.root)?.with_control(control);
    Lab::new(project, &git, &config, &project.runtime(), Reuse::Nothing).preview(&order, on_ready)
}
