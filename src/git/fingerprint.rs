//! The fingerprint of a workspace: the id of the tree that committing it would give.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::TempDir;

use super::by_products::ByProducts;
use super::{Git, records};
use crate::error::{Doing, Result};
use crate::{files, text};

/// Kept as the branch point has them, so that branches never conflict over bookkeeping.
const BOOKKEEPING: [&str; 6] = [
    ".trellis/tasks",
    ".trellis/workspace",
    ".trellis/.runtime",
    ".trellis/.developer",
    ".trellis/.current-task",
    ".trellis/.ralph-state.json",
];

/// A checkout in which agents and gates work.
#[derive(Debug, Clone)]
pub struct Workspace {
    pub git: Git,
    /// The commit that changes are measured from. `None` only in a repository with no commits.
    pub point: Option<String>,
    /// Holds what is known about this checkout: by-products and gate results.
    pub evidence: PathBuf,
    /// Paths, from the top, that stay as `point` has them.
    held: Vec<String>,
}

/// An index of our own, so that the user's is never written.
pub(super) struct PrivateIndex {
    pub git: Git,
    _folder: TempDir,
}

/// What `git ls-files` says about each path.
#[derive(Default)]
pub(super) struct Listing {
    changed: BTreeSet<Vec<u8>>,
    pub untracked: BTreeSet<Vec<u8>>,
    assumed_unchanged: Vec<Vec<u8>>,
    skipped: Vec<Vec<u8>>,
    /// Untracked repositories inside this one.
    repositories: Vec<Vec<u8>>,
}

impl Workspace {
    /// `local` names more paths, from the project's directory, that are never part of the change.
    pub fn new(git: Git, point: Option<String>, local: &[String], runtime: &Path) -> Self {
        let paths = BOOKKEEPING.into_iter().chain(local.iter().map(String::as_str));
        let held = paths.map(|path| format!("{}{}", git.prefix, path.trim_end_matches('/'))).collect();
        Self { evidence: Self::evidence_dir(runtime, &git.top), git, point, held }
    }

    pub fn evidence_dir(runtime: &Path, top: &Path) -> PathBuf {
        runtime.join("gates").join(&text::digest([top.as_os_str().as_bytes()])[..16])
    }

    pub fn fingerprint(&self) -> Result<String> {
        let index = PrivateIndex::seeded(&self.git)?;
        let listing = self.list(&index)?;
        let by_products = ByProducts::of(self, &listing).unchanged(self);
        let paths = listing.changed.iter().chain(&listing.untracked);
        index.update(&["--add", "--remove", "--replace"], paths.filter(|path| !by_products.contains(*path)))?;
        if let Some(point) = &self.point {
            // An agent's `git add -A` does not make a by-product part of the change.
            let staged =
                by_products.difference(&listing.untracked).map(|path| String::from_utf8_lossy(path).into_owned());
            index.take_from(point, &self.held.iter().cloned().chain(staged).collect::<Vec<_>>())?;
        }
        index.git.run(&["write-tree"])
    }

    /// Adds the change's new files to the real index, for gates that ask git which files there are.
    pub fn stage_new_files(&self) -> Result<()> {
        let listing = self.list(&PrivateIndex::seeded(&self.git)?)?;
        let by_products = ByProducts::of(self, &listing).unchanged(self);
        update_index(&self.git, &["--add", "--replace"], listing.untracked.difference(&by_products))
    }

    /// What the gates could see and no commit will hold, git-ignored files aside.
    pub fn left_out(&self) -> Result<Vec<String>> {
        let listing = self.list(&PrivateIndex::seeded(&self.git)?)?;
        let by_products = ByProducts::of(self, &listing).unchanged(self);
        let paths =
            by_products.iter().chain(&listing.repositories).map(|path| String::from_utf8_lossy(path).into_owned());
        Ok(paths.chain(self.dirty_submodules()).collect())
    }

    /// Work that lies in other repositories below this one.
    pub fn unrecorded_repositories(&self) -> Result<Vec<String>> {
        let nested = self.list(&PrivateIndex::seeded(&self.git)?)?.repositories;
        Ok(nested
            .iter()
            .map(|path| String::from_utf8_lossy(path).into_owned())
            .chain(self.dirty_submodules())
            .collect())
    }

    pub fn dirty_submodules(&self) -> Vec<String> {
        let status =
            self.git.top.join(".gitmodules").exists().then(|| self.git.query(&["status", "--porcelain=v2"])).flatten();
        let dirty = |line: &str| match line.splitn(9, ' ').collect::<Vec<_>>()[..] {
            ["1", _, state, .., path] if state.starts_with('S') && state.contains(['M', 'U']) => Some(path.to_owned()),
            _ => None,
        };
        status.unwrap_or_default().lines().filter_map(dirty).collect()
    }

    pub(super) fn list(&self, index: &PrivateIndex) -> Result<Listing> {
        let mut listing = Listing::read(&index.git)?;
        // These flags make git overlook edits that a gate would still see.
        if !listing.skipped.is_empty()
            && self.git.query(&["config", "--bool", "core.sparseCheckout"]).as_deref() == Some("true")
        {
            listing.skipped.clear();
        }
        if !listing.assumed_unchanged.is_empty() || !listing.skipped.is_empty() {
            index.update(&["--no-assume-unchanged"], &listing.assumed_unchanged)?;
            index.update(&["--no-skip-worktree"], &listing.skipped)?;
            listing = Listing::read(&index.git)?;
        }
        listing.changed.retain(|path| !self.is_held(path));
        listing.untracked.retain(|path| !self.is_held(path));
        Ok(listing)
    }

    fn is_held(&self, path: &[u8]) -> bool {
        self.held
            .iter()
            .any(|held| path.strip_prefix(held.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'/', ..])))
    }

    pub(super) fn absolute(&self, path: &[u8]) -> PathBuf {
        self.git.top.join(OsStr::from_bytes(path))
    }

    /// Whether a git-ignored file has changed since `moment`. No fingerprint shows that, yet it can mend a gate.
    pub fn ignored_files_changed(&self, moment: SystemTime) -> Result<bool> {
        let ignored = self.git.bytes(&["ls-files", "-z", "-o", "-i", "--directory", "--exclude-standard"], None)?;
        let roots = records(&ignored).filter(|path| !self.is_held(path) && !path.ends_with(b".trellis/"));
        let mut entries = roots.flat_map(|path| walkdir::WalkDir::new(self.absolute(path))).flatten();
        Ok(entries.any(|entry| entry.path().symlink_metadata().is_ok_and(|metadata| changed_at(&metadata) >= moment)))
    }
}

/// When a file last changed. Unlike the modification time, `cp -p` and `mv` cannot put this in the past.
pub(super) fn changed_at(metadata: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + std::time::Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32)
}

impl Listing {
    fn read(git: &Git) -> Result<Self> {
        let output = git.bytes(&["ls-files", "-z", "-v", "-c", "-m", "-o", "--exclude-standard"], None)?;
        let mut listing = Self::default();
        for record in records(&output) {
            let [tag, b' ', path @ ..] = record else { continue };
            if tag.is_ascii_lowercase() {
                listing.assumed_unchanged.push(path.to_vec());
            }
            match tag.to_ascii_uppercase() {
                b'?' if path.ends_with(b"/") => listing.repositories.push(path.to_vec()),
                b'?' => drop(listing.untracked.insert(path.to_vec())),
                b'C' | b'M' => drop(listing.changed.insert(path.to_vec())),
                b'S' => listing.skipped.push(path.to_vec()),
                _ => {}
            }
        }
        Ok(listing)
    }
}

fn update_index<'a>(git: &Git, flags: &[&str], paths: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
    let input: Vec<u8> = paths.into_iter().flat_map(|path| path.iter().copied().chain([0])).collect();
    if !input.is_empty() {
        git.bytes(&[&["update-index"], flags, &["-z", "--stdin"]].concat(), Some(&input))?;
    }
    Ok(())
}

impl PrivateIndex {
    fn empty(git: &Git) -> Result<Self> {
        let folder = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
        Ok(Self { git: git.with_env("GIT_INDEX_FILE", folder.path().join("index")), _folder: folder })
    }

    /// A copy of the real index, whose cached file times spare git from reading every file.
    pub fn seeded(git: &Git) -> Result<Self> {
        let index = Self::empty(git)?;
        let copy = index._folder.path().join("index");
        if let Ok(mut real) = File::open(git.git_dir.join("index")) {
            let mut file = File::create(&copy).doing("write", &copy)?;
            std::io::copy(&mut real, &mut file).doing("write", &copy)?;
            // Git distrusts entries as new as the index itself; a later time would hide same-second edits.
            real.metadata().and_then(|real| file.set_modified(real.modified()?)).doing("write", &copy)?;
        }
        Ok(index)
    }

    fn update<'a>(&self, flags: &[&str], paths: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
        update_index(&self.git, flags, paths)
    }

    fn take_from(&self, revision: &str, paths: &[String]) -> Result<()> {
        let reset =
            ["--literal-pathspecs", "reset", "-q", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul"];
        self.git.bytes(&[&reset[..], &[revision]].concat(), Some(paths.join("\0").as_bytes())).map(drop)
    }
}

impl Git {
    /// `tree` with `paths` as `revision` has them.
    pub fn tree_with(&self, tree: &str, revision: &str, paths: &[String]) -> Result<String> {
        let index = PrivateIndex::empty(self)?;
        index.git.run(&["read-tree", tree])?;
        index.take_from(revision, paths)?;
        index.git.run(&["write-tree"])
    }
    /// A tree of one folder of the project alone, ignored files included.
    pub fn tree_of_folder(&self, folder: &str) -> Result<String> {
        let index = PrivateIndex::empty(self)?;
        if !files::list(&self.dir().join(folder)).is_empty() {
            index.git.run(&[
                "--literal-pathspecs",
                "add",
                "-f",
                "--sparse",
                "--",
                &format!("{}{folder}", self.prefix),
            ])?;
        }
        index.git.run(&["write-tree"])
    }
}
