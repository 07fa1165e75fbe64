//! Gives a task up, and makes room for it to begin again. Its work stays on a private ref.

use serde_json::{Value, json};

use super::context::Context;
use super::worktree;
use crate::error::Result;
use crate::files;
use crate::git::{CommitId, Workspace};
use crate::reconcile::fact::WorkspaceFact;
use crate::reconcile::observe::open_workspace;

/// That of the commit which holds what was not committed.
const MESSAGE: &str = "Work that was discarded";

pub fn discard(cx: &Context) -> Result<WorkspaceFact> {
    let Some(worktree) = cx.state.placement.worktree() else {
        return Ok(WorkspaceFact::Discarded { kept: None });
    };
    if let Some((pull_request, forge)) = cx.pull_request()? {
        forge.close(pull_request.number)?;
        cx.control.note(format!("closed {}", pull_request.url));
    }
    let kept = format!("{}-{}", cx.refs().discarded, cx.state.generation.number);
    match open_workspace(cx.project, &cx.git, &cx.state.placement)? {
        Some(workspace) => keep_and_remove(cx, &workspace, &kept)?,
        // After a crash, that ref has the worktree's last files.
        None if cx.git.history().commit_of(&kept)?.is_some() => {}
        None => cx.git.history().set_ref(&kept, &last_known_work(cx)?)?,
    }
    if cx.desired.config.kinship.is_some() {
        // Nobody has asked for a child's branch, and that ref holds all of it.
        let branch = format!("refs/heads/{}", worktree.branch);
        cx.git.history().delete_ref(&branch)?;
    }
    Ok(WorkspaceFact::Discarded { kept: Some(kept) })
}

fn keep_and_remove(cx: &Context, workspace: &Workspace, kept: &str) -> Result<()> {
    let git = &workspace.git;
    let scan = workspace.scan()?;
    let head = scan
        .head
        .as_ref()
        .map_or(&cx.state.seen.head, |head| &head.commit);
    let mut commit = head.clone();
    if git.trees().of(head)? != scan.tree {
        commit = git.history().private_commit(&scan.tree, &[head], MESSAGE)?;
    }
    git.history().set_ref(kept, &commit)?;
    git.worktrees()
        .keep_submodule_commits(&format!("{kept}-submodules"))?;
    if scan.unrecorded_repositories().next().is_some() {
        let aside = worktree::move_aside(&git.top)?;
        cx.control.warn(format!(
            "the worktree had work in other repositories; its files are now in {aside}"
        ));
    }
    cx.git.worktrees().remove(&git.top)?;
    files::remove(&workspace.evidence)
}

fn last_known_work(cx: &Context) -> Result<CommitId> {
    let head = &cx.state.seen.head;
    match &cx.state.history.snapshot {
        Some(snapshot) if cx.git.trees().has(&snapshot.tree)? => {
            let history = cx.git.history();
            history.private_commit(&snapshot.tree, &[head], MESSAGE)
        }
        _ => Ok(head.clone()),
    }
}

pub fn restart(cx: &Context) -> Result<WorkspaceFact> {
    let old = cx.state.placement.branch();
    let branch = old.map(|name| free_branch(cx, name)).transpose()?;
    if let Some(kept) = cx.state.discarded_work() {
        cx.control.note(format!(
            "starting again; `git branch recovered {kept}` brings the old work back"
        ));
    }
    files::remove(&cx.store.implemented_file())?;
    files::remove(&cx.store.spec_patch_file())?;
    cx.desired.task.update(cx.project, |fields| {
        fields.insert("status".to_owned(), json!("in_progress"));
        if let Some(branch) = &branch {
            fields.insert("branch".to_owned(), json!(branch));
        }
        for key in ["commit", "pr_url", "worktree_path"] {
            fields.insert(key.to_owned(), Value::Null);
        }
    })?;
    Ok(WorkspaceFact::Restarted)
}

/// The old name if only this task's own work is under it. What others may have seen or added stays as it is.
fn free_branch(cx: &Context, name: &str) -> Result<String> {
    let kept = match cx.state.discarded_work() {
        Some(kept) => cx.git.history().commit_of(kept)?,
        None => None,
    };
    let mut is_own = cx.state.delivery.last_pushed().is_none()
        && cx.git.worktrees().checkout_of(name)?.is_none();
    let tips = cx.git.branches().tips(name)?;
    let local = cx.git.branches().tip(name)?;
    is_own &= tips.iter().all(|tip| Some(tip) == local.as_ref());
    if let (Some(tip), Some(kept)) = (&local, &kept) {
        is_own &= cx.git.history().is_ancestor(tip, kept)?;
    }
    if !is_own {
        return unused_branch(cx, name);
    }
    cx.git.history().delete_ref(&format!("refs/heads/{name}"))?;
    Ok(name.to_owned())
}

/// `name` with the lowest number that no branch has.
pub fn unused_branch(cx: &Context, name: &str) -> Result<String> {
    let mut number = 2;
    let branches = cx.git.branches();
    while !branches.tips(&format!("{name}-{number}"))?.is_empty() {
        number += 1;
    }
    Ok(format!("{name}-{number}"))
}
