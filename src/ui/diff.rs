//! A task's change: its files and its chapters, and then a page of lines at a time. The page names both trees in each
//! request, so all that it shows is of one pair, whatever the task does meanwhile.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Backend;
use super::highlight::Highlighter;
use crate::error::{Error, Result};
use crate::git::{FilePatch, TreeId};
use crate::process::secrets;
use crate::proof::Evidence;
use crate::reconcile::{Reason, TaskStore, inspect};
use crate::text;

const PAGE_LINES: usize = 250;
const PATCH_BYTES: usize = 100_000;

/// What is left out is as the task has it now.
#[derive(Deserialize)]
pub struct OfTrees {
    pub base: Option<String>,
    pub tree: Option<String>,
}

#[derive(Deserialize)]
pub struct Page {
    base: Option<String>,
    tree: String,
    path: String,
    /// Where a renamed file was.
    old_path: Option<String>,
    #[serde(default)]
    from: usize,
    count: Option<usize>,
}

/// The trees before and after a change.
pub(super) struct Ends {
    pub base: TreeId,
    pub tree: TreeId,
}

impl Ends {
    pub fn of(base: &str, tree: &str) -> Result<Self> {
        let is_id = |id: &str| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_id(base) || !is_id(tree) {
            return Err(Error::input(
                "`tree` must be a whole id, and so must `base`",
            ));
        }
        Ok(Self {
            base: base.into(),
            tree: tree.into(),
        })
    }
}

/// `None` if the task has no code here.
pub(super) fn ends(backend: &Backend, dir: &Path, wanted: &OfTrees) -> Result<Option<Ends>> {
    let state = TaskStore::at(&backend.project, dir).load()?;
    let Some((point, seen)) = state.change() else {
        return Ok(None);
    };
    let base = wanted.base.as_deref().unwrap_or(point);
    Ends::of(base, wanted.tree.as_deref().unwrap_or(seen)).map(Some)
}

fn no_code() -> Error {
    Error::input("the task has changed no code")
}

pub fn files(backend: &Backend, dir: &Path, mut wanted: OfTrees) -> Result<Value> {
    let status = inspect(&backend.project, &backend.layers()?, dir);
    wanted.tree = wanted.tree.or(status.tree.as_deref().map(str::to_owned));
    let Some(Ends { base, tree }) = ends(backend, dir, &wanted)? else {
        return Ok(
            json!({"tree": null, "files": [], "chapters": status.evidence.chapters(&[]), "marks": [], "page_lines": PAGE_LINES}),
        );
    };
    let mut patch = backend.git()?.trees().patch(&base, &tree, &[])?;
    let clearance = |file: &FilePatch| {
        let mut protected = status.evidence.protected.iter();
        protected
            .find(|own| own.path == file.path || Some(&own.path) == file.old_path.as_ref())
            .map(|own| own.verdict.meaning())
    };
    patch.sort_by_key(|file| clearance(file).is_none());
    let listed = patch.iter().map(|file| {
        let mut fields = json!(file);
        fields["lines"] = json!(file.lines.len());
        fields["protected"] = json!(clearance(file));
        fields
    });
    // The reasons are those of one tree.
    let none = Evidence {
        criteria: status.evidence.criteria.clone(),
        ..Evidence::default()
    };
    let evidence = if status.tree.as_ref() == Some(&tree) || status.reason == Some(Reason::Merged) {
        &status.evidence
    } else {
        &none
    };
    Ok(json!({
        "base": base,
        "tree": tree,
        "files": Vec::from_iter(listed),
        "chapters": evidence.chapters(&patch),
        "marks": evidence.marks(),
        "page_lines": PAGE_LINES,
    }))
}

pub fn lines(backend: &Backend, dir: &Path, page: Page) -> Result<Value> {
    let wanted = OfTrees {
        base: page.base,
        tree: Some(page.tree),
    };
    let Ends { base, tree } = ends(backend, dir, &wanted)?.ok_or_else(no_code)?;
    let paths = Vec::from_iter(page.old_path.as_deref().into_iter().chain([&*page.path]));
    let patch = backend.git()?.trees().patch(&base, &tree, &paths)?;
    let all = || patch.iter().flat_map(|file| &file.lines);
    // Line endings are spelt out only where they differ.
    let is_all_crlf = all().all(|line| line.text.ends_with('\r') || line.sign().is_empty());
    let mut highlighter = Highlighter::for_file(&page.path);
    let mut lines = Vec::new();
    let count = page.count.unwrap_or(PAGE_LINES).min(PAGE_LINES);
    for line in all().skip(page.from).take(count) {
        let code = shown(if is_all_crlf {
            line.text.trim_end_matches('\r')
        } else {
            &line.text
        });
        let (kind, spans) = match line.sign() {
            "+" => ("added", highlighter.line(&code)),
            "-" => ("removed", highlighter.line(&code)),
            " " => ("context", highlighter.line(&code)),
            _ => {
                highlighter.restart();
                ("hunk", vec![("", code)])
            }
        };
        lines.push(json!({"kind": kind, "old": line.old, "new": line.new, "spans": spans}));
    }
    Ok(json!({"lines": lines}))
}

/// The start of the whole change as text, to be read beside another.
pub fn patch(backend: &Backend, dir: &Path, wanted: OfTrees) -> Result<Value> {
    let Ends { base, tree } = ends(backend, dir, &wanted)?.ok_or_else(no_code)?;
    let patch = backend
        .git()?
        .trees()
        .diff(&["-p", "-M"], &base, &tree, &[])?;
    let lines = Vec::from_iter(text::abridged(&patch, PATCH_BYTES).lines().map(shown));
    Ok(json!({"patch": lines.join("\n")}))
}

pub(super) fn shown(code: &str) -> String {
    text::visible(&secrets::redact_values(code))
}
