//! Which file declares which: Rust's modules, as far as they lead to the files of a change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::outline::{Declaration, Outline};
use crate::project::normalize;

const ROOTS: [&str; 3] = ["mod.rs", "lib.rs", "main.rs"];

/// The folder of the modules that the file at `path` declares.
pub fn folder_of(path: &str) -> PathBuf {
    let path = Path::new(path);
    match path.parent() {
        Some(folder) if ROOTS.iter().any(|root| path.ends_with(root)) => folder.to_owned(),
        _ => path.with_extension(""),
    }
}

/// Where the body of a module that is declared in the file at `path` may lie.
pub fn files_of(path: &str, declaration: &Declaration) -> Vec<String> {
    let beside = Path::new(path).parent().unwrap_or(Path::new(""));
    let mut folders = vec![folder_of(path)];
    // Each file in one of these is the root of a crate.
    if ["tests", "benches", "examples", "bin"]
        .iter()
        .any(|name| beside.ends_with(name))
    {
        folders.push(beside.to_owned());
    }
    let name = &declaration.name;
    let inside: PathBuf = declaration.inside.iter().collect();
    let files = match &declaration.path {
        Some(file) if declaration.inside.is_empty() => vec![beside.join(file)],
        Some(file) => vec![folder_of(path).join(inside).join(file)],
        None => (folders.iter().map(|folder| folder.join(&inside)))
            .flat_map(|at| [at.join(format!("{name}.rs")), at.join(name).join("mod.rs")])
            .collect(),
    };
    let text = |file: &PathBuf| normalize(file).to_string_lossy().into_owned();
    files.iter().map(text).collect()
}

/// The files that may declare the one at `path`, or a module around it.
pub fn possible_parents(path: &str) -> BTreeSet<String> {
    let folders = Path::new(path).ancestors().skip(1);
    let files = folders.flat_map(|folder| {
        let own = folder.file_name().map(|_| folder.with_extension("rs"));
        ROOTS.map(|root| folder.join(root)).into_iter().chain(own)
    });
    files.map(|it| it.to_string_lossy().into_owned()).collect()
}

/// For each file that is declared: by which file, and by which of its declarations.
#[derive(Default)]
pub struct Modules(BTreeMap<String, (String, Arc<Outline>, usize)>);

impl Modules {
    pub fn add(&mut self, path: &str, outline: &Arc<Outline>) {
        for (index, declaration) in outline.declarations.iter().enumerate() {
            for file in files_of(path, declaration) {
                // A file that the code declares as well is not only for tests.
                if !declaration.is_test || !self.0.contains_key(&file) {
                    self.0
                        .insert(file, (path.to_owned(), outline.clone(), index));
                }
            }
        }
    }

    pub fn parent(&self, path: &str) -> Option<(&str, &Outline, &Declaration)> {
        let (parent, outline, index) = self.0.get(path)?;
        Some((parent, outline, outline.declarations.get(*index)?))
    }

    /// The declarations that lead to `path`, from the nearest, each with its file.
    pub fn chain<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a str, &'a Declaration)> {
        let chain = std::iter::successors(self.parent(path), |(file, ..)| self.parent(file));
        // `#[path]` can make a circle.
        chain.take(32).map(|(file, _, it)| (file, it))
    }

    pub fn is_test_module(&self, path: &str) -> bool {
        self.chain(path).any(|(_, declaration)| declaration.is_test)
    }
}
