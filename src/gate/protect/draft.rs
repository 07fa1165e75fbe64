//! A tree that is being put together from both sides of a change.

use std::path::Path;
use std::sync::Arc;

use super::classify::{ChangedFiles, File};
use super::parts::cargo;
use super::rust::{self, Item, Outline};
use crate::error::Result;
use crate::git::{Edits, Entry, Git, TreeId};
use crate::project::normalize;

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
            .filter(|it| it.is_file())
            .map_or("100644", |it| &it.mode);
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
                let is_gone = |it: &_| self.is_gone(&rust::files_of(path, it));
                if !declared.any(is_gone) {
                    continue;
                }
                self.outline(path)?.and_then(|outline| {
                    let gone = outline.declarations.iter().filter(|it| is_gone(it));
                    let gone: Vec<_> = gone.map(|it| it.extent.clone()).collect();
                    (!gone.is_empty()).then(|| rust::without(&outline, gone))?
                })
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
