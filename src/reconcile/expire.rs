//! Removes what is kept about a task once that has been in the archive for `keep_archived`. That never takes the only
//! copy of any work, which is for `forget` to do.

use std::time::Duration;

use super::act::{private_folder, private_refs};
use super::state::State;
use super::store::{Held, TaskStore};
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Git, Workspace};
use crate::project::{Project, Task};

/// Returns the tasks whose state and logs are gone. Their directories, their branches and their discarded work stay.
pub fn expire(project: &Project, keep: Duration, dry_run: bool) -> Result<Vec<String>> {
    let git = || Git::open(&project.root);
    let mut expired = Vec::new();
    for dir in project.archived_task_dirs() {
        let name = files::name(&dir);
        let store = TaskStore::new(project, &name);
        // Moving a folder sets its change time, and nothing sets that back.
        let folder = dir.metadata().ok();
        let age = folder.and_then(|folder| files::changed_at(&folder).elapsed().ok());
        // The state of that name may belong to a later task, or to a later trellis.
        let is_due = age.is_some_and(|age| age >= keep)
            && store.dir.exists()
            && project.task_named(&name).as_ref() == Some(&dir);
        let Some(held) = is_due.then(|| store.hold().ok().flatten()).flatten() else {
            continue;
        };
        let placement = &held.state().placement;
        // A worktree that is still there was kept for the work in it.
        if placement.existing_worktree().is_some() || placement.cluster().is_some() {
            continue;
        }
        let is_unique =
            store.spec_patch_file().exists() || !is_work_elsewhere(&git()?, held.state())?;
        if is_unique && !store.events_file().exists() {
            continue;
        }
        if !dry_run && is_unique {
            store.remove_logs()?;
        } else if !dry_run {
            let refs = private_refs(&name);
            git()?.history().delete_ref(&refs.snapshots)?;
            git()?.history().delete_ref(&refs.start)?;
            remove_records(project, &held)?;
        }
        expired.push(name);
    }
    Ok(expired)
}

/// Whether the base, the task's branch or a ref of discarded work has all that its snapshots have.
fn is_work_elsewhere(git: &Git, state: &State) -> Result<bool> {
    let Some(snapshot) = &state.history.snapshot else {
        return Ok(true);
    };
    let mut copies = Vec::from_iter(state.discarded_work().cloned());
    if let Some(branch) = state.placement.branch() {
        copies.push(format!("refs/heads/{branch}"));
    }
    if state.delivery.is_merged() {
        copies.extend(state.delivery.commit().map(ToString::to_string));
    }
    for copy in copies {
        if let Some(commit) = git.history().commit_of(&copy)?
            && git.trees().of(&commit)? == snapshot.tree
        {
            return Ok(true);
        }
    }
    let point = state.placement.point();
    Ok(point.is_some_and(|point| point.tree == snapshot.tree))
}

/// Deletes all that is kept about an archived task, its discarded and unsaved work included. Its branch stays.
pub fn forget(project: &Project, task: &Task, dry_run: bool) -> Result<()> {
    let held = TaskStore::new(project, &task.name).hold()?;
    let is_over =
        |held: &Held| task.is_archived() && held.state().placement.existing_worktree().is_none();
    let Some(held) = held.filter(is_over) else {
        let message = format!("{} is not archived, or still has its worktree", task.name);
        return Err(Error::input(message)
            .remedy("run `trellis discard` and `trellis task archive` for it first"));
    };
    if dry_run {
        return Ok(());
    }
    let refs = private_folder(&task.name);
    Git::open(&project.root)?
        .history()
        .delete_refs_below(&refs)?;
    remove_records(project, &held)
}

fn remove_records(project: &Project, held: &Held) -> Result<()> {
    if let Some(worktree) = held.state().placement.worktree() {
        files::remove(&Workspace::evidence_dir(&project.runtime(), &worktree.top))?;
    }
    files::remove(&TaskStore::wake_dir(project).join(files::name(&held.store.dir)))?;
    files::remove(&held.store.dir)
}
