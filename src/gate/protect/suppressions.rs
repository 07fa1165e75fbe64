//! Finds the comments and attributes with which a change silences a linter, for a reviewer to look at.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

use super::classify::looks_like_prose;
use crate::error::Result;
use crate::git::{Entry, Git, TreeId};
use crate::text;

const MOST_FOUND: usize = 100;
const MOST_FILES: usize = 2000;
const LARGEST_FILE: usize = 1 << 20;
const WIDEST_TEXT: usize = 160;

static MARKER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x)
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
    Regex::new(pattern).ok()
});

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
    let is_marked = |line: &str| MARKER.as_ref().is_some_and(|marker| marker.is_match(line));
    let mut added = Vec::new();
    let mut removed: HashMap<String, usize> = HashMap::new();
    for files in files.chunks(50) {
        let sides = files.iter().flat_map(|file| [&file.old, &file.new]);
        let texts = small_texts(git, &sides.collect::<Vec<_>>())?;
        for (file, pair) in files.iter().zip(texts.chunks_exact(2)) {
            let diff = TextDiff::configure()
                .timeout(Duration::from_millis(200))
                .diff_lines(&pair[0], &pair[1]);
            let lines = diff.iter_all_changes();
            for line in lines.filter(|line| line.tag() != ChangeTag::Equal) {
                let text = line.value().trim();
                if !is_marked(text) {
                    continue;
                }
                match line.new_index() {
                    Some(index) => added.push((&file.change.path, index + 1, text.to_owned())),
                    None => *removed.entry(text.to_owned()).or_default() += 1,
                }
            }
        }
    }
    added.retain(|(_, _, text)| {
        let left = removed.get_mut(text).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_none()
    });
    let found = added.into_iter().map(|(path, line, text)| Suppression {
        path: path.clone(),
        line,
        text: text::one_line(&text, WIDEST_TEXT),
    });
    Ok(found.take(MOST_FOUND).collect())
}

/// Empty for what is absent, large or binary.
fn small_texts(git: &Git, entries: &[&Option<Entry>]) -> Result<Vec<String>> {
    let (places, ids): (Vec<usize>, Vec<String>) = (entries.iter().enumerate())
        .filter_map(|(place, entry)| {
            let entry = entry.as_ref().filter(|entry| entry.is_file())?;
            Some((place, entry.id.clone()))
        })
        .unzip();
    let sizes = git.trees().sizes(&ids)?;
    let (places, ids): (Vec<usize>, Vec<String>) = (places.into_iter().zip(ids).zip(sizes))
        .filter_map(|(file, size)| (size <= LARGEST_FILE).then_some(file))
        .unzip();
    let mut texts = vec![String::new(); entries.len()];
    for (place, blob) in places.into_iter().zip(git.trees().blobs(&ids)?) {
        if let Some(blob) = blob.filter(|blob| !blob.contains(&0)) {
            texts[place] = String::from_utf8_lossy(&blob).into_owned();
        }
    }
    Ok(texts)
}
