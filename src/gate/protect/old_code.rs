//! The branch point's code under the change's tests.
//!
//! A failure on this tree counts as evidence for the change, so nothing but the tests may make it fail.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::classify::{ChangedFiles, File, Kind};
use super::draft::Draft;
use super::parts::cargo;
use super::rust::Outline;
use crate::config::Config;
use crate::error::Result;
use crate::git::{Git, TreeId};

/// `point` with the change's tests, fixtures, settings, gate scripts and dependencies.
pub fn old_code_tree(git: &Git, config: &Config, point: &TreeId, tree: &TreeId) -> Result<TreeId> {
    let changed = ChangedFiles::of(git, config, point, tree)?;
    let mut draft = Draft::new(git, &changed, point, false);
    let is_cargo = |file: &File| Path::new(&file.change.path).ends_with("Cargo.toml");
    // Cargo refuses a whole workspace if one member has no code, so a new one comes with its own.
    let new_crates: Vec<&Path> = (changed.files.iter())
        .filter(|file| is_cargo(file) && file.old.is_none() && file.local != "Cargo.toml")
        .filter_map(|file| Path::new(&file.change.path).parent())
        .collect();
    let old_sides = changed.rust.files.values().flat_map(|sides| &sides.old);
    let old_pieces: HashSet<_> = (old_sides.flat_map(|old| &old.pieces))
        .map(|piece| piece.content())
        .collect();
    let mut inline = Vec::new();
    for file in &changed.files {
        let path = file.change.path.as_str();
        let is_in_new_crate = new_crates.iter().any(|it| Path::new(path).starts_with(it));
        match file.kind {
            _ if is_in_new_crate && file.old.is_none() => draft.set(path, &file.new),
            Kind::Test => draft.set(path, &file.new),
            // The old code may need what the change could delete.
            _ if file.new.is_none() => {}
            Kind::Settings | Kind::Manifest => {
                draft.set(path, &file.new);
                let mixed = changed
                    .partly_protected
                    .get(path)
                    .filter(|_| is_cargo(file) && file.old.is_some());
                let text =
                    mixed.and_then(|it| cargo::for_old_code(it.old.as_ref()?, it.new.as_ref()?));
                if let Some(text) = text {
                    draft.write(path, &text)?;
                }
            }
            Kind::Source => {
                let new = changed
                    .rust
                    .files
                    .get(path)
                    .and_then(|sides| sides.new.as_ref());
                // A test that has only moved would miss its code, which shows nothing.
                let has_fresh_tests = |new: &&Arc<Outline>| {
                    let mut pieces = new.pieces.iter().filter(|piece| !piece.is_import());
                    pieces.any(|piece| !old_pieces.contains(&piece.content()))
                };
                inline.extend(new.filter(has_fresh_tests).map(|new| (path, new)));
            }
            Kind::Prose | Kind::Other => {}
        }
    }
    for (path, new) in inline {
        let is_new = draft.lacks(path);
        if draft.splice(path, new, &|item| item.is_test)? && is_new {
            declare(&mut draft, path)?;
        }
    }
    draft.finish()
}

/// Has the new module at `path` built, and the new modules around it.
fn declare(draft: &mut Draft, path: &str) -> Result<()> {
    let changed = draft.changed;
    let Some((parent, donor, declaration)) = changed.rust.new.parent(path) else {
        return Ok(());
    };
    let is_new = draft.lacks(parent);
    if draft.declare(parent, donor, &declaration.name)? && is_new {
        declare(draft, parent)?;
    }
    Ok(())
}
