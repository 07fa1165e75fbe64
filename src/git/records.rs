//! Git's records of its linked worktrees, in the layout that `gitrepository-layout` describes.
//!
//! Git reads all of them whenever it adds or lists one, which in a large fleet costs more than the rest of a task.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::branches::ref_component;
use super::command::{Git, records};
use super::ids::CommitId;
use super::memory::Recent;
use crate::error::{Doing, Result};
use crate::files;
use crate::project::normalize;

/// With any of these, a record holds more than its three plain files.
const SPECIAL_SETTINGS: [&str; 4] = [
    "extensions.",
    "worktree.",
    "core.sparse",
    "core.sharedrepository",
];

impl Git {
    /// Git fails on a record that is half written.
    fn lock_records(&self) -> Result<File> {
        files::lock(&self.common_dir.join("trellis.lock"))
    }

    fn records_folder(&self) -> PathBuf {
        self.common_dir.join("worktrees")
    }

    /// The record of this repository's that the worktree at `top` points to.
    pub(super) fn record_of(&self, top: &Path) -> Option<PathBuf> {
        let link = fs::read_to_string(top.join(".git")).ok()?;
        let record = top
            .join(link.trim_end().strip_prefix("gitdir: ")?)
            .canonicalize()
            .ok()?;
        let is_whole = ["HEAD", "commondir"].iter().all(|name| {
            record
                .join(name)
                .metadata()
                .is_ok_and(|file| file.len() > 0)
        });
        (is_whole && record.parent() == Some(&self.records_folder())).then_some(record)
    }

    /// Makes `path` a worktree at `commit`, detached and with no files yet.
    pub(super) fn add_record(&self, path: &Path, commit: &CommitId) -> Result<()> {
        let is_special = self.has_setting(&SPECIAL_SETTINGS)?;
        let _lock = self.lock_records()?;
        if is_special {
            let add = ["worktree", "add", "-q", "--detach", "--no-checkout"].map(OsStr::new);
            return self
                .run(&[&add[..], &[path.as_os_str(), commit.as_ref()]].concat())
                .map(drop);
        }
        let name = ref_component(&files::name(path));
        let mut record = self.records_folder().join(&name);
        for number in 1.. {
            if !record.exists() {
                break;
            }
            record.set_file_name(format!("{name}{number}"));
        }
        // Built aside and moved into place, so that git never sees half of it.
        let draft = self.common_dir.join("trellis/new-record");
        for folder in [&draft, path, &self.records_folder()] {
            files::create_dir(folder)?;
        }
        let link = path.canonicalize().doing("open", path)?.join(".git");
        for (file, content) in [
            (&link, [b"gitdir: ", record.as_os_str().as_bytes()].concat()),
            (&draft.join("gitdir"), link.as_os_str().as_bytes().to_vec()),
            (&draft.join("commondir"), b"../..".to_vec()),
            (&draft.join("HEAD"), commit.as_bytes().to_vec()),
        ] {
            fs::write(file, [&content[..], b"\n"].concat()).doing("write", file)?;
        }
        fs::rename(&draft, &record).doing("write", &record)
    }

    /// Removes the worktree at `path` and git's record of it, however incomplete either is.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        let known = self.record_of(path);
        let by_name = [files::name(path), ref_component(&files::name(path))]
            .map(|name| self.records_folder().join(name));
        let may_have_record = path.exists() || by_name.iter().any(|record| record.exists());
        files::remove(path)?;
        let _lock = self.lock_records()?;
        let candidates = match known {
            Some(record) => vec![record],
            None if may_have_record => files::list(&self.records_folder()),
            None => Vec::new(),
        };
        for record in candidates {
            let is_ours = match top_of(&record)? {
                Some(top) => top == path,
                None => files::name(&record).starts_with(&files::name(path)),
            };
            if is_ours {
                files::remove(&record)?;
            }
        }
        Ok(())
    }

    /// The top of each of the repository's checkouts, as it was within the last moments.
    pub fn checkout_tops(&self) -> Result<Arc<[PathBuf]>> {
        static TOPS: Recent<Arc<[PathBuf]>> = Recent::new();
        TOPS.get(&self.common_dir, "", String::new(), || {
            let mut tops = Vec::new();
            if self.common_dir.ends_with(".git") {
                tops.extend(self.common_dir.parent().map(Path::to_owned));
            }
            for record in files::list(&self.records_folder()) {
                tops.extend(top_of(&record)?);
            }
            Ok(tops.into())
        })
    }

    /// The checkout that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let mut checkouts = self.checkouts()?.into_iter();
        Ok(checkouts
            .find(|(_, checked_out)| checked_out.as_deref() == Some(branch))
            .map(|(path, _)| path))
    }

    /// The top of every checkout of the repository, with its branch.
    pub fn checkouts(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let _lock = self.lock_records()?;
        let listing = self.bytes(&["worktree", "list", "--porcelain", "-z"], None)?;
        let mut checkouts = Vec::new();
        for record in records(&listing).map(String::from_utf8_lossy) {
            if let Some(path) = record.strip_prefix("worktree ") {
                checkouts.push((PathBuf::from(path), None));
            } else if let Some(branch) = record.strip_prefix("branch refs/heads/")
                && let Some(last) = checkouts.last_mut()
            {
                last.1 = Some(branch.to_owned());
            }
        }
        Ok(checkouts)
    }
}

/// The worktree that `record` is of. `None` if it is unfinished.
fn top_of(record: &Path) -> Result<Option<PathBuf>> {
    let link = files::read_if_there(&record.join("gitdir"))?.unwrap_or_default();
    // With `worktree.useRelativePaths`, it is written from the record.
    let link = normalize(&record.join(OsStr::from_bytes(link.trim_ascii_end())));
    Ok(link
        .parent()
        .filter(|_| link.ends_with(".git"))
        .map(Path::to_owned))
}
