//! Finds the comments and attributes with which a change silences a linter, for a reviewer to look at.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::added_lines::added_lines;
use super::classify::looks_like_prose;
use crate::error::Result;
use crate::git::{Git, TreeId};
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
