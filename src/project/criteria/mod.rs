//! Reads the acceptance criteria out of a requirement, as people and spec tools write them.
//!
//! The proof starts from this list, so a criterion that is missed here is never asked for. Where the reading is in doubt,
//! the criteria say so, and the task is not called proven.
//!
//! `pieces` takes the Markdown apart, `words` knows what a heading or a line announces, and `sections` finds the criteria
//! with those two. This file gives each its key, under which claims and approvals are kept.

mod pieces;
mod sections;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::text;
use pieces::{Form, Piece};

const MOST_CRITERIA: usize = 200;
const LONGEST_TEXT: usize = 1000;
/// A requirement with more words than this asks for more than one test can show.
const LONGEST_WITHOUT_CRITERIA: usize = 80;

/// One thing that has to be true when the task is done.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Criterion {
    /// It stays the same when the criterion is moved, ticked or wrapped anew, and changes with any other edit.
    pub key: String,
    /// A digest of its code and quotations, in which white space matters too.
    pub literals: String,
    pub text: String,
    pub kind: Kind,
    /// It asks only that something stays as it is.
    pub is_unchanged: bool,
    /// Why it may stand for several criteria that were not told apart, as a sentence.
    pub doubt: Option<String>,
}

/// Where a criterion comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Listed,
    /// The requirement lists none, so all of it is one.
    Whole,
    /// What `revise` has asked for.
    FollowUp,
}

/// A requirement, taken apart.
pub struct Requirement {
    source: String,
    listed: Vec<Piece>,
    /// All that stands before the follow-ups.
    whole: Range<usize>,
    /// The range and the words of each follow-up.
    follow_ups: Vec<(Range<usize>, String)>,
    /// Its first words, which stand for all of it.
    opening: String,
    /// Where a section begins whose criteria could not be told apart.
    unclear: Option<usize>,
    /// How many words it has, without its code and its follow-ups.
    length: usize,
}

/// Whether a criterion with this `text` asks only that something stays as it is.
fn is_unchanged(text: &str) -> bool {
    let end = text.trim_end_matches(['.', '。']).to_lowercase();
    ["(unchanged)", "（不变）"]
        .iter()
        .any(|mark| end.ends_with(mark))
        || text.contains("SHALL CONTINUE TO")
}

impl Requirement {
    /// Any text is a requirement.
    pub fn read(markdown: &str) -> Self {
        // Pasted text has spaces that Markdown does not take for such.
        let source = console::strip_ansi_codes(markdown).replace(['\u{a0}', '\u{3000}'], " ");
        let source = source
            .replace(['\u{200b}', '\u{feff}'], "")
            .replace(['\u{2028}', '\u{2029}', '\u{b}', '\u{85}'], "\n");
        let follow_ups = follow_ups(&source);
        let end = follow_ups
            .first()
            .map_or(source.len(), |(range, _)| range.start);
        let (found, pieces) = sections::read(&source[..end]);
        let first = pieces
            .iter()
            .find(|piece| piece.is_line())
            .or(pieces.first());
        // A word of Chinese or Japanese has about two characters, of three bytes each.
        let words = pieces
            .iter()
            .flat_map(|piece| piece.text.split_whitespace());
        let length = words
            .map(|word| {
                if word.contains(|c| c > '\u{3040}') {
                    word.len().div_ceil(6)
                } else {
                    1
                }
            })
            .sum();
        Self {
            opening: first.map(|piece| piece.text.clone()).unwrap_or_default(),
            listed: found.criteria,
            unclear: found.unclear,
            whole: 0..end,
            follow_ups,
            length,
            source,
        }
    }

    /// In the order in which they are numbered. `file` is its name in messages.
    pub fn criteria(&self, file: &str) -> Result<Vec<Criterion>> {
        let listed = self
            .listed
            .iter()
            .map(|piece| (&piece.range, &piece.text, Kind::Listed));
        let follow_ups = self
            .follow_ups
            .iter()
            .map(|(range, text)| (range, text, Kind::FollowUp));
        let mut all = Vec::from_iter(listed.chain(follow_ups));
        if let Some((excess, ..)) = all.get(MOST_CRITERIA) {
            let error = Error::input(format!(
                "{file}:{}: there may be {MOST_CRITERIA} criteria",
                self.line_of(excess.start)
            ));
            return Err(error.remedy("split the requirement into several tasks"));
        }
        if self.listed.is_empty() {
            all.insert(0, (&self.whole, &self.opening, Kind::Whole));
        }
        let mut criteria = Vec::from_iter(
            all.into_iter()
                .map(|(range, text, kind)| self.criterion(range, text, kind)),
        );
        for (criterion, piece) in criteria
            .iter_mut()
            .zip(&self.listed)
            .filter(|(_, piece)| !piece.children.is_empty())
        {
            // The mark on the last of its nested items says nothing of the others.
            criterion.is_unchanged = is_unchanged(piece.text.lines().next().unwrap_or_default())
                || piece.children.iter().all(|child| is_unchanged(&child.text));
        }
        criteria[0].doubt = self.doubt(file);
        Ok(criteria)
    }

    fn doubt(&self, file: &str) -> Option<String> {
        let remedy = "Write them as a list under `## Acceptance criteria`";
        match self.unclear {
            Some(at) => Some(format!("{file}:{}: the criteria in this section could not be told apart, so some may never be tested. {remedy}", self.line_of(at))),
            None => (self.listed.is_empty() && self.length > LONGEST_WITHOUT_CRITERIA)
                .then(|| format!("{file} is long and lists no criteria, so a test of any part of it passes for all. {remedy}")),
        }
    }

    fn line_of(&self, at: usize) -> usize {
        self.source[..at].matches('\n').count() + 1
    }

    /// What its latest follow-up asks, as it is written.
    pub fn latest_follow_up(&self) -> Option<&str> {
        let (range, _) = self.follow_ups.last()?;
        Some(self.source[range.clone()].split_once('\n')?.1.trim())
    }

    /// Whether it has criteria of its own, and is not just one as a whole.
    pub fn lists_criteria(&self) -> bool {
        !self.listed.is_empty()
    }

    /// Its text without the criteria that it lists.
    pub fn without_criteria(&self) -> String {
        let mut rest = self.source.clone();
        for piece in self.listed.iter().rev() {
            rest.replace_range(piece.range.clone(), "");
        }
        rest
    }

    /// Its text in a form in which the order of the criteria does not count.
    pub(super) fn in_any_order(&self) -> String {
        let keys: BTreeSet<String> = self
            .listed
            .iter()
            .map(|piece| self.key(&piece.range))
            .collect();
        self.without_criteria() + &String::from_iter(keys)
    }

    fn criterion(&self, range: &Range<usize>, text: &str, kind: Kind) -> Criterion {
        Criterion {
            key: self.key(range),
            literals: text::digest(literals(&self.source[range.clone()]))[..12].to_owned(),
            // The end stays, since `(unchanged)` stands there.
            text: text::one_line(&text::abridged(text, LONGEST_TEXT), 2 * LONGEST_TEXT),
            kind,
            is_unchanged: is_unchanged(text),
            doubt: None,
        }
    }

    fn key(&self, range: &Range<usize>) -> String {
        let written = &self.source[range.clone()];
        text::digest([essence(&written[pieces::mark_length(written)..])])[..12].to_owned()
    }
}

/// The sections that `revise` has added, each with its words. What one asks may be all in a code block.
fn follow_ups(source: &str) -> Vec<(Range<usize>, String)> {
    let mut found: Vec<(Range<usize>, String)> = Vec::new();
    if !source.contains("Follow-up ") {
        return found;
    }
    for piece in pieces::of(source) {
        let number = piece
            .text
            .strip_prefix("Follow-up ")
            .filter(|_| piece.form == Form::Heading(2));
        let begins = number.is_some_and(|number| number.parse::<u32>().is_ok());
        match found.last_mut() {
            Some((range, _)) if begins => range.end = piece.range.start,
            Some((_, words)) => *words += &format!(" {}", piece.text),
            None => {}
        }
        found.extend(begins.then(|| (piece.range.start..source.len(), String::new())));
    }
    found
}

/// What `markdown` has between backticks or double quotes. A line break in it counts as a space.
pub(super) fn literals(markdown: &str) -> impl Iterator<Item = String> {
    let inside = markdown.split(['`', '"']).skip(1).step_by(2);
    inside.map(|literal| {
        let mut lines = literal.split('\n');
        let first = lines.next().into_iter();
        Vec::from_iter(first.chain(lines.map(str::trim_start))).join(" ")
    })
}

/// `text` without its white space and ticks.
pub(super) fn essence(text: &str) -> String {
    let mut essence = String::new();
    for line in text.lines() {
        let line: String = line.split_whitespace().collect();
        let item = line.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+>.)".contains(c));
        let (bullet, item) = line.split_at(line.len() - item.len());
        essence.push_str(bullet);
        match item
            .strip_prefix("[x]")
            .or_else(|| item.strip_prefix("[X]"))
        {
            Some(rest) => essence.extend(["[]", rest]),
            None => essence.push_str(item),
        }
    }
    essence
}
