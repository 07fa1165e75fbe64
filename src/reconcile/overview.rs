//! The status of every task at once. Most of a large project's tasks were never started, and those are all alike.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use jiff::Timestamp;
use rayon::prelude::*;

use super::decide::decide;
use super::describe;
use super::desired::Desired;
use super::inspect::inspect;
use super::observe::Observation;
use super::state::State;
use super::status::Status;
use crate::config::{self, Layers};
use crate::files;
use crate::project::{Lifecycle, Project, Task};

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
    let state = State::default();
    let observation = Observation::default();
    let action = decide(&desired, &state, &observation.observed, Timestamp::now());
    Some(describe::status(
        project,
        &desired,
        &state,
        &observation,
        &action,
    ))
}
