//! Finds the lines that a change adds, among those that matter to a caller.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

use super::artifacts::looks_like_prose;
use crate::error::Result;
use crate::git::{Difference, Entry, Git, TreeId};
use crate::text;

/// How much is read from git at a time, unless one file is larger.
const BATCH_BYTES: usize = 32 << 20;

/// One line of the new side.
pub struct AddedLine {
    pub path: String,
    /// From 1.
    pub number: usize,
    pub text: String,
}

/// Each added line that `is_marked`, which is given its path and text. Binary files, and those over `largest` bytes,
/// have none.
///
/// A line that was only moved or indented, to another file too, is not added.
pub fn added_lines(
    git: &Git,
    files: &[Difference],
    largest: usize,
    is_marked: impl Fn(&str, &str) -> bool,
) -> Result<Vec<AddedLine>> {
    let mut added = Vec::new();
    let mut removed: HashMap<String, usize> = HashMap::new();
    let sides = Vec::from_iter(files.iter().flat_map(|file| [&file.old, &file.new]));
    let mut texts = Texts::of(git, &sides, largest)?;
    for file in files {
        let path = &file.change.path;
        let (old, new) = (texts.next()?, texts.next()?);
        let diff = TextDiff::configure()
            .timeout(Duration::from_millis(200))
            .diff_lines(&old, &new);
        for line in diff
            .iter_all_changes()
            .filter(|line| line.tag() != ChangeTag::Equal)
        {
            git.control().check()?;
            let text = line.value().trim_end_matches(['\r', '\n']);
            if !is_marked(path, text) {
                continue;
            }
            match line.new_index() {
                Some(index) => added.push(AddedLine {
                    path: path.clone(),
                    number: index + 1,
                    text: text.to_owned(),
                }),
                None => *removed.entry(text.trim().to_owned()).or_default() += 1,
            }
        }
    }
    added.retain(|line| {
        let left = removed.get_mut(line.text.trim()).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_none()
    });
    Ok(added)
}

/// The texts of some entries, one after another.
pub(super) struct Texts<'a> {
    git: &'a Git,
    /// The id and size of each that is still to come, the next one last. `None` has no text.
    unread: Vec<Option<(String, usize)>>,
    read: HashMap<String, Vec<u8>>,
}

impl<'a> Texts<'a> {
    /// A file over `largest` bytes counts as empty, and so does one that is binary or absent.
    pub fn of(git: &'a Git, entries: &[&Option<Entry>], largest: usize) -> Result<Self> {
        let id = |entry: &&Option<Entry>| {
            Some(entry.as_ref().filter(|entry| entry.is_file())?.id.clone())
        };
        let ids = Vec::from_iter(entries.iter().filter_map(id));
        let sizes: HashMap<&String, usize> = ids.iter().zip(git.trees().sizes(&ids)?).collect();
        let sized = |id: String| Some((sizes[&id], id)).filter(|(size, _)| *size <= largest);
        let unread = entries
            .iter()
            .rev()
            .map(|entry| id(entry).and_then(sized).map(|(size, id)| (id, size)));
        Ok(Self {
            git,
            unread: unread.collect(),
            read: HashMap::new(),
        })
    }

    pub fn next(&mut self) -> Result<String> {
        let Some((id, mut bytes)) = self.unread.pop().flatten() else {
            return Ok(String::new());
        };
        if !self.read.contains_key(&id) {
            let fits = |(_, size): &&(String, usize)| {
                bytes += size;
                bytes <= BATCH_BYTES
            };
            let more = self.unread.iter().rev().flatten().take_while(fits);
            let ids = Vec::from_iter(more.map(|(id, _)| id.clone()).chain([id.clone()]));
            let blobs = self
                .git
                .trees()
                .blobs(&ids)?
                .into_iter()
                .map(Option::unwrap_or_default);
            self.read = ids.into_iter().zip(blobs).collect();
        }
        let text = encoding_rs::UTF_8.decode(&self.read[&id]).0;
        Ok(if text.contains('\0') {
            String::new()
        } else {
            text.into_owned()
        })
    }
}

const MOST_FOUND: usize = 100;
const MOST_FILES: usize = 2000;
const LARGEST_FILE: usize = 1 << 20;
const WIDEST_TEXT: usize = 160;

text::patterns! {
    MARKER = r"(?x)
        \#\s*(?i:noqa|nosec|pragma:?\s*no\s*(cover|branch))\b
      | \#\s*(type|pyright|ty|pyrefly|mypy):\s*(ignore|disable)
      | \#\s*((ruff|flake8):\s*noqa|pylint:\s*(disable|skip-file)|(fmt|isort):\s*(off|skip))
      | \#\s*(rubocop:(disable|todo)|shellcheck\s+disable|pragma\s+warning\s*\(?disable)
      | \#\s*pragma\s+\w+\s+diagnostic\s+ignored
      | \#!?\[\s*(cfg_attr\(.*)?((allow|expect)\s*\(|rustfmt::skip)
      | (//|/\*|<!--)[\s*]*((es|ox|style)lint-disable|tslint:disable|(biome|prettier|deno-lint)-ignore)
      | (//|/\*)[\s*]*(@ts-(ignore|nocheck|expect-error)|(istanbul|c8|v8)\s+ignore|@phpstan-ignore)
      | (//|/\*)\s*(nolint|NOLINT|NOSONAR|NOPMD|lint:(file-)?ignore|\#nosec|(swiftlint|phpcs):(disable|ignore))
      | @(file:)?Suppress(Warnings|FBWarnings|Lint)?\s*\(";
}

/// A new comment that silences a linter or a type checker, such as `# noqa`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppression {
    pub path: String,
    /// From 1.
    pub line: usize,
    pub text: String,
}

/// The first suppressions that `tree` adds. A line that was only moved, to another file too, is not one.
pub fn new_suppressions(git: &Git, point: &TreeId, tree: &TreeId) -> Result<Vec<Suppression>> {
    let mut files = git.trees().differences(point, tree)?;
    files.retain(|file| !looks_like_prose(&file.change.path));
    files.truncate(MOST_FILES);
    let is_marked =
        |_: &str, line: &str| MARKER.as_ref().is_some_and(|marker| marker.is_match(line));
    let added = added_lines(git, &files, LARGEST_FILE, is_marked)?;
    let found = added.into_iter().map(|line| Suppression {
        path: line.path,
        line: line.number,
        text: text::one_line(line.text.trim(), WIDEST_TEXT),
    });
    Ok(found.take(MOST_FOUND).collect())
}
