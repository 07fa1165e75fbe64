//! What trees hold, how they differ, and how to make one with other files in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::command::{Git, Refusal, records, trimmed};
use super::index::PrivateIndex;
use super::{CommitId, TreeId, names};
use crate::error::{Error, Result};

/// A file that differs between two trees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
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
    pub change: FileChange,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// What each path is to hold. `None` removes it.
pub type Edits = BTreeMap<String, Option<Entry>>;

impl Entry {
    /// Neither a link nor a submodule.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

/// The trees and files that a repository stores.
pub struct Trees<'a> {
    git: &'a Git,
}

impl Git {
    pub fn trees(&self) -> Trees<'_> {
        Trees { git: self }
    }
}

impl Trees<'_> {
    pub fn of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(trimmed(&self.ask_for_tree(commit)??).into())
    }

    fn ask_for_tree(&self, commit: &CommitId) -> Result<Result<Arc<[u8]>, Refusal>> {
        let tree = format!("{commit}^{{tree}}");
        self.git
            .recall_bytes(&["rev-parse", "--verify", "--end-of-options", &tree])
    }

    /// Whether `tree` is still there. `git gc` prunes those that no ref leads to.
    pub fn has(&self, tree: &TreeId) -> Result<bool> {
        Ok(self.git.try_run(&["cat-file", "-e", tree])?.is_ok())
    }

    pub fn has_commit(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.ask_for_tree(commit)?.is_ok())
    }

    /// What `work` makes of two trees, which is asked once in a command. `what` names it among other such things.
    pub fn once_for<T: Serialize + DeserializeOwned>(
        &self,
        what: &str,
        trees: [&TreeId; 2],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = [what, trees[0], trees[1]];
        let known = self.git.recall_with(&key, || {
            serde_json::to_vec(&work()?).map_err(Error::environment)
        })?;
        serde_json::from_slice(&known).map_err(Error::environment)
    }

    pub fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<FileChange>> {
        let differences = self.differences(from, to)?.into_iter();
        Ok(differences.map(|difference| difference.change).collect())
    }

    pub fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        let changes = self.changes(from, to)?.into_iter();
        Ok(changes.map(|change| change.path).collect())
    }

    /// The tree of the commit that is checked out, if there is one.
    pub fn of_head(&self) -> Result<Option<TreeId>> {
        let head = self.git.history().head()?;
        head.map(|commit| self.of(&commit)).transpose()
    }

    pub fn differences(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Difference>> {
        if from == to {
            return Ok(Vec::new());
        }
        let question = ["diff-tree", "-r", "-z", "--no-renames", "--raw", from, to];
        let output = self.git.recall_bytes(&question)??;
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
                change: FileChange {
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
            .git
            .recall_bytes(&["cat-file", "blob", &format!("{tree}:{path}")])?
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
        let output = self.git.bytes(&args, None)?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    /// The files that differ in how often they hold `text`.
    pub fn paths_gaining(&self, text: &str, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        let search = format!("-S{text}");
        let question = ["diff-tree", "-r", "-z", "--name-only", &search, from, to];
        let output = self.git.recall_bytes(&question)??;
        let path = |path| String::from_utf8_lossy(path).into_owned();
        Ok(records(&output).map(path).collect())
    }

    /// Every file of `tree`: its path, and its mode and object id.
    pub fn files(&self, tree: &TreeId) -> Result<Vec<(String, String)>> {
        self.list(tree, ".")
    }

    /// The same, for the files below `folder`, which is from the project's directory.
    pub fn files_below(&self, tree: &TreeId, folder: &str) -> Result<Vec<(String, String)>> {
        self.list(tree, &format!("{}{folder}", self.git.prefix))
    }

    fn list(&self, tree: &TreeId, path: &str) -> Result<Vec<(String, String)>> {
        let list = [
            "--literal-pathspecs",
            "ls-tree",
            "-r",
            "-z",
            "--full-tree",
            tree,
            path,
        ];
        let output = self.git.recall_bytes(&list)??;
        let file = |record| {
            names::text(record)
                .split_once('\t')
                .map(|(id, path)| (path.into(), id.into()))
        };
        Ok(records(&output).filter_map(file).collect())
    }

    /// The id of the file or directory at `path`, from the project's directory.
    pub fn object_at(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        self.git.recall_query(&[
            "rev-parse",
            "-q",
            "--verify",
            &format!("{tree}:{}{path}", self.git.prefix),
        ])
    }

    /// The content of each object, which is named by its id or as `tree:path`. `None` where that is no file.
    pub fn blobs(&self, objects: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let output = self.batch("--batch", objects)?;
        let mut rest = &output[..];
        let mut next = |object: &String| {
            let (kind, size) = take_heading(&mut rest, object)?;
            let content = rest.get(..size)?;
            rest = rest.get(size + 1..)?;
            (kind == "blob").then(|| content.to_vec())
        };
        Ok(objects.iter().map(&mut next).collect())
    }

    /// The size of each object, or 0 if it is not there.
    pub fn sizes(&self, objects: &[String]) -> Result<Vec<usize>> {
        let output = self.batch("--batch-check", objects)?;
        let mut rest = &output[..];
        let next = |object: &String| take_heading(&mut rest, object).map_or(0, |(_, size)| size);
        Ok(objects.iter().map(next).collect())
    }

    fn batch(&self, option: &str, objects: &[String]) -> Result<std::sync::Arc<[u8]>> {
        if objects.is_empty() {
            return Ok(Default::default());
        }
        let input = names::bytes(&(objects.join("\0") + "\0"));
        let key = ["cat-file", option, &crate::text::sha256(&input)];
        self.git.recall_with(&key, || {
            self.git.bytes(&["cat-file", option, "-z"], Some(&input))
        })
    }

    /// Stores `content` as it is, with no filter.
    pub fn store_blob(&self, mode: &str, content: &[u8]) -> Result<Entry> {
        let store = ["hash-object", "-w", "--no-filters", "--stdin"];
        Ok(Entry {
            mode: mode.to_owned(),
            id: trimmed(&self.git.bytes(&store, Some(content))?),
        })
    }

    /// The same for many files, each a mode and its content, with one start of git.
    pub fn store_blobs<'c>(
        &self,
        files: impl Iterator<Item = (&'c str, &'c [u8])>,
    ) -> Result<Vec<Entry>> {
        let (mut modes, mut input) = (Vec::new(), Vec::new());
        for (mode, content) in files {
            modes.push(mode.to_owned());
            input.extend(format!("blob\nmark :1\ndata {}\n", content.len()).bytes());
            input.extend(content);
            input.extend(b"\nget-mark :1\n");
        }
        let ids = trimmed(&self.git.bytes(&["fast-import", "--quiet"], Some(&input))?);
        let entry = |(mode, id): (String, &str)| Entry {
            mode,
            id: id.to_owned(),
        };
        Ok(modes.into_iter().zip(ids.lines()).map(entry).collect())
    }

    pub fn edited(&self, tree: &TreeId, edits: &Edits) -> Result<TreeId> {
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        // Removals come first, since a file may take the place of a folder.
        let mut input = [String::new(), String::new()];
        for (path, entry) in edits {
            match entry {
                // Mode 0 removes the path, whatever the id is.
                None => input[0] += &format!("0 {tree}\t{path}\0"),
                Some(Entry { mode, id }) => input[1] += &format!("{mode} {id}\t{path}\0"),
            }
        }
        let index = PrivateIndex::of_tree(self.git, tree)?;
        index.git.bytes(
            &["update-index", "-z", "--index-info"],
            Some(&names::bytes(&input.concat())),
        )?;
        index.write_tree()
    }
}

/// Takes the line that gives an object's kind and size.
fn take_heading(rest: &mut &[u8], object: &str) -> Option<(String, usize)> {
    // The name is echoed, and may hold line breaks.
    if let Some(after) = rest.strip_prefix(&names::bytes(&format!("{object} missing\n"))[..]) {
        *rest = after;
        return None;
    }
    let (line, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
    *rest = after;
    let line = trimmed(line);
    let mut fields = line.split(' ').skip(1);
    Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
}
