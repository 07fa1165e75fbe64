//! What a person has typed on the page and not sent yet: comments on lines, and the text of dialogs. The server keeps
//! them in a file, so that they outlast a tab and a restart.
//!
//! A comment is stored with the two trees that it was written on, and follows its line through the diff to later ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Backend;
use super::diff::{Ends, ends};
use crate::error::{Error, Result};
use crate::files;
use crate::git::{FilePatch, TreeId};
use crate::process::secrets;
use crate::reconcile::TaskStore;

const MOST_DRAFTS: usize = 500;

#[derive(Clone, Serialize, Deserialize)]
pub struct Draft {
    /// That of a dialog, or any other for a comment.
    name: String,
    /// With none, the draft is removed.
    text: String,
    place: Option<Place>,
}

/// The line that a comment is on.
#[derive(Clone, Serialize, Deserialize)]
struct Place {
    base: TreeId,
    tree: TreeId,
    path: String,
    /// `old` for a line that the change removes.
    side: String,
    line: usize,
    code: String,
    /// The change no longer shows that line.
    #[serde(default)]
    is_outdated: bool,
}

/// With no task, they are those of the project as a whole.
fn file(backend: &Backend, task: Option<&Path>) -> PathBuf {
    let store = task.map(|dir| TaskStore::at(&backend.project, dir).dir);
    store
        .unwrap_or_else(|| backend.project.runtime())
        .join("drafts.json")
}

fn read(backend: &Backend, task: Option<&Path>) -> Vec<Draft> {
    files::read_cache(&file(backend, task)).unwrap_or_default()
}

fn edit(
    backend: &Backend,
    task: Option<&Path>,
    change: impl FnOnce(&mut Vec<Draft>),
) -> Result<()> {
    let _lock = files::lock(&backend.project.create_runtime()?.join("drafts.lock"))?;
    let mut drafts = read(backend, task);
    change(&mut drafts);
    drafts.retain(|draft| !draft.text.trim().is_empty());
    if drafts.len() > MOST_DRAFTS {
        return Err(
            Error::input(format!("there may be {MOST_DRAFTS} unsent comments"))
                .remedy("send some with Revise"),
        );
    }
    files::write_json(&file(backend, task), &drafts)
}

pub fn save(backend: &Backend, task: Option<&Path>, mut draft: Draft) -> Result<Value> {
    draft.text = secrets::redact(&draft.text);
    if let Some(place) = &draft.place {
        Ends::of(&place.base, &place.tree)?;
    }
    edit(backend, task, |drafts| {
        match drafts.iter_mut().find(|old| old.name == draft.name) {
            Some(old) => *old = draft,
            None => drafts.push(draft),
        }
    })?;
    Ok(json!({"message": "kept"}))
}

/// Removes those that have been sent.
pub fn forget(backend: &Backend, task: Option<&Path>, names: &[&str]) -> Result<()> {
    edit(backend, task, |drafts| {
        drafts.retain(|draft| !names.contains(&&*draft.name))
    })
}

pub fn of_project(snapshot: &super::snapshot::Snapshot, _: super::views::NoQuery) -> Result<Value> {
    Ok(json!({"drafts": read(&snapshot.backend, None)}))
}

/// With each comment where its line is in the trees that are asked for, or else in the latest.
pub fn of_task(backend: &Backend, dir: &Path, wanted: super::diff::OfTrees) -> Result<Value> {
    let mut drafts = read(backend, Some(dir));
    let places = Vec::from_iter(drafts.iter_mut().filter_map(|draft| draft.place.as_mut()));
    if !places.is_empty()
        && let Some(now) = ends(backend, dir, &wanted)?
    {
        let git = backend.git()?;
        let shown = git.trees().patch(&now.base, &now.tree, &[])?;
        let mut moves = BTreeMap::new();
        for place in places {
            let trees = if place.side == "old" {
                (&place.base, &now.base)
            } else {
                (&place.tree, &now.tree)
            };
            // `git gc` may have taken the tree that it was written on.
            let moved = moves
                .entry((trees.0.clone(), trees.1.clone()))
                .or_insert_with(|| git.trees().patch(trees.0, trees.1, &[]).ok());
            let moved = moved.as_ref();
            match moved.and_then(|moved| place.followed(moved, &shown)) {
                Some((path, line)) => {
                    (place.path, place.line, place.base, place.tree) =
                        (path, line, now.base.clone(), now.tree.clone())
                }
                None => place.is_outdated = true,
            }
        }
    }
    Ok(json!({"drafts": drafts}))
}

impl Place {
    /// Its file and line after the edits in `moved`, if the patch that is `shown` has that line.
    fn followed(&self, moved: &[FilePatch], shown: &[FilePatch]) -> Option<(String, usize)> {
        let was_own =
            |file: &&FilePatch| *file.old_path.as_ref().unwrap_or(&file.path) == self.path;
        let (path, number) = match moved.iter().find(was_own) {
            Some(file) => (&file.path, file.follow(self.line)?),
            None => (&self.path, self.line),
        };
        let mut lines = shown.iter().find(|file| file.path == *path)?.lines.iter();
        let is_shown = lines.any(|line| {
            if self.side == "old" {
                (line.old, line.new) == (Some(number), None)
            } else {
                line.new == Some(number)
            }
        });
        is_shown.then(|| (path.clone(), number))
    }
}
