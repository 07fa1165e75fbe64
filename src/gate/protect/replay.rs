//! The change's code under the old tests and settings.

use std::collections::BTreeSet;
use std::path::Path;

use super::classify::{ChangedFiles, File, Kind};
use super::draft::Draft;
use super::roles::new_tests;
use super::rust::{self, Outline, Sides};
use crate::config::Config;
use crate::error::Result;
use crate::git::{Git, TreeId};
use crate::text;

/// With the whole file put back, the old tests would judge the old code and pass.
const UNJUDGED: &str =
    "compile_error!(\"trellis cannot put the old tests of this file into its new code\");\n";

/// `tree` with each of `restored` as `point` has it. Of a manifest or a Rust source, only the protected parts go back.
///
/// New inline tests are left out everywhere but in touched files, since they may need what has gone back.
pub fn replay_tree(
    git: &Git,
    config: &Config,
    point: &TreeId,
    tree: &TreeId,
    restored: &[String],
) -> Result<TreeId> {
    if restored.is_empty() {
        return Ok(tree.clone());
    }
    let changed = ChangedFiles::of(git, config, point, tree)?;
    let mut draft = Draft::new(git, &changed, tree, true);
    let restored: BTreeSet<&str> = restored.iter().map(String::as_str).collect();
    // Tests that moved with their code can only be judged where they are now.
    let mut settled = BTreeSet::new();
    for (path, _) in changed.rust.files.iter().filter(|(_, it)| it.is_weakened()) {
        if let Some(homes) = changed.rust.moved_to(path) {
            settled.extend(homes.into_iter().chain([path.as_str()]));
        }
    }
    let mut deleted = Vec::new();
    for file in &changed.files {
        let path = file.change.path.as_str();
        let sides = changed.rust.files.get(path);
        let is_partial = !file.is_whole && file.kind != Kind::Test;
        let old_checks = changed
            .old_checks
            .get(path)
            .filter(|_| is_partial && restored.contains(path));
        if let Some(old_checks) = old_checks {
            draft.write(path, &old_checks.text)?;
        }
        if !restored.contains(path) {
            let is_free = file.has_defaults && !file.is_touched && !settled.contains(path);
            match sides.filter(|sides| is_free && sides.has_new_tests()) {
                Some(sides) if is_partial => put_tests_back(&mut draft, path, sides)?,
                Some(_) if file.old.is_some() => draft.set(path, &file.old),
                _ => {}
            }
        } else if let Some(sides) = sides.filter(|_| is_partial) {
            match file.new {
                _ if settled.contains(path) => {}
                Some(_) => put_tests_back(&mut draft, path, sides)?,
                None => deleted.push((file, sides)),
            }
        } else if old_checks.is_none() {
            let mixed = changed
                .partly_protected
                .get(path)
                .filter(|_| is_partial && file.new.is_some());
            match mixed.and_then(|mixed| mixed.with_old_parts()) {
                Some(text) => draft.write(path, &text)?,
                None => draft.set(path, &file.old),
            }
        }
    }
    // A renamed test runs at its old place only.
    let gone = restored.iter().filter_map(|path| changed.file(path));
    let gone = gone.filter(|file| file.new.is_none() && file.kind == Kind::Test);
    let gone: BTreeSet<&String> = gone.flat_map(|it| &it.old).map(|it| &it.id).collect();
    for file in new_tests(git, &changed, point)? {
        if file.new.as_ref().is_some_and(|new| gone.contains(&new.id)) {
            draft.set(&file.change.path, &None);
        }
    }
    for (file, sides) in deleted {
        let path = &file.change.path;
        match changed.rust.heir(path).zip(sides.old.as_ref()) {
            Some((heir, old)) => bequeath(&mut draft, path, old, heir)?,
            None => revive(&mut draft, file)?,
        }
    }
    draft.finish()
}

fn put_tests_back(draft: &mut Draft, path: &str, sides: &Sides) -> Result<()> {
    let is_cut_off = |key: &str| {
        let name = key.strip_prefix("mod ");
        name.is_some_and(|name| sides.cut_off.iter().any(|it| it == name))
    };
    let is_done = match &sides.old {
        Some(old) => draft.splice(path, old, &|it| it.is_test || is_cut_off(&it.key))?,
        None => false,
    };
    if !is_done && sides.is_weakened() {
        draft.write(path, UNJUDGED)?;
    }
    Ok(())
}

/// Gives the tests of the deleted file at `path` to the file that now has its code.
fn bequeath(draft: &mut Draft, path: &str, old: &Outline, heir: &str) -> Result<()> {
    let changed = draft.changed;
    let is_built =
        changed.rust.new.parent(heir).is_some() || changed.rust.old.parent(path).is_none();
    let tests = old
        .items
        .iter()
        .filter(|it| it.is_test && it.headers.is_empty());
    let is_done = match draft.outline(heir)? {
        _ if !is_built => false,
        // Its own test module may have the same name, so these get a module around them.
        Some(host) if !host.pieces.is_empty() => {
            let tests: String = tests
                .filter_map(|it| old.text.get(it.extent.clone()))
                .collect();
            let text = format!(
                "{}\n#[cfg(test)]\n#[rustfmt::skip]\n#[allow(unused_imports)]\nmod moved_{} {{\nuse super::*;\n{tests}\n}}\n",
                host.text,
                text::short(&text::sha256(path)),
            );
            draft.write(heir, &text).map(|()| true)?
        }
        _ => draft.splice(heir, old, &|item| item.is_test)?,
    };
    if !is_done {
        // An heir that nothing declares is never built, so the failure has to be where the old module was declared.
        let parent = changed.rust.old.parent(path).filter(|_| !is_built);
        return draft.write(parent.map_or(heir, |(parent, ..)| parent), UNJUDGED);
    }
    // Its test modules in files of their own move along.
    let (from, to) = (rust::folder_of(path), rust::folder_of(heir));
    for file in changed
        .files
        .iter()
        .filter(|it| it.kind == Kind::Test && it.old.is_some())
    {
        let own = file.change.path.as_str();
        let is_its = changed
            .rust
            .old
            .chain(own)
            .any(|(parent, _)| parent == path);
        if let Some(rest) = Path::new(own).strip_prefix(&from).ok().filter(|_| is_its) {
            draft.set(own, &None);
            draft.set(&to.join(rest).to_string_lossy(), &file.old);
        }
    }
    Ok(())
}

/// Brings back a deleted module whose code went nowhere, with the modules in it and the declarations that lead to it.
fn revive(draft: &mut Draft, file: &File) -> Result<()> {
    let (changed, path) = (draft.changed, file.change.path.as_str());
    if !draft.lacks(path) || file.old.is_none() {
        return Ok(());
    }
    draft.set(path, &file.old);
    if let Some(old) = changed
        .rust
        .files
        .get(path)
        .and_then(|sides| sides.old.as_ref())
    {
        // Nothing calls it any more, and warnings may be errors.
        draft.write(path, &format!("#![allow(unused)]\n{}", old.text))?;
        let inner = old
            .declarations
            .iter()
            .flat_map(|it| rust::files_of(path, it));
        for inner in inner.filter_map(|inner| changed.file(&inner)) {
            revive(draft, inner)?;
        }
    }
    let Some((parent, donor, declaration)) = changed.rust.old.parent(path) else {
        return Ok(());
    };
    match changed.file(parent) {
        Some(file) if file.new.is_none() => revive(draft, file),
        _ if draft.declare(parent, donor, &declaration.name)? => Ok(()),
        _ => draft.write(parent, UNJUDGED),
    }
}
