//! Moves a branch that the user has checked out, with its files. Git does that one file at a time, so a kill can leave it
//! half done. The move is written down first, and the next landing finishes it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Lander;
use crate::error::Result;
use crate::files;
use crate::git::{CommitId, Git, Refusal};

/// A move of the branch that the user has checked out. It is written down first, so that a killed one can be finished.
#[derive(Serialize, Deserialize)]
pub struct FastForward {
    pub top: PathBuf,
    pub branch: String,
    pub old: CommitId,
    pub new: CommitId,
}

fn record(git: &Git) -> PathBuf {
    git.common_dir.join("trellis/fast-forward.json")
}

impl FastForward {
    /// Git changes nothing if an edit of the user's, or a file that it ignores, would be overwritten.
    pub fn make(&self, lander: &Lander, git: &Git) -> Result<Result<String, Refusal>> {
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
        let paths: Vec<String> = trees
            .changes(&old, &new)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        let staged = checkout.run(&["diff-index", "--cached", "--name-only", "-z", &old])?;
        let staged: BTreeSet<&str> = staged.split('\0').collect();
        let now = checkout.index().tree_with(&new, &paths)?;
        let not_old: BTreeSet<String> = trees
            .changes(&old, &now)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        let is_foreign = |path: &String| {
            not_old.contains(path)
                && self
                    .top
                    .join(path)
                    .metadata()
                    .is_ok_and(|file| file.len() > 0)
        };
        Ok(!paths.iter().any(|path| staged.contains(&**path))
            && !trees
                .changes(&new, &now)?
                .iter()
                .any(|change| is_foreign(&change.path)))
    }
}
