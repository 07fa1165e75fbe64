//! Mutants: the change with one small fault put into one changed line. `proof/checks/strength.rs` says how they are tried.
//!
//! A mutant exists only as a tree, which a scratch worktree is switched to. So none can be left in a workspace.

mod changed;
mod languages;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::syntax::Language;
use crate::config::{Config, Defaults};
use crate::error::Result;
use crate::git::{Edits, Git, TreeId};
use crate::text;
use changed::ChangedFile;

/// A larger file was hardly written by hand.
const LARGEST_FILE: usize = 1 << 20;
/// Far more files than there are mutants to spread over them.
const MOST_FILES: usize = 200;

/// One small fault, in one line that the change has added.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mutant {
    pub file: String,
    pub line: usize,
    /// The line as it is, and as it becomes.
    pub from: String,
    pub to: String,
    /// The bytes of the file that are replaced, and by what.
    range: Range<usize>,
    replacement: String,
    /// If it is in a condition: where the statement ends that this governs.
    #[serde(default)]
    governs_until: usize,
    /// Where the function around it begins.
    function: usize,
    /// The place of its pattern in the language's file. Earlier ones tell more.
    rank: usize,
}

impl Mutant {
    /// Whether the two could cancel out, as a negated condition does with a fault in what it guards.
    pub fn governs(&self, later: &Self) -> bool {
        self.file == later.file && (self.range.end..self.governs_until).contains(&later.range.start)
    }

    /// Its file and line.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// Whether its tests can only start after a compiler has run.
    pub fn is_compiled(&self) -> bool {
        Language::of(&self.file).is_some_and(Language::is_compiled)
    }

    /// Whether `source`, the text of its file, parses only without it. No test is needed to tell that.
    fn breaks_syntax_of(&self, source: &str) -> bool {
        let has_error = |source: &str| {
            let tree = Language::of(&self.file).and_then(|language| language.parse(source));
            tree.is_none_or(|tree| tree.root_node().has_error())
        };
        let mut mutated = source.to_owned();
        mutated.replace_range(self.range.clone(), &self.replacement);
        has_error(&mutated) && !has_error(source)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.file == other.file
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }
}

/// The mutants of the lines that `tree` has changed in `sources`. The same change always has the same ones.
pub fn of_change(
    git: &Git,
    config: &Config,
    [point, tree]: [&TreeId; 2],
    sources: &[String],
) -> Result<Vec<Mutant>> {
    let unmutated = &Defaults::get()?.unmutated;
    let is_wanted = |path: &&String| {
        Language::of(path).is_some()
            && path
                .strip_prefix(&git.prefix)
                .is_some_and(|local| !unmutated.matches(local))
    };
    let sources: BTreeSet<&String> = sources.iter().filter(is_wanted).collect();
    if sources.is_empty() {
        return Ok(Vec::new());
    }
    let max = config.mutation.max;
    git.trees().once_for(
        &format!("mutants {max} {}", text::digest(&sources)),
        [point, tree],
        || {
            let mut files = git.trees().differences(point, tree)?;
            files.retain(|file| {
                sources.contains(&file.change.path)
                    || (file.new.is_none() && is_wanted(&&file.change.path))
            });
            files.truncate(MOST_FILES);
            let ids = files
                .iter()
                .flat_map(|file| [(point, file), (tree, file)])
                .map(|(tree, file)| format!("{tree}:{}", file.change.path));
            let text = |bytes: Option<Vec<u8>>| {
                bytes
                    .filter(|bytes| bytes.len() <= LARGEST_FILE)
                    .and_then(|bytes| String::from_utf8(bytes).ok())
            };
            let texts: Vec<String> = git
                .trees()
                .blobs(&Vec::from_iter(ids))?
                .into_iter()
                .map(|blob| text(blob).unwrap_or_default())
                .collect();
            let files = files
                .iter()
                .zip(texts.chunks_exact(2))
                .filter(|(file, _)| file.new.iter().all(|entry| entry.is_file()));
            choose(
                &Vec::from_iter(
                    files.map(|(file, sides)| [&*file.change.path, &sides[0], &sides[1]]),
                ),
                max,
            )
        },
    )
}

/// Each of `files` is a path with its old text and its new one.
fn choose(files: &[[&str; 3]], max: usize) -> Result<Vec<Mutant>> {
    let files = Vec::from_iter(files.iter().copied().map(ChangedFile::new));
    let removed: HashSet<&str> = files.iter().flat_map(ChangedFile::removed_lines).collect();
    let mut by_function: BTreeMap<(String, usize), Vec<Mutant>> = BTreeMap::new();
    for file in &files {
        // A line that has only moved, or is indented anew, is not the change's to test.
        let lines = file.added_lines(|line| !removed.contains(line));
        let Some(language) =
            Language::of(file.path).filter(|_| !lines.is_empty() && !is_generated(file.new))
        else {
            continue;
        };
        for mutant in languages::in_file(language, file, &lines)? {
            by_function
                .entry((mutant.file.clone(), mutant.function))
                .or_default()
                .push(mutant);
        }
    }
    // Each function gives its most telling mutant before any gives its second.
    let mut all = Vec::new();
    for mut mutants in by_function.into_values() {
        mutants.sort_by_key(|mutant| (mutant.rank, mutant.line));
        all.extend(mutants.into_iter().enumerate());
    }
    all.sort_by_cached_key(|(turn, mutant)| (*turn, text::digest([&mutant.file, &mutant.from])));
    let mut chosen: Vec<Mutant> = Vec::new();
    for (_, mutant) in all {
        let breaks_syntax =
            |file: &ChangedFile| file.path == mutant.file && mutant.breaks_syntax_of(file.new);
        if chosen.len() < max
            && !chosen.iter().any(|other| other.overlaps(&mutant))
            && !files.iter().any(breaks_syntax)
        {
            chosen.push(mutant);
        }
    }
    chosen.sort_by(|a, b| (&a.file, a.range.start).cmp(&(&b.file, b.range.start)));
    Ok(chosen)
}

fn is_generated(source: &str) -> bool {
    let head = text::head(source, 500).to_lowercase();
    [
        "@generated",
        "do not edit",
        "auto-generated",
        "autogenerated",
        "generated by",
    ]
    .iter()
    .any(|mark| head.contains(mark))
}

/// `tree` with `mutants` put in. They are in the order of their places, and do not overlap.
pub fn put_in(git: &Git, tree: &TreeId, mutants: &[Mutant]) -> Result<TreeId> {
    let mut edits = Edits::new();
    for (path, listed) in git.trees().files(tree)? {
        if mutants.iter().any(|mutant| mutant.file == path) {
            let mut bytes = git
                .trees()
                .bytes_at(tree, &path)?
                .unwrap_or_default()
                .to_vec();
            for mutant in mutants.iter().rev().filter(|mutant| mutant.file == path) {
                bytes.splice(mutant.range.clone(), mutant.replacement.bytes());
            }
            let mode = listed.split(' ').next().unwrap_or_default();
            edits.insert(path, Some(git.trees().store_blob(mode, &bytes)?));
        }
    }
    git.trees().edited(tree, &edits)
}
