//! What a person can do to a task between runs.

use std::path::Path;

use super::outcome::{Reason, TaskState};
use super::protection::Verdict;
use super::remote::Order;
use super::status::Status;
use super::store::Store;
use super::{Desired, Options, decide, inspect, observe};
use crate::agent::Usage;
use crate::config::{Layers, Role};
use crate::error::{Cause, Doing, Error, Result};
use crate::event::Event;
use crate::git::Workspace;
use crate::project::{Project, Task};
use crate::{files, gate, text};

/// What a steering command did, or the status that stood in its way.
pub enum Steered {
    Done(String),
    Refused(Box<Status>),
}

/// Resets the counts, so that a stalled task can go on.
pub fn retry(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    hint: Option<String>,
) -> Result<Steered> {
    let status = inspect(project, layers, dir);
    with_lock(project, dir, |store| {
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
                    "it has converged, so there is nothing to retry; to ask for more, first edit its prd.md".to_owned(),
                ));
            }
            state => state?,
        };
        if let Some(remote) = &mut state.remote {
            let message = remote.order(Order::Retry { hint });
            return store.save(&state).map(|()| Steered::Done(message));
        }
        state.reset_counts();
        state.start_command();
        (state.hint, state.restless_generations) = (hint.clone(), 0);
        (state.replay, state.clean) = (None, None);
        if status.reason == Some(Reason::NoChange) {
            state.done.clear();
        }
        if let Some(site) = &state.site {
            gate::Store::forget_failures(&Workspace::evidence_dir(&project.runtime(), &site.top))?;
        }
        store.save(&state)?;
        store.record(&Event::Note {
            message: format!(
                "retry{}",
                hint.map(|hint| format!(": {hint}")).unwrap_or_default()
            ),
        });
        Ok(Steered::Done(match status.reason {
            Some(Reason::BudgetExceeded) => {
                "counts reset, but what is spent stays spent: raise the limit too".to_owned()
            }
            _ => "counts reset".to_owned(),
        }))
    })
}

/// Accepts what the task waits with: exactly these protected files, or exactly this tree for a phase.
pub fn approve(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    expected_tree: Option<&str>,
) -> Result<Steered> {
    with_lock(project, dir, |store| {
        let mut state = store.load_to_report()?;
        if let Some(remote) = &mut state.remote {
            let message = remote.approve(expected_tree)?;
            return store.save(&state).map(|()| Steered::Done(message));
        }
        let desired = Desired::load(project, layers, dir, &Options::of_started(&state))?;
        let observed = observe::passively(project, &desired, &state)?;
        let action = decide(&desired, &state, &observed, jiff::Timestamp::now());
        let status = Status::of(project, &desired, &state, &observed, &action);
        let sight = observed.sight.unwrap_or_default();
        if let Some(expected) =
            expected_tree.filter(|expected| expected.len() < 4 || !sight.tree.starts_with(expected))
        {
            return Err(Error::input(format!(
                "the tree is {}, not {expected}",
                text::short(&sight.tree)
            ))
            .remedy("review it again"));
        }
        let approved = match (status.reason, status.phase) {
            (Some(Reason::ProtectedChange), _) if !observed.configuration_edit.is_empty() => {
                state.guarded = None;
                "the change to the configuration".to_owned()
            }
            (Some(Reason::ProtectedChange), _) => {
                let open = sight
                    .touched
                    .into_iter()
                    .zip(status.protected)
                    .filter(|(_, file)| file.verdict == Verdict::NeedsApproval);
                let changes: Vec<_> = open
                    .map(|(touched, _)| (touched.change.path, touched.change.id))
                    .collect();
                let paths = changes
                    .iter()
                    .map(|(path, _)| path.as_str())
                    .collect::<Vec<_>>()
                    .join(", ");
                state.approved.extend(changes);
                format!("the change to {paths}")
            }
            (Some(Reason::Approval), Some(phase)) => {
                state
                    .approved_trees
                    .insert(phase.clone(), sight.tree.clone());
                format!("tree {} for {phase}", text::short(&sight.tree))
            }
            _ => {
                let error = Error::input(format!(
                    "nothing waits for approval; the task is {:?}: {}",
                    status.state, status.message
                ));
                return Err(error.remedy("`trellis reconcile` shows what there is to approve"));
            }
        };
        store.save(&state)?;
        let message = format!("approved {approved}");
        store.record(&Event::Note {
            message: message.clone(),
        });
        Ok(Steered::Done(message))
    })
}

/// Needs no lock, since it is meant for a task that may be running.
pub fn suspend(project: &Project, dir: &Path) -> Result<Steered> {
    Task::load(project, dir)?;
    write_suspend(dir, true).map(|()| Steered::Done("suspended".to_owned()))
}

/// Lifts a suspension, and hands over a task that a conversation or an edit by hand had made a person's.
pub fn resume(project: &Project, layers: &Layers, dir: &Path) -> Result<Steered> {
    let tree = inspect(project, layers, dir).tree;
    with_lock(project, dir, |store| {
        let mut state = store.load()?;
        if state.site.is_some() {
            (state.is_hand_edited, state.released_tree) = (false, tree);
            store.save(&state)?;
        }
        store.release()?;
        write_suspend(dir, false).map(|()| Steered::Done("resumed".to_owned()))
    })
}

/// Changes that one line of the task's `reconcile.yaml`, and keeps the rest as the user wrote it.
pub(super) fn write_suspend(dir: &Path, value: bool) -> Result<()> {
    let path = dir.join("reconcile.yaml");
    let old = files::read_text(&path)?.unwrap_or_default();
    if Layers::says_suspend(&old, value) {
        return Ok(());
    }
    let lines = old
        .lines()
        .filter(|line| !line.starts_with("suspend:"))
        .chain(value.then_some("suspend: true"));
    let new: String = lines.map(|line| format!("{line}\n")).collect();
    if !Layers::says_suspend(&new, value) {
        return Err(
            Error::input(format!("{} cannot be edited safely", path.display()))
                .remedy(format!("check it, and set `suspend: {value}` yourself")),
        );
    }
    if new.is_empty() {
        files::remove(&path)
    } else {
        files::rewrite(&path, &new)
    }
}

/// Adds what research and plan used to the task's totals, unless a run holds the task.
pub fn add_usage(project: &Project, task: &Task, used: &[(Role, Usage)]) -> Result<()> {
    let store = Store::new(project, &task.name);
    if let Some(_lock) = store.lock(project)? {
        let mut state = store.load()?;
        used.iter()
            .for_each(|(role, usage)| state.add_usage(role.name(), *usage));
        store.save(&state)?;
    }
    Ok(())
}

fn with_lock(
    project: &Project,
    dir: &Path,
    steer: impl FnOnce(&Store) -> Result<Steered>,
) -> Result<Steered> {
    let store = Store::new(project, &files::name(dir));
    match store.lock(project)? {
        Some(lock) => steer(&store).inspect(|_| {
            drop(lock);
            store.wake_watcher(project);
        }),
        None => Ok(Steered::Refused(Box::new(Status::locked(project, dir)))),
    }
}
