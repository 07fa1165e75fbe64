//! Gives a task up, and makes room for it to begin again. Its work stays on a private ref.

use serde_json::{Value, json};

use super::actor::Actor;
use crate::error::{Doing, Result};
use crate::files;
use crate::git::{CommitId, Workspace};
use crate::reconcile::fact::WorkspaceFact;
use crate::reconcile::observe::open_workspace;
use crate::reconcile::state::Worktree;

impl Actor<'_> {
    pub(super) fn discard(&self) -> Result<WorkspaceFact> {
        if self.state.placement.worktree().is_none() {
            return Ok(WorkspaceFact::Discarded { kept: None });
        }
        if let Some(pull_request) = &self.state.delivery.pull_request
            && let Some(remote) = self.git.remote()?
            && let Some(forge) = self.forge(&remote)?
        {
            forge.close(pull_request.number)?;
            self.control.note(format!("closed {}", pull_request.url));
        }
        let kept = format!("{}-{}", self.refs().discarded, self.state.generation.number);
        match open_workspace(self.project, &self.git, &self.state.placement)? {
            Some(workspace) => self.keep_and_remove(&workspace, &kept)?,
            // After a crash, that ref has the worktree's last files.
            None if self.git.commit_of(&kept)?.is_some() => {}
            None => self.git.set_ref(&kept, &self.last_known_work()?)?,
        }
        Ok(WorkspaceFact::Discarded { kept: Some(kept) })
    }

    fn keep_and_remove(&self, workspace: &Workspace, kept: &str) -> Result<()> {
        let git = &workspace.git;
        let scan = workspace.scan()?;
        let head = scan
            .head
            .as_ref()
            .map_or(&self.state.seen.head, |head| &head.commit);
        let mut commit = head.clone();
        if git.tree_of(head)? != scan.tree {
            commit = git.private_commit(&scan.tree, &[head], "Work that was discarded")?;
        }
        git.set_ref(kept, &commit)?;
        git.keep_submodule_commits(&format!("{kept}-submodules"))?;
        if scan.unrecorded_repositories().next().is_some() {
            let aside = format!(
                "{}.kept-{}",
                git.top.display(),
                jiff::Timestamp::now().as_second()
            );
            std::fs::rename(&git.top, &aside).doing("move", &git.top)?;
            self.control.warn(format!(
                "the worktree had work in other repositories; its files are now in {aside}"
            ));
        }
        self.git.remove_worktree(&git.top)?;
        files::remove(&workspace.evidence)
    }

    fn last_known_work(&self) -> Result<CommitId> {
        let head = &self.state.seen.head;
        match &self.state.history.snapshot {
            Some(snapshot) if self.git.has_tree(&snapshot.tree)? => {
                self.git
                    .private_commit(&snapshot.tree, &[head], "Work that was discarded")
            }
            _ => Ok(head.clone()),
        }
    }

    pub(super) fn restart(&self) -> Result<WorkspaceFact> {
        let mut branch = None;
        if let Some(worktree) = self.state.placement.worktree() {
            branch = Some(self.free_branch(worktree)?);
        }
        if let Some(kept) = self
            .state
            .discard
            .as_ref()
            .and_then(|discard| discard.kept.as_ref())
        {
            self.control.note(format!(
                "starting again; `git branch recovered {kept}` brings the old work back"
            ));
        }
        files::remove(&self.store.implemented_file())?;
        files::remove(&self.store.spec_patch_file())?;
        self.desired.task.update(self.project, |fields| {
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
    fn free_branch(&self, worktree: &Worktree) -> Result<String> {
        let name = &worktree.branch;
        let kept = self
            .state
            .discard
            .as_ref()
            .and_then(|discard| discard.kept.as_ref());
        let kept = kept
            .map(|kept| self.git.commit_of(kept))
            .transpose()?
            .flatten();
        let mut is_own =
            self.state.delivery.last_pushed().is_none() && self.git.checkout_of(name)?.is_none();
        let tips = self.git.branch_tips(name)?;
        let local = self.git.branch_tip(name)?;
        is_own &= tips.iter().all(|tip| Some(tip) == local.as_ref());
        if let (Some(tip), Some(kept)) = (&local, &kept) {
            is_own &= self.git.is_ancestor(tip, kept)?;
        }
        if !is_own {
            return self.unused_branch(name);
        }
        self.git.delete_ref(&format!("refs/heads/{name}"))?;
        Ok(name.clone())
    }

    /// `name` with the lowest number that no branch has.
    pub(super) fn unused_branch(&self, name: &str) -> Result<String> {
        let mut number = 2;
        while !self
            .git
            .branch_tips(&format!("{name}-{number}"))?
            .is_empty()
        {
            number += 1;
        }
        Ok(format!("{name}-{number}"))
    }
}
