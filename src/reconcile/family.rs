//! Runs a task together with its parts or attempts, for a caller that is not `watch`. Each has its turn in the one loop.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::mpsc;

use super::desired::Options;
use super::landing::Lander;
use super::run::reconcile;
use super::status::Status;
use super::tidy::tidy;
use crate::config::Layers;
use crate::error::{Error, Result};
use crate::outcome::Reason;
use crate::process::Control;
use crate::project::{Kinship, Project, Task};

/// Reconciles the task in `dir`, and each of its children as soon as the task has made it.
pub fn reconcile_all(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
) -> Result<Status> {
    let of_child = &Options {
        until: None,
        sync: false,
        ..options.clone()
    };
    let (mut tried, mut running) = (BTreeSet::new(), BTreeSet::new());
    let (ends, ended) = mpsc::channel();
    std::thread::scope(|scope| {
        loop {
            let status = reconcile(project, layers, dir, options, control)?;
            let may_go_on = !matches!(
                status.reason,
                Some(Reason::Locked | Reason::Suspended | Reason::InvalidInput | Reason::Approval)
            );
            for child @ (name, _) in status.open_children.iter().filter(|_| may_go_on) {
                let config = layers.resolve_files(Some(&Task::load(project, dir)?))?;
                let has_room = running.len() < config.limits.parallel as usize;
                if has_room && !running.contains(name) && tried.insert(child.clone()) {
                    running.insert(name.clone());
                    let (name, ends) = (name.clone(), ends.clone());
                    scope.spawn(move || {
                        let dir = project.path("tasks").join(&name);
                        let control = &control.labelled(name.rsplit("--").next().unwrap_or(&name));
                        let work = || run_child(project, layers, &dir, of_child, control);
                        let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
                        if let Err(error) =
                            ran.unwrap_or_else(|_| Err(Error::environment("trellis itself failed")))
                            && control.check().is_ok()
                        {
                            control.warn(error.to_string());
                        }
                        ends.send(name)
                    });
                }
            }
            if running.is_empty() {
                return Ok(status);
            }
            running.remove(&ended.recv().map_err(Error::environment)?);
        }
    })
}

fn run_child(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
) -> Result<()> {
    let mut status = reconcile_all(project, layers, dir, options, control)?;
    let lander = Lander::new(project, layers, options, control);
    if let Some(landed) = lander.land_if_due(dir, &status)? {
        if let Some(why) = landed.obstacle {
            control.warn(format!("not landed: {why}"));
        }
        status = landed.status;
    }
    if status.reason == Some(Reason::InvalidInput) {
        control.warn(&status.message);
    }
    put_away(project, dir, &status, control).map(drop)
}

/// Tidies up after a task that is merged, or an attempt that is over. Returns what it has done, a line for each step.
pub fn put_away(
    project: &Project,
    dir: &Path,
    status: &Status,
    control: &Control,
) -> Result<Vec<String>> {
    match status.reason {
        Some(Reason::Merged) => {
            Ok(tidy(project, &Task::load(project, dir)?, true, false, control)?.lines())
        }
        Some(Reason::Discarded) => {
            let task = Task::load(project, dir)?;
            if task.kinship() == Some(Kinship::Attempt) {
                project.archive(&task)?;
            }
            Ok(Vec::new())
        }
        _ => Ok(Vec::new()),
    }
}
