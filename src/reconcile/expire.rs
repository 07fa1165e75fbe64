//! Removes what is kept about a task once that has been in the archive for `keep_archived`.

use std::time::Duration;

use super::act::private_folder;
use super::store::TaskStore;
use crate::error::Result;
use crate::files;
use crate::git::{Git, Workspace};
use crate::project::Project;

/// Returns the tasks whose state, logs and private refs are gone. Their directories and branches stay.
pub fn expire(project: &Project, keep: Duration, dry_run: bool) -> Result<Vec<String>> {
    let mut expired = Vec::new();
    for dir in project.archived_task_dirs() {
        let name = files::name(&dir);
        let store = TaskStore::new(project, &name);
        // Moving a folder sets its change time, and nothing sets that back.
        let age = dir
            .metadata()
            .ok()
            .and_then(|folder| files::changed_at(&folder).elapsed().ok());
        // The state of that name may belong to a later task, or to a later trellis.
        let is_due = age.is_some_and(|age| age >= keep)
            && store.dir.exists()
            && project.task_named(&name).as_ref() == Some(&dir);
        let Some(held) = is_due.then(|| store.hold().ok().flatten()).flatten() else {
            continue;
        };
        let placement = &held.state().placement;
        let top = placement.worktree().map(|worktree| &worktree.top);
        // A worktree that is still there was kept for the work in it.
        if top.is_some_and(|top| top.exists()) || placement.cluster().is_some() {
            continue;
        }
        if !dry_run {
            Git::open(&project.root)?
                .history()
                .delete_refs_below(&private_folder(&name))?;
            if let Some(top) = top {
                files::remove(&Workspace::evidence_dir(&project.runtime(), top))?;
            }
            files::remove(&TaskStore::wake_dir(project).join(&name))?;
            files::remove(&store.dir)?;
        }
        expired.push(name);
    }
    Ok(expired)
}
