//! Adding and removing our own linked worktrees. The user's are never pruned or touched.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::{Git, records};
use super::ids::{CommitId, TreeId};
use crate::error::{Doing, Error, Result};
use crate::{files, text};

impl Git {
    /// Git reads all worktrees' records as it adds one, and fails on a half-written one.
    fn lock_worktree_records(&self) -> Result<File> {
        files::lock(&self.common_dir.join("trellis.lock"))
    }

    /// The lock of `name` for the whole repository. Here it outlasts `git clean`, and all checkouts share it.
    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.common_dir
            .join("trellis/locks")
            .join(text::digest([name]))
    }

    /// Opens another checkout of this repository, with the project at the same place in it. `None` if `top` is none.
    pub fn open_linked(&self, top: &Path) -> Result<Option<Self>> {
        if !top.join(".git").exists() {
            return Ok(None);
        }
        let Ok(mut linked) = self.at(top).locate()? else {
            return Ok(None);
        };
        if linked.common_dir != self.common_dir || !linked.prefix.is_empty() {
            return Ok(None);
        }
        linked.prefix.clone_from(&self.prefix);
        Ok(Some(linked))
    }

    /// Whether this worktree still points at its records. If not, git would work on a repository above it.
    pub fn is_still_linked(&self) -> bool {
        let link = fs::read_to_string(self.top.join(".git")).unwrap_or_default();
        let target = link
            .trim_end()
            .strip_prefix("gitdir: ")
            .and_then(|path| self.top.join(path).canonicalize().ok());
        target.is_some_and(|target| target == self.git_dir && target.join("HEAD").exists())
    }

    /// Mends the link from a worktree whose repository has moved. It is `None` if that did not help.
    pub fn repair_worktree(&self, top: &Path) -> Result<Option<Self>> {
        // A worktree that git can open belongs to another repository, such as the original of a copy.
        if !top.join(".git").is_file() || self.at(top).locate()?.is_ok() {
            return Ok(None);
        }
        let _mended = self.try_run(&["worktree".as_ref(), "repair".as_ref(), top.as_os_str()])?;
        self.open_linked(top)
    }

    /// Checks `commit` out at `path`, detached, in place of whatever is there.
    pub fn add_worktree(&self, path: &Path, commit: &CommitId) -> Result<Self> {
        self.remove_worktree(path)?;
        let lock = self.lock_worktree_records()?;
        let add = ["worktree", "add", "-q", "--detach", "--no-checkout"].map(OsStr::new);
        self.run(&[&add[..], &[path.as_os_str(), commit.as_ref()]].concat())?;
        drop(lock);
        let linked = self.open_linked(path)?;
        let linked = linked.ok_or_else(|| {
            Error::environment(format!("git made no worktree at {}", path.display()))
        })?;
        // git-crypt looks for its keys in each worktree's own record.
        let keys = self.common_dir.join("git-crypt");
        if keys.is_dir() {
            std::os::unix::fs::symlink(&keys, linked.git_dir.join("git-crypt"))
                .doing("link to", &keys)?;
        }
        linked.check_out_files(commit)?;
        Ok(linked)
    }

    /// Puts one of our detached worktrees on `commit`, whatever was done to its tracked files.
    pub fn switch_to(&self, commit: &CommitId) -> Result<()> {
        self.run(&["update-ref", "--no-deref", "HEAD", commit])?;
        self.check_out_files(commit)
    }

    fn check_out_files(&self, commit: &CommitId) -> Result<()> {
        self.check_out_tree(&self.tree_of(commit)?)?;
        if self.top.join(".gitmodules").is_file() {
            self.run(&["submodule", "update", "--init", "--recursive", "--force"])?;
            self.run(&[
                "submodule",
                "foreach",
                "-q",
                "--recursive",
                "git clean -qffdx",
            ])?;
        }
        files::create_dir(&self.dir())
    }

    /// Makes the index and the files those of `tree`; HEAD stays.
    pub fn check_out_tree(&self, tree: &TreeId) -> Result<()> {
        self.run(&[
            "read-tree",
            "--reset",
            "-u",
            "--no-recurse-submodules",
            tree,
        ])
        .map(drop)
    }

    /// All that the index does not hold, ignored or not, from the top. A whole directory is one entry.
    pub fn untracked_entries(&self) -> Result<Vec<PathBuf>> {
        let listing = self.bytes(&["ls-files", "-z", "--others", "--directory"], None)?;
        Ok(records(&listing)
            .map(|path| Path::new(OsStr::from_bytes(path)).components().collect())
            .collect())
    }

    /// The files at or below `path` that the index does not hold, ignored or not. Both are from the top.
    pub fn untracked_files(&self, path: &str) -> Result<Vec<PathBuf>> {
        let runtime = format!(":(exclude,literal){}.trellis/.runtime", self.prefix);
        let list = [
            "ls-files",
            "-z",
            "--others",
            "--",
            &format!(":(literal){path}"),
            &runtime,
        ];
        let listing = self.bytes(&list, None)?;
        Ok(records(&listing)
            .map(|path| PathBuf::from(OsStr::from_bytes(path)))
            .collect())
    }

    /// Has this clone alone ignore `pattern`.
    pub fn exclude(&self, pattern: &str) -> Result<()> {
        let file = self.common_dir.join("info/exclude");
        let old = files::read_if_there(&file)?.unwrap_or_default();
        if String::from_utf8_lossy(&old)
            .lines()
            .any(|line| line == pattern)
        {
            return Ok(());
        }
        files::append(&file, &format!("\n{pattern}\n"))
    }

    /// The top of each of the repository's checkouts, read from git's records with no process started.
    pub fn checkout_tops(&self) -> Result<Vec<PathBuf>> {
        let mut tops = Vec::new();
        if self.common_dir.ends_with(".git") {
            tops.extend(self.common_dir.parent().map(Path::to_owned));
        }
        for record in files::list(&self.common_dir.join("worktrees")) {
            let target = files::read_if_there(&record.join("gitdir"))?.unwrap_or_default();
            let target =
                crate::project::normalize(&record.join(OsStr::from_bytes(target.trim_ascii_end())));
            if target.ends_with(".git") {
                tops.extend(target.parent().map(Path::to_owned));
            }
        }
        Ok(tops)
    }

    /// Removes the worktree at `path` and git's record of it, however incomplete either is.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        files::remove(path)?;
        let _lock = self.lock_worktree_records()?;
        for record in files::list(&self.common_dir.join("worktrees")) {
            let target = files::read_if_there(&record.join("gitdir"))?.unwrap_or_default();
            let target = String::from_utf8_lossy(&target);
            let is_unfinished =
                target.is_empty() && files::name(&record).starts_with(&files::name(path));
            // With `worktree.useRelativePaths`, the target is written from the record.
            if is_unfinished
                || crate::project::normalize(&record.join(target.trim_end())) == path.join(".git")
            {
                files::remove(&record)?;
            }
        }
        Ok(())
    }

    /// The checkout that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let mut checkouts = self.checkouts()?.into_iter();
        Ok(checkouts
            .find(|(_, checked_out)| checked_out.as_deref() == Some(branch))
            .map(|(path, _)| path))
    }

    /// The top of every checkout of the repository, with its branch.
    pub fn checkouts(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let _lock = self.lock_worktree_records()?;
        let listing = self.bytes(&["worktree", "list", "--porcelain", "-z"], None)?;
        let mut checkouts = Vec::new();
        for record in records(&listing).map(String::from_utf8_lossy) {
            if let Some(path) = record.strip_prefix("worktree ") {
                checkouts.push((PathBuf::from(path), None));
            } else if let Some(branch) = record.strip_prefix("branch refs/heads/")
                && let Some(last) = checkouts.last_mut()
            {
                last.1 = Some(branch.to_owned());
            }
        }
        Ok(checkouts)
    }

    /// Removes the lock files that git leaves in one of our worktrees when it is killed.
    pub fn clear_stale_locks(&self) -> Result<()> {
        for path in files::list(&self.git_dir) {
            if path
                .extension()
                .is_some_and(|extension| extension == "lock")
            {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// Puts this worktree on `branch` at `commit`, and leaves its files as they are.
    pub fn attach(&self, branch: &str, commit: &CommitId) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        self.set_ref(&name, commit)?;
        self.run(&["symbolic-ref", "HEAD", &name]).map(drop)
    }
}
