//! Brings back the uncommitted tasks and settings that an agent's `git clean` takes from the user's checkout.

use std::path::{Path, PathBuf};

use super::{Project, Task};
use crate::error::Result;
use crate::files;
use crate::git::Git;

/// A copy of the files under `.trellis` that git does not track.
pub struct Backup {
    folder: PathBuf,
}

impl Backup {
    /// In git's own directory, which no `git clean` reaches.
    pub fn of(git: &Git) -> Self {
        Self {
            folder: git.git_dir.join("trellis-backup"),
        }
    }

    pub fn make(&self, project: &Project, git: &Git) -> Result<()> {
        files::remove(&self.folder)?;
        for path in git
            .index()
            .untracked_files(&format!("{}.trellis", git.prefix))?
        {
            let source = git.top.join(path);
            if let Ok(within) = source.strip_prefix(project.path(""))
                && !within.starts_with(".runtime")
                && source.is_file()
            {
                files::copy(&source, &self.folder.join(within))?;
            }
        }
        Ok(())
    }

    /// Puts back all that is missing, if `task` itself has gone. Returns whether it had.
    pub fn restore_if_lost(&self, project: &Project, task: &Task) -> Result<bool> {
        let is_lost =
            !task.dir.join("task.json").exists() && project.in_archive(&task.dir).is_none();
        if is_lost {
            for entry in walkdir::WalkDir::new(&self.folder).into_iter().flatten() {
                let within = entry
                    .path()
                    .strip_prefix(&self.folder)
                    .unwrap_or(Path::new(""));
                let target = project.path("").join(within);
                if entry.file_type().is_file() && !target.exists() {
                    files::copy(entry.path(), &target)?;
                }
            }
        }
        files::remove(&self.folder)?;
        Ok(is_lost)
    }
}
