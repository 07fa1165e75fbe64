//! Merges someone else's commit into the workspace. The result is verified like any other change.

use super::{Session, View};
use crate::error::Result;
use crate::git::Workspace;
use crate::reconcile::state::{Flight, Merge, Site};
use crate::reconcile::store::Store;

/// Accounts for a person's `commit` joining the branch. What it brings of the base is no part of the task's change.
pub(super) fn take_on(workspace: &Workspace, site: &mut Site, commit: &str) -> Result<()> {
    let git = &workspace.git;
    for shared in git
        .base_tips(&site.base)
        .iter()
        .filter_map(|tip| git.query(&["merge-base", tip, commit]))
    {
        if git.is_ancestor(&site.point, &shared) {
            (site.point_tree, site.point) = (git.tree_of(&shared)?, shared);
        }
    }
    workspace.release_by_products(commit)
}

impl Session<'_> {
    pub(super) fn merge_base(&mut self, commit: String) -> Result<()> {
        let from = self.site()?.base;
        self.control
            .note(format!("{from} has moved; merging it in"));
        self.state.merge = Some(Merge {
            commit,
            from,
            ..Merge::default()
        });
        Ok(())
    }

    /// Goes over to the real base. Merging that in keeps a squashed dependency out of this task's diff.
    pub(super) fn unstack(&mut self) -> Result<()> {
        let mut site = self.site()?;
        let below = site
            .stacked_on
            .as_ref()
            .map(|stack| Store::new(self.project, &stack.task).load())
            .transpose()?;
        let stack_point = site.point.clone();
        // It may have moved on since this task started on it.
        let landed = below
            .and_then(|below| below.landed.or(below.delivered))
            .unwrap_or_else(|| stack_point.clone());
        (site.base, site.stacked_on) = (site.final_base().to_owned(), None);
        let (config, remote) = (
            &self.desired.config,
            self.git
                .remote(self.desired.config.delivery.remote.as_deref())?,
        );
        if let Some((pull_request, remote)) = self.state.pull_request.as_ref().zip(remote)
            && let Some(forge) = crate::forge::connect(&self.git, &remote, config, &self.control)?
        {
            forge.retarget(pull_request.number, &site.base)?;
        }
        let tip = self
            .git
            .base_tips(&site.base)
            .into_iter()
            .rfind(|tip| self.git.holds(tip, &landed));
        if let Some(tip) = &tip {
            (site.point_tree, site.point) = (self.git.tree_of(tip)?, tip.clone());
        }
        self.state.site = Some(site);
        self.state.flight = Some(Flight::Tool);
        tip.map(|tip| self.merge_base(tip)).transpose()?;
        self.state
            .merge
            .iter_mut()
            .for_each(|merge| merge.squashed = Some(stack_point.clone()));
        Ok(())
    }
    /// Not `git merge`, which bookkeeping files and by-products would make refuse. Safe to repeat.
    pub(super) fn apply_merge(&mut self, (workspace, sight): View) -> Result<()> {
        let (Some(mut merge), mut site) = (self.state.merge.clone(), self.site()?) else {
            return Ok(());
        };
        let (git, head) = (&workspace.git, self.state.seen.head.clone());
        self.take_off(Flight::Tool)?;
        let ours = git.private_commit(&sight.tree, &[&head], "The task's side of a merge")?;
        let theirs = match &merge.squashed {
            Some(squashed) => git.private_commit(
                &git.tree_of(&merge.commit)?,
                &[&merge.commit, squashed],
                "The base's side of a merge",
            )?,
            None => merge.commit.clone(),
        };
        let (tree, conflicts) = git.merge_tree(&ours, &theirs)?;
        git.run(&["read-tree", "--reset", "-i", &sight.tree])?;
        git.check_out_tree(&tree)?;

        take_on(workspace, &mut site, &merge.commit)?;
        // Whoever may push to the branch may approve, so their edits to protected files stand.
        if let Some(fork) = git.query(&["merge-base", &head, &merge.commit]) {
            self.state.approved.extend(
                git.changes(&fork, &merge.commit)?
                    .into_iter()
                    .filter(|_| site.point != merge.commit)
                    .map(|c| (c.path, c.id)),
            );
        }
        // Uncommitted work can conflict even where the commits would fast-forward.
        let is_fast_forward = conflicts.is_empty() && git.is_ancestor(&head, &merge.commit);
        if is_fast_forward {
            git.attach(site.branch.as_deref().unwrap_or_default(), &merge.commit)?;
        }
        if !conflicts.is_empty() {
            self.control.note(format!(
                "merging {} conflicts in: {}",
                merge.from,
                conflicts.join(", ")
            ));
        }
        (merge.is_applied, merge.conflicts) = (true, conflicts);
        (self.state.site, self.state.merge) =
            (Some(site), Some(merge).filter(|_| !is_fast_forward));
        self.state.counts.resolves = 0;
        Ok(())
    }
}
