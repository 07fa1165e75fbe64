//! The Rust files of a change, before and after.
//!
//! Rust keeps many tests inside its source files. To run the old tests on the new code, or the new tests on the old, each
//! file is taken apart into tests and code, and put together again from both sides.

mod outline;
mod read;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Result;
use crate::git::{Difference, Git, TreeId};
use crate::project::normalize;
use outline::Declaration;
pub use outline::{Item, Outline, Piece, splice, without};
pub use read::outline;

/// One file. A side that is not there is empty, and one that cannot be parsed is `None`.
pub struct Sides {
    pub old: Option<Arc<Outline>>,
    pub new: Option<Arc<Outline>>,
    /// It is all test code, or was so if it existed.
    pub is_test_module: bool,
    /// Going by its text, for when it cannot be parsed.
    may_have_had_tests: bool,
    /// The modules with tests that are still there, and that it no longer declares as it did.
    pub cut_off: Vec<String>,
}

/// The changed Rust files on both sides, and the modules that lead to them. Tests may stand inside any of them.
#[derive(Default)]
pub struct Crates {
    pub files: BTreeMap<String, Sides>,
    pub old: Modules,
    pub new: Modules,
}

fn mentions_tests(source: &[u8]) -> bool {
    let text = String::from_utf8_lossy(source);
    ["test]", "test)", "test(", "test,"]
        .iter()
        .any(|sign| text.contains(sign))
}

impl Sides {
    /// Whether any test that it had is deleted, altered or turned off.
    pub fn is_weakened(&self) -> bool {
        match (&self.old, &self.new) {
            _ if !self.cut_off.is_empty() => true,
            (Some(old), Some(new)) => !old.missing_from(new).is_empty() || old.is_shadowed_in(new),
            (Some(old), None) => !old.pieces.is_empty(),
            (None, _) => self.may_have_had_tests,
        }
    }

    pub fn has_new_tests(&self) -> bool {
        let sides = self.old.as_ref().zip(self.new.as_ref());
        sides.is_some_and(|(old, new)| !new.missing_from(old).is_empty())
    }

    pub fn has_same_code(&self) -> bool {
        let sides = self.old.as_ref().zip(self.new.as_ref());
        sides.is_some_and(|(old, new)| old.code == new.code)
    }
}

impl Crates {
    pub fn of(git: &Git, point: &TreeId, tree: &TreeId, all: &[Difference]) -> Result<Self> {
        let changed: Vec<_> = all
            .iter()
            .filter(|file| file.change.path.ends_with(".rs"))
            .collect();
        let own = changed.iter().map(|file| file.change.path.clone());
        let parents = changed
            .iter()
            .flat_map(|file| possible_parents(&file.change.path));
        let paths: BTreeSet<String> = own.chain(parents).collect();
        let names = |path| [point, tree].map(|side| format!("{side}:{path}"));
        let blobs = git
            .trees()
            .blobs(&paths.iter().flat_map(names).collect::<Vec<_>>())?;
        let sources: BTreeMap<_, _> = paths.iter().zip(blobs.chunks_exact(2)).collect();
        let mut crates = Self::default();
        for (path, pair) in &sources {
            for (modules, source) in [&mut crates.old, &mut crates.new].into_iter().zip(*pair) {
                if let Some(outline) = source.as_ref().and_then(|bytes| outline(bytes, false)) {
                    modules.add(path, &outline);
                }
            }
        }
        for file in changed {
            let path = &file.change.path;
            let Some([old, new]) = sources.get(path) else {
                continue;
            };
            let (modules, first) = match file.old {
                Some(_) => (&crates.old, old),
                None => (&crates.new, new),
            };
            let first = first.as_ref().and_then(|source| outline(source, false));
            let is_test_module =
                modules.is_test_module(path) || first.is_some_and(|outline| outline.is_all_tests);
            let [old, new] = [old, new].map(|source| source.as_deref().unwrap_or_default());
            let mut sides = Sides {
                old: outline(old, is_test_module),
                new: outline(new, is_test_module),
                is_test_module,
                may_have_had_tests: is_test_module || mentions_tests(old),
                cut_off: Vec::new(),
            };
            if let Some(old) = sides.old.as_ref().filter(|_| file.new.is_some()) {
                sides.cut_off = crates.cut_off(git, tree, path, old)?;
            }
            crates.files.insert(path.clone(), sides);
        }
        Ok(crates)
    }

    fn cut_off(&self, git: &Git, tree: &TreeId, path: &str, old: &Outline) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for declaration in old
            .declarations
            .iter()
            .filter(|declaration| !declaration.is_test)
        {
            for file in files_of(path, declaration) {
                let is_kept = self.new.parent(&file).is_some_and(|(.., now)| {
                    let mut conditions = now.conditions.iter();
                    conditions.all(|condition| declaration.conditions.contains(condition))
                });
                if !is_kept && has_tests(git, tree, &file, 0)? {
                    names.push(declaration.name.clone());
                }
            }
        }
        Ok(names)
    }

    /// The files to which all the tests that `path` has lost were moved, unchanged and under no new condition.
    pub fn moved_to(&self, path: &str) -> Option<BTreeSet<&str>> {
        let sides = self
            .files
            .get(path)
            .filter(|sides| sides.cut_off.is_empty())?;
        let (old, new) = sides.old.as_ref().zip(sides.new.as_ref())?;
        let conditions = |modules: &Modules, path: &str| -> BTreeSet<String> {
            let chain = modules.chain(path);
            chain
                .flat_map(|(_, declaration)| declaration.conditions.clone())
                .collect()
        };
        let before = conditions(&self.old, path);
        let is_built = |path: &str| {
            let is_root = path.ends_with("src/lib.rs") || path.ends_with("src/main.rs");
            (is_root || self.new.parent(path).is_some())
                && conditions(&self.new, path).is_subset(&before)
        };
        let home = |piece: &Piece| {
            let mut homes = self.files.iter().filter(|(_, sides)| {
                let mut pieces = sides.new.iter().flat_map(|new| &new.pieces);
                pieces.any(|other| other.content() == piece.content())
                    && !piece.is_module()
                    && !sides.is_test_module
                    && !sides.is_weakened()
            });
            let (path, sides) = homes.find(|(path, _)| is_built(path))?;
            (!Self::is_shadowed(old, sides.new.as_ref()?)).then_some(path.as_str())
        };
        let lost = old
            .missing_from(new)
            .into_iter()
            .filter(|piece| !piece.is_import());
        let homes: BTreeSet<&str> = lost.map(home).collect::<Option<_>>()?;
        (!homes.is_empty() && !old.is_shadowed_in(new)).then_some(homes)
    }

    /// Whether `home` shadows a name that the tests of `old` use. The imports of a test that has moved have to differ.
    fn is_shadowed(old: &Outline, home: &Outline) -> bool {
        let pieces = home.pieces.iter().filter(|piece| !piece.is_import());
        old.is_shadowed_in(&Outline {
            pieces: pieces.cloned().collect(),
            ..Outline::default()
        })
    }

    /// The file that has gained most of the names that the deleted file at `path` defined.
    pub fn heir(&self, path: &str) -> Option<&str> {
        fn names(outline: &Option<Arc<Outline>>) -> BTreeSet<&String> {
            let code = outline
                .iter()
                .flat_map(|outline| &outline.items)
                .filter(|item| !item.is_test);
            let keys = code
                .filter(|item| item.name.is_some())
                .map(|item| &item.key);
            keys.collect()
        }
        let defined = names(&self.files.get(path)?.old);
        let gain = |sides: &Sides| (&(&names(&sides.new) - &names(&sides.old)) & &defined).len();
        let others = self.files.iter().filter(|(_, sides)| !sides.is_test_module);
        let gains = others.map(|(path, sides)| (gain(sides), path.as_str()));
        gains
            .max()
            .filter(|(gain, _)| *gain > 0)
            .map(|(_, best)| best)
    }
}

/// Whether the file at `path`, or a module of it, has tests.
fn has_tests(git: &Git, tree: &TreeId, path: &str, depth: usize) -> Result<bool> {
    let Some(source) = git.trees().bytes_at(tree, path)? else {
        return Ok(false);
    };
    let Some(outline) = outline(&source, false) else {
        return Ok(mentions_tests(&source));
    };
    // `#[path]` can make a circle, so what lies that deep is taken to have tests.
    if !outline.pieces.is_empty() || depth > 8 {
        return Ok(true);
    }
    for file in outline
        .declarations
        .iter()
        .flat_map(|declaration| files_of(path, declaration))
    {
        if has_tests(git, tree, &file, depth + 1)? {
            return Ok(true);
        }
    }
    Ok(false)
}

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
fn possible_parents(path: &str) -> BTreeSet<String> {
    let folders = Path::new(path).ancestors().skip(1);
    let files = folders.flat_map(|folder| {
        let own = folder.file_name().map(|_| folder.with_extension("rs"));
        ROOTS.map(|root| folder.join(root)).into_iter().chain(own)
    });
    files
        .map(|file| file.to_string_lossy().into_owned())
        .collect()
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
        chain
            .take(32)
            .map(|(file, _, declaration)| (file, declaration))
    }

    pub fn is_test_module(&self, path: &str) -> bool {
        self.chain(path).any(|(_, declaration)| declaration.is_test)
    }
}
