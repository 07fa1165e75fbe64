//! Untracked files that gates made, and tracked ones that set-up rewrote.
//!
//! They are no part of the change until something else changes them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::TreeId;
use super::listing::Listing;
use super::workspace::Workspace;
use crate::error::Result;
use crate::files::changed_at;
use crate::{files, text};

/// A larger file is known by its size and time alone.
const LARGEST_HASHED: u64 = 4 << 20;

/// The files that gates or set-up have made in a checkout, and that are therefore no part of the change.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ByProducts(BTreeMap<String, Mark>);

/// Tells whether a file has changed.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    changed: SystemTime,
    content: Option<String>,
}

/// Written before gates run, so that their files are recognised after a crash too.
#[derive(Serialize, Deserialize)]
struct Intent {
    /// The untracked files that belong to the change.
    untracked: BTreeSet<String>,
}

impl Mark {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::symlink_metadata(path).ok()?;
        let content = match fs::read_link(path) {
            Ok(target) => Some(target.as_os_str().as_bytes().to_vec()),
            Err(_) => (metadata.is_file() && metadata.len() <= LARGEST_HASHED)
                .then(|| fs::read(path).ok())
                .flatten(),
        };
        Some(Self {
            changed: changed_at(&metadata),
            content: content.map(text::sha256),
        })
    }

    fn matches(&self, path: &Path) -> bool {
        fs::symlink_metadata(path).is_ok_and(|metadata| changed_at(&metadata) == self.changed)
            || (self.content.is_some()
                && Self::of(path).is_some_and(|now| now.content == self.content))
    }
}

impl ByProducts {
    /// The recorded by-products, and those of a gate run that was cut short.
    pub fn of(workspace: &Workspace, listing: &Listing) -> Self {
        // Each gate's supervisor touches the intent as it ends. What changed later is somebody's work.
        let ended = fs::metadata(workspace.gate_stamp()).and_then(|stamp| stamp.modified());
        Self::made_until(workspace, listing, ended.unwrap_or(SystemTime::UNIX_EPOCH))
    }

    fn made_until(workspace: &Workspace, listing: &Listing, ended: SystemTime) -> Self {
        let mut known: Self = files::read_cache(&workspace.by_products_file()).unwrap_or_default();
        let Some(intent) = files::read_cache::<Intent>(&workspace.gate_stamp()) else {
            return known;
        };
        for name in listing
            .untracked
            .iter()
            .filter_map(|path| str::from_utf8(path).ok())
        {
            let path = workspace.git.top.join(name);
            if !intent.untracked.contains(name)
                && !known.0.get(name).is_some_and(|mark| mark.matches(&path))
            {
                known.0.extend(
                    Mark::of(&path)
                        .filter(|mark| mark.changed <= ended)
                        .map(|mark| (name.into(), mark)),
                );
            }
        }
        known
    }

    /// Notes which untracked files belong to the change, before gates or set-up run.
    pub fn begin(workspace: &Workspace, before: &Listing) -> Result<()> {
        let known = Self::of(workspace, before).save(workspace)?;
        let names = before
            .untracked
            .iter()
            .map(|path| String::from_utf8_lossy(path).into_owned());
        let untracked = names.filter(|name| !known.0.contains_key(name)).collect();
        files::write_cache(&workspace.gate_stamp(), &Intent { untracked })
    }

    /// Records every other untracked file as a by-product.
    pub fn end(workspace: &Workspace, after: &Listing) -> Result<()> {
        Self::made_until(workspace, after, SystemTime::now()).save(workspace)?;
        files::remove(&workspace.gate_stamp())
    }

    /// Records these tracked files as by-products, so that they count as the branch point has them.
    pub fn add(workspace: &Workspace, paths: &[String]) -> Result<()> {
        let mut known: Self = files::read_cache(&workspace.by_products_file()).unwrap_or_default();
        for path in paths {
            let mark = Mark::of(&workspace.git.top.join(path));
            known.0.extend(mark.map(|mark| (path.clone(), mark)));
        }
        known.save(workspace).map(drop)
    }

    pub fn remove(workspace: &Workspace, paths: &[String]) -> Result<()> {
        let Some(mut known) = files::read_cache::<Self>(&workspace.by_products_file()) else {
            return Ok(());
        };
        for path in paths {
            known.0.remove(path);
        }
        known.save(workspace).map(drop)
    }

    fn keep_unchanged(&mut self, workspace: &Workspace) {
        self.0
            .retain(|name, mark| mark.matches(&workspace.git.top.join(name)));
    }

    pub fn unchanged(mut self, workspace: &Workspace) -> BTreeSet<Vec<u8>> {
        self.keep_unchanged(workspace);
        self.0.into_keys().map(String::into_bytes).collect()
    }

    fn save(mut self, workspace: &Workspace) -> Result<Self> {
        self.keep_unchanged(workspace);
        if self.0.is_empty() {
            files::remove(&workspace.by_products_file())?;
        } else {
            files::write_json(&workspace.by_products_file(), &self)?;
        }
        Ok(self)
    }
}

impl Workspace {
    /// What a person has committed is no by-product any more, whoever made it first.
    pub fn release_by_products(&self, committed: &TreeId) -> Result<()> {
        let point = self.point.as_ref().unwrap_or(committed);
        ByProducts::remove(self, &self.git.trees().changed_paths(point, committed)?)
    }

    /// The file for a job under `with_by_products` to touch when it ends.
    pub fn gate_stamp(&self) -> PathBuf {
        self.evidence.join("gates-running.json")
    }

    fn by_products_file(&self) -> PathBuf {
        self.evidence.join("by-products.json")
    }
}
