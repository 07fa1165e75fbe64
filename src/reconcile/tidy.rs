//! Clears away what a finished task no longer needs. Uncommitted work is never removed.

use std::collections::BTreeSet;

use serde::Serialize;

use super::fact::DeliveryFact;
use super::locks::branch_lock;
use super::observe::open_workspace;
use super::state::State;
use super::store::TaskStore;
use crate::error::Result;
use crate::git::{Git, Workspace};
use crate::process::Control;
use crate::project::{Project, Task};
use crate::{files, text};

/// What was cleared away for one task, or would be in a dry run.
#[derive(Debug, Default, Serialize)]
pub struct Tidied {
    pub task: String,
    pub archived: bool,
    /// Its logs and records are gone, since it has been archived for `keep_archived`.
    pub expired: bool,
    pub removed: Option<String>,
    /// The worktree that stays, and why.
    pub kept: Option<String>,
}

/// Archives a merged task, and removes the worktree of one that is merged or archived. The branch stays.
///
/// In a dry run the state does not say that the task `is_merged`, so the caller does.
pub fn tidy(
    project: &Project,
    task: &Task,
    is_merged: bool,
    dry_run: bool,
    control: &Control,
) -> Result<Tidied> {
    let mut tidied = Tidied {
        task: task.name.clone(),
        ..Tidied::default()
    };
    let Some(mut held) = TaskStore::new(project, &task.name).hold()? else {
        return Ok(tidied);
    };
    if dry_run && is_merged {
        held.apply(DeliveryFact::Merged.into());
    }
    let state = held.state();
    if !state.delivery.is_merged() && !task.is_archived() {
        return Ok(tidied);
    }
    tidied.remove_worktree(project, state, dry_run)?;
    tidied.archived = !task.is_archived();
    if !dry_run && (task.kinship().is_some() || state.family.all().next().is_some()) {
        clear_family(project, task, state, control)?;
    }
    if tidied.archived && !dry_run && task.kinship().is_some() {
        project.archive(task)?;
    } else if tidied.archived && !dry_run {
        let archived = project.archive(task)?;
        // The clone that did the work commits this move. Git overwrites ignored files with it, and not untracked ones.
        if state.history.runs.is_empty() && state.family.made.is_empty() {
            let git = Git::open(&project.root)?;
            if git.remotes().chosen()?.is_some() {
                let pattern = format!("/{}{}/", git.prefix, globset::escape(&archived.path));
                git.index().exclude(&pattern)?;
            }
        }
        super::notify::after("archive", project, &archived, control)?;
    }
    Ok(tidied)
}

/// Archives the task's children. The branches that only served the family go, once their commits are elsewhere.
fn clear_family(project: &Project, task: &Task, state: &State, control: &Control) -> Result<()> {
    let dirs = state
        .family
        .all()
        .map(|name| project.path("tasks").join(name));
    for dir in dirs.filter(|dir| dir.exists()) {
        let child = project.archive(&Task::load(project, &dir)?)?;
        tidy(project, &child, false, false, control)?;
    }
    let git = Git::open(&project.root)?;
    if !state.delivery.is_merged() {
        return Ok(());
    }
    let own = task
        .kinship()
        .map(|_| (task.branch(), state.delivery.commit()));
    let landed = (state.family.branch(&task.name), Some(&state.seen.head));
    for (branch, kept) in own.into_iter().chain([landed]) {
        if let Some((tip, kept)) = git.branches().tip(&branch)?.zip(kept)
            && git.history().is_ancestor(&tip, kept)?
            && git.worktrees().checkout_of(&branch)?.is_none()
        {
            git.history().delete_ref(&format!("refs/heads/{branch}"))?;
        }
    }
    Ok(())
}

/// Removes the worktree of a task whose directory is gone. Its state and branch stay, since it may come back.
pub fn tidy_deleted(project: &Project, name: &str, dry_run: bool) -> Result<Tidied> {
    let mut tidied = Tidied {
        task: name.to_owned(),
        ..Tidied::default()
    };
    if let Some(held) = TaskStore::new(project, name).hold()? {
        tidied.remove_worktree(project, held.state(), dry_run)?;
    }
    Ok(tidied)
}

/// What would be lost or forgotten with the worktree. Git-ignored files don't count, as for `git worktree remove`.
fn reason_to_keep(workspace: &Workspace, state: &State, base: &str) -> Result<Option<String>> {
    let git = &workspace.git;
    let scan = workspace.scan()?;
    let Some(head) = scan.head.as_ref().filter(|head| head.branch.is_some()) else {
        return Ok(Some("it is on no branch".to_owned()));
    };
    let changes = git.trees().changes(&head.tree, &scan.tree)?;
    let paths = changes.into_iter().map(|change| change.path);
    let unsaved: BTreeSet<String> = paths
        .chain(scan.staged())
        .chain(scan.unrecorded_repositories())
        .collect();
    if !unsaved.is_empty() {
        let paths = text::one_line(&Vec::from_iter(unsaved).join(", "), 200);
        return Ok(Some(format!("it has uncommitted work: {paths}")));
    }
    if let [first, ..] = &git.worktrees().submodules_with_own_commits()?[..] {
        return Ok(Some(format!(
            "{} has commits that are on no remote",
            first.display()
        )));
    }
    let (delivery, branches) = (&state.delivery, git.branches());
    let is_ahead = delivery.is_merged()
        && delivery.commit().is_some_and(|own| *own != head.commit)
        && branches
            .holding(&branches.tips(base)?, &head.commit)?
            .is_empty();
    Ok(is_ahead.then(|| "its branch has commits that were not merged".to_owned()))
}

impl Tidied {
    fn remove_worktree(&mut self, project: &Project, state: &State, dry_run: bool) -> Result<()> {
        let Some(worktree) = state.placement.existing_worktree() else {
            return Ok(());
        };
        let git = Git::open(&project.root)?;
        // A task that was renamed works on in the worktree of its old name.
        let Some(_lock) = files::try_lock(&git.lock_file(&branch_lock(&worktree.branch)))? else {
            return Ok(());
        };
        let Some(workspace) = open_workspace(project, &git, &state.placement)? else {
            return Ok(());
        };
        if let Some(why) = reason_to_keep(&workspace, state, worktree.final_base())? {
            self.kept = Some(format!("{}: {why}", worktree.top.display()));
            return Ok(());
        }
        if !dry_run {
            git.worktrees().remove(&worktree.top)?;
            files::remove(&workspace.evidence)?;
        }
        self.removed = Some(worktree.top.display().to_string());
        Ok(())
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.archived {
            lines.push("moved to the archive".to_owned());
        }
        if self.expired {
            lines.push(
                "removed its logs and records, as `keep_archived` says; its work is kept"
                    .to_owned(),
            );
        }
        lines.extend(self.removed.iter().map(|path| format!("removed {path}")));
        lines.extend(self.kept.iter().map(|why| format!("kept {why}")));
        lines
    }
}
