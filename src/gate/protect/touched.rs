//! The protected files that a change edits.

use serde::{Deserialize, Serialize};

use super::classify::{ChangedFiles, Kind};
use super::embedded;
use crate::config::Config;
use crate::error::Result;
use crate::git::{FileChange, Git, TreeId};

/// A change to a protected file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touched {
    #[serde(flatten)]
    pub change: FileChange,
    /// A CI workflow, our own configuration or a spec's rule: no replay can vouch for it.
    pub needs_approval: bool,
    /// Lint settings, or a script that a lint gate may run.
    #[serde(default)]
    pub steers_linters: bool,
    /// Only tests have changed in it, and no settings.
    #[serde(default)]
    pub is_test: bool,
}

/// The protected files that differ between `point` and `tree`.
pub fn touched(git: &Git, config: &Config, point: &TreeId, tree: &TreeId) -> Result<Vec<Touched>> {
    let files = ChangedFiles::of(git, config, point, tree)?
        .files
        .into_iter();
    let files = files.map(|mut file| {
        if file.old.is_some() && super::rules::loosens_spec(git, point, tree, &file.change.path) {
            (file.is_touched, file.needs_approval) = (true, true);
        }
        file
    });
    let touched = files.filter(|file| file.is_touched).map(|file| Touched {
        is_test: file.kind == Kind::Test
            || (!file.is_whole && !file.steers_linters && embedded::may_hold_checks(&file.local)),
        change: file.change,
        needs_approval: file.needs_approval,
        steers_linters: file.steers_linters,
    });
    Ok(touched.collect())
}

/// `changes` as a patch.
pub fn diff(git: &Git, point: &TreeId, tree: &TreeId, changes: &[FileChange]) -> Result<String> {
    let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
    paths
        .chunks(200)
        .map(|paths| git.trees().diff(&["-p", "--text"], point, tree, paths))
        .collect()
}
