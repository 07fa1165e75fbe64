//! Adding and removing our own linked worktrees. The user's are never pruned or touched.

use std::ffi::OsStr;

use std::fs::File;
use std::path::{Path, PathBuf};

use super::command::{Git, records};
use super::remote::QUIET_FETCH;
use super::{CommitId, TreeId};
use crate::error::{Doing, Error, Result};
use crate::files;

const TASKS: &str = ".trellis/tasks";
/// So many tasks cost a worktree little.
const FEW_TASKS: usize = 10;
/// In git's record of a worktree: its sparse patterns are ours.
const LEAVES_OUT_TASKS: &str = "trellis-sparse";
/// There too: the top of the checkout that it was made from.
const MADE_FROM: &str = "trellis-made-from";

/// The linked worktrees of a repository, as one checkout of it sees them.
pub struct Worktrees<'a> {
    git: &'a Git,
}

impl Git {
    pub fn worktrees(&self) -> Worktrees<'_> {
        Worktrees { git: self }
    }

    pub(super) fn is_set_to_be_sparse(&self) -> Result<bool> {
        let setting = self.query(&["config", "--bool", "core.sparseCheckout"])?;
        Ok(setting.as_deref() == Some("true"))
    }
}

impl Worktrees<'_> {
    /// Git fails on a record of a worktree that another git is still writing.
    fn lock_records(&self) -> Result<File> {
        files::lock(&self.git.common_dir.join("trellis.lock"))
    }

    /// The record of this repository's that the worktree at `top` points to.
    fn record_of(&self, top: &Path) -> Option<PathBuf> {
        let link = std::fs::read_to_string(top.join(".git")).ok()?;
        let record = top.join(link.trim_end().strip_prefix("gitdir: ")?);
        let record = record.canonicalize().ok()?;
        let is_ours = record.parent() == Some(&self.git.common_dir.join("worktrees"));
        (is_ours && record.join("HEAD").exists()).then_some(record)
    }

    /// The checkout that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let mut checkouts = self.list()?.into_iter();
        Ok(checkouts
            .find(|(_, checked_out)| checked_out.as_deref() == Some(branch))
            .map(|(path, _)| path))
    }

    /// The top of every checkout of the repository, with its branch.
    pub fn list(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let _lock = self.lock_records()?;
        let listing = self
            .git
            .bytes(&["worktree", "list", "--porcelain", "-z"], None)?;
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

    /// Removes the worktree at `path`, however incomplete it is, and has git forget it.
    pub fn remove(&self, path: &Path) -> Result<()> {
        files::remove(path)?;
        let _lock = self.lock_records()?;
        // Twice, for one that a killed `git worktree add` has left locked. Git refuses a path that it does not know.
        let remove = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
        self.git
            .try_run(&[&remove[..], &[path.as_os_str()]].concat())
            .map(drop)
    }

    /// Opens another checkout of this repository, with the project at the same place in it. `None` if `top` is none.
    pub fn open(&self, top: &Path) -> Result<Option<Git>> {
        if !top.join(".git").exists() {
            return Ok(None);
        }
        if let (Some(record), Ok(top)) = (self.record_of(top), top.canonicalize()) {
            let mut linked = self.git.at(&top);
            linked.git_dir = record;
            return Ok(Some(linked));
        }
        let Ok(mut linked) = self.git.at(top).locate()? else {
            return Ok(None);
        };
        if linked.common_dir != self.git.common_dir || !linked.prefix.is_empty() {
            return Ok(None);
        }
        linked.prefix.clone_from(&self.git.prefix);
        Ok(Some(linked))
    }

    /// Whether this worktree still points at its records. If not, git would work on a repository above it.
    pub fn is_still_linked(&self) -> bool {
        self.record_of(&self.git.top).as_ref() == Some(&self.git.git_dir)
    }

    /// Mends the link from a worktree whose repository has moved. It is `None` if that did not help.
    pub fn repair(&self, top: &Path) -> Result<Option<Git>> {
        // A worktree that git can open belongs to another repository, such as the original of a copy.
        if !top.join(".git").is_file() || self.git.at(top).locate()?.is_ok() {
            return Ok(None);
        }
        let _mended =
            self.git
                .try_run(&["worktree".as_ref(), "repair".as_ref(), top.as_os_str()])?;
        self.open(top)
    }

    /// Checks `commit` out at `path`, detached, in place of whatever is there.
    ///
    /// A copy of every task in every task's worktree would grow with the square of their number. So where there are
    /// many, their files are left out as a sparse checkout leaves them out, unless `has_all_tasks`.
    pub fn add(&self, path: &Path, commit: &CommitId, has_all_tasks: bool) -> Result<Git> {
        files::remove(path)?;
        // Twice, to take over a path that git still has a record of, even a locked one.
        let add = [
            "worktree",
            "add",
            "-q",
            "-f",
            "-f",
            "--detach",
            "--no-checkout",
        ]
        .map(OsStr::new);
        let lock = self.lock_records()?;
        self.git
            .run(&[&add[..], &[path.as_os_str(), commit.as_ref()]].concat())?;
        drop(lock);
        let linked = self.open(path)?;
        let linked = linked.ok_or_else(|| {
            Error::environment(format!("git made no worktree at {}", path.display()))
        })?;
        files::write_log(
            &linked.git_dir.join(MADE_FROM),
            &self.git.top.to_string_lossy(),
        )?;
        // git-crypt looks for its keys in each worktree's own record.
        let keys = self.git.common_dir.join("git-crypt");
        if keys.is_dir() {
            std::os::unix::fs::symlink(&keys, linked.git_dir.join("git-crypt"))
                .doing("link to", &keys)?;
        }
        let patterns = linked.git_dir.join("info/sparse-checkout");
        // Git has copied those of the user's sparse checkout. A gate has to see all that will be delivered.
        files::remove(&patterns)?;
        if !has_all_tasks
            && self
                .git
                .query(&["config", "--get-regexp", r"^core\.sparse"])?
                .is_none()
            && self.git.dir().join(TASKS).is_dir()
            && self.count_tasks(&self.git.trees().of(commit)?)? > FEW_TASKS
        {
            let tasks = format!("/{}{TASKS}", globset::escape(&self.git.prefix));
            // A task's worktree is named after it.
            let own = globset::escape(&files::name(path));
            files::write_log(&patterns, &format!("/*\n!{tasks}/*/\n{tasks}/{own}/\n"))?;
            files::write_log(&linked.git_dir.join(LEAVES_OUT_TASKS), "")?;
        }
        linked.worktrees().check_out_files(commit)?;
        Ok(linked)
    }

    /// Whether this checkout lacks some of its files, for patterns that are not ours.
    pub fn is_sparse(&self) -> Result<bool> {
        let record = &self.git.git_dir;
        Ok(record.join("info/sparse-checkout").exists()
            && !record.join(LEAVES_OUT_TASKS).exists()
            && self.git.is_set_to_be_sparse()?)
    }

    /// Counts the tasks in `tree`, archived ones too.
    fn count_tasks(&self, tree: &TreeId) -> Result<usize> {
        let files = self.git.trees().files_below(tree, TASKS)?;
        Ok(files
            .iter()
            .filter(|(path, _)| path.ends_with("/task.json"))
            .count())
    }

    /// Puts one of our detached worktrees on `commit`, whatever was done to its tracked files.
    pub fn switch_to(&self, commit: &CommitId) -> Result<()> {
        let git = self.git;
        let before = git.trees().of_head()?;
        git.run(&["update-ref", "--no-deref", "HEAD", commit])?;
        self.check_out_files(commit)?;
        let tree = git.trees().of(commit)?;
        let paths = git
            .trees()
            .changed_paths(before.as_ref().unwrap_or(&tree), &tree)?;
        // Git leaves a file alone whose content is the same, though it would now have other line ends.
        if paths.iter().any(|path| path.ends_with(".gitattributes")) {
            files::remove(&git.git_dir.join("index"))?;
            self.check_out_files(commit)?;
        }
        Ok(())
    }

    fn check_out_files(&self, commit: &CommitId) -> Result<()> {
        self.check_out_tree(&self.git.trees().of(commit)?)?;
        if self.git.top.join(".gitmodules").is_file() {
            let users = files::read_text(&self.git.git_dir.join(MADE_FROM))?;
            check_out_submodules(self.git, users.as_deref().map(Path::new))?;
            self.git.run(&[
                "submodule",
                "foreach",
                "-q",
                "--recursive",
                "git clean -qffdx",
            ])?;
        }
        files::create_dir(&self.git.dir())
    }

    /// Makes the index and the files those of `tree`; HEAD stays.
    pub fn check_out_tree(&self, tree: &TreeId) -> Result<()> {
        let mut git = self.git.clone();
        if self.git.git_dir.join(LEAVES_OUT_TASKS).exists() {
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

    /// Removes the lock files that git leaves in one of our worktrees when it is killed.
    pub fn clear_stale_locks(&self) -> Result<()> {
        for path in files::list(&self.git.git_dir) {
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
        self.git.history().set_ref(&name, commit)?;
        self.git.run(&["symbolic-ref", "HEAD", &name]).map(drop)
    }

    /// The folders of the submodules that have commits which are on no remote. Those commits go with the worktree.
    pub fn submodules_with_own_commits(&self) -> Result<Vec<PathBuf>> {
        if !self.git.top.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let script =
            r#"[ -z "$(git rev-list -n1 --all --not --remotes --tags)" ] || printf '%s\0' "$PWD""#;
        let listing = self
            .git
            .bytes(&["submodule", "foreach", "-q", "--recursive", script], None)?;
        let folder = |path| PathBuf::from(String::from_utf8_lossy(path).into_owned());
        Ok(records(&listing).map(folder).collect())
    }

    /// Copies those commits into the repository itself, below `refs`.
    pub fn keep_submodule_commits(&self, refs: &str) -> Result<()> {
        for (folder, number) in self.submodules_with_own_commits()?.iter().zip(1..) {
            let head = format!("+HEAD:{refs}/{number}/head");
            let branches = format!("+refs/heads/*:{refs}/{number}/branches/*");
            let what = ["--", &folder.to_string_lossy(), &head, &branches];
            self.git.run(&[&QUIET_FETCH[..], &what].concat())?;
        }
        Ok(())
    }
}

/// Checks out the submodules of `git`, apart from those that the checkout at `users` has left empty. Such a one may be
/// huge, or closed to this user.
fn check_out_submodules(git: &Git, users: Option<&Path>) -> Result<()> {
    let index = git.bytes(&["ls-files", "-z", "--stage"], None)?;
    for entry in records(&index).filter(|entry| entry.starts_with(b"160000 ")) {
        let entry = String::from_utf8_lossy(entry);
        let path = entry.split_once('\t').map_or("", |(_, path)| path);
        let theirs = users.map(|users| users.join(path));
        if theirs
            .as_ref()
            .is_some_and(|theirs| theirs.is_dir() && !theirs.join(".git").exists())
        {
            continue;
        }
        git.run(&[
            "submodule",
            "update",
            "--init",
            "--force",
            "--",
            &format!(":(literal){path}"),
        ])?;
        let folder = git.top.join(path);
        if folder.join(".gitmodules").is_file() {
            check_out_submodules(
                &Git::open(&folder)?.with_control(git.control()),
                theirs.as_deref(),
            )?;
        }
    }
    Ok(())
}
