//! What trees hold, and how they differ.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::command::{Git, records, trimmed};
use super::ids::{CommitId, TreeId};
use super::names;
use crate::error::{Error, Result};

/// A file that differs between two trees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// `A`, `M`, `D` or `T`, as git has it.
    pub kind: char,
    /// From the top of the checkout. `names.rs` says how bytes that are not UTF-8 are written.
    pub path: String,
    /// The new mode and object id.
    pub id: String,
    #[serde(skip)]
    pub was_executable: bool,
}

/// A file, link or submodule in a tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub mode: String,
    pub id: String,
}

/// A change with both of its sides.
#[derive(Debug, Clone)]
pub struct Difference {
    pub change: Change,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Entry {
    /// Neither a link nor a submodule.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

impl Git {
    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(trimmed(&self.recall(&tree_question(commit))??).into())
    }

    /// Whether `tree` is still there. `git gc` prunes those that no ref leads to.
    pub fn has_tree(&self, tree: &TreeId) -> Result<bool> {
        Ok(self.recall(&["cat-file", "-e", tree])?.is_ok())
    }

    pub fn has_commit(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.recall(&tree_question(commit))?.is_ok())
    }

    /// Spares `has_tree` a question about a tree that git has just written.
    pub(super) fn note_tree(&self, tree: &TreeId) {
        self.remember(&["cat-file", "-e", tree], Some(Arc::default()));
    }

    pub(super) fn note_tree_of(&self, commit: &CommitId, tree: &TreeId) {
        self.remember(&tree_question(commit), Some(tree.as_bytes().into()));
    }

    /// What `work` makes of two trees, which is asked once and may be saved. `what` names it among other such things.
    pub fn once_for<T: Serialize + DeserializeOwned>(
        &self,
        what: &str,
        trees: [&TreeId; 2],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = [what, env!("CARGO_PKG_VERSION"), trees[0], trees[1]];
        let known = self.recall_with(&key, || {
            serde_json::to_vec(&work()?).map_err(Error::environment)
        })?;
        serde_json::from_slice(&known).map_err(Error::environment)
    }

    pub fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        let differences = self.differences(from, to)?.into_iter();
        Ok(differences.map(|difference| difference.change).collect())
    }

    pub fn differences(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Difference>> {
        if from == to {
            return Ok(Vec::new());
        }
        let output =
            self.recall(&["diff-tree", "-r", "-z", "--no-renames", "--raw", from, to])??;
        let records: Vec<_> = records(&output).map(names::text).collect();
        let entry = |mode: &str, id: &str| {
            (mode != "000000").then(|| Entry {
                mode: mode.to_owned(),
                id: id.to_owned(),
            })
        };
        let difference = |pair: &[String]| {
            let fields: Vec<&str> = pair[0].trim_start_matches(':').split(' ').collect();
            let [old_mode, mode, old_id, id, kind] = fields[..] else {
                return None;
            };
            Some(Difference {
                change: Change {
                    kind: kind.chars().next()?,
                    path: pair[1].clone(),
                    id: format!("{mode} {id}"),
                    was_executable: old_mode == "100755",
                },
                old: entry(old_mode, old_id),
                new: entry(mode, id),
            })
        };
        Ok(records.chunks_exact(2).filter_map(difference).collect())
    }

    /// The content of the file at `path`, from the top.
    pub fn bytes_at(&self, tree: &TreeId, path: &str) -> Result<Option<Arc<[u8]>>> {
        Ok(self
            .recall(&["cat-file", "blob", &format!("{tree}:{path}")])?
            .ok())
    }

    /// Empty if there is no such file, or if it is not text.
    pub fn text_at(&self, tree: &TreeId, path: &str) -> Result<String> {
        let bytes = self.bytes_at(tree, path)?;
        Ok(bytes
            .and_then(|bytes| crate::files::decode(&bytes, path).ok())
            .unwrap_or_default())
    }

    /// The difference between two trees, as `options` format it, in `paths` or everywhere.
    pub fn diff(
        &self,
        options: &[&str],
        from: &TreeId,
        to: &TreeId,
        paths: &[&str],
    ) -> Result<String> {
        let start = [
            "--literal-pathspecs",
            "-c",
            "core.quotePath=false",
            "diff-tree",
            "-r",
        ];
        let args = [&start, options, &[from, to, "--"], paths].concat();
        let args: Vec<_> = args.into_iter().map(names::argument).collect();
        let output = self.bytes(&args, None)?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    /// The files that differ in how often they hold `text`.
    pub fn paths_gaining(&self, text: &str, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        let search = format!("-S{text}");
        let output =
            self.recall(&["diff-tree", "-r", "-z", "--name-only", &search, from, to])??;
        let path = |path| String::from_utf8_lossy(path).into_owned();
        Ok(records(&output).map(path).collect())
    }

    /// Every file of `tree`: its path, and its mode and object id.
    pub fn files(&self, tree: &TreeId) -> Result<Vec<(String, String)>> {
        let output = self.recall(&["ls-tree", "-r", "-z", "--full-tree", tree])??;
        let file = |record| {
            names::text(record)
                .split_once('\t')
                .map(|(id, path)| (path.into(), id.into()))
        };
        Ok(records(&output).filter_map(file).collect())
    }

    /// The id of the file or directory at `path`, from the project's directory.
    pub fn object_at(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        self.recall_query(&[
            "rev-parse",
            "-q",
            "--verify",
            &format!("{tree}:{}{path}", self.prefix),
        ])
    }
}

fn tree_question(id: &str) -> [String; 4] {
    [
        "rev-parse",
        "--verify",
        "--end-of-options",
        &format!("{id}^{{tree}}"),
    ]
    .map(str::to_owned)
}
