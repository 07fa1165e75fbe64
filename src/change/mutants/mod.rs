//! Mutants: the change with one small fault put into one changed line. `proof/checks/strength.rs` says how they are tried.
//!
//! A mutant exists only as a tree, which a scratch worktree is switched to. So none can be left in a workspace.

mod languages;
mod switches;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Tree;

use super::changed::Sources;
use super::probes::{Sites, holds};
use super::syntax::Language;
use crate::error::Result;
use crate::git::{Edits, Git, TreeId};
use crate::text;
pub(super) use languages::changed_tokens;
use switches::Switches;
pub use switches::VARIABLE;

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
    /// The probe that runs whenever it does, if there is one.
    pub probe: Option<usize>,
    /// It can be built along with others, behind a switch.
    pub has_switch: bool,
    /// Where the function around it begins.
    function: usize,
    /// The place of its pattern in the language's file. Earlier ones tell more.
    rank: usize,
}

impl Mutant {
    /// Its file and line.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// Whether `source`, the text of its file, parses only without it. No test is needed to tell that. A long file has
    /// many mutants, so only the top-level item of `tree` that it stands in is parsed again.
    fn breaks_syntax_of(&self, language: &Language, source: &str, tree: &Tree) -> bool {
        let item = tree.root_node().first_child_for_byte(self.range.start);
        let item = item
            .map(|item| item.byte_range())
            .filter(|item| holds(item, &self.range));
        let Range { start, end } = item.unwrap_or(0..source.len());
        let (before, after) = (
            &source[start..self.range.start],
            &source[self.range.end..end],
        );
        let [sound, altered] = [&source[self.range.clone()], &self.replacement]
            .map(|middle| [before, middle, after, "\n"].concat());
        language.is_spoilt(&sound, &altered)
    }

    fn put_into(&self, source: &str) -> String {
        [
            &source[..self.range.start],
            &self.replacement,
            &source[self.range.end..],
        ]
        .concat()
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.file == other.file
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }
}

/// Up to `max` mutants of the changed lines of `sources`, the most telling first. The same change always has the same ones.
pub(super) fn choose(sources: &Sources, max: usize) -> Result<Vec<Mutant>> {
    let files = sources.with_new_lines();
    let mut by_function: BTreeMap<(String, usize), Vec<Mutant>> = BTreeMap::new();
    for (language, file, lines) in &files {
        let (sites, switches) = (
            Sites::of(language, file.new)?,
            Switches::of(language, file.new)?,
        );
        for mut mutant in languages::in_file(language, file, lines)? {
            mutant.probe = sites.probe_of(&mutant.range);
            mutant.has_switch = switches.can_take(&mutant);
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
    let trees = Vec::from_iter(
        files
            .iter()
            .filter_map(|(language, file, _)| Some((language, file, language.parse(file.new)?))),
    );
    let breaks_syntax = |mutant: &Mutant| {
        let mut own = trees.iter().filter(|(_, file, _)| file.path == mutant.file);
        own.any(|(language, file, tree)| mutant.breaks_syntax_of(language, file.new, tree))
    };
    for (_, mutant) in all {
        if chosen.len() < max
            && !chosen.iter().any(|other| other.overlaps(&mutant))
            && !breaks_syntax(&mutant)
        {
            chosen.push(mutant);
        }
    }
    Ok(chosen)
}

/// `tree` with `mutant` put in.
pub fn put_in(git: &Git, tree: &TreeId, mutant: &Mutant) -> Result<TreeId> {
    rewrite(git, tree, std::slice::from_ref(mutant), |_, source| {
        Ok(mutant.put_into(source))
    })
}

/// `tree` with all `mutants` put in. Each is on only while [`VARIABLE`] holds its place among them.
pub fn put_behind_switches(git: &Git, tree: &TreeId, mutants: &[Mutant]) -> Result<TreeId> {
    rewrite(git, tree, mutants, |path, source| {
        let own = mutants
            .iter()
            .enumerate()
            .filter(|(_, mutant)| mutant.file == path);
        let switches = Language::of(path).map(|language| Switches::of(language, source));
        Ok(switches
            .transpose()?
            .unwrap_or_default()
            .put_in(source, own))
    })
}

/// `tree` with what `edit` makes of the path and the text of each file that has any of `mutants`.
fn rewrite(
    git: &Git,
    tree: &TreeId,
    mutants: &[Mutant],
    edit: impl Fn(&str, &str) -> Result<String>,
) -> Result<TreeId> {
    let mut edits = Edits::new();
    for (path, listed) in git.trees().files(tree)? {
        if mutants.iter().any(|mutant| mutant.file == path) {
            let bytes = git.trees().bytes_at(tree, &path)?.unwrap_or_default();
            let text = edit(&path, &String::from_utf8_lossy(&bytes))?;
            let mode = listed.split(' ').next().unwrap_or_default();
            edits.insert(path, Some(git.trees().store_blob(mode, text.as_bytes())?));
        }
    }
    git.trees().edited(tree, &edits)
}
