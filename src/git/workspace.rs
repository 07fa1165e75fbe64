//! A checkout in which agents and gates work, and which of its paths are part of a change.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::TreeId;
use super::command::Git;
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

/// A checkout, with the tree that its change began on and the folder that keeps its results.
#[derive(Clone)]
pub struct Workspace {
    pub git: Git,
    /// The tree that changes are measured from. `None` only in a repository with no commits.
    pub point: Option<TreeId>,
    /// Holds what is known about this checkout: its by-products and gate results.
    pub evidence: PathBuf,
    /// What was brought in from the user's checkout, from the project's directory.
    pub local: Vec<String>,
    /// Paths, from the top, that stay as `point` has them.
    pub(super) held: Vec<String>,
}

impl Workspace {
    /// `local` names more paths, from the project's directory, that are never part of the change.
    pub fn new(git: Git, point: Option<TreeId>, local: &[String], runtime: &Path) -> Self {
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
            local: local.to_vec(),
            held,
        }
    }

    /// A checkout whose changes are measured from its HEAD.
    pub fn at_head(git: Git, runtime: &Path) -> crate::error::Result<Self> {
        let point = git.trees().of_head()?;
        Ok(Self::new(git, point, &[], runtime))
    }

    pub fn evidence_dir(runtime: &Path, top: &Path) -> PathBuf {
        runtime
            .join("gates")
            .join(&text::digest([top.as_os_str().as_bytes()])[..16])
    }

    /// Whether `path`, from the top, is never part of a change.
    pub fn is_held(&self, path: &[u8]) -> bool {
        let is_below =
            |held: &String| matches!(path.strip_prefix(held.as_bytes()), Some([] | [b'/', ..]));
        self.held.iter().any(is_below)
    }
}
