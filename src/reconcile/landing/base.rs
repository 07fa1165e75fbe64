//! The base that tasks land on without a forge: the remote's branch if there is one, and else the local one.
//!
//! A branch that the user has checked out is moved with its files. Git does that one file at a time, so a kill can leave
//! it half done. The move is written down first, and the next landing finishes it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Lander;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{CommitId, Git, Refusal, TreeId};
use crate::reconcile::decide::team::uses_remote;
use crate::reconcile::desired::Desired;

/// The branch that tasks land on, here or on the remote.
pub struct BaseBranch<'a> {
    pub lander: &'a Lander<'a>,
    pub git: Git,
    pub base: &'a str,
    remote: Option<String>,
    /// A person has asked, so the branch may move under their checkout.
    may_move_checkout: bool,
}

impl<'a> BaseBranch<'a> {
    /// `desired` is that of a task which lands on `base`.
    pub fn of(lander: &'a Lander<'a>, desired: &Desired, base: &'a str) -> Result<Self> {
        let git = lander.git(desired)?;
        let remote = uses_remote(desired).then(|| git.remotes().of_bases());
        Ok(Self {
            lander,
            base,
            remote: remote.transpose()?.flatten(),
            git,
            may_move_checkout: !lander.options.is_unattended(),
        })
    }
    /// Its tip, and whether that is the remote's.
    pub fn tip(&self) -> Result<(CommitId, bool)> {
        if let Some(remote) = &self.remote
            && let Some(tip) = self.git.remotes().fetch(remote, self.base)?
        {
            return Ok((tip, true));
        }
        let tip = self.git.branches().tip(self.base)?;
        let tip = tip.ok_or_else(|| {
            Error::input(format!("the base branch `{}` does not exist", self.base))
        })?;
        Ok((tip, false))
    }

    /// Why it cannot be moved at all, if so.
    pub fn objection(&self) -> Result<Option<String>> {
        let is_in_use = !self.may_move_checkout
            && !self.tip()?.1
            && self.git.worktrees().checkout_of(self.base)?.is_some();
        Ok(is_in_use.then(|| {
            format!(
                "{} is checked out, so only `trellis land` moves it",
                self.base
            )
        }))
    }

    /// Moves it from `old` to `new`. Returns false if it is no longer at `old`.
    pub fn swap(&self, (old, is_remote): &(CommitId, bool), new: &CommitId) -> Result<bool> {
        let (true, Some(remote)) = (is_remote, &self.remote) else {
            return self.swap_here(old, new);
        };
        let hooks = self.lander.hooks(&self.git)?;
        let remotes = hooks.git.remotes();
        if let Err(refusal) = remotes.push(remote, new, self.base, Some(old))? {
            hooks.check()?;
            if self.tip()?.0 != *old {
                return Ok(false);
            }
            return Err(Error::from(refusal).remedy(
                "if the branch is protected, set `forge` and land through its pull request",
            ));
        }
        Ok(true)
    }

    /// Brings the user's own branch up to the remote's, where that only goes forward.
    pub fn follow_remote(&self) -> Result<()> {
        if let (new, true) = self.tip()?
            && let Some(local) = self.git.branches().tip(self.base)?
            && local != new
            && self.git.history().is_ancestor(&local, &new)?
            && (self.may_move_checkout || self.git.worktrees().checkout_of(self.base)?.is_none())
        {
            self.swap_here(&local, &new)?;
        }
        Ok(())
    }

    fn swap_here(&self, old: &CommitId, new: &CommitId) -> Result<bool> {
        let is_still_there =
            || Ok::<_, Error>(self.git.branches().tip(self.base)?.as_ref() == Some(old));
        let moved = match self.git.worktrees().checkout_of(self.base)? {
            Some(_) if !is_still_there()? => return Ok(false),
            Some(_) if !self.may_move_checkout => {
                return Err(Error::environment(format!("{} is checked out", self.base))
                    .remedy("run `trellis land`"));
            }
            Some(top) => FastForward {
                top,
                branch: self.base.to_owned(),
                old: old.clone(),
                new: new.clone(),
            }
            .make(self.lander, &self.git)?,
            None => self.lander.hooks(&self.git)?.git.try_run(&[
                "update-ref",
                "-m",
                "trellis land",
                &format!("refs/heads/{}", self.base),
                new,
                old,
            ])?,
        };
        match moved {
            Ok(_) => Ok(true),
            Err(_) if !is_still_there()? => Ok(false),
            Err(refusal) => Err(Error::from(refusal).remedy(
                "your own edits are in the way; commit or stash them, and run the same command",
            )),
        }
    }
}

/// A move of the branch that the user has checked out. It is written down first, so that a killed one can be finished.
#[derive(Serialize, Deserialize)]
pub struct FastForward {
    top: PathBuf,
    branch: String,
    old: CommitId,
    new: CommitId,
}

fn record(git: &Git) -> PathBuf {
    git.common_dir.join("trellis/fast-forward.json")
}

impl FastForward {
    /// Git changes nothing if an edit of the user's, or a file that it ignores, would be overwritten.
    fn make(&self, lander: &Lander, git: &Git) -> Result<Result<String, Refusal>> {
        let _lock = files::lock(&git.lock_file("fast-forward"))?;
        files::write_json(&record(git), self)?;
        let merged = self.merge(lander)?;
        files::remove(&record(git)).map(|()| merged)
    }

    fn merge(&self, lander: &Lander) -> Result<Result<String, Refusal>> {
        // Ctrl-C waits for this.
        let checkout = Git::open(&self.top)?.with_control(&lander.control.unstoppable());
        lander.hooks(&checkout)?.git.try_run(&[
            "merge",
            "-q",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            &self.new,
        ])
    }

    /// Finishes the move that a killed command began, unless the user has since edited a file of it.
    pub fn finish(lander: &Lander, git: &Git) -> Result<()> {
        let _lock = files::lock(&git.lock_file("fast-forward"))?;
        let Some(open) = files::read_cache::<Self>(&record(git)) else {
            return Ok(());
        };
        if git.worktrees().checkout_of(&open.branch)?.as_ref() == Some(&open.top)
            && git.branches().tip(&open.branch)?.as_ref() == Some(&open.old)
        {
            let checkout = Git::open(&open.top)?.with_control(&git.control().unstoppable());
            if open.merge(lander)?.is_err() && open.is_all_ours(&checkout)? {
                git.control().note(format!(
                    "finishing the move of {} that was cut short",
                    open.branch
                ));
                open.remove_own_lock(&checkout)?;
                // With two trees, this overwrites only the files that differ between them.
                checkout.run(&["read-tree", "--reset", "-u", &open.old, &open.new])?;
                open.merge(lander)??;
            }
        }
        files::remove(&record(git))
    }

    /// The lock on the index is that of our killed git if a file of the move was written under it.
    fn remove_own_lock(&self, checkout: &Git) -> Result<()> {
        let lock = checkout.git_dir.join("index.lock");
        let written = |path: &Path| {
            path.symlink_metadata()
                .and_then(|file| file.modified())
                .ok()
        };
        let trees = checkout.trees();
        let changes = trees.changes(&trees.of(&self.old)?, &trees.of(&self.new)?)?;
        let last = changes
            .iter()
            .filter_map(|change| written(&self.top.join(&change.path)))
            .max();
        match written(&lock) {
            Some(locked) if Some(locked) <= last => files::remove(&lock),
            _ => Ok(()),
        }
    }

    /// Whether each file of the move is as it was, as it is to be, or missing or empty as git leaves it in between.
    fn is_all_ours(&self, checkout: &Git) -> Result<bool> {
        let trees = checkout.trees();
        let (old, new) = (trees.of(&self.old)?, trees.of(&self.new)?);
        let changed = |from: &TreeId, to: &TreeId| -> Result<Vec<String>> {
            let changes = trees.changes(from, to)?;
            Ok(changes.into_iter().map(|change| change.path).collect())
        };
        let paths = changed(&old, &new)?;
        let staged = checkout.run(&["diff-index", "--cached", "--name-only", "-z", &old])?;
        let staged: BTreeSet<&str> = staged.split('\0').collect();
        let now = checkout.index().tree_with(&new, &paths)?;
        let not_old = BTreeSet::from_iter(changed(&old, &now)?);
        let is_foreign = |path: &String| {
            let file = self.top.join(path);
            not_old.contains(path) && file.metadata().is_ok_and(|file| file.len() > 0)
        };
        Ok(!paths.iter().any(|path| staged.contains(&**path))
            && !changed(&new, &now)?.iter().any(is_foreign))
    }
}
