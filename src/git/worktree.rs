//! Adding and removing our own linked worktrees. The user's are never pruned or touched.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{Git, records};
use crate::error::Result;
use crate::files;

impl Git {
    /// Git reads all worktrees' records as it adds one or fetches, and fails on a half-written one.
    pub fn lock_repository(&self) -> Result<File> {
        files::lock(&self.common_dir.join("trellis.lock"))
    }

    /// Checks `commit` out at `path`, detached, in place of whatever is there.
    pub fn add_worktree(&self, path: &Path, commit: &str) -> Result<Self> {
        self.remove_worktree(path)?;
        let lock = self.lock_repository()?;
        let add = ["worktree", "add", "-q", "--detach", "--no-checkout"].map(OsStr::new);
        self.run(&[&add[..], &[path.as_os_str(), commit.as_ref()]].concat())?;
        drop(lock);
        let linked = self.open_linked(path)?;
        linked.check_out_tree(commit)?;
        if path.join(".gitmodules").is_file() {
            linked.run(&["submodule", "update", "--init", "--recursive"])?;
        }
        files::create_dir(&linked.dir())?;
        Ok(linked)
    }

    /// Makes the index and the files those of `tree`; HEAD stays.
    pub fn check_out_tree(&self, tree: &str) -> Result<()> {
        self.run(&[
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            tree,
        ])
        .map(drop)
    }

    /// Removes the worktree at `path` and git's record of it, however incomplete either is.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        files::remove(path)?;
        let _lock = self.lock_repository()?;
        for record in files::list(&self.common_dir.join("worktrees")) {
            let target = fs::read_to_string(record.join("gitdir")).unwrap_or_default();
            let unfinished =
                target.is_empty() && files::name(&record).starts_with(&files::name(path));
            if unfinished || Path::new(target.trim_end()) == path.join(".git") {
                files::remove(&record)?;
            }
        }
        Ok(())
    }

    /// The checkout that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let _lock = self.lock_repository()?;
        let listing = self.bytes(&["worktree", "list", "--porcelain", "-z"], None)?;
        let mut path = None;
        for record in records(&listing).map(String::from_utf8_lossy) {
            if let Some(next) = record.strip_prefix("worktree ") {
                path = Some(PathBuf::from(next));
            } else if record.strip_prefix("branch refs/heads/") == Some(branch) {
                return Ok(path);
            }
        }
        Ok(None)
    }

    /// Puts this worktree on `branch` at `commit`, and leaves its files as they are.
    pub fn attach(&self, branch: &str, commit: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        self.set_ref(&name, commit)?;
        self.run(&["symbolic-ref", "HEAD", &name]).map(drop)
    }
}
