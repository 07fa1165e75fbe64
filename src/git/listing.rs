//! One walk of git's through a workspace: how its files differ from the index.

use std::collections::BTreeSet;

use super::CommitId;
use super::command::{Git, records};
use super::index::PrivateIndex;
use super::workspace::Workspace;
use crate::error::Result;

/// Each flag overrides a setting that could hide a change.
const STATUS: [&str; 10] = [
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--show-stash",
    "--no-ahead-behind",
    "--no-renames",
    "--untracked-files=all",
    "--ignored=matching",
    "--ignore-submodules=none",
];

/// Paths are from the top of the checkout.
#[derive(Debug, Clone, Default)]
pub(super) struct Listing {
    /// `None` before the first commit, or when the branch was deleted.
    pub commit: Option<CommitId>,
    pub branch: Option<String>,
    pub has_stash: bool,
    /// Where the index differs from that commit.
    pub staged: Vec<Vec<u8>>,
    /// Where the files differ from the index.
    pub changed: BTreeSet<Vec<u8>>,
    pub untracked: BTreeSet<Vec<u8>>,
    pub ignored: Vec<Vec<u8>>,
    /// Untracked repositories inside this one.
    pub repositories: Vec<Vec<u8>>,
    pub dirty_submodules: Vec<Vec<u8>>,
    pub hidden: Hidden,
}

/// Index entries whose flags make git overlook edits that a gate would still see.
#[derive(Debug, Clone, Default)]
pub(super) struct Hidden {
    assumed_unchanged: Vec<Vec<u8>>,
    skipped: Vec<Vec<u8>>,
}

impl Workspace {
    pub(super) fn list(&self) -> Result<Listing> {
        self.list_with(&self.git)
    }

    /// `git` is this checkout's own, perhaps with more variables.
    pub(super) fn list_with(&self, git: &Git) -> Result<Listing> {
        let hidden = self.hidden()?;
        let index = (!hidden.is_empty())
            .then(|| hidden.revealed(&self.git))
            .transpose()?;
        let git = index.as_ref().map_or(git, |index| &index.git);
        let mut listing = Listing {
            hidden,
            ..Listing::default()
        };
        for record in records(&git.bytes(&STATUS, None)?) {
            listing.add(record);
        }
        listing.changed.retain(|path| !self.is_held(path));
        listing.untracked.retain(|path| !self.is_held(path));
        Ok(listing)
    }

    fn hidden(&self) -> Result<Hidden> {
        let mut hidden = Hidden::default();
        for record in records(&self.git.bytes(&["ls-files", "-z", "-v"], None)?) {
            let [tag, b' ', path @ ..] = record else {
                continue;
            };
            if self.is_held(path) {
                continue;
            }
            if tag.is_ascii_lowercase() {
                hidden.assumed_unchanged.push(path.to_vec());
            }
            if tag.eq_ignore_ascii_case(&b'S') {
                hidden.skipped.push(path.to_vec());
            }
        }
        // In a sparse checkout, git itself clears that flag from a file that is there.
        if !hidden.skipped.is_empty() && self.git.is_set_to_be_sparse()? {
            hidden.skipped.clear();
        }
        Ok(hidden)
    }
}

impl Hidden {
    fn is_empty(&self) -> bool {
        self.assumed_unchanged.is_empty() && self.skipped.is_empty()
    }

    /// A copy of the real index without those flags.
    pub fn revealed(&self, git: &Git) -> Result<PrivateIndex> {
        let index = PrivateIndex::seeded(git)?;
        let git = &index.git;
        git.update_index(&["--no-assume-unchanged"], &self.assumed_unchanged)?;
        git.update_index(&["--no-skip-worktree"], &self.skipped)?;
        Ok(index)
    }
}

impl Listing {
    /// Takes in one record of `git status --porcelain=v2`.
    fn add(&mut self, record: &[u8]) {
        let after = |fields: usize| {
            record
                .splitn(fields + 1, |byte| *byte == b' ')
                .nth(fields)
                .unwrap_or_default()
                .to_vec()
        };
        let header = |none: &str| {
            String::from_utf8(after(2))
                .ok()
                .filter(|value| value != none)
        };
        match record {
            _ if record.starts_with(b"# branch.oid ") => {
                self.commit = header("(initial)").map(CommitId::from)
            }
            _ if record.starts_with(b"# branch.head ") => self.branch = header("(detached)"),
            _ if record.starts_with(b"# stash ") => self.has_stash = true,
            [b'?', .., b'/'] => self.repositories.push(after(1)),
            [b'?', ..] => drop(self.untracked.insert(after(1))),
            [b'!', ..] => self.ignored.push(after(1)),
            [
                kind @ (b'1' | b'u'),
                _,
                in_index,
                in_files,
                _,
                _,
                _,
                has_edits,
                has_new_files,
                ..,
            ] => {
                let path = after(if *kind == b'1' { 8 } else { 10 });
                if *in_index != b'.' {
                    self.staged.push(path.clone());
                }
                if *has_edits == b'M' || *has_new_files == b'U' {
                    self.dirty_submodules.push(path.clone());
                }
                if *in_files != b'.' {
                    self.changed.insert(path);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_path_comes_back_from_its_record_byte_for_byte() {
        crate::property::check(proptest::collection::vec(1..=255u8, 0..20), |name| {
            let path = [&name[..], b"x"].concat();
            let mut listing = super::Listing::default();
            for start in [
                "? ",
                "! ",
                "1 MM N... 100644 100644 100644 aa bb ",
                "u UU N... 1 2 3 4 aa bb cc ",
            ] {
                listing.add(&[start.as_bytes(), &path].concat());
            }
            assert_eq!(listing.staged, [&path[..]; 2]);
            assert_eq!(
                [
                    Vec::from_iter(listing.untracked),
                    Vec::from_iter(listing.changed),
                    listing.ignored
                ],
                [[&path[..]]; 3]
            );
        });
    }
}
