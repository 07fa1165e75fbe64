//! Merges someone else's commit into the workspace. The result is verified like any other change.

use super::context::Context;
use crate::error::Result;
use crate::git::{CommitId, Git, TreeId};
use crate::reconcile::fact::{AppliedMerge, DeliveryFact};
use crate::reconcile::state::{BranchPoint, Merge};
use crate::reconcile::store::TaskStore;

/// The branch point once `commit` has joined the branch. What it brings of the base is no part of the task's change.
pub fn point_after(cx: &Context, commit: &CommitId) -> Result<BranchPoint> {
    cx.workspace()?
        .release_by_products(&cx.git.trees().of(commit)?)?;
    point_with(cx, commit)
}

/// The newest commit of the base that `commit` holds, if that is newer than the branch point.
pub fn point_with(cx: &Context, commit: &CommitId) -> Result<BranchPoint> {
    let worktree = cx.worktree()?;
    let git = &cx.git;
    let mut point = worktree.point.commit.clone();
    for tip in git.branches().tips(&worktree.base)? {
        if let Some(shared) = git.history().merge_base(&tip, commit)?
            && git.history().is_ancestor(&point, &shared)?
        {
            point = shared;
        }
    }

    BranchPoint::at(git, point)
}

pub fn begin_base_merge(
    cx: &Context,
    commit: &CommitId,
    starts_afresh: bool,
) -> Result<DeliveryFact> {
    cx.control
        .note(format!("{} has moved; merging it in", cx.worktree()?.base));
    Ok(DeliveryFact::BaseMoved {
        commit: commit.clone(),
        starts_afresh,
    })
}

pub fn follow_rewritten_base(cx: &Context, tip: &CommitId) -> Result<DeliveryFact> {
    let base = &cx.worktree()?.base;
    cx.control.warn(format!(
        "commits were dropped from {base}; their changes are taken out of the task too"
    ));
    BranchPoint::at(&cx.git, tip.clone()).map(DeliveryFact::BaseRewritten)
}

/// Puts the merge of two commits into a checkout whose files are `tree`. Returns the paths that conflict.
fn check_out_merge(
    git: &Git,
    tree: &TreeId,
    ours: &CommitId,
    theirs: &CommitId,
) -> Result<Vec<String>> {
    let (merged, conflicts) = git.history().merge_tree(ours, theirs)?;
    git.run(&["read-tree", "--reset", "-i", tree])?;
    git.worktrees().check_out_tree(&merged)?;
    Ok(conflicts)
}

/// Takes a person's history for the task's branch. Work that was never pushed stays, unless it is in their way.
fn adopt_rewrite(cx: &Context, merge: &Merge, replaced: &CommitId) -> Result<DeliveryFact> {
    let git = &cx.workspace()?.git;
    let worktree = cx.worktree()?;
    let tree = &cx.found()?.tree;
    let (history, trees) = (git.history(), git.trees());
    let their_tree = trees.of(&merge.commit)?;
    let ours = history.private_commit(tree, &[replaced], "What was not pushed")?;
    let theirs = history.private_commit(&their_tree, &[replaced], "What a person has rewritten")?;
    let conflicts = check_out_merge(git, tree, &ours, &theirs)?;
    if !conflicts.is_empty() {
        let source = format!("--source={}", merge.commit);
        let mut restore = vec![
            "--literal-pathspecs",
            "restore",
            &source,
            "--staged",
            "--worktree",
            "--ignore-unmerged",
            "--",
        ];
        restore.extend(conflicts.iter().map(String::as_str));
        git.run(&restore)?;
    }
    git.worktrees().attach(&worktree.branch, &merge.commit)?;
    let mut forks = Vec::new();
    for tip in git.branches().tips(&worktree.base)? {
        forks.extend(history.merge_base(&tip, &merge.commit)?);
    }
    let fork = git.branches().newest(forks)?;
    let point = BranchPoint::at(git, fork.unwrap_or(worktree.point.commit.clone()))?;
    Ok(DeliveryFact::MergeApplied(AppliedMerge {
        conflicts: Vec::new(),
        is_fast_forward: true,
        their_changes: trees.changes(&trees.of(replaced)?, &their_tree)?,
        point,
    }))
}

pub fn unstack(cx: &Context) -> Result<DeliveryFact> {
    let worktree = cx.worktree()?;
    let base = worktree.final_base();
    let mut below = worktree.point.commit.clone();
    // The task below may have moved on since this one started on it.
    if let Some(stack) = &worktree.stacked_on {
        let state = TaskStore::new(cx.project, &stack.task).load()?;
        below = state.delivery.commit_in_base().cloned().unwrap_or(below);
    }
    if let Some((pull_request, forge)) = cx.pull_request()? {
        forge.retarget(pull_request.number, base)?;
    }
    let branches = cx.git.branches();
    let Some(commit) = branches.holding(&branches.tips(base)?, &below)?.pop() else {
        return Ok(DeliveryFact::Unstacked(None));
    };
    cx.control.note(format!("{base} has moved; merging it in"));
    let tip = BranchPoint::at(&cx.git, commit)?;
    Ok(DeliveryFact::Unstacked(Some(tip)))
}

/// Not `git merge`, which bookkeeping files and by-products would make refuse.
pub fn apply_merge(cx: &Context, merge: &Merge) -> Result<DeliveryFact> {
    if let Some(replaced) = &merge.replaces {
        return adopt_rewrite(cx, merge, replaced);
    }
    let git = &cx.workspace()?.git;
    let head = &cx.state.seen.head;
    let tree = &cx.found()?.tree;
    let (history, trees) = (git.history(), git.trees());
    let their_tree = trees.of(&merge.commit)?;
    let ours = history.private_commit(tree, &[head], "The task's side of a merge")?;
    let theirs = match &merge.squashed {
        // The branch may have held this attempt before, which git must not take for where the two parted.
        Some(replaced) if merge.is_of_children => {
            history.private_commit(&their_tree, &[replaced], "Another attempt")?
        }
        Some(squashed) => {
            let parents = [&merge.commit, squashed];
            history.private_commit(&their_tree, &parents, "The base's side of a merge")?
        }
        None => merge.commit.clone(),
    };
    let conflicts = check_out_merge(git, tree, &ours, &theirs)?;
    let point = point_after(cx, &merge.commit)?;
    // An agent may have pushed a commit of its own. The snapshots lead to those, and they are nobody else's edits.
    let mut own = vec![head];
    if let Some(snapshot) = &cx.state.history.snapshot {
        own.push(&snapshot.commit);
    }
    let own = history.private_commit(tree, &own, "All that has been in the workspace")?;
    let their_changes = match history.merge_base(&own, &merge.commit)? {
        Some(fork) => trees.changes(&trees.of(&fork)?, &their_tree)?,
        None => Vec::new(),
    };
    // Uncommitted work can conflict even where the commits would fast-forward.
    let is_behind = history.is_ancestor(head, &merge.commit)?;
    let is_fast_forward = is_behind && conflicts.is_empty();
    if is_behind {
        git.worktrees()
            .attach(&cx.worktree()?.branch, &merge.commit)?;
    }
    if !conflicts.is_empty() {
        cx.control.note(format!(
            "merging {} conflicts in: {}",
            merge.from,
            conflicts.join(", ")
        ));
    }
    Ok(DeliveryFact::MergeApplied(AppliedMerge {
        conflicts,
        is_fast_forward,
        point,
        their_changes,
    }))
}
