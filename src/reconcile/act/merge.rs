//! Merges someone else's commit into the workspace. The result is verified like any other change.

use super::actor::Actor;
use crate::error::Result;
use crate::git::CommitId;
use crate::reconcile::fact::{AppliedMerge, DeliveryFact};
use crate::reconcile::state::{BranchPoint, Merge};
use crate::reconcile::store::Store;

impl Actor<'_> {
    /// The branch point once `commit` has joined the branch. What it brings of the base is no part of the task's change.
    pub(super) fn point_after(&self, commit: &CommitId) -> Result<BranchPoint> {
        self.workspace()?
            .release_by_products(&self.git.tree_of(commit)?)?;
        self.point_with(commit)
    }

    /// The newest commit of the base that `commit` holds, if that is newer than the branch point.
    pub(super) fn point_with(&self, commit: &CommitId) -> Result<BranchPoint> {
        let worktree = self.worktree()?;
        let git = &self.git;
        let mut point = worktree.point.commit.clone();
        for tip in git.branch_tips(&worktree.base)? {
            if let Some(shared) = git.merge_base(&tip, commit)?
                && git.is_ancestor(&point, &shared)?
            {
                point = shared;
            }
        }

        Ok(BranchPoint {
            tree: git.tree_of(&point)?,
            commit: point,
        })
    }

    pub(super) fn begin_base_merge(
        &self,
        commit: &CommitId,
        starts_afresh: bool,
    ) -> Result<DeliveryFact> {
        self.control.note(format!(
            "{} has moved; merging it in",
            self.worktree()?.base
        ));
        Ok(DeliveryFact::BaseMoved {
            commit: commit.clone(),
            starts_afresh,
        })
    }

    pub(super) fn follow_rewritten_base(&self, tip: &CommitId) -> Result<DeliveryFact> {
        let base = &self.worktree()?.base;
        self.control.warn(format!(
            "commits were dropped from {base}; their changes are taken out of the task too"
        ));
        Ok(DeliveryFact::BaseRewritten(BranchPoint {
            tree: self.git.tree_of(tip)?,
            commit: tip.clone(),
        }))
    }

    /// Takes a person's history for the task's branch. Work that was never pushed stays, unless it is in their way.
    fn adopt_rewrite(&self, merge: &Merge, replaced: &CommitId) -> Result<DeliveryFact> {
        let git = &self.workspace()?.git;
        let worktree = self.worktree()?;
        let tree = &self.found()?.tree;
        let their_tree = git.tree_of(&merge.commit)?;
        let ours = git.private_commit(tree, &[replaced], "What was not pushed")?;
        let theirs = git.private_commit(&their_tree, &[replaced], "What a person has rewritten")?;
        let (merged, conflicts) = git.merge_tree(&ours, &theirs)?;
        git.run(&["read-tree", "--reset", "-i", tree])?;
        git.check_out_tree(&merged)?;
        if !conflicts.is_empty() {
            let source = format!("--source={}", merge.commit);
            let restore = [
                "--literal-pathspecs",
                "restore",
                &source,
                "--staged",
                "--worktree",
                "--ignore-unmerged",
                "--",
            ];
            git.run(
                &[
                    &restore[..],
                    &conflicts.iter().map(String::as_str).collect::<Vec<_>>(),
                ]
                .concat(),
            )?;
        }
        git.attach(&worktree.branch, &merge.commit)?;
        let mut forks = Vec::new();
        for tip in git.branch_tips(&worktree.base)? {
            forks.extend(git.merge_base(&tip, &merge.commit)?);
        }
        let commit = git.newest(forks)?.unwrap_or(worktree.point.commit.clone());
        let point = BranchPoint {
            tree: git.tree_of(&commit)?,
            commit,
        };
        Ok(DeliveryFact::MergeApplied(AppliedMerge {
            conflicts: Vec::new(),
            is_fast_forward: true,
            their_changes: git.changes(&git.tree_of(replaced)?, &their_tree)?,
            point,
        }))
    }

    pub(super) fn unstack(&self) -> Result<DeliveryFact> {
        let worktree = self.worktree()?;
        let base = worktree.final_base();
        let mut below = worktree.point.commit.clone();
        // The task below may have moved on since this one started on it.
        if let Some(stack) = &worktree.stacked_on
            && let Some(commit) = Store::new(self.project, &stack.task)
                .load()?
                .delivery
                .commit_in_base()
        {
            below = commit.clone();
        }
        self.retarget_pull_request(base)?;
        let Some(commit) = self
            .git
            .holding(&self.git.branch_tips(base)?, &below)?
            .pop()
        else {
            return Ok(DeliveryFact::Unstacked(None));
        };
        self.control
            .note(format!("{base} has moved; merging it in"));
        Ok(DeliveryFact::Unstacked(Some(BranchPoint {
            tree: self.git.tree_of(&commit)?,
            commit,
        })))
    }

    /// Not `git merge`, which bookkeeping files and by-products would make refuse.
    pub(super) fn apply_merge(&self, merge: &Merge) -> Result<DeliveryFact> {
        if let Some(replaced) = &merge.replaces {
            return self.adopt_rewrite(merge, replaced);
        }
        let git = &self.workspace()?.git;
        let head = &self.state.seen.head;
        let tree = &self.found()?.tree;
        let their_tree = git.tree_of(&merge.commit)?;
        let ours = git.private_commit(tree, &[head], "The task's side of a merge")?;
        let theirs = match &merge.squashed {
            Some(squashed) => git.private_commit(
                &their_tree,
                &[&merge.commit, squashed],
                "The base's side of a merge",
            )?,
            None => merge.commit.clone(),
        };
        let (merged, conflicts) = git.merge_tree(&ours, &theirs)?;
        git.run(&["read-tree", "--reset", "-i", tree])?;
        git.check_out_tree(&merged)?;
        let point = self.point_after(&merge.commit)?;
        // An agent may have pushed a commit of its own. The snapshots lead to those, and they are nobody else's edits.
        let mut own = vec![head];
        own.extend(
            self.state
                .history
                .snapshot
                .iter()
                .map(|snapshot| &snapshot.commit),
        );
        let own = git.private_commit(tree, &own, "All that has been in the workspace")?;
        let their_changes = match git.merge_base(&own, &merge.commit)? {
            Some(fork) => git.changes(&git.tree_of(&fork)?, &their_tree)?,
            None => Vec::new(),
        };
        // Uncommitted work can conflict even where the commits would fast-forward.
        let is_behind = git.is_ancestor(head, &merge.commit)?;
        let is_fast_forward = is_behind && conflicts.is_empty();
        if is_behind {
            git.attach(&self.worktree()?.branch, &merge.commit)?;
        }
        if !conflicts.is_empty() {
            self.control.note(format!(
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
}
