//! Tells that a workspace is as it was, without starting git.
//!
//! The stamp covers the name of every entry, and the inode, size, mode and change time of each file that git does not
//! ignore. No program can set a change time back, so it misses no edit that `git status` would see. The one exception
//! is an edit within the same tick of the clock, and so a stamp is only kept if every file is older than the walk.

use std::collections::HashSet;
use std::fs::{self, DirEntry, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use super::workspace::Workspace;
use crate::files;

/// Fewer folders than this are not worth other threads.
const FEW_FOLDERS: usize = 8;
/// The tick of a file system that keeps only whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) struct Walk {
    /// A sum, so that the order of the entries does not matter.
    pub stamp: u64,
    newest: SystemTime,
}

struct Walker<'a> {
    workspace: &'a Workspace,
    ignored: HashSet<&'a [u8]>,
}

impl Walk {
    const EMPTY: Self = Self {
        stamp: 0,
        newest: SystemTime::UNIX_EPOCH,
    };

    fn join(self, other: Self) -> Self {
        Self {
            stamp: self.stamp.wrapping_add(other.stamp),
            newest: self.newest.max(other.newest),
        }
    }

    /// Whether any later edit is sure to change the stamp, given the files' clock as the walk began.
    pub fn is_settled_by(self, began: SystemTime) -> bool {
        let since_epoch = self
            .newest
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let tick = if since_epoch.subsec_nanos() == 0 {
            COARSE_TICK
        } else {
            Duration::ZERO
        };
        self.newest + tick < began
    }
}

impl Workspace {
    /// `None` if something cannot be read, or if there is a repository inside, whose state no file time shows.
    pub(super) fn walk(&self, ignored: &[Vec<u8>]) -> Option<Walk> {
        let walker = Walker {
            workspace: self,
            ignored: ignored
                .iter()
                .map(|path| path.strip_suffix(b"/").unwrap_or(path))
                .collect(),
        };
        let mut walk = walker.folder(&self.git.top, b"")?;
        walk.stamp = walk
            .stamp
            .wrapping_add(digest((self.git_stamp(), &self.held)));
        Some(walk)
    }

    /// The time that a file would get now. That clock is coarser than the system's.
    pub(super) fn file_clock(&self) -> Option<SystemTime> {
        let mut file = File::create(self.evidence.join("clock")).ok()?;
        // Newer kernels give an exact time to a file whose last one has been looked at.
        file.metadata().and_then(|_| file.write_all(b"!")).ok()?;
        Some(files::changed_at(&file.metadata().ok()?))
    }

    /// All but the index that `git status` reads outside the files.
    fn git_stamp(&self) -> (String, String, u64) {
        let git = &self.git;
        let head = fs::read_to_string(git.git_dir.join("HEAD")).unwrap_or_default();
        let mut refs = vec!["refs/stash".to_owned()];
        refs.extend(head.trim().strip_prefix("ref: ").map(str::to_owned));
        let own = [
            "config.worktree",
            "info/sparse-checkout",
            "reftable/tables.list",
        ];
        let mut settings = Vec::from(own.map(|name| git.git_dir.join(name)));
        settings.extend(["info/exclude", "info/attributes"].map(|name| git.common_dir.join(name)));
        if let Some(home) = std::env::home_dir() {
            let folder =
                std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
            settings.extend(
                ["config", "ignore", "attributes"].map(|name| folder.join("git").join(name)),
            );
            settings.extend(
                [".gitconfig", ".gitignore", ".gitignore_global"].map(|name| home.join(name)),
            );
        }
        (git.stamp_of(&refs), head, files::stamp(settings))
    }
}

impl Walker<'_> {
    /// `prefix` is the folder's path from the top, with a last slash.
    fn folder(&self, folder: &Path, prefix: &[u8]) -> Option<Walk> {
        let mut walk = Walk::EMPTY;
        let mut folders = Vec::new();
        for entry in fs::read_dir(folder).ok()? {
            let entry = entry.ok()?;
            let name = entry.file_name();
            if name == ".git" && !prefix.is_empty() {
                return None;
            }
            let path = [prefix, name.as_bytes()].concat();
            let is_folder = entry.file_type().ok()?.is_dir();
            // An ignore file counts even if it ignores itself.
            let is_ignored = self.ignored.contains(&path[..]) && name != ".gitignore";
            let counts = name != ".git" && !is_ignored && !self.workspace.is_held(&path);
            if counts && !is_folder {
                walk = walk.join(file(&entry, &path)?);
                continue;
            }
            walk.stamp = walk.stamp.wrapping_add(digest((&path, is_folder)));
            if counts {
                folders.push((entry.path(), [&path[..], b"/"].concat()));
            }
        }
        let below = |(folder, prefix): &(PathBuf, Vec<u8>)| self.folder(folder, prefix);
        let rest: Option<Vec<Walk>> = if folders.len() < FEW_FOLDERS {
            folders.iter().map(below).collect()
        } else {
            folders.par_iter().map(below).collect()
        };
        Some(rest?.into_iter().fold(walk, Walk::join))
    }
}

fn file(entry: &DirEntry, path: &[u8]) -> Option<Walk> {
    let file = entry.metadata().ok()?;
    let changed = files::changed_at(&file);
    Some(Walk {
        stamp: digest((path, file.ino(), file.len(), file.mode(), changed)),
        newest: changed,
    })
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
