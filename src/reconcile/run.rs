//! Running a task on this machine, and what follows the run of any executor.

use std::path::Path;

use super::desired::{Caller, Mode, Options, Venue};
use super::inspect::failed;
use super::session::Session;
use super::status::Status;
use super::store::TaskStore;
use super::{milestones, notify};
use crate::config::Layers;
use crate::error::{Cause, Error, Result};
use crate::outcome::Reason;
use crate::process::Control;
use crate::project::{Project, Task};

/// `reconcile`, or another executor's function of that kind.
pub type Execute = fn(&Project, &Layers, &Path, &Options, &Control) -> Result<Status>;

/// Runs the task in `dir` as far as it can go. Only an interruption is an error; all else is a status.
pub fn reconcile(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
) -> Result<Status> {
    execute(project, layers, dir, options, control, converge_here)
}

/// Finds out whether a delivered task has been merged, and records it if so, unless this is a `dry_run`.
/// `None` if it may have been, but another process holds the task.
pub fn notice_merge(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    dry_run: bool,
    control: &Control,
) -> Result<Option<bool>> {
    let state = TaskStore::at(project, dir).load()?;
    // A task in a cluster is completed by its executor, which also removes its objects.
    if state.placement.cluster().is_some() {
        return Ok(Some(state.delivery.is_merged()));
    }
    // One that has not started here may be another clone's.
    let may_be_merged = !state.placement.is_started() || state.delivery.commit_in_base().is_some();
    Ok(match look(project, layers, dir, dry_run, control)?.reason {
        Some(Reason::Locked) if may_be_merged => None,
        reason => Some(reason == Some(Reason::Merged)),
    })
}

/// Takes in what has happened to the task, and runs neither agents nor gates.
pub(super) fn look(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    dry_run: bool,
    control: &Control,
) -> Result<Status> {
    let options = Options {
        caller: Caller::Script,
        mode: if dry_run { Mode::DryLook } else { Mode::Look },
        ..Options::default()
    };
    Session::run(project, layers, dir, &options, control, converge_here)
}

fn converge_here(session: &mut Session) -> Result<Status> {
    let status = session.converge()?;
    status.ok_or_else(|| Error::input("this executor runs no Jobs"))
}

/// Does an executor's `work` under the task's locks. Turns its failure into a status, and tells the watcher and the
/// people who want to know.
pub fn execute(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
    work: fn(&mut Session) -> Result<Status>,
) -> Result<Status> {
    let status = match Session::run(project, layers, dir, options, control, work) {
        Ok(status) => status,
        Err(error) if error.cause == Cause::Interrupted || control.check().is_err() => {
            return Err(Error::interrupted());
        }
        Err(error) => failed(project, dir, &error),
    };
    if !options.is_unattended() && status.reason != Some(Reason::Locked) {
        TaskStore::new(project, &status.task).wake_watcher();
    }
    if options.venue == Venue::Pod {
        return Ok(status);
    }
    let config = layers
        .resolve_files(Task::load(project, dir).ok().as_ref())
        .or_else(|_| layers.resolve(None));
    if !options.no_push {
        milestones::reached(project, layers, &status, control);
    }
    let commands = config
        .map(|config| config.on_event.clone())
        .unwrap_or_default();
    if let Err(error) = notify::tell(project, &commands, &status, control) {
        control.warn(error.to_string());
    }
    Ok(status)
}
