//! Finds a test's code by its id, so that a reviewer can read what shows a criterion.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Backend;
use super::diff::{ends, shown};
use super::highlight::Highlighter;
use crate::error::{Error, Result};
use crate::git::Git;

const MOST_LINES: usize = 60;
const SEARCHED_FILES: usize = 200;

#[derive(Deserialize)]
pub struct Wanted {
    id: String,
    tree: Option<String>,
}

pub fn find(backend: &Backend, dir: &Path, wanted: Wanted) -> Result<Value> {
    let lost = || {
        Error::input(format!(
            "no file of the task has `{}` by that name",
            wanted.id
        ))
    };
    let (point, tree) = ends(backend, dir, wanted.tree.as_deref())?.ok_or_else(lost)?;
    let git = Git::open(&backend.project.root)?;
    let (file, _) = wanted.id.split_once("::").unwrap_or((&wanted.id, ""));
    // The file that the id names comes first, then those that have changed, where a new test must be.
    let mut paths = Vec::from_iter(
        git.trees()
            .files(&tree)?
            .into_iter()
            .map(|it| it.0)
            .filter(|it| Path::new(it).ends_with(file)),
    );
    paths.extend(
        git.trees()
            .changes(&point, &tree)?
            .into_iter()
            .filter(|it| it.kind != 'D')
            .map(|it| it.path),
    );
    for name in names_in(&wanted.id) {
        for path in paths.iter().take(SEARCHED_FILES) {
            let text = git.trees().text_at(&tree, path)?;
            let is_whole_file = Path::new(path).file_stem().is_some_and(|stem| stem == name);
            let lines = Vec::from_iter(text.lines());
            let Some(start) = lines
                .iter()
                .position(|line| is_whole_file || names(line, name))
            else {
                continue;
            };
            let length = if is_whole_file {
                lines.len()
            } else {
                extent(&lines[start..])
            };
            let mut highlighter = Highlighter::for_file(path);
            let shown = lines[start..]
                .iter()
                .take(length.min(MOST_LINES))
                .map(|line| highlighter.line(&shown(line)));
            return Ok(
                json!({"path": path, "line": start + 1, "lines": Vec::from_iter(shown), "is_cut": length > MOST_LINES}),
            );
        }
    }
    Err(lost())
}

/// What the test may be called in its source, the likeliest first. RSpec joins the titles of its groups with spaces.
fn names_in(id: &str) -> impl Iterator<Item = &str> {
    let name = id.rsplit("::").next().unwrap_or(id);
    let name = name.rsplit(" > ").next().unwrap_or(name);
    let bare = name.split(['[', '(', '/']).next().unwrap_or(name);
    let ends = name.match_indices(' ').map(move |(at, _)| &name[at + 1..]);
    [name, bare]
        .into_iter()
        .chain(ends)
        .filter(|it| !it.is_empty())
}

fn names(line: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    line.match_indices(name).any(|(at, _)| {
        !line[..at].ends_with(is_word) && !line[at + name.len()..].starts_with(is_word)
    })
}

/// How many of `lines` belong to the first: those that are indented further, and the one that closes them.
fn extent(lines: &[&str]) -> usize {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let is_inside = |line: &&&str| line.trim().is_empty() || depth(line) > depth(lines[0]);
    let inside = 1 + lines[1..].iter().take_while(is_inside).count();
    let closes = lines
        .get(inside)
        .is_some_and(|it| it.trim_start().starts_with(['}', ')']) || it.trim() == "end");
    lines[..inside + usize::from(closes)]
        .iter()
        .rposition(|it| !it.trim().is_empty())
        .map_or(1, |last| last + 1)
}
