//! What the specs forbid: the added lines that break a rule, the edits that loosen one, and whether a new lesson holds.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use regex_lite::Regex;
use regex_syntax::hir::literal::{ExtractKind, Extractor};

use super::added_lines::added_lines;
use crate::config::{LESSONS, Spec};
use crate::error::{Error, Result};
use crate::git::{Difference, Git, TreeId};
use crate::process::secrets;
use crate::project::SPEC;
use crate::text;

const MOST_BREACHES: usize = 50;
/// Forges take no larger file.
const LARGEST_FILE: usize = 100 << 20;
const LONGEST_LESSON: usize = 2000;

/// A line that a spec does not allow.
#[derive(Debug, Clone, Default)]
pub struct Breach {
    /// From the top of the repository.
    pub path: String,
    pub line: usize,
    pub spec: String,
    pub why: String,
}

/// What `tree` adds against the specs of `point`. If git does not track the specs, those of the checkout count.
pub fn breaches(git: &Git, point: &TreeId, tree: &TreeId) -> Result<Vec<Breach>> {
    let mut files = git.trees().differences(point, tree)?;
    let mut breaches = Vec::new();
    // Once it is on the base, a spec that cannot be read would stop every task.
    for file in files
        .iter()
        .filter(|file| spec_name(git, &file.change.path).is_some() && file.new.is_some())
    {
        if let Err(error) = read(git, tree, &file.change.path) {
            breaches.push(of_spec(&file.change.path, error.to_string()));
        }
    }
    if files.is_empty() {
        return Ok(breaches);
    }
    let specs = with_rules(git, point)?;
    files.retain(|file| {
        specs
            .iter()
            .any(|spec| governs(git, spec, &file.change.path))
    });
    let book = Rulebook::of(&specs)?;
    let forbidding =
        |path: &str, line: &str| book.forbidding(path.strip_prefix(&git.prefix)?, line);
    let added = added_lines(git, &files, LARGEST_FILE, |path, line| {
        forbidding(path, line).is_some()
    })?;
    for line in added.into_iter().take(MOST_BREACHES) {
        let shown = text::one_line(&secrets::redact(line.text.trim()), 120);
        breaches.extend(forbidding(&line.path, &line.text).map(|spec| Breach {
            why: format!("{} forbids `{shown}`: {}", spec.name, spec.gist),
            spec: spec.name.clone(),
            line: line.number,
            path: line.path.clone(),
        }));
    }
    Ok(breaches)
}

/// Whether the change to the file at `path` takes a rule away from a spec, or a path from its rules.
pub fn loosens_spec(git: &Git, point: &TreeId, tree: &TreeId, path: &str) -> bool {
    spec_name(git, path).is_some()
        && read(git, point, path)
            .is_ok_and(|old| old.is_loosened_by(&read(git, tree, path).unwrap_or_default()))
}

/// The lessons that `tree` adds, from the top of the repository.
pub fn new_lessons(git: &Git, point: &TreeId, tree: &TreeId) -> Result<Vec<String>> {
    let mut changes = git.trees().changes(point, tree)?;
    changes.retain(|change| {
        change.kind == 'A'
            && spec_name(git, &change.path).is_some_and(|name| name.starts_with(LESSONS))
    });
    Ok(changes.into_iter().map(|change| change.path).collect())
}

/// What is wrong with a `lesson` of `tree`. A rule has to catch one of the `failed` trees, and not the final one.
pub fn fault_of_lesson(
    git: &Git,
    lesson: &str,
    [point, tree]: [&TreeId; 2],
    failed: &[&TreeId],
) -> Result<Option<Breach>> {
    let Ok(spec) = read(git, tree, lesson) else {
        return Ok(None);
    };
    if git.trees().text_at(tree, lesson)?.len() > LONGEST_LESSON {
        return Ok(Some(of_spec(
            lesson,
            format!("a lesson may have {LONGEST_LESSON} bytes; shorten it"),
        )));
    }
    for rule in &spec.forbid {
        let matches = |from: &TreeId, to: &TreeId| -> Result<bool> {
            let mut files: Vec<Difference> = git.trees().differences(from, to)?;
            files.retain(|file| governs(git, &spec, &file.change.path));
            Ok(!added_lines(git, &files, LARGEST_FILE, |_, line| rule.is_match(line))?.is_empty())
        };
        let mut has_caught = false;
        for attempt in failed
            .iter()
            .filter(|earlier| git.trees().has(earlier).unwrap_or(false))
        {
            has_caught |= matches(point, attempt)?;
        }
        let problem = match (has_caught, matches(point, tree)?) {
            (_, true) => "matches a line that the final change adds",
            (false, _) => "matches no line of the attempt that failed",
            _ => continue,
        };
        return Ok(Some(of_spec(
            lesson,
            format!("its rule `{rule}` {problem}; correct `forbid`, or take it out"),
        )));
    }
    Ok(None)
}

fn of_spec(path: &str, why: String) -> Breach {
    Breach {
        path: path.to_owned(),
        line: 1,
        spec: path.to_owned(),
        why,
    }
}

fn governs(git: &Git, spec: &Spec, path: &str) -> bool {
    path.strip_prefix(&git.prefix)
        .is_some_and(|path| spec.governs(path))
}

fn spec_name<'a>(git: &Git, path: &'a str) -> Option<&'a str> {
    let name = path.strip_prefix(&git.prefix)?;
    (name.strip_prefix(SPEC)?.starts_with('/') && name.to_lowercase().ends_with(".md"))
        .then_some(name)
}

fn read(git: &Git, tree: &TreeId, path: &str) -> Result<Spec> {
    let bytes = git.trees().bytes_at(tree, path)?.unwrap_or_default();
    Spec::read(spec_name(git, path).unwrap_or(path), &bytes)
}

fn with_rules(git: &Git, point: &TreeId) -> Result<Vec<Spec>> {
    let mut specs = Vec::new();
    if git.trees().object_at(point, SPEC)?.is_none() {
        specs = Spec::all(&git.dir())?;
    } else {
        let files = git.trees().files_below(point, SPEC)?;
        let named = files.iter().filter_map(|(path, entry)| {
            Some((spec_name(git, path)?, entry.rsplit(' ').next()?.to_owned()))
        });
        let (names, ids): (Vec<&str>, Vec<String>) = named.unzip();
        for (name, bytes) in names.into_iter().zip(git.trees().blobs(&ids)?) {
            git.control().check()?;
            let bytes = bytes.unwrap_or_default();
            // A mistake in a spec that has no rules stops no verdict.
            if Spec::may_have_rules(&bytes) {
                specs.push(Spec::read(name, &bytes)?);
            }
        }
    }
    specs.retain(|spec| !spec.forbid.is_empty());
    Ok(specs)
}

// Nearly every rule begins or ends with some fixed text. One search finds all of those in a line, so the cost grows
// with the lines and with the rules, and not with their product.

/// The `forbid` rules of all specs, arranged so that a line is tried only against those that may match it.
pub struct Rulebook<'a> {
    rules: Vec<(&'a Spec, &'a Regex)>,
    /// The fixed texts, and for each the place of its rule in `rules`.
    clues: AhoCorasick,
    rule_of_clue: Vec<usize>,
    /// The rules that have no fixed text, and are tried on every line.
    clueless: Vec<usize>,
}

impl<'a> Rulebook<'a> {
    pub fn of(specs: &'a [Spec]) -> Result<Self> {
        let rules = specs
            .iter()
            .flat_map(|spec| spec.forbid.iter().map(move |rule| (spec, rule)));
        let rules = Vec::from_iter(rules);
        let (mut clues, mut rule_of_clue, mut clueless) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (_, rule)) in rules.iter().enumerate() {
            match clues_of(rule) {
                Some(own) => {
                    rule_of_clue.extend(own.iter().map(|_| place));
                    clues.extend(own);
                }
                None => clueless.push(place),
            }
        }
        Ok(Self {
            rules,
            clues: AhoCorasick::new(clues).map_err(Error::input)?,
            rule_of_clue,
            clueless,
        })
    }

    /// The first spec that forbids `line` in the file at `path`, which is from the project's root.
    pub fn forbidding(&self, path: &str, line: &str) -> Option<&'a Spec> {
        let found = self.clues.find_overlapping_iter(line);
        let mut suspects = BTreeSet::from_iter(found.map(|clue| self.rule_of_clue[clue.pattern()]));
        suspects.extend(&self.clueless);
        let mut rules = suspects.into_iter().map(|place| self.rules[place]);
        let (spec, _) = rules.find(|(spec, rule)| spec.governs(path) && rule.is_match(line))?;
        Some(spec)
    }
}

/// Texts of which every match of `rule` holds one, if there are any: its beginnings or its ends, whichever are longer.
fn clues_of(rule: &Regex) -> Option<Vec<Vec<u8>>> {
    let syntax = regex_syntax::parse(rule.as_str()).ok()?;
    let both = [ExtractKind::Prefix, ExtractKind::Suffix]
        .map(|kind| Extractor::new().kind(kind).extract(&syntax));
    let longer = both
        .into_iter()
        .max_by_key(|texts| texts.min_literal_len())?;
    let texts = longer
        .literals()
        .filter(|_| longer.min_literal_len() > Some(0))?;
    Some(texts.iter().map(|text| text.as_bytes().to_vec()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_forbids_exactly_what_its_rules_match() {
        let rules = [
            r"\bprint\(",
            r"(?i)todo",
            r"\w+_tmp",
            r"\s+$",
            r"^[^a]\W",
            "中文|x{2}",
            r"a?b*c",
        ];
        let lines = [
            "print(1)",
            "sprint(",
            "a ToDo",
            "x_tmp",
            "_tmp",
            "a ",
            "é中",
            "说中文",
            "xx",
            "c",
            "d",
        ];
        for rule in rules {
            let specs = [Spec::parse("a.md", &format!("---\nforbid: '{rule}'\n---\n")).unwrap()];
            let book = Rulebook::of(&specs).unwrap();
            for line in lines {
                let is_match = specs[0].forbid[0].is_match(line);
                assert_eq!(
                    book.forbidding("a.py", line).is_some(),
                    is_match,
                    "{rule} on {line}"
                );
            }
        }
    }
}
