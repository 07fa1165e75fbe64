//! The fingerprint of a workspace: the id of the tree that committing it would give.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::by_products::{ByProducts, Mark};
use super::listing::Listing;
use super::{Head, Workspace};
use crate::error::Result;
use crate::{files, text};

/// For this long a scan may stand in for another, if nothing of ours has touched the files since.
const RECENT: Duration = Duration::from_millis(250);

/// A workspace at one moment.
#[derive(Debug, Clone)]
pub struct Scan {
    /// The fingerprint.
    pub tree: String,
    pub head: Option<Head>,
    pub(super) listing: Listing,
    pub(super) by_products: BTreeSet<Vec<u8>>,
    taken: Instant,
}

/// The last fingerprint, under a digest of all that it was built from. Building one rewrites a whole index.
#[derive(Serialize, Deserialize)]
struct Memo {
    ingredients: String,
    tree: String,
}

impl Workspace {
    pub fn fingerprint(&self) -> Result<String> {
        Ok(self.scan()?.tree)
    }

    pub fn scan(&self) -> Result<Scan> {
        self.scan_of(self.list()?)
    }

    /// For a worktree of our own. Until its index is refreshed, git reads every file that is as new as the index.
    pub fn scan_and_refresh(&self) -> Result<Scan> {
        self.scan_of(self.list_and_refresh()?)
    }

    pub(super) fn scan_of(&self, listing: Listing) -> Result<Scan> {
        let by_products = ByProducts::of(self, &listing).unchanged(self);
        let paths: Vec<&Vec<u8>> = listing
            .changed
            .iter()
            .chain(&listing.untracked)
            .filter(|path| !by_products.contains(*path))
            .collect();
        let restored = self.to_restore(&listing, &by_products)?;
        let (ingredients, memo_file) = (
            self.ingredients(&paths, &restored),
            self.evidence.join("fingerprint.json"),
        );
        // `git gc` may have pruned the tree.
        let is_valid = |memo: &Memo| {
            Some(&memo.ingredients) == ingredients.as_ref() && self.git.tree_of(&memo.tree).is_ok()
        };
        let tree = match files::read_cache(&memo_file).filter(is_valid) {
            Some(memo) => memo.tree,
            None => {
                let index = listing.hidden.revealed(&self.git)?;
                index
                    .git
                    .update_index(&["--add", "--remove", "--replace"], paths)?;
                self.point
                    .iter()
                    .filter(|_| !restored.is_empty())
                    .try_for_each(|point| index.take_from(point, &restored))?;
                let tree = index.write_tree()?;
                let _ = ingredients.map(|ingredients| {
                    files::write_cache(
                        &memo_file,
                        &Memo {
                            ingredients,
                            tree: tree.clone(),
                        },
                    )
                });
                tree
            }
        };
        let head = |commit: &String| -> Result<Head> {
            Ok(Head {
                commit: commit.clone(),
                tree: self.git.tree_of(commit)?,
                branch: listing.branch.clone(),
            })
        };
        Ok(Scan {
            tree,
            head: listing.commit.as_ref().map(head).transpose()?,
            listing,
            by_products,
            taken: Instant::now(),
        })
    }

    /// The paths that have to be put back as the branch point has them, if the index may have them otherwise.
    fn to_restore(
        &self,
        listing: &Listing,
        by_products: &BTreeSet<Vec<u8>>,
    ) -> Result<Vec<String>> {
        let committed = match (&self.point, &listing.commit) {
            (Some(point), Some(commit)) if point != commit => self.git.changes(point, commit)?,
            _ => Vec::new(),
        };
        let mut moved = committed
            .iter()
            .map(|change| change.path.as_bytes())
            .chain(listing.staged.iter().map(Vec::as_slice));
        let has_moved = listing.commit.is_none() || moved.any(|path| self.is_held(path));
        // An agent's `git add -A` does not make a by-product part of the change.
        let staged = by_products
            .difference(&listing.untracked)
            .map(|path| name(path));
        Ok(self
            .held
            .iter()
            .filter(|_| has_moved)
            .cloned()
            .chain(staged)
            .collect())
    }

    /// `None` if one of `paths` is a submodule, whose commit no file time shows.
    fn ingredients(&self, paths: &[&Vec<u8>], restored: &[String]) -> Option<String> {
        let of_file = |path: &&Vec<u8>| {
            let file = self.absolute(path);
            let metadata = file.symlink_metadata().ok();
            let facts = metadata
                .as_ref()
                .map(|metadata| (metadata.ino(), metadata.len(), metadata.mode()));
            metadata
                .is_none_or(|metadata| !metadata.is_dir())
                .then(|| format!("{path:?} {facts:?} {:?}", Mark::of(&file)))
        };
        let of_files: Vec<String> = paths.iter().map(of_file).collect::<Option<_>>()?;
        Some(text::digest(
            [
                self.git.index_stamp(),
                format!("{:?} {restored:?}", self.point),
            ]
            .into_iter()
            .chain(of_files),
        ))
    }
}

impl Scan {
    pub fn is_recent(&self) -> bool {
        self.taken.elapsed() < RECENT
    }

    pub fn has_stash(&self) -> bool {
        self.listing.has_stash
    }

    pub fn has_dirty_submodules(&self) -> bool {
        !self.listing.dirty_submodules.is_empty()
    }

    pub fn staged(&self) -> impl Iterator<Item = String> {
        self.listing.staged.iter().map(|path| name(path))
    }

    /// Work that lies in other repositories below this one.
    pub fn unrecorded_repositories(&self) -> impl Iterator<Item = String> {
        self.listing
            .repositories
            .iter()
            .chain(&self.listing.dirty_submodules)
            .map(|path| name(path))
    }

    /// What the gates could see and no commit will hold, git-ignored files aside.
    pub fn left_out(&self) -> Vec<String> {
        self.by_products
            .iter()
            .map(|path| name(path))
            .chain(self.unrecorded_repositories())
            .collect()
    }
}

fn name(path: &[u8]) -> String {
    String::from_utf8_lossy(path).into_owned()
}
