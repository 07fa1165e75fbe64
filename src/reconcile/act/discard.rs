//! Gives a task up, and makes room for it to begin again. Its work stays on a private ref.

use serde_json::{Value, json};

use super::context::Context;
use crate::error::{Doing, Result};
use crate::files;
use crate::git::{CommitId, Workspace};
use crate::reconcile::fact::WorkspaceFact;
use crate::reconcile::observe::open_workspace;
use crate::reconcile::state::Worktree;

pub fn discard(cx: &Context) -> Result<WorkspaceFact> {
    if cx.state.placement.worktree().is_none() {
        return Ok(WorkspaceFact::Discarded { kept: None });
    }
    if let Some(pull_request) = &cx.state.delivery.pull_request
        && let Some(remote) = cx.git.remotes().chosen()?
        && let Some(forge) = cx.forge(&remote)?
    {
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
    if let Some(own) = cx
        .state
        .placement
        .worktree()
        .filter(|_| cx.desired.config.kinship.is_some())
    {
        // Nobody has asked for a child's branch, and that ref holds all of it.
        cx.git
            .history()
            .delete_ref(&format!("refs/heads/{}", own.branch))?;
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
        commit = git
            .history()
            .private_commit(&scan.tree, &[head], "Work that was discarded")?;
    }
    git.history().set_ref(kept, &commit)?;
    git.worktrees()
        .keep_submodule_commits(&format!("{kept}-submodules"))?;
    if scan.unrecorded_repositories().next().is_some() {
        let aside = format!(
            "{}.kept-{}",
            git.top.display(),
            jiff::Timestamp::now().as_second()
        );
        std::fs::rename(&git.top, &aside).doing("move", &git.top)?;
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
            cx.git
                .history()
                .private_commit(&snapshot.tree, &[head], "Work that was discarded")
        }
        _ => Ok(head.clone()),
    }
}

pub fn restart(cx: &Context) -> Result<WorkspaceFact> {
    let mut branch = None;
    if let Some(worktree) = cx.state.placement.worktree() {
        branch = Some(free_branch(cx, worktree)?);
    }
    if let Some(kept) = cx
        .state
        .discard
        .as_ref()
        .and_then(|discard| discard.kept.as_ref())
    {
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
fn free_branch(cx: &Context, worktree: &Worktree) -> Result<String> {
    let name = &worktree.branch;
    let kept = cx
        .state
        .discard
        .as_ref()
        .and_then(|discard| discard.kept.as_ref());
    let kept = kept
        .map(|kept| cx.git.history().commit_of(kept))
        .transpose()?
        .flatten();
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
    Ok(name.clone())
}

/// `name` with the lowest number that no branch has.
pub fn unused_branch(cx: &Context, name: &str) -> Result<String> {
    let mut number = 2;
    while !cx
        .git
        .branches()
        .tips(&format!("{name}-{number}"))?
        .is_empty()
    {
        number += 1;
    }
    Ok(format!("{name}-{number}"))
}
