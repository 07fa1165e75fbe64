//! Starts the application of a task, as its code is now. It takes no lock, and changes nothing of the task.

use std::path::Path;

use super::inspect;
use super::store::TaskStore;
use crate::config::Layers;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::lab::{Experiment, Lab, Order, Reuse};
use crate::process::Control;
use crate::project::{Project, Task};

/// Returns once `control` is cancelled. `on_ready` gets the address.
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
