//! The change's code under the old tests and settings.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::files::{ChangedFiles, File, Kind, new_tests};
use super::parts::cargo;
use super::rust::{self, Item, Outline, Piece, Sides};
use crate::config::Config;
use crate::error::Result;
use crate::git::{Edits, Entry, Git, TreeId};
use crate::project::normalize;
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
    for (path, sides) in &changed.rust.files {
        if sides.is_weakened()
            && let Some(homes) = changed.rust.moved_to(path)
        {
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
    let gone: BTreeSet<&String> = gone
        .flat_map(|file| &file.old)
        .map(|entry| &entry.id)
        .collect();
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
        name.is_some_and(|name| sides.cut_off.iter().any(|key| key == name))
    };
    let is_done = match &sides.old {
        Some(old) => draft.splice(path, old, &|item| item.is_test || is_cut_off(&item.key))?,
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
        .filter(|item| item.is_test && item.headers.is_empty());
    let is_done = match draft.outline(heir)? {
        _ if !is_built => false,
        // Its own test module may have the same name, so these get a module around them.
        Some(host) if !host.pieces.is_empty() => {
            let tests: String = tests
                .filter_map(|item| old.text.get(item.extent.clone()))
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
        .filter(|file| file.kind == Kind::Test && file.old.is_some())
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
    if let Some(Sides { old: Some(old), .. }) = changed.rust.files.get(path) {
        // Nothing calls it any more, and warnings may be errors.
        draft.write(path, &format!("#![allow(unused)]\n{}", old.text))?;
        let inner = old
            .declarations
            .iter()
            .flat_map(|declaration| rust::files_of(path, declaration));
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

// A failure on this tree counts as evidence for the change, so nothing but the tests may make it fail.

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
        let is_in_new_crate = new_crates
            .iter()
            .any(|root| Path::new(path).starts_with(root));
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
                let text = mixed.and_then(|sides| {
                    cargo::for_old_code(sides.old.as_ref()?, sides.new.as_ref()?)
                });
                if let Some(text) = text {
                    draft.write(path, &text)?;
                }
            }
            Kind::Source => {
                // A test that has only moved would miss its code, which shows nothing.
                let is_fresh =
                    |piece: &Piece| !piece.is_import() && !old_pieces.contains(&piece.content());
                if let Some(Sides { new: Some(new), .. }) = changed.rust.files.get(path)
                    && new.pieces.iter().any(is_fresh)
                {
                    inline.push((path, new));
                }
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

/// A shell stops at the first line. PHP and templates pass plain text through, so their tags are opened too.
const UNREADABLE: &[u8] = b"exit 97\n)]} <?php )]} {{ {% <% \"'`\n\0\xff\n";

/// `tree` with each of `sources` made unreadable to any parser. Links and submodules stay.
pub fn spoilt_tree(git: &Git, tree: &TreeId, sources: &[String]) -> Result<TreeId> {
    let sources: BTreeSet<&String> = sources.iter().collect();
    let id = git.trees().store_blob("100644", UNREADABLE)?.id;
    let mut edits = Edits::new();
    for (path, listed) in git.trees().files(tree)? {
        if sources.contains(&path) {
            let entry = Entry {
                mode: listed.split(' ').next().unwrap_or_default().to_owned(),
                id: id.clone(),
            };
            if entry.is_file() {
                edits.insert(path, Some(entry));
            }
        }
    }
    git.trees().edited(tree, &edits)
}

/// A tree that is being put together from the two sides of a change.
pub struct Draft<'a> {
    git: &'a Git,
    pub changed: &'a ChangedFiles,
    base: &'a TreeId,
    /// `base` is the change's tree, and not the branch point's.
    is_on_new: bool,
    edits: Edits,
}

impl<'a> Draft<'a> {
    pub fn new(git: &'a Git, changed: &'a ChangedFiles, base: &'a TreeId, is_on_new: bool) -> Self {
        Self {
            git,
            changed,
            base,
            is_on_new,
            edits: Edits::new(),
        }
    }

    /// What a path of the change holds now. `None` for any other path.
    fn entry(&self, path: &str) -> Option<&Option<Entry>> {
        let side = |file: &'a File| if self.is_on_new { &file.new } else { &file.old };
        self.edits.get(path).or(self.changed.file(path).map(side))
    }

    /// Whether one side of the change has a file at `path`, and the draft has none.
    pub fn lacks(&self, path: &str) -> bool {
        matches!(self.entry(path), Some(None))
    }

    pub fn set(&mut self, path: &str, entry: &Option<Entry>) {
        self.edits.insert(path.to_owned(), entry.clone());
    }

    pub fn write(&mut self, path: &str, text: &str) -> Result<()> {
        let present = self.entry(path).and_then(Option::as_ref);
        let mode = present
            .filter(|entry| entry.is_file())
            .map_or("100644", |entry| &entry.mode);
        let entry = self.git.trees().store_blob(mode, text.as_bytes())?;
        self.set(path, &Some(entry));
        Ok(())
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let object = match self.entry(path) {
            Some(Some(entry)) => entry.id.clone(),
            Some(None) => return Ok(None),
            None => format!("{}:{path}", self.base),
        };
        Ok(self.git.trees().blobs(&[object])?.pop().flatten())
    }

    /// A file that is not there has an empty outline.
    pub fn outline(&self, path: &str) -> Result<Option<Arc<Outline>>> {
        Ok(rust::outline(&self.read(path)?.unwrap_or_default(), false))
    }

    /// Gives the Rust file at `path` the chosen items of `donor` in place of its own. False if that cannot be done.
    pub fn splice(
        &mut self,
        path: &str,
        donor: &Outline,
        is_chosen: &dyn Fn(&Item) -> bool,
    ) -> Result<bool> {
        let host = self.outline(path)?;
        let text = host.and_then(|host| rust::splice(&host, donor, is_chosen));
        text.map_or(Ok(false), |text| self.write(path, &text).map(|()| true))
    }

    /// Declares the module `name` in the file at `path`, as `donor` does.
    pub fn declare(&mut self, path: &str, donor: &Outline, name: &str) -> Result<bool> {
        let key = format!("mod {name}");
        self.splice(path, donor, &|item| item.key == key)
    }

    /// Whether the draft has lost the file that lay at one of `paths`.
    fn is_gone(&self, paths: &[String]) -> bool {
        let is_there = |path: &String| matches!(self.entry(path), Some(Some(_)));
        paths.iter().any(|path| self.lacks(path)) && !paths.iter().any(is_there)
    }

    /// Removes the `mod` lines and Cargo targets that lead to no file, and writes the tree.
    pub fn finish(mut self) -> Result<TreeId> {
        for file in &self.changed.files {
            let path = file.change.path.as_str();
            let text = if let Some(sides) = self.changed.rust.files.get(path) {
                let both = sides.old.iter().chain(&sides.new);
                let mut declared = both.flat_map(|outline| &outline.declarations);
                let is_gone = |declaration: &_| self.is_gone(&rust::files_of(path, declaration));
                if !declared.any(is_gone) {
                    continue;
                }
                self.outline(path)?
                    .and_then(|outline| rust::without(&outline, is_gone))
            } else if Path::new(path).ends_with("Cargo.toml") {
                let from_top = |file: &String| {
                    let file = normalize(&Path::new(path).with_file_name("").join(file));
                    file.to_string_lossy().into_owned()
                };
                let is_gone =
                    |files: &[String]| self.is_gone(&Vec::from_iter(files.iter().map(from_top)));
                let text = self
                    .read(path)?
                    .and_then(|bytes| String::from_utf8(bytes).ok());
                text.and_then(|text| cargo::without_targets(&text, &is_gone))
            } else {
                None
            };
            if let Some(text) = text {
                self.write(path, &text)?;
            }
        }
        self.git.trees().edited(self.base, &self.edits)
    }
}
