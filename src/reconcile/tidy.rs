//! Clears away what a finished task no longer needs. Uncommitted work is never removed.

use serde::Serialize;

use super::observe::open_workspace;
use super::store::Store;
use crate::config::Housekeeping;
use crate::error::Result;
use crate::git::Git;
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
    let (store, mut tidied) =
        (Store::new(project, &task.name), Tidied { task: task.name.clone(), ..Tidied::default() });
    let Some(_lock) = store.lock(project)? else { return Ok(tidied) };
    let (state, git) = (store.load()?, Git::open(&project.root)?);
    if !state.merged && !task.is_archived() {
        return Ok(tidied);
    }
    if let Some(site) = state.site.as_ref().filter(|site| !site.is_in_place())
        && let Some(workspace) = open_workspace(project, &git, site)
    {
        let (place, tree) = (site.top.display(), workspace.fingerprint()?);
        let head = workspace.git.head().filter(|head| head.branch.is_some());
        let changes = git
            .changes(head.as_ref().map_or(&state.seen.tree, |head| &head.tree), &tree)?
            .into_iter()
            .map(|change| change.path);
        let unsaved: Vec<String> = changes.chain(workspace.unrecorded_repositories()?).collect();
        if head.is_none() || !unsaved.is_empty() {
            let why = if unsaved.is_empty() {
                "it is on no branch".to_owned()
            } else {
                format!("it has uncommitted work: {}", text::one_line(&unsaved.join(", "), 200))
            };
            tidied.kept = Some(format!("{place}: {why}"));
        } else {
            if !dry_run {
                git.remove_worktree(&site.top)?;
                files::remove(&workspace.evidence)?;
            }
            tidied.removed = Some(place.to_string());
        }
    }
    tidied.archived = !task.is_archived();
    if tidied.archived && !dry_run {
        Housekeeping::load(project)?.run_hooks("archive", project, &project.archive(task)?, control)?;
    }
    Ok(tidied)
}

impl Tidied {
    pub fn lines(&self) -> Vec<String> {
        let (removed, kept) = (
            self.removed.iter().map(|path| format!("removed {path}")),
            self.kept.iter().map(|why| format!("kept {why}")),
        );
        self.archived.then(|| "moved to the archive".to_owned()).into_iter().chain(removed).chain(kept).collect()
    }
}
