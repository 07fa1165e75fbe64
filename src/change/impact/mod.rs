//! Which tests can a change matter to? This is the half of the answer that the syntax gives. The baseline's map, which
//! knows what each test ran, gives the other.
//!
//! An old test ends as it did on the base if it runs no function that the change edits, and is not edited itself. That
//! holds only while the rest of the change is new names and types, which no old code can have used. A changed constant,
//! decorator, setting or data file may matter to any test, and so does whatever is not understood here.

mod code;
mod suites;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::changed::{ChangedFile, Sources};
use super::files::{ChangedFiles, File, Kind};
use super::hunks::{Nature, nature_of};
use super::probes::holds;
use super::syntax::{Language, is_named_in};
use crate::config::Defaults;
use crate::error::Result;
use crate::git::{Git, TreeId};
pub use code::EditedCode;
use code::edited_code;
use suites::{Extent, edited_tests};

/// Only a type checker reads these.
const STUBS: [&str; 4] = [".pyi", ".d.ts", ".d.mts", ".d.cts"];
/// With more changed files than this, any test may be affected.
const MOST_FILES: usize = 200;

/// What a change has done that a test can notice.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    /// It is `None` if a test may notice the change without running any of these.
    pub code: Option<EditedCode>,
    /// The tests that are added, edited or deleted: their names, by the local path of their file. No names is all of it.
    pub tests: BTreeMap<String, BTreeSet<String>>,
    /// No other test can have been changed, as it could by a shared helper, a setting, or what a file does as it loads.
    pub has_all_tests: bool,
    /// No code names a changed file of prose, or looks for files of its kind.
    pub is_prose_unread: bool,
}

impl Impact {
    /// Whether the test with this `id` is one of `tests`.
    pub fn edits_test(&self, id: &str) -> bool {
        let (place, rest) = id.split_once("::").unwrap_or(("", id));
        self.tests.iter().any(|(path, names)| {
            // There an id names a package or a crate, and not a file.
            let is_compiled = Language::of(path).is_some_and(Language::is_compiled);
            // Go runs a subtest along with its test, and there may be very many.
            let is_named = |name: &String| {
                is_named_in(rest, name, false) && !(is_compiled && rest.contains('/'))
            };
            (is_compiled || Path::new(path).ends_with(place) && !place.is_empty())
                && (names.is_empty() || names.iter().any(is_named))
        })
    }
}

impl ChangedFiles {
    /// The impact of these files, which differ between the two trees.
    pub fn impact(&self, git: &Git, [point, tree]: [&TreeId; 2]) -> Result<Impact> {
        if self.files.len() > MOST_FILES {
            return Ok(Impact::default());
        }
        let is_parsed = |file: &&File| Language::of(&file.change.path).is_some();
        let parsed = Vec::from_iter(self.files.iter().filter(is_parsed));
        let sides = parsed.iter().flat_map(|file| [&file.old, &file.new]);
        let ids = Vec::from_iter(sides.flatten().map(|entry| entry.id.clone()));
        let mut blobs = git.trees().blobs(&ids)?.into_iter();
        let mut texts = BTreeMap::new();
        for file in parsed {
            let sides = [&file.old, &file.new].map(|entry| match entry {
                Some(entry) => Sources::text(blobs.next().flatten()).filter(|_| entry.is_file()),
                None => Some(String::new()),
            });
            if let [Some(old), Some(new)] = sides {
                texts.insert(&file.change.path, [old, new]);
            }
        }
        let mut impact = Impact {
            has_all_tests: true,
            ..Impact::default()
        };
        let (mut sources, mut prose, mut is_understood) = (Vec::new(), Vec::new(), true);
        for file in &self.files {
            let path = &file.change.path;
            let text = texts
                .get(path)
                .map(|[old, new]| ChangedFile::new([path, old, new]));
            if file.kind == Kind::Test || self.rust.files.contains_key(path) {
                let is_suite = Defaults::get()?.suites.matches(&file.local);
                let found = text
                    .as_ref()
                    .map(|text| edited_tests(text, file.kind, is_suite));
                let (names, extent) = found.transpose()?.unwrap_or_default();
                impact
                    .tests
                    .extend(names.map(|names| (file.local.clone(), names)));
                let stem = Path::new(path)
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy();
                impact.has_all_tests &= match extent {
                    Extent::Tests => true,
                    // Other tests may import it.
                    Extent::File => {
                        file.old.is_none()
                            || !is_in_code(git, point, &[stem.into_owned()].into(), path)?
                    }
                    Extent::Anything => false,
                };
            }
            // A runner may collect the examples in such a file as tests.
            let has_examples =
                |text: &ChangedFile| path.ends_with(".py") && text.new.contains(">>>");
            if file.kind == Kind::Prose
                || (file.kind == Kind::Source && text.as_ref().is_some_and(has_examples))
            {
                impact.tests.insert(file.local.clone(), BTreeSet::new());
            }
            impact.has_all_tests &= !matches!(file.kind, Kind::Settings | Kind::Manifest);
            match (nature_of(file), text) {
                _ if file.kind == Kind::Test => {}
                (Nature::Prose | Nature::Inert, _) => prose.push(&*file.local),
                (Nature::Code, _) if STUBS.iter().any(|end| path.ends_with(end)) => {}
                (Nature::Code, Some(text)) if Sources::can_hold(git, path)? => sources.push(text),
                _ => is_understood = false,
            }
        }
        impact.is_prose_unread =
            !may_be_read(git, point, &prose)? && !may_be_read(git, tree, &prose)?;
        if is_understood && impact.is_prose_unread {
            impact.code = edited_code(&sources)?;
        }
        Ok(impact)
    }
}

/// Whether any code of `tree` names one of these files of prose, or looks for files of its kind.
fn may_be_read(git: &Git, tree: &TreeId, prose: &[&str]) -> Result<bool> {
    let mut signs = BTreeSet::new();
    for name in prose.iter().filter_map(|path| path.rsplit('/').next()) {
        signs.insert(name.to_owned());
        if let Some((_, kind)) = name.rsplit_once('.') {
            signs.extend(["*", "\"", "'"].map(|before| format!("{before}.{kind}")));
        }
    }
    is_in_code(git, tree, &signs, "")
}

/// Whether any source or test of `tree` but the one at `own` has one of the `signs`.
fn is_in_code(git: &Git, tree: &TreeId, signs: &BTreeSet<String>, own: &str) -> Result<bool> {
    if signs.is_empty() {
        return Ok(false);
    }
    let mut search = vec!["grep", "--full-name", "-lFz"];
    search.extend(signs.iter().flat_map(|sign| ["-e", sign]));
    search.push(tree);
    let (found, defaults) = (git.query(&search)?.unwrap_or_default(), Defaults::get()?);
    for (_, path) in found.split('\0').filter_map(|found| found.split_once(':')) {
        if path != own && (defaults.is_test(path) || Sources::can_hold(git, path)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The first of `spans` that holds `inner`.
fn around<'s>(spans: &'s [Range<usize>], inner: &Range<usize>) -> Option<&'s Range<usize>> {
    spans.iter().find(|span| holds(span, inner))
}
