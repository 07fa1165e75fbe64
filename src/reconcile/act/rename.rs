//! Follows a change to `branch` or `base_branch` in the `task.json` of a task that has started.

use super::actor::Actor;
use crate::error::{Error, Result};
use crate::reconcile::fact::WorkspaceFact;
use crate::reconcile::observe::open_workspace;

impl Actor<'_> {
    pub(super) fn rename_branch(&self, name: &str) -> Result<WorkspaceFact> {
        let worktree = self.worktree()?;
        let old = &worktree.branch;
        self.check_names(name, worktree.final_base())?;
        if self.git.branch_tip(name)?.is_some() {
            // The user may have renamed it with git already.
            let workspace = open_workspace(self.project, &self.git, &self.state.placement)?;
            let current = workspace
                .map(|workspace| workspace.git.current_branch())
                .transpose()?
                .flatten();
            if current.as_deref() != Some(name) {
                let message =
                    format!("the task's work is on `{old}`, and `{name}` is another branch");
                return Err(
                    Error::at(&self.desired.task.place_of("branch"), message).remedy(format!(
                        "set `branch` back to `{old}`, or to a name that no branch has"
                    )),
                );
            }
        } else if self.git.branch_tip(old)?.is_some() {
            self.git.run(&["branch", "-m", "--", old, name])?;
        }
        self.control
            .note(format!("the task's branch is now {name}"));
        if self.state.delivery.last_pushed().is_some() {
            self.control.warn(format!(
                "{old} stays on the remote, with its pull request if it has one"
            ));
        }
        Ok(WorkspaceFact::BranchRenamed(name.to_owned()))
    }

    pub(super) fn change_base(&self, name: &str) -> Result<WorkspaceFact> {
        let worktree = self.worktree()?;
        self.check_names(&worktree.branch, name)?;
        let tip = self.tip_of_base(name)?;
        self.control.note(format!("the task's base is now {name}"));
        if worktree.stacked_on.is_none() {
            if !self.git.is_ancestor(&worktree.point.commit, &tip)? {
                let old = &worktree.base;
                self.control.warn(format!(
                    "{name} lacks commits of {old} that the task's branch has, and would get them"
                ));
            }
            self.retarget_pull_request(name)?;
        }
        Ok(WorkspaceFact::BaseChanged(name.to_owned()))
    }

    pub(super) fn retarget_pull_request(&self, base: &str) -> Result<()> {
        if let Some(pull_request) = &self.state.delivery.pull_request
            && let Some(remote) = self.git.remote()?
            && let Some(forge) = self.forge(&remote)?
        {
            forge.retarget(pull_request.number, base)?;
        }
        Ok(())
    }
}
