//! Which checkout of the repository a path is in.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::gate::artifacts::is_dependency_folder;
use crate::git::Git;
use crate::project::normalize;

pub struct Checkouts {
    /// The top of the workspace.
    pub own: PathBuf,
    /// The folder of all our worktrees, if the workspace is one of them. Each folder in it is a checkout.
    pub ours: Option<PathBuf>,
    /// The tops of the user's checkout and of every worktree elsewhere.
    pub others: Vec<PathBuf>,
}

impl Checkouts {
    /// `home` is the project's directory in the user's checkout, whose repository may lie elsewhere, as a submodule's does.
    pub fn around(git: &Git, home: &Path) -> Result<Self> {
        let ours = git
            .top
            .parent()
            .filter(|folder| is_worktrees_folder(folder) && !home.starts_with(folder));
        let tops = git.worktrees().list()?.into_iter().map(|(top, _)| top);
        let mut others: Vec<PathBuf> = tops.filter(|top| top.parent() != ours).collect();
        let depth = Path::new(&git.prefix).components().count();
        others.extend(home.ancestors().nth(depth).map(Path::to_owned));
        others.sort();
        others.dedup();
        others.retain(|top| *top != git.top);
        Ok(Self {
            own: git.top.clone(),
            ours: ours.map(Path::to_owned),
            others,
        })
    }

    /// Where the workspace has what another checkout has at `path`.
    pub fn relocated(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        let path = real(path);
        let is_ours = |folder: &&Path| {
            folder
                .parent()
                .is_some_and(|parent| Some(parent) == self.ours.as_deref())
        };
        let sibling = path.ancestors().find(is_ours).map(Path::to_owned);
        // One checkout may lie inside another.
        let holders = self
            .others
            .iter()
            .chain([&self.own])
            .chain(&sibling)
            .filter(|top| path.starts_with(top));
        let top = holders.max_by_key(|top| top.as_os_str().len())?;
        if *top == self.own {
            return None;
        }
        Some(
            self.own
                .join(path.strip_prefix(top).ok()?)
                .components()
                .collect(),
        )
    }

    /// Relocates the project's own code, and not for dependencies that are installed in that checkout.
    pub fn relocated_code(&self, path: &Path) -> Option<PathBuf> {
        let own = self.relocated(path)?;
        let depth = own.strip_prefix(&self.own).ok()?.components().count();
        (!real(path).ancestors().take(depth).any(is_dependency_folder)).then_some(own)
    }

    /// A folder of another checkout's code that `command` names in full.
    pub fn folder_named_in(&self, command: &str) -> Option<PathBuf> {
        let words = shlex::split(command).unwrap_or_default();
        let mut paths = words
            .iter()
            .flat_map(|word| word.split(['=', ':', ';', '(', ')']))
            .map(Path::new);
        let is_code = |path: &&Path| self.relocated_code(path).is_some_and(|own| own.is_dir());
        paths.find(is_code).map(Path::to_owned)
    }
}

/// It has the ignore file that we write there.
fn is_worktrees_folder(folder: &Path) -> bool {
    std::fs::read(folder.join(".gitignore")).is_ok_and(|rules| rules == b"*\n")
}

/// `path` with its links followed, as far as it exists.
fn real(path: &Path) -> PathBuf {
    for known in path.ancestors() {
        if let (Ok(real), Ok(rest)) = (known.canonicalize(), path.strip_prefix(known)) {
            return normalize(&real.join(rest));
        }
    }
    path.to_owned()
}
