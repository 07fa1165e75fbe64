//! Adding and removing our own linked worktrees. The user's are never pruned or touched.

use std::ffi::OsStr;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::command::{Git, records};
use super::ids::{CommitId, TreeId};
use crate::error::{Doing, Error, Result};
use crate::{files, text};

const TASKS: &str = ".trellis/tasks";
/// So many tasks cost a worktree little.
const FEW_TASKS: usize = 10;
/// In git's record of a worktree: its sparse patterns are ours.
const LEAVES_OUT_TASKS: &str = "trellis-sparse";

impl Git {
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
        if let (Some(record), Ok(top)) = (self.record_of(top), top.canonicalize()) {
            let mut linked = self.at(&top);
            linked.git_dir = record;
            return Ok(Some(linked));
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
        self.record_of(&self.top).as_ref() == Some(&self.git_dir)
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
    ///
    /// A copy of every task in every task's worktree would grow with the square of their number. So where there are
    /// many, their files are left out as a sparse checkout leaves them out, unless `has_all_tasks`.
    pub fn add_worktree(
        &self,
        path: &Path,
        commit: &CommitId,
        has_all_tasks: bool,
    ) -> Result<Self> {
        self.remove_worktree(path)?;
        self.add_record(path, commit)?;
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
        let patterns = linked.git_dir.join("info/sparse-checkout");
        if !has_all_tasks
            && !patterns.exists()
            && !self.has_setting(&["core.sparse"])?
            && self.dir().join(TASKS).is_dir()
            && self.count_tasks(&self.tree_of(commit)?)? > FEW_TASKS
        {
            let tasks = format!("/{}{TASKS}", globset::escape(&self.prefix));
            // A task's worktree is named after it.
            let own = globset::escape(&files::name(path));
            files::write_log(&patterns, &format!("/*\n!{tasks}/*/\n{tasks}/{own}/\n"))?;
            files::write_log(&linked.git_dir.join(LEAVES_OUT_TASKS), "")?;
        }
        linked.check_out_files(commit)?;
        Ok(linked)
    }

    /// Those in the archive too.
    fn count_tasks(&self, tree: &TreeId) -> Result<usize> {
        let folder = format!("{}{TASKS}", self.prefix);
        let list = [
            "--literal-pathspecs",
            "ls-tree",
            "-r",
            "-z",
            "--name-only",
            "--full-tree",
            tree,
            &folder,
        ];
        let listing = self.ask_recent(&self.common_dir, &list, &[])?;
        Ok(records(&listing)
            .filter(|path| path.ends_with(b"/task.json"))
            .count())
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
        let mut git = self.clone();
        if self.git_dir.join(LEAVES_OUT_TASKS).exists() {
            // For this command alone, since a lasting setting for one worktree needs a change to the user's own.
            git = git.with_setting("core.sparseCheckout", "true");
        }
        git.run(&[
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
