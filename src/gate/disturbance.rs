//! Notices files that were changed and put back while gates ran, as by `git stash` and `git stash pop`.
//!
//! The fingerprint is the same before and after, yet the gates may have tested something else. Some gates rewrite files
//! with the same content themselves. They do so in every run, which tells them from a person.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use rayon::prelude::*;

use crate::error::Result;
use crate::files;
use crate::git::{Scan, Workspace};

/// Git writes these when it swaps files, which also shows a deletion that was undone for a while.
const GIT_FILES: [&str; 2] = ["HEAD", "ORIG_HEAD"];

pub struct Lookout<'a> {
    workspace: &'a Workspace,
    started: SystemTime,
    /// What the run before this one has rewritten.
    suspects: BTreeSet<String>,
}

impl<'a> Lookout<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            started: SystemTime::now(),
            suspects: BTreeSet::new(),
        }
    }

    pub fn begin(&mut self) -> Result<()> {
        self.started = files::touch(&self.workspace.evidence.join("gates-started"))?;
        Ok(())
    }

    /// The files that are as they were in `before`, and that something other than the gates has written meanwhile.
    pub fn end(&mut self, before: &Scan, after: &Scan) -> Result<Vec<String>> {
        let git = &self.workspace.git;
        let is_new = |path: PathBuf| {
            path.symlink_metadata()
                .is_ok_and(|file| !file.is_dir() && files::changed_at(&file) > self.started)
        };
        let files = git.trees().files(&after.tree)?;
        let paths = files.into_par_iter().map(|(path, _)| path);
        let mut written: BTreeSet<String> = paths
            .filter(|path| !self.workspace.is_held(path.as_bytes()) && is_new(git.top.join(path)))
            .collect();
        for name in GIT_FILES
            .into_iter()
            .filter(|name| is_new(git.git_dir.join(name)))
        {
            written.insert(format!(".git/{name}"));
        }
        if written.is_empty() {
            return Ok(Vec::new());
        }
        // One record for all of the repository's checkouts.
        let record = self
            .workspace
            .evidence
            .with_file_name("rewritten-by-gates.json");
        let mut known: BTreeSet<String> = files::read_cache(&record).unwrap_or_default();
        let count = known.len();
        known.extend(written.intersection(&self.suspects).cloned());
        if known.len() > count {
            files::write_cache(&record, &known)?;
        }
        known.extend(
            git.trees()
                .changes(&before.tree, &after.tree)?
                .into_iter()
                .map(|change| change.path),
        );
        let strange = written.difference(&known).cloned().collect();
        self.suspects = written;
        Ok(strange)
    }
}
