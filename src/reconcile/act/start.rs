//! Chooses a new task's place: its branch, its branch point and the folder of its worktree.

use std::path::Path;

use super::actor::Actor;
use crate::config::PhaseName;
use crate::error::{Error, Result};
use crate::gate::setup;
use crate::git::{CommitId, Workspace};
use crate::project::SPEC;
use crate::reconcile::action::Origin;
use crate::reconcile::fact::WorkspaceFact;

use crate::reconcile::state::{BranchPoint, InPlace, Placement, Seen, Stack, Worktree};

impl Actor<'_> {
    pub(super) fn start(&self, origin: &Origin, adopted: &[PhaseName]) -> Result<WorkspaceFact> {
        let (placement, head) = match origin {
            Origin::InPlace => {
                let tree =
                    Workspace::at_head(self.git.clone(), &self.project.runtime())?.fingerprint()?;
                let point = self.keep_as_start(tree)?;
                (
                    Placement::InPlace(InPlace {
                        top: self.git.top.clone(),
                        point: point.clone(),
                    }),
                    point.commit,
                )
            }
            _ => self.plan_worktree(origin, !adopted.is_empty())?,
        };
        let seen = Seen {
            documents: self.desired.documents_digest.clone(),
            gates: self.desired.gates.clone(),
            tree: placement
                .point()
                .map(|point| point.tree.clone())
                .unwrap_or_default(),
            head,
        };
        let names_delivery = ["commit", "pr_url"]
            .iter()
            .any(|key| self.desired.task.text(key).is_some());
        Ok(WorkspaceFact::Started {
            placement,
            seen,
            adopted: adopted.to_vec(),
            names_delivery,
        })
    }

    /// In place, a private commit of the starting tree stands in for the branch point.
    pub(super) fn keep_as_start(&self, tree: crate::git::TreeId) -> Result<BranchPoint> {
        let head = self.git.head_commit()?;
        let commit =
            self.git
                .private_commit(&tree, head.as_ref().as_slice(), "The tree before the task")?;
        self.git.set_ref(&self.refs().start, &commit)?;
        Ok(BranchPoint { commit, tree })
    }

    /// Returns the placement, and the tip of its branch.
    fn plan_worktree(&self, origin: &Origin, is_adopted: bool) -> Result<(Placement, CommitId)> {
        let task = &self.desired.task;
        let git = &self.git;
        let branch = self.branch_for_task(is_adopted)?;
        let mut base = task.base_branch(git)?;
        self.check_names(&branch, &base)?;
        let mut point = self.tip_of_base(&base)?;
        let mut stacked_on = None;
        match origin {
            Origin::Tip(tip) => point = tip.clone(),
            Origin::Stacked { task, branch } => {
                point = self.tip_of_base(branch)?;
                stacked_on = Some(Stack {
                    task: task.clone(),
                    base,
                });
                base = branch.clone();
            }
            Origin::Base | Origin::InPlace => {}
        }
        let existing = self.existing_tip(&branch, is_adopted)?;
        if let Some(tip) = &existing {
            point = git.merge_base(&point, tip)?.unwrap_or(point);
        }
        let tree = git.tree_of(&point)?;
        let mut local = setup::local_paths(git, &self.desired.config.worktree, &tree)?;
        if git.object_at(&tree, SPEC)?.is_none() {
            local.push(SPEC.to_owned());
        }
        let (top, stage) = self.find_room(&branch, task.text("worktree_path").map(Path::new))?;
        let head = existing.unwrap_or_else(|| point.clone());
        let point = BranchPoint {
            commit: point,
            tree,
        };
        let worktree = Worktree {
            top,
            branch,
            base,
            point,
            local,
            spec_seed: None,
            stage,
            stacked_on,
            setup: None,
            is_setup_due: false,
            setup_failure: None,
        };
        Ok((Placement::Worktree(Box::new(worktree)), head))
    }

    /// A template may give two tasks one name, and a new task must not start on another's work.
    fn branch_for_task(&self, is_adopted: bool) -> Result<String> {
        let task = &self.desired.task;
        let name = self.desired.wanted_branch()?;
        if name == task.branch() {
            return Ok(name);
        }
        if !self.git.is_branch_name(&name)? {
            let error = Error::input(format!(
                "the template `branch` gives `{name}`, which is not a valid branch name"
            ));
            return Err(error.remedy("use {{ slug }} or {{ task }} in it, which always are"));
        }
        if is_adopted || self.git.branch_tips(&name)?.is_empty() {
            return Ok(name);
        }
        self.unused_branch(&name)
    }

    pub(super) fn check_names(&self, branch: &str, base: &str) -> Result<()> {
        let task = &self.desired.task;
        for (key, name) in [("base_branch", base), ("branch", branch)] {
            if !self.git.is_branch_name(name)? {
                let error = Error::at(
                    &task.place_of(key),
                    format!("`{name}` is not a valid branch name"),
                );
                return Err(error.remedy("rename it"));
            }
        }
        if branch == base || branch == self.git.default_branch()? {
            let error = Error::at(
                &task.place_of("branch"),
                format!("a task cannot have `{branch}` as its own branch"),
            );
            return Err(error.remedy("set `branch` to null or to a new name, or use --in-place"));
        }
        Ok(())
    }

    pub(super) fn tip_of_base(&self, base: &str) -> Result<CommitId> {
        if let Some(tip) = self.git.base_tip(base)? {
            return Ok(tip);
        }
        if self.git.run(&["rev-list", "-n1", "--branches"])?.is_empty() {
            let error = Error::environment("the repository has no commits yet");
            return Err(error.remedy("make a first commit, or use --in-place"));
        }
        Err(Error::at(
            &self.desired.task.place_of("base_branch"),
            format!("the base branch `{base}` does not exist"),
        )
        .remedy(
            "fetch it, or set `base_branch` to the branch that this task should be merged into",
        ))
    }

    /// The branch's tip, here or on the remote. A task that is adopted has one, if only as the commit in `task.json`.
    fn existing_tip(&self, branch: &str, is_adopted: bool) -> Result<Option<CommitId>> {
        let tip = self.git.branch_tips(branch)?.into_iter().next();
        if tip.is_some() || !is_adopted {
            return Ok(tip);
        }
        if let Some(recorded) = self.desired.task.text("commit")
            && let Some(commit) = self.git.commit_of(recorded)?
        {
            return Ok(Some(commit));
        }
        Err(Error::environment(format!(
            "the task is in review, but its branch `{branch}` is not here"
        ))
        .remedy(
            "fetch the branch; or set `status` to `in_progress` in task.json to implement it again",
        ))
    }
}
