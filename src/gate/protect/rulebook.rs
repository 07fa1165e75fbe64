//! The `forbid` rules of many specs, arranged so that a line is held only against those that could match it.
//!
//! Nearly every rule begins or ends with some fixed text. One search finds all of those in a line, so the cost grows
//! with the lines and with the rules, and not with their product.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use regex_lite::Regex;
use regex_syntax::hir::literal::{ExtractKind, Extractor};

use crate::config::Spec;
use crate::error::{Error, Result};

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
