//! What a person can do to a task between runs.

use std::path::Path;

use super::outcome::{Reason, TaskState};
use super::status::Status;
use super::store::{Lock, Store};
use super::{Outcome, inspect};
use crate::agent::Usage;
use crate::config::{Layers, Role};
use crate::error::{Cause, Doing, Result};
use crate::event::Event;
use crate::git::Workspace;
use crate::project::{Project, Task};
use crate::{files, gate};

/// What a steering command did, or the status that stood in its way.
pub enum Steered {
    Done(String),
    Refused(Box<Status>),
}

/// Resets the counts, so that a stalled task can go on.
pub fn retry(project: &Project, layers: &Layers, dir: &Path, hint: Option<String>) -> Result<Steered> {
    let status = inspect(project, layers, dir);
    with_lock(project, dir, |store, _| {
        let mut state = match store.load() {
            Err(error) if error.cause == Cause::Environment => {
                let aside = store.state_file().with_extension("damaged.json");
                std::fs::rename(store.state_file(), &aside).doing("move", &store.state_file())?;
                store.load()?
            }
            _ if status.state == TaskState::Invalid || status.reason == Some(Reason::Rejected) => {
                return Ok(Steered::Refused(Box::new(status)));
            }
            _ if status.state == TaskState::Converged => {
                return Ok(Steered::Done(
                    "it has converged, so there is nothing to retry; edit prd.md to ask for more".to_owned(),
                ));
            }
            state => state?,
        };
        state.reset_counts();
        state.start_command();
        (state.hint, state.restless_generations) = (hint.clone(), 0);
        if status.reason == Some(Reason::NoChange) {
            state.done.clear();
        }
        if let Some(site) = &state.site {
            gate::Store::forget_failures(&Workspace::evidence_dir(&project.runtime(), &site.top))?;
        }
        store.save(&state)?;
        store.record(&Event::Note {
            message: format!("retry{}", hint.map(|hint| format!(": {hint}")).unwrap_or_default()),
        });
        Ok(Steered::Done(match status.reason {
            Some(Reason::BudgetExceeded) => {
                "counts reset, but what is spent stays spent: raise the limit too".to_owned()
            }
            _ => "counts reset".to_owned(),
        }))
    })
}

/// Adds what research and plan used to the task's totals, unless a run holds the task.
pub fn add_usage(project: &Project, task: &Task, used: &[(Role, Usage)]) -> Result<()> {
    let store = Store::new(project, &task.name);
    if let Some(_lock) = store.lock(project)? {
        let mut state = store.load()?;
        used.iter().for_each(|(role, usage)| state.add_usage(role.name(), *usage));
        store.save(&state)?;
    }
    Ok(())
}

fn with_lock(project: &Project, dir: &Path, steer: impl FnOnce(&Store, &Lock) -> Result<Steered>) -> Result<Steered> {
    let store = Store::new(project, &files::name(dir));
    match store.lock(project)? {
        Some(lock) => steer(&store, &lock),
        None => {
            let locked = Outcome::new(Reason::Locked, "another trellis is working on this task");
            Ok(Steered::Refused(Box::new(Status::stored(project, dir, locked))))
        }
    }
}
