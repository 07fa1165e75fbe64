//! What agents claim of a change in their replies, and what is kept of that. Nothing here is believed: the checks try it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::evidence::Excusable;
use crate::agent::reply::{self, Line, Word};
use crate::git::TreeId;
use crate::process::secrets;
use crate::project::criteria::Criterion;
use crate::text;

const MOST_TESTS: usize = 20;
const LONGEST_REASON: usize = 500;

/// A line of claims may be longer than a reason, since it may name many tests.
const LONGEST_CLAIM: usize = 8000;
const MOST_UNREAD: usize = 20;

/// What is claimed of one criterion.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Claim {
    Covers {
        tests: Vec<String>,
        /// The agent that wrote only tests says that these have to pass before the change too.
        may_be_kept: bool,
    },
    Manual(String),
    Unmet(String),
}

/// All that stands about a task's criteria. Each map goes by a criterion's key, so an edit drops the claims on it alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claims {
    pub ties: BTreeMap<String, Claim>,
    /// The numbers that the latest claims named, and that no criterion has.
    pub unknown: Vec<String>,
    /// The tree before each follow-up.
    pub since: BTreeMap<String, TreeId>,
    /// The follow-ups that were asked for while earlier work was still to be done.
    pub early: BTreeSet<String>,
    /// The manual criteria that a person has checked on the code as it is.
    pub settled: BTreeSet<String>,
    /// Why a mutant makes no difference, by its key.
    pub excuses: BTreeMap<String, String>,
}

/// One reply, taken apart.
#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub claims: Claims,
    /// Each file and line that is said to make no difference, with the reason.
    same: Vec<(String, usize, String)>,
    pub dispute: Option<String>,
    pub subject: Option<String>,
    /// The lines that have one of our words and cannot be read. Those that object come first.
    pub unread: Vec<(Word, String)>,
    /// The words that began a line which could be read.
    pub answered: Vec<Word>,
    /// The reply without its claims.
    pub prose: String,
}

impl Reply {
    /// `criteria` are as the agent was given them. `wrote_only_tests` lets it say that a test should pass before too.
    pub fn read(message: &str, criteria: &[Criterion], wrote_only_tests: bool) -> Self {
        let mut reply = Self::default();
        for (written, line) in reply::lines(&secrets::redact(message)) {
            match line {
                Line::OfCriteria(word, numbers, rest) => {
                    reply.answered.push(word);
                    for number in numbers {
                        reply.note(word, &number, &rest, criteria, wrote_only_tests);
                    }
                }
                Line::Same(file, line, why) => {
                    reply
                        .same
                        .push((file, line, text::one_line(&why, LONGEST_REASON)))
                }
                Line::Subject(subject) => {
                    reply.subject = Some(text::one_line(&subject, LONGEST_REASON))
                        .filter(|subject| !subject.is_empty())
                }
                Line::Denial(word) => reply.answered.push(word),
                Line::Unreadable(word) => {
                    reply
                        .unread
                        .push((word, text::one_line(written, LONGEST_REASON)));
                    reply.prose += &format!("{written}\n");
                }
                Line::Blocked(_) => {
                    reply.answered.push(Word::Blocked);
                    reply.prose += &format!("{written}\n");
                }
                Line::Prose => reply.prose += &format!("{written}\n"),
            }
        }
        reply.claims.unknown.truncate(MOST_TESTS);
        reply.unread.sort_by_key(|(word, _)| !word.objects());
        reply.unread.truncate(MOST_UNREAD);
        reply
    }

    /// Takes note of a line with `word` about the criterion with this `number`.
    fn note(
        &mut self,
        word: Word,
        number: &str,
        rest: &str,
        criteria: &[Criterion],
        wrote_only_tests: bool,
    ) {
        let index = number
            .parse::<usize>()
            .ok()
            .and_then(|number| number.checked_sub(1));
        let (number, why) = (
            text::one_line(number, 20),
            text::one_line(rest, LONGEST_REASON),
        );
        match (word, index.and_then(|index| criteria.get(index))) {
            (Word::Dispute, _) => self.dispute = Some(format!("criterion {number}: {why}")),
            // Something is not met, and it is not known what.
            (Word::Unmet, None) => self.unread.push((word, format!("UNMET {number}: {why}"))),
            (_, None) => self.claims.unknown.push(number),
            // No line undoes an `UNMET` of the same reply.
            (_, Some(criterion))
                if matches!(self.claims.ties.get(&criterion.key), Some(Claim::Unmet(_))) => {}
            (Word::Covers, Some(criterion)) => self.cover(
                criterion,
                &text::one_line(rest, LONGEST_CLAIM),
                wrote_only_tests,
            ),
            (Word::Manual, Some(criterion)) => self.claim(criterion, Claim::Manual(why)),
            (_, Some(criterion)) => self.claim(criterion, Claim::Unmet(why)),
        }
    }

    /// Gives each of the `places` that the agent was shown the excuse that the reply has for one of its lines.
    pub fn excuse(&mut self, places: &[Excusable]) {
        for (file, line, why) in self.same.iter().filter(|same| !same.2.is_empty()) {
            let is_meant = |place: &&Excusable| {
                place.lines.contains(line)
                    && Path::new(&place.file).ends_with(file.trim_start_matches("./"))
            };
            self.claims.excuses.extend(
                places
                    .iter()
                    .filter(is_meant)
                    .map(|place| (place.key.clone(), why.clone())),
            );
        }
    }

    fn claim(&mut self, criterion: &Criterion, claim: Claim) {
        self.claims.ties.insert(criterion.key.clone(), claim);
    }

    /// Several lines for one criterion add up.
    fn cover(&mut self, criterion: &Criterion, names: &str, wrote_only_tests: bool) {
        let unchanged = names.strip_suffix("(unchanged)");
        let names = unchanged.unwrap_or(names).trim();
        let mut tests = match self.claims.ties.get(&criterion.key) {
            Some(Claim::Covers { tests, .. }) => tests.clone(),
            _ => Vec::new(),
        };
        let is_code = names.starts_with('`');
        let spans = names
            .split(|c| is_code && c == '`')
            .skip(is_code.into())
            .step_by(2);
        tests.extend(spans.filter(|span| !span.is_empty()).map(str::to_owned));
        tests.truncate(MOST_TESTS);
        let may_be_kept = wrote_only_tests && unchanged.is_some();
        self.claim(criterion, Claim::Covers { tests, may_be_kept });
    }
}

impl Claims {
    /// A later claim replaces an earlier one. One that only repeats it keeps what the `test` role said of it.
    pub fn add(&mut self, later: Self) {
        if !later.ties.is_empty() || !later.unknown.is_empty() {
            self.unknown = later.unknown;
        }
        for (key, claim) in later.ties {
            match (self.ties.get(&key), &claim) {
                (
                    Some(Claim::Covers {
                        tests: old,
                        may_be_kept: true,
                    }),
                    Claim::Covers { tests, .. },
                ) if old == tests => {}
                _ => drop(self.ties.insert(key, claim)),
            }
        }
        self.excuses.extend(later.excuses);
    }

    /// Every name that may mean a test.
    pub fn names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for claim in self.ties.values() {
            if let Claim::Covers { tests, .. } = claim {
                names.extend(
                    tests
                        .iter()
                        .flat_map(|written| readings(written).concat())
                        .map(str::to_owned),
                );
            }
        }
        names
    }
}

/// The lists of names that `written` may mean, the likeliest first. A test's own name may have commas and dashes too, so
/// all of it is tried before it is taken for a list, or for a name with a remark after it.
pub fn readings(written: &str) -> Vec<Vec<&str>> {
    let marks = [
        " — ", " – ", " - ", " -- ", " (", "()", " # ", " | ", ": ", "（",
    ];
    let ends = marks
        .iter()
        .flat_map(|mark| written.match_indices(mark).map(|(at, _)| at));
    let ends = BTreeSet::from_iter(ends)
        .into_iter()
        .take(MOST_TESTS)
        .chain([written.len()]);
    let mut readings = Vec::new();
    for names in ends.map(|end| written[..end].trim()) {
        let parts = names
            .split(", ")
            .flat_map(|part| part.split("; "))
            .flat_map(|part| part.split(" and "));
        readings.push(
            parts
                .map(|part| part.trim().trim_start_matches("and ").trim_end_matches('.'))
                .filter(|part| !part.is_empty())
                .collect(),
        );
        readings.push(vec![names]);
    }
    readings.reverse();
    readings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::criteria::Requirement;

    #[test]
    fn the_lines_of_a_reply_add_up_to_its_claims() {
        let criteria = Requirement::read("## Acceptance\n- a\n- b")
            .criteria("")
            .unwrap();
        for (message, expected) in [
            ("COVERS 1: t.py::a_", "1 t.py::a_"),
            ("- **COVERS 2:** `a, b` and `c` (new)", "2 a, b|c"),
            ("1. `COVERS 1: a`\r\n```\nCOVERS 1：b\n```", "1 a|b"),
            ("COVERS 1, 2: a", "1 a 2 a"),
            (
                "UNMET 1: no\nCOVERS 1: a\nMANUAL 1: b\nMANUAL #2: by eye",
                "1 Unmet(\"no\") 2 Manual(\"by eye\")",
            ),
            (
                "COVERS 0: a\nMANUAL 3: b\nCOVERS 99999999999999999999999: c",
                "unknown 3",
            ),
            ("> COVERS 1: a\nThis COVERS 1: a\nCOVERS N: a", ""),
        ] {
            let claims = Reply::read(message, &criteria, false).claims;
            let mut words = Vec::new();
            for (number, criterion) in (1..).zip(&criteria) {
                words.extend(claims.ties.get(&criterion.key).map(|claim| match claim {
                    Claim::Covers { tests, .. } => format!("{number} {}", tests.join("|")),
                    other => format!("{number} {other:?}"),
                }));
            }
            words.extend(
                (!claims.unknown.is_empty()).then(|| format!("unknown {}", claims.unknown.len())),
            );
            assert_eq!(words.join(" "), expected, "{message}");
        }
        let reply = Reply::read(
            "Done.\nSAME `a b.py:41`: equal: both\nSUBJECT: fix: it",
            &criteria,
            false,
        );
        assert_eq!(
            reply.same,
            [("a b.py".to_owned(), 41, "equal: both".to_owned())]
        );
        assert_eq!(
            (&*reply.prose, reply.subject.as_deref()),
            ("Done.\n", Some("fix: it"))
        );
    }
}
