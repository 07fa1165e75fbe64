//! What other tasks have to do with this one.

use super::elsewhere;
use crate::error::Result;
use crate::files;
use crate::git::Git;
use crate::project::{Lifecycle, Project, Task};
use crate::reconcile::desired::{Desired, Venue};
use crate::reconcile::observed::{Dependencies, Dependency};
use crate::reconcile::state::State;
use crate::reconcile::store::TaskStore;

pub fn dependencies(project: &Project, git: &Git, desired: &Desired) -> Result<Dependencies> {
    if desired.dependencies.is_empty() {
        return Ok(Dependencies::default());
    }
    let base = desired.task.base_branch(git)?;
    let mut tips = git.branches().tips(&base)?;
    if let Some(newest) = git.branches().newest(tips.clone())? {
        tips.sort_by_key(|tip| *tip != newest);
    }
    let mut tasks = Vec::new();
    for dir in &desired.dependencies {
        let name = files::name(dir);
        let state = TaskStore::new(project, &name).load()?;
        // A task that cannot be read is its own problem, and this one waits for it.
        let task = Task::load(project, dir).ok();
        let lifecycle = task.as_ref().map(Task::lifecycle);
        let mut commit = state.delivery.commit_in_base().cloned();
        if commit.is_none()
            && lifecycle == Some(Lifecycle::Review)
            && let Some(recorded) = task.as_ref().and_then(|task| task.text("commit"))
        {
            commit = git.history().commit_of(recorded)?;
        }
        // It may have been merged from another clone.
        if commit.is_none()
            && let Some(task) = &task
            && elsewhere::is_shared(git, task, &tips)?
        {
            commit = elsewhere::commit_for(git, task, &tips, &[])?;
        }
        tasks.push(Dependency {
            name,
            is_marked_completed: lifecycle == Some(Lifecycle::Completed),
            is_discarded: state.discard.is_some() && !state.delivery.is_merged(),
            is_archived: task.is_some_and(|task| task.is_archived()),
            is_in_place: state.placement.is_in_place(),
            is_merged: state.delivery.is_merged(),
            has_converged: state.history.reported.has_converged,
            branch: state
                .placement
                .worktree()
                .map(|worktree| worktree.branch.clone()),
            held_by: commit
                .map(|commit| git.branches().holding(&tips, &commit))
                .transpose()?,
        });
    }
    Ok(Dependencies { base, tips, tasks })
}

/// Whether `task.json` names a branch other than the one that the task's own name gives.
pub fn names_branch(desired: &Desired) -> bool {
    desired.task.branch() != Task::branch_for(&desired.task.name)
}

/// Another active task that has been started on the branch that this one names, or that the branch is named after.
pub fn branch_owner(project: &Project, desired: &Desired, state: &State) -> Result<Option<String>> {
    let is_in_place = desired.options.venue == Venue::InPlace || state.placement.is_in_place();
    let is_open = matches!(
        desired.task.lifecycle(),
        Lifecycle::Planning | Lifecycle::InProgress | Lifecycle::Review
    );
    if !names_branch(desired) || is_in_place || !is_open || desired.options.venue == Venue::Pod {
        return Ok(None);
    }
    let branch = desired.task.branch();
    for dir in project.task_dirs() {
        let name = files::name(&dir);
        if name == desired.task.name {
            continue;
        }
        // A task whose state cannot be read holds no other task up.
        let other = TaskStore::new(project, &name).load().unwrap_or_default();
        let is_owner = match other.placement.worktree() {
            Some(worktree) => worktree.branch == branch && !other.delivery.is_merged(),
            None => Task::branch_for(&name) == branch,
        };
        if is_owner {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
