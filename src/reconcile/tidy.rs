//! Clears away what a finished task no longer needs. Uncommitted work is never removed.

use std::collections::BTreeSet;

use serde::Serialize;

use super::observe::open_workspace;
use super::state::State;
use super::store::Store;
use crate::error::Result;
use crate::git::{Git, Workspace};
use crate::process::Control;
use crate::project::{Project, Task};
use crate::{files, text};

#[derive(Debug, Default, Serialize)]
pub struct Tidied {
    pub task: String,
    pub archived: bool,
    pub removed: Option<String>,
    /// The worktree that stays, and why.
    pub kept: Option<String>,
}

/// Archives a merged task, and removes the worktree of one that is merged or archived. The branch stays.
pub fn tidy(project: &Project, task: &Task, dry_run: bool, control: &Control) -> Result<Tidied> {
    let (store, mut tidied) = (
        Store::new(project, &task.name),
        Tidied {
            task: task.name.clone(),
            ..Tidied::default()
        },
    );
    let Some(_lock) = store.lock(project)? else {
        return Ok(tidied);
    };
    let state = store.load()?;
    if !state.merged && !task.is_archived() {
        return Ok(tidied);
    }
    tidied.remove_worktree(project, &state, dry_run)?;
    tidied.archived = !task.is_archived();
    if tidied.archived && !dry_run {
        super::notify::after("archive", project, &project.archive(task)?, control)?;
    }
    Ok(tidied)
}

/// Removes the worktree of a task whose directory is gone. Its state and branch stay, since it may come back.
pub fn tidy_deleted(project: &Project, name: &str, dry_run: bool) -> Result<Tidied> {
    let (store, mut tidied) = (
        Store::new(project, name),
        Tidied {
            task: name.to_owned(),
            ..Tidied::default()
        },
    );
    if let Some(_lock) = store.lock(project)? {
        tidied.remove_worktree(project, &store.load()?, dry_run)?;
    }
    Ok(tidied)
}

/// What would be lost or forgotten with the worktree. Git-ignored files don't count, as for `git worktree remove`.
fn reason_to_keep(workspace: &Workspace, state: &State, base: &str) -> Result<Option<String>> {
    let (git, scan) = (&workspace.git, workspace.scan()?);
    let Some(head) = scan.head.as_ref().filter(|head| head.branch.is_some()) else {
        return Ok(Some("it is on no branch".to_owned()));
    };
    let changes = git
        .changes(&head.tree, &scan.tree)?
        .into_iter()
        .map(|change| change.path);
    let unsaved: BTreeSet<String> = changes
        .chain(scan.staged())
        .chain(scan.unrecorded_repositories())
        .collect();
    if !unsaved.is_empty() {
        return Ok(Some(format!(
            "it has uncommitted work: {}",
            text::one_line(&Vec::from_iter(unsaved).join(", "), 200)
        )));
    }
    let is_ahead = state.merged
        && state
            .delivered
            .as_ref()
            .is_some_and(|delivered| *delivered != head.commit)
        && !git
            .base_tips(base)
            .iter()
            .any(|tip| git.holds(tip, &head.commit));
    Ok(is_ahead.then(|| "its branch has commits that were not merged".to_owned()))
}

impl Tidied {
    fn remove_worktree(&mut self, project: &Project, state: &State, dry_run: bool) -> Result<()> {
        let Some(site) = state
            .site
            .as_ref()
            .filter(|site| !site.is_in_place() && site.top.exists())
        else {
            return Ok(());
        };
        let git = Git::open(&project.root)?;
        let Some(workspace) = open_workspace(project, &git, site) else {
            return Ok(());
        };
        if let Some(why) = reason_to_keep(&workspace, state, site.final_base())? {
            self.kept = Some(format!("{}: {why}", site.top.display()));
            return Ok(());
        }
        if !dry_run {
            git.remove_worktree(&site.top)?;
            files::remove(&workspace.evidence)?;
        }
        self.removed = Some(site.top.display().to_string());
        Ok(())
    }
    pub fn lines(&self) -> Vec<String> {
        let (removed, kept) = (
            self.removed.iter().map(|path| format!("removed {path}")),
            self.kept.iter().map(|why| format!("kept {why}")),
        );
        self.archived
            .then(|| "moved to the archive".to_owned())
            .into_iter()
            .chain(removed)
            .chain(kept)
            .collect()
    }
}
