//! The status of every task at once. Most of a large project's tasks were never started, and those are all alike.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use jiff::Timestamp;
use rayon::prelude::*;

use super::observe::Observed;
use super::state::State;
use super::{Desired, Status, decide, inspect};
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
    let look = |patterns: &mut HashMap<Lifecycle, Option<Status>>, dir: &PathBuf| {
        let task = (!known.contains(&files::name(dir)))
            .then(|| Task::load(project, dir).ok())
            .flatten();
        let status = task.filter(is_plain).and_then(|task| {
            let status = patterns
                .entry(task.lifecycle())
                .or_insert_with(|| unstarted(project, layers, &task))
                .as_mut()?;
            (status.title, status.task) = (task.title().to_owned(), task.name);
            Some(view(status))
        });
        status.unwrap_or_else(|| view(&inspect(project, layers, dir)))
    };
    project
        .task_dirs()
        .par_iter()
        .with_min_len(8)
        .map_init(HashMap::new, look)
        .collect()
}

fn unstarted(project: &Project, layers: &Layers, task: &Task) -> Option<Status> {
    let (desired, state, observed) = (
        Desired::plain(layers, task.clone()).ok()?,
        State::default(),
        Observed::default(),
    );
    Some(Status::of(
        project,
        &desired,
        &state,
        &observed,
        &decide(&desired, &state, &observed, Timestamp::now()),
    ))
}
