//! The fingerprint of a workspace: the id of the tree that committing it would give.
//!
//! It is built in a private index, so the real one is never written. Bookkeeping and by-products are no part of it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::by_products::ByProducts;
use super::history::Head;
use super::index::PrivateIndex;
use super::listing::Listing;
use super::workspace::Workspace;
use super::{TreeId, names};
use crate::error::Result;

/// A workspace at one moment.
#[derive(Debug, Clone)]
pub struct Scan {
    /// The fingerprint.
    pub tree: TreeId,
    pub head: Option<Head>,
    listing: Listing,
    by_products: BTreeSet<Vec<u8>>,
}

impl Workspace {
    pub fn fingerprint(&self) -> Result<TreeId> {
        Ok(self.scan()?.tree)
    }

    pub fn scan(&self) -> Result<Scan> {
        self.scan_of(self.list()?)
    }

    /// For a worktree of our own. Until its index is refreshed, git reads every file that is as new as the index.
    pub fn scan_and_refresh(&self) -> Result<Scan> {
        // This lets git store the file times that it has looked up.
        self.scan_of(self.list_with(&self.git.with_env("GIT_OPTIONAL_LOCKS", "1"))?)
    }

    /// Runs `work`, and takes the untracked files that it creates for by-products.
    pub fn with_by_products<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Scan)> {
        ByProducts::begin(self, &self.list()?)?;
        let outcome = work();
        // This is done after an interruption too.
        let finishing = Self {
            git: self.git.with_control(&self.git.control.unstoppable()),
            ..self.clone()
        };
        let after = finishing.list()?;
        ByProducts::end(self, &after)?;
        Ok((outcome?, self.scan_of(after)?))
    }

    /// Keeps what has been written to these tracked files out of the change, until something writes to them again.
    pub fn leave_out(&self, paths: &[String]) -> Result<Scan> {
        ByProducts::add(self, paths)?;
        self.scan()
    }

    /// Makes these by-products part of the change.
    pub fn take_in(&self, paths: &[String]) -> Result<Scan> {
        ByProducts::remove(self, paths)?;
        self.scan()
    }

    /// Adds the change's new files to the real index, for gates that ask git which files there are.
    pub fn stage_new_files(&self, scan: &Scan) -> Result<()> {
        self.git
            .stage(scan.listing.untracked.difference(&scan.by_products))
    }

    fn scan_of(&self, listing: Listing) -> Result<Scan> {
        let head = match &listing.commit {
            Some(commit) => Some(Head {
                commit: commit.clone(),
                tree: self.git.trees().of(commit)?,
                branch: listing.branch.clone(),
            }),
            None => None,
        };
        let mut by_products = ByProducts::of(self, &listing).unchanged(self);
        let new = listing.untracked.iter().chain(&listing.staged);
        by_products.extend(new.filter(|path| is_cache(path)).cloned());
        let paths: Vec<&Vec<u8>> = listing
            .changed
            .iter()
            .chain(&listing.untracked)
            .filter(|path| !by_products.contains(*path))
            .collect();
        let restored = self.to_restore(&listing, head.as_ref(), &by_products)?;
        let tree = match &head {
            Some(head) if paths.is_empty() && restored.is_empty() && listing.staged.is_empty() => {
                head.tree.clone()
            }
            _ => self.tree_of(&listing, paths, &restored)?,
        };
        Ok(Scan {
            tree,
            head,
            listing,
            by_products,
        })
    }

    /// The index, with `paths` as the files have them and `restored` as the branch point has them.
    fn tree_of(
        &self,
        listing: &Listing,
        paths: Vec<&Vec<u8>>,
        restored: &[String],
    ) -> Result<TreeId> {
        let index = listing.hidden.revealed(&self.git)?;
        index.git.stage(paths)?;
        if let Some(point) = &self.point
            && !restored.is_empty()
        {
            index.take_from(point, restored)?;
        }
        index.write_tree()
    }

    /// The paths that have to be put back as the branch point has them, if the index may have them otherwise.
    fn to_restore(
        &self,
        listing: &Listing,
        head: Option<&Head>,
        by_products: &BTreeSet<Vec<u8>>,
    ) -> Result<Vec<String>> {
        let committed = match (&self.point, head) {
            (Some(point), Some(head)) => self.git.trees().changes(point, &head.tree)?,
            _ => Vec::new(),
        };
        let mut moved = committed
            .iter()
            .map(|change| change.path.as_bytes())
            .chain(listing.staged.iter().map(Vec::as_slice));
        let mut restored = Vec::new();
        if head.is_none() || moved.any(|path| self.is_held(path)) {
            restored.clone_from(&self.held);
        }
        // An agent's `git add -A` does not make a by-product part of the change.
        restored.extend(
            by_products
                .difference(&listing.untracked)
                .map(|path| names::text(path)),
        );
        Ok(restored)
    }
}

impl Scan {
    /// The files and whole folders that git ignores, from the top.
    pub fn ignored(&self) -> impl Iterator<Item = &Path> {
        self.listing
            .ignored
            .iter()
            .map(|path| Path::new(OsStr::from_bytes(path)))
    }

    /// The folders with this `name` that hold files which git does not track, from the top. One inside a folder that git
    /// ignores as a whole is not seen.
    pub fn untracked_folders_named(&self, name: &str) -> BTreeSet<&Path> {
        let untracked = self
            .listing
            .untracked
            .iter()
            .map(|path| Path::new(OsStr::from_bytes(path)));
        self.ignored()
            .chain(untracked)
            .filter_map(|path| path.ancestors().find(|folder| folder.ends_with(name)))
            .collect()
    }

    /// A changed file that a checkout would give other bytes or another mode than `workspace` has, as git does with line
    /// ends and filters.
    pub fn first_to_differ_in_a_checkout(&self, workspace: &Workspace) -> Result<Option<String>> {
        let git = &workspace.git;
        let mut changes = git
            .trees()
            .differences(workspace.point.as_ref().unwrap_or(&self.tree), &self.tree)?;
        changes.retain(|file| file.new.as_ref().is_some_and(|entry| entry.is_file()));
        let paths = Vec::from_iter(changes.into_iter().map(|file| file.change.path));
        if paths.is_empty() {
            return Ok(None);
        }
        let index = PrivateIndex::empty(git)?;
        index.take_from(&self.tree, &paths)?;
        let copies = index.check_out()?;
        let read = |top: &Path, path: &str| {
            let path = top.join(OsStr::from_bytes(&names::bytes(path)));
            Some((
                path.metadata().ok()?.mode() & 0o100,
                std::fs::read(path).ok()?,
            ))
        };
        Ok(paths
            .into_iter()
            .find(|path| read(&copies, path) != read(&git.top, path)))
    }

    pub fn has_stash(&self) -> bool {
        self.listing.has_stash
    }

    pub fn has_dirty_submodules(&self) -> bool {
        !self.listing.dirty_submodules.is_empty()
    }

    pub fn staged(&self) -> impl Iterator<Item = String> {
        self.listing.staged.iter().map(|path| names::text(path))
    }

    /// Work that lies in other repositories below this one.
    pub fn unrecorded_repositories(&self) -> impl Iterator<Item = String> {
        self.listing
            .repositories
            .iter()
            .chain(&self.listing.dirty_submodules)
            .map(|path| names::text(path))
    }

    /// What the gates could see and no commit will hold, git-ignored files aside.
    pub fn left_out(&self) -> Vec<String> {
        self.by_products
            .iter()
            .filter(|path| !is_cache(path))
            .map(|path| names::text(path))
            .chain(self.unrecorded_repositories())
            .collect()
    }
}

/// Tools write these whenever an agent runs the tests, and they are never anybody's work.
fn is_cache(path: &[u8]) -> bool {
    let names = [
        "__pycache__",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".nyc_output",
        ".DS_Store",
    ];
    let mut parts = path.split(|byte| *byte == b'/');
    parts.any(|part| names.iter().any(|name| name.as_bytes() == part))
}
