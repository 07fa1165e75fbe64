//! Finds a test's code by its id, so that a reviewer can read what shows a criterion.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Backend;
use super::diff::{Ends, OfTrees, ends, shown};
use super::highlight::Highlighter;
use crate::change::syntax::Language;
use crate::error::{Error, Result};

const MOST_LINES: usize = 60;
const SEARCHED_FILES: usize = 200;

#[derive(Deserialize)]
pub struct Wanted {
    id: String,
    tree: Option<String>,
}

pub fn find(backend: &Backend, dir: &Path, wanted: Wanted) -> Result<Value> {
    let id = &wanted.id;
    let lost = || Error::input(format!("no file of the task has `{id}` by that name"));
    let trees = OfTrees {
        base: None,
        tree: wanted.tree.clone(),
    };
    let Ends { base: point, tree } = ends(backend, dir, &trees)?.ok_or_else(lost)?;
    let git = backend.git()?;
    let (file, _) = id.split_once("::").unwrap_or((id, ""));
    // The file that the id names comes first, then those that have changed, where a new test must be.
    let mut paths = Vec::from_iter(git.trees().files(&tree)?.into_iter().map(|file| file.0));
    paths.retain(|path| Path::new(path).ends_with(file));
    let changes = git.trees().changes(&point, &tree)?.into_iter();
    let present = changes.filter(|change| change.kind != 'D');
    paths.extend(present.map(|change| change.path));
    for path in paths.iter().take(SEARCHED_FILES) {
        let text = git.trees().text_at(&tree, path)?;
        let lines = match Language::of(path) {
            Some(language) => language.find_test(&text, id)?,
            None => find_in_plain_text(path, &text, id),
        };
        if let Some(lines) = lines {
            let mut highlighter = Highlighter::for_file(path);
            let body = text
                .lines()
                .skip(lines.start)
                .take(lines.len().min(MOST_LINES));
            let body = Vec::from_iter(body.map(|line| highlighter.line(&shown(line))));
            return Ok(
                json!({"path": path, "line": lines.start + 1, "lines": body, "is_cut": lines.len() > MOST_LINES}),
            );
        }
    }
    Err(lost())
}

/// For a language that has no grammar here: a file that is named as the test is, or the paragraph that has its name.
fn find_in_plain_text(path: &str, text: &str, id: &str) -> Option<Range<usize>> {
    let name = id.rsplit("::").next()?.split(['[', '(']).next()?;
    if Path::new(path).file_stem()? == name {
        return Some(0..text.lines().count());
    }
    let start = text.lines().position(|line| line.contains(name))?;
    let rest = text.lines().skip(start);
    Some(start..start + rest.take_while(|line| !line.trim().is_empty()).count())
}
