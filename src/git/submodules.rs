//! Commits that only a worktree's submodules hold. They are stored in git's record of that worktree, and go with it.

use std::path::PathBuf;

use super::command::{Git, records};
use crate::error::Result;

impl Git {
    /// The folders of the submodules that have commits which are on no remote.
    pub fn submodules_with_own_commits(&self) -> Result<Vec<PathBuf>> {
        if !self.top.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let script =
            r#"[ -z "$(git rev-list -n1 --all --not --remotes --tags)" ] || printf '%s\0' "$PWD""#;
        let listing = self.bytes(&["submodule", "foreach", "-q", "--recursive", script], None)?;
        let folder = |path| PathBuf::from(String::from_utf8_lossy(path).into_owned());
        Ok(records(&listing).map(folder).collect())
    }

    /// Copies those commits into the repository itself, below `refs`.
    pub fn keep_submodule_commits(&self, refs: &str) -> Result<()> {
        for (folder, number) in self.submodules_with_own_commits()?.iter().zip(1..) {
            self.run(&[
                "fetch",
                "-q",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                "--",
                &folder.to_string_lossy(),
                &format!("+HEAD:{refs}/{number}/head"),
                &format!("+refs/heads/*:{refs}/{number}/branches/*"),
            ])?;
        }
        Ok(())
    }
}
