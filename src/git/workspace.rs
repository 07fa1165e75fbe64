//! A checkout in which agents and gates work, and which of its paths are part of a change.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::by_products::changed_at;
use super::{Git, Scan};
use crate::error::Result;
use crate::text;

/// Kept as the branch point has them, so that branches never conflict over bookkeeping.
const BOOKKEEPING: [&str; 6] = [
    ".trellis/tasks",
    ".trellis/workspace",
    ".trellis/.runtime",
    ".trellis/.developer",
    ".trellis/.current-task",
    ".trellis/.ralph-state.json",
];

#[derive(Debug, Clone)]
pub struct Workspace {
    pub git: Git,
    /// The commit that changes are measured from. `None` only in a repository with no commits.
    pub point: Option<String>,
    /// Holds what is known about this checkout: its last fingerprint, by-products and gate results.
    pub evidence: PathBuf,
    /// Paths, from the top, that stay as `point` has them.
    pub(super) held: Vec<String>,
}

impl Workspace {
    /// `local` names more paths, from the project's directory, that are never part of the change.
    pub fn new(git: Git, point: Option<String>, local: &[String], runtime: &Path) -> Self {
        let paths = BOOKKEEPING
            .into_iter()
            .chain(local.iter().map(String::as_str));
        let held = paths
            .map(|path| format!("{}{}", git.prefix, path.trim_end_matches('/')))
            .collect();
        Self {
            evidence: Self::evidence_dir(runtime, &git.top),
            git,
            point,
            held,
        }
    }

    pub fn evidence_dir(runtime: &Path, top: &Path) -> PathBuf {
        runtime
            .join("gates")
            .join(&text::digest([top.as_os_str().as_bytes()])[..16])
    }

    /// Adds the change's new files to the real index, for gates that ask git which files there are.
    pub fn stage_new_files(&self, scan: &Scan) -> Result<()> {
        self.git.update_index(
            &["--add", "--remove", "--replace"],
            scan.listing.untracked.difference(&scan.by_products),
        )
    }

    /// Whether a git-ignored file has changed since `moment`. No fingerprint shows that, yet it can mend a gate.
    pub fn ignored_files_changed(&self, scan: &Scan, moment: SystemTime) -> bool {
        let roots = scan
            .listing
            .ignored
            .iter()
            .filter(|path| !self.is_held(path) && !path.ends_with(b".trellis/"));
        let mut entries = roots
            .flat_map(|path| walkdir::WalkDir::new(self.absolute(path)))
            .flatten();
        entries.any(|entry| {
            entry
                .path()
                .symlink_metadata()
                .is_ok_and(|metadata| changed_at(&metadata) >= moment)
        })
    }

    pub(super) fn is_held(&self, path: &[u8]) -> bool {
        let is_below =
            |held: &String| matches!(path.strip_prefix(held.as_bytes()), Some([] | [b'/', ..]));
        self.held.iter().any(is_below)
    }

    pub(super) fn absolute(&self, path: &[u8]) -> PathBuf {
        self.git.top.join(OsStr::from_bytes(path))
    }
}
