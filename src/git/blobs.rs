//! Reads many files of a tree at once, and makes trees with other files in them.

use std::collections::BTreeMap;

use super::command::{Git, trimmed};
use super::ids::TreeId;
use super::index::PrivateIndex;
use super::names;
use super::trees::Entry;
use crate::error::Result;

/// What each path is to hold. `None` removes it.
pub type Edits = BTreeMap<String, Option<Entry>>;

impl Git {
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
        self.recall_with(&key, || {
            self.bytes(&["cat-file", option, "-z"], Some(&input))
        })
    }

    /// Stores `content` as it is, with no filter.
    pub fn store_blob(&self, mode: &str, content: &[u8]) -> Result<Entry> {
        let store = ["hash-object", "-w", "--no-filters", "--stdin"];
        Ok(Entry {
            mode: mode.to_owned(),
            id: trimmed(&self.bytes(&store, Some(content))?),
        })
    }

    pub fn edited_tree(&self, tree: &TreeId, edits: &Edits) -> Result<TreeId> {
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
        let index = PrivateIndex::empty(self)?;
        index.git.run(&["read-tree", tree])?;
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
