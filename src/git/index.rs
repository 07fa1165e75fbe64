//! What a checkout's index holds and lacks, and indexes of our own, so that the user's is never written.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::command::{Git, records};
use super::{TreeId, names};
use crate::error::{Doing, Result};
use crate::files;

/// An index of our own, so that a tree can be built without touching the user's.
pub(super) struct PrivateIndex {
    pub git: Git,
    folder: TempDir,
}

impl PrivateIndex {
    pub fn empty(git: &Git) -> Result<Self> {
        let folder = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
        Ok(Self {
            git: git.with_env("GIT_INDEX_FILE", folder.path().join("index")),
            folder,
        })
    }

    /// One that holds `tree`.
    pub fn of_tree(git: &Git, tree: &TreeId) -> Result<Self> {
        let index = Self::empty(git)?;
        index.git.run(&["read-tree", tree])?;
        Ok(index)
    }

    /// A copy of the real index, whose cached file times spare git from reading every file.
    pub fn seeded(git: &Git) -> Result<Self> {
        let index = Self::empty(git)?;
        let copy = index.folder.path().join("index");
        let real = git.git_dir.join("index");
        if real.exists() {
            let mut real = File::open(&real).doing("read", &real)?;
            let mut file = File::create(&copy).doing("write", &copy)?;
            std::io::copy(&mut real, &mut file).doing("write", &copy)?;
            // Git distrusts entries as new as the index itself; a later time would hide same-second edits.
            real.metadata()
                .and_then(|real| file.set_modified(real.modified()?))
                .doing("write", &copy)?;
        }
        Ok(index)
    }

    pub fn take_from(&self, tree: &TreeId, paths: &[String]) -> Result<()> {
        let reset = [
            "--literal-pathspecs",
            "reset",
            "-q",
            "--no-refresh",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        self.git
            .bytes(
                &[&reset[..], &[tree]].concat(),
                Some(&names::bytes(&paths.join("\0"))),
            )
            .map(drop)
    }

    /// Writes its files to a folder that goes when it does.
    pub fn check_out(&self) -> Result<PathBuf> {
        let folder = self.folder.path().join("files/");
        let prefix = ["--prefix=".as_ref(), folder.as_os_str()].join(OsStr::new(""));
        self.git.run(&[
            "checkout-index".as_ref(),
            "--all".as_ref(),
            prefix.as_os_str(),
        ])?;
        Ok(folder)
    }

    pub fn write_tree(&self) -> Result<TreeId> {
        self.git.run(&["write-tree"]).map(TreeId::from)
    }
}

/// The index of one checkout.
pub struct Index<'a> {
    git: &'a Git,
}

impl Git {
    pub fn index(&self) -> Index<'_> {
        Index { git: self }
    }

    /// Gives the index these `paths` as the files have them.
    pub(super) fn stage<'a>(&self, paths: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
        self.update_index(&["--add", "--remove", "--replace"], paths)
    }

    pub(super) fn update_index<'a>(
        &self,
        flags: &[&str],
        paths: impl IntoIterator<Item = &'a Vec<u8>>,
    ) -> Result<()> {
        let input: Vec<u8> = paths
            .into_iter()
            .flat_map(|path| path.iter().copied().chain([0]))
            .collect();
        if !input.is_empty() {
            let update = [&["update-index"], flags, &["-z", "--stdin"]].concat();
            self.bytes(&update, Some(&input))?;
        }
        Ok(())
    }
}

impl Index<'_> {
    /// All that the index does not hold, ignored or not, from the top. A whole directory is one entry.
    pub fn untracked_entries(&self) -> Result<Vec<PathBuf>> {
        let listing = self
            .git
            .bytes(&["ls-files", "-z", "--others", "--directory"], None)?;
        Ok(records(&listing)
            .map(|path| Path::new(OsStr::from_bytes(path)).components().collect())
            .collect())
    }

    /// The files at or below `path` that the index does not hold, ignored or not. Both are from the top.
    pub fn untracked_files(&self, path: &str) -> Result<Vec<PathBuf>> {
        self.untracked(&format!(":(literal){path}"))
    }

    /// The same, for the files that `glob` matches from the project's directory.
    pub fn untracked_matching(&self, glob: &str) -> Result<Vec<PathBuf>> {
        self.untracked(&format!(
            ":(glob){}{glob}",
            globset::escape(&self.git.prefix)
        ))
    }

    fn untracked(&self, pathspec: &str) -> Result<Vec<PathBuf>> {
        let runtime = format!(":(exclude,literal){}.trellis/.runtime", self.git.prefix);
        let list = ["ls-files", "-z", "--others", "--", pathspec, &runtime];
        let listing = self.git.bytes(&list, None)?;
        Ok(records(&listing)
            .map(|path| PathBuf::from(OsStr::from_bytes(path)))
            .collect())
    }

    /// Has this clone alone ignore `pattern`.
    pub fn exclude(&self, pattern: &str) -> Result<()> {
        let file = self.git.common_dir.join("info/exclude");
        let old = files::read_if_there(&file)?.unwrap_or_default();
        if String::from_utf8_lossy(&old)
            .lines()
            .any(|line| line == pattern)
        {
            return Ok(());
        }
        files::append(&file, &format!("\n{pattern}\n"))
    }

    /// `tree`, with `paths` as the checkout's files have them.
    pub fn tree_with(&self, tree: &TreeId, paths: &[String]) -> Result<TreeId> {
        let index = PrivateIndex::of_tree(self.git, tree)?;
        let paths: Vec<Vec<u8>> = paths.iter().map(|path| names::bytes(path)).collect();
        index.git.stage(&paths)?;
        index.write_tree()
    }

    /// A tree of one folder of the project alone, ignored files included.
    pub fn tree_of_folder(&self, folder: &str) -> Result<TreeId> {
        if !files::has_entries(&self.git.dir().join(folder))? {
            let empty = ["hash-object", "-t", "tree", "--stdin"];
            return self.git.run(&empty).map(TreeId::from);
        }
        let index = PrivateIndex::empty(self.git)?;
        let path = format!("{}{folder}", self.git.prefix);
        index
            .git
            .run(&["--literal-pathspecs", "add", "-f", "--sparse", "--", &path])?;
        index.write_tree()
    }
}
