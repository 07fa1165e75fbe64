//! A project's `.trellis/` directory and the formats in it.
//!
//! People and other tools edit these files too, so they are read leniently, and a rewrite of `task.json` keeps what it
//! does not change. Our own processes take the bookkeeping lock before they change a task or a journal.
//!
//! It relies on `files` for each read and write.

pub mod backup;
pub mod create;
pub mod criteria;
pub mod documents;
mod family;
pub mod journal;
pub mod ledger;
pub mod manifest;
mod sessions;
mod task;
mod tasks;
pub mod workflow;

use std::path::{Component, Path, PathBuf};

use crate::error::{Doing, Error, Result};
use crate::files;
use crate::git::Git;
pub use sessions::{ContextKey, Current};
pub use task::{Kinship, Lifecycle, MIRRORED_FIELDS, Task};

pub const SPEC: &str = ".trellis/spec";

/// In a task's worktree, names the checkout that the worktree was made from.
const HOME_POINTER: &str = ".trellis/.runtime/home";

/// A directory with a `.trellis` in it, and the place from which the command was given.
#[derive(Debug, Clone)]
pub struct Project {
    /// The directory that holds `.trellis/`. Manifests, context and configuration come from here.
    pub root: PathBuf,
    /// The same directory in the checkout where the command was started. It differs inside a task's worktree.
    pub here: PathBuf,
    /// Where results are kept, for a project that has no `.trellis/` and is to get none.
    guest_runtime: Option<PathBuf>,
}

impl Project {
    pub fn at(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            here: root.to_owned(),
            guest_runtime: None,
        }
    }

    /// The project around `start`. With none, its repository is one in which nothing is written outside git's own folder.
    pub fn open_or_visit(start: &Path) -> Result<Self> {
        let visit = |git: Git| Self {
            guest_runtime: Some(git.common_dir.join("trellis/runtime")),
            ..Self::at(&git.dir())
        };
        // Git leaves our ignored folder behind when it checks out a branch that has no `.trellis`.
        let is_set_up = |project: &Self| {
            crate::files::list(&project.here.join(".trellis"))
                .iter()
                .any(|entry| !entry.ends_with(".runtime"))
        };
        Self::find(start)
            .filter(is_set_up)
            .map_or_else(|| Git::open(start).map(visit), Ok)
    }

    pub fn is_visited(&self) -> bool {
        self.guest_runtime.is_some()
    }

    /// The project around `start`, if there is one.
    pub fn find(start: &Path) -> Option<Self> {
        let start = start.canonicalize().ok()?;
        let here = start
            .ancestors()
            .find(|dir| dir.join(".trellis").is_dir())?;
        let home = std::fs::read_to_string(here.join(HOME_POINTER))
            .ok()
            .map(PathBuf::from);
        let root = home
            .filter(|home| home.join(".trellis").is_dir())
            .unwrap_or_else(|| here.to_owned());
        Some(Self {
            here: here.to_owned(),
            ..Self::at(&root)
        })
    }

    /// The project around `start`. In a worktree that lies inside the project's checkout, as an interactive agent's
    /// does, the tasks are those of that checkout and the code is that of the worktree.
    pub fn find_from_nested(start: &Path, key: Option<&ContextKey>) -> Option<Self> {
        let found = Self::find(start)?;
        let start = start.canonicalize().ok()?;
        let Some(top) = checkout_around(&start).filter(|top| top.join(".git").is_file()) else {
            return Some(found);
        };
        let has_own_task = || !matches!(found.current(key), Current::None);
        if found.root != found.here || (found.root.starts_with(top) && has_own_task()) {
            return Some(found);
        }
        let Some(outer) = top.parent().and_then(Self::find) else {
            return Some(found);
        };
        let link = std::fs::read_to_string(top.join(".git")).unwrap_or_default();
        let record = Path::new(link.trim_end());
        let is_worktree = record
            .parent()
            .is_some_and(|parent| parent.ends_with("worktrees"));
        match outer.root.strip_prefix(outer.repository_top()) {
            Ok(prefix) if is_worktree => Some(Self {
                here: top.join(prefix).components().collect(),
                ..outer.clone()
            }),
            _ => Some(found),
        }
    }

    pub fn open(start: &Path) -> Result<Self> {
        let start = start.canonicalize().doing("open", start)?;
        Self::find(&start).ok_or_else(|| {
            Error::input(format!(
                "there is no .trellis directory in {} or above it",
                start.display()
            ))
            .remedy("start with `trellis task create \"A title\"`")
        })
    }

    /// The project around `start`, or a new one at the top of its repository.
    pub fn open_or_begin(start: &Path) -> Result<Self> {
        let begin = || Ok(Self::at(&Git::open(start)?.top));
        Self::find(start).map_or_else(begin, Ok)
    }

    /// Makes commands that start in `worktree` act on this project.
    pub fn claim(&self, worktree: &Path) -> Result<()> {
        Self::at(worktree).create_runtime()?;
        files::write(
            &worktree.join(HOME_POINTER),
            self.root.as_os_str().as_encoded_bytes(),
        )
    }

    /// A path below `.trellis/`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(".trellis").join(name)
    }

    pub fn runtime(&self) -> PathBuf {
        self.guest_runtime
            .clone()
            .unwrap_or_else(|| self.path(".runtime"))
    }

    /// Holds a folder for each task that the controller knows anything about.
    pub fn states_dir(&self) -> PathBuf {
        self.runtime().join("reconcile")
    }

    /// Creates the runtime directory, which ignores itself in git.
    pub fn create_runtime(&self) -> Result<PathBuf> {
        let ignore = self.runtime().join(".gitignore");
        if !ignore.exists() {
            files::write(&ignore, "*\n")?;
        }
        Ok(self.runtime())
    }

    /// Serialises changes to task and workspace files among our own processes.
    pub fn lock_bookkeeping(&self) -> Result<std::fs::File> {
        files::lock(&self.create_runtime()?.join("bookkeeping.lock"))
    }

    /// `path` as people should see it: from the root if it lies below.
    pub fn show(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    }

    pub fn developer(&self) -> Option<String> {
        let text = files::read_text(&self.path(".developer")).ok()??;
        text.lines()
            .find_map(|line| Some(line.trim().strip_prefix("name=")?.trim().to_owned()))
            .filter(|n| !n.is_empty())
    }

    /// Whether `path`, with links followed, lies outside the repository's files.
    pub fn leads_outside(&self, path: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| normalize(path));
        // `.trellis` may itself be a link, to a folder that is kept outside the repository.
        let own = self.root.join(".trellis");
        if own.is_symlink()
            && let Ok(own) = own.canonicalize()
            && !self.root.starts_with(&own)
            && own.join("tasks").is_dir()
            && real.starts_with(&own)
        {
            return false;
        }
        real.strip_prefix(self.repository_top())
            .ok()
            .is_none_or(|within| within.starts_with(".git"))
    }

    /// The top of the repository, found without running git.
    pub fn repository_top(&self) -> &Path {
        checkout_around(&self.root).unwrap_or(&self.root)
    }
}

/// The top of the innermost checkout that holds `path`.
fn checkout_around(path: &Path) -> Option<&Path> {
    path.ancestors().find(|dir| dir.join(".git").exists())
}

/// `path` with `.` and `..` worked out, without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}
