//! What agents claim of a change in their replies, and what is kept of that. Nothing here is believed: the checks try it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::evidence::Excusable;
use crate::agent::reply::{self, Line, Word};
use crate::config::Role;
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
        /// The part of the criterion that no test can show.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        manual: Option<String>,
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
    /// The criteria that a person has checked on the code as it is.
    pub settled: BTreeSet<String>,
    /// Why a mutant makes no difference, a line needs no test or a hunk is needed, by its key.
    pub excuses: BTreeMap<String, String>,
    /// What stands of the challenge, for this version of the requirement.
    pub challenge: Challenge,
    /// What finish has said, until its tests have been kept or dropped.
    pub proposed: Challenge,
    /// The change's tests from before finish began. They cannot be its own.
    pub earlier_tests: BTreeSet<String>,
    /// The tests of the challenges of earlier versions. Finish may name them again.
    pub past_tries: BTreeSet<String>,
}

/// What is said of the criteria by the agents that did not write the code.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Challenge {
    /// The tests with which they have tried to break each criterion.
    pub tries: BTreeMap<String, Vec<String>>,
    /// What they found unclear in it. That is shown to a person, and holds nothing.
    pub doubts: BTreeMap<String, String>,
    /// Why finish calls a criterion unmet.
    pub objections: BTreeMap<String, String>,
    /// The keys of the excuses that finish has given too.
    pub agreed: BTreeSet<String>,
    /// Why some of its tests were not kept, a clause each.
    pub dropped: Vec<String>,
}

/// One reply, taken apart.
#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub claims: Claims,
    /// Each `SAME` or `NEEDED`, with its file, its line and its reason.
    reasons: Vec<(Word, String, usize, String)>,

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
    /// `criteria` are as the agent was given them. Some lines count only from an agent with a certain `role`.
    pub fn read(message: &str, criteria: &[Criterion], role: Role) -> Self {
        let mut reply = Self::default();
        for (written, line) in reply::lines(&secrets::redact(message)) {
            match line {
                Line::OfCriteria(word, numbers, rest) => {
                    reply.answered.push(word);
                    for number in numbers {
                        reply.note(word, &number, &rest, criteria, role);
                    }
                }
                Line::OfPlace(word, file, line, why) => {
                    reply.answered.push(word);
                    reply
                        .reasons
                        .push((word, file, line, text::one_line(&why, LONGEST_REASON)))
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
    fn note(&mut self, word: Word, number: &str, rest: &str, criteria: &[Criterion], role: Role) {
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
            (Word::Tries, Some(criterion)) if role == Role::Finish => {
                let tries = self
                    .claims
                    .proposed
                    .tries
                    .entry(criterion.key.clone())
                    .or_default();
                add_names(tries, &text::one_line(rest, LONGEST_CLAIM));
            }
            // Whoever may change the code confirms nothing.
            (Word::Tries, _) => {}
            (Word::Doubt, Some(criterion)) => self.doubt(criterion, why),
            // Only a test that fails is a finding of finish's, so this starts no round.
            (Word::Unmet, Some(criterion)) if role == Role::Finish => {
                self.claims
                    .proposed
                    .objections
                    .insert(criterion.key.clone(), why);
            }
            // No line undoes an `UNMET` of the same reply.
            (_, Some(criterion))
                if matches!(self.claims.ties.get(&criterion.key), Some(Claim::Unmet(_))) => {}
            (Word::Covers, Some(criterion)) => self.cover(
                criterion,
                &text::one_line(rest, LONGEST_CLAIM),
                role == Role::Test,
            ),
            (Word::Manual, Some(criterion)) => match self.claims.ties.get_mut(&criterion.key) {
                Some(Claim::Covers { manual, .. }) => *manual = Some(why),
                _ => self.claim(criterion, Claim::Manual(why)),
            },
            (_, Some(criterion)) => self.claim(criterion, Claim::Unmet(why)),
        }
    }

    /// Gives each of the `places` that the agent was shown the reason that the reply has for one of its lines. Where an
    /// agent with this `role` only agrees with an earlier one, that is noted.
    pub fn excuse(&mut self, places: &[Excusable], role: Role) {
        for (word, file, line, why) in self.reasons.iter().filter(|(.., why)| !why.is_empty()) {
            let is_meant = |place: &&Excusable| {
                place.is_hunk == (*word == Word::Needed)
                    && place.lines.contains(line)
                    && Path::new(&place.file).ends_with(file.trim_start_matches("./"))
            };
            for place in places.iter().filter(is_meant) {
                if role == Role::Finish && place.excuse.is_some() {
                    self.claims.proposed.agreed.insert(place.key.clone());
                } else {
                    self.claims.excuses.insert(place.key.clone(), why.clone());
                }
            }
        }
    }

    fn doubt(&mut self, criterion: &Criterion, why: String) {
        let doubts = self
            .claims
            .challenge
            .doubts
            .entry(criterion.key.clone())
            .or_default();
        *doubts = text::one_line(
            format!("{doubts}; {why}").trim_start_matches("; "),
            2 * LONGEST_REASON,
        );
    }

    fn claim(&mut self, criterion: &Criterion, claim: Claim) {
        self.claims.ties.insert(criterion.key.clone(), claim);
    }

    /// Several lines for one criterion add up.
    fn cover(&mut self, criterion: &Criterion, names: &str, wrote_only_tests: bool) {
        let unchanged = names.strip_suffix("(unchanged)");
        let names = unchanged.unwrap_or(names).trim();
        let (mut tests, manual) = match self.claims.ties.remove(&criterion.key) {
            Some(Claim::Covers { tests, manual, .. }) => (tests, manual),
            Some(Claim::Manual(why)) => (Vec::new(), Some(why)),
            _ => (Vec::new(), None),
        };
        add_names(&mut tests, names);
        if wrote_only_tests {
            self.claims
                .challenge
                .tries
                .insert(criterion.key.clone(), tests.clone());
        }
        let may_be_kept = wrote_only_tests && unchanged.is_some();
        self.claim(
            criterion,
            Claim::Covers {
                tests,
                may_be_kept,
                manual,
            },
        );
    }
}

/// Adds the tests that are written in `names`, each as code or all as plain text.
fn add_names(tests: &mut Vec<String>, names: &str) {
    let is_code = names.starts_with('`');
    let spans = names
        .split(|c| is_code && c == '`')
        .skip(is_code.into())
        .step_by(2);
    tests.extend(spans.filter(|span| !span.is_empty()).map(str::to_owned));
    tests.truncate(MOST_TESTS);
}

impl Challenge {
    /// Takes in what is said `later`. A criterion's tests add up.
    pub fn add(&mut self, later: Self) {
        for (key, tests) in later.tries {
            let own = self.tries.entry(key).or_default();
            own.retain(|test| !tests.contains(test));
            own.extend(tests);
        }
        self.doubts.extend(later.doubts);
        self.objections.extend(later.objections);
        self.agreed.extend(later.agreed);
        self.dropped.extend(later.dropped);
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
                        ..
                    }),
                    Claim::Covers { tests, .. },
                ) if old == tests => {}
                _ => drop(self.ties.insert(key, claim)),
            }
        }
        self.excuses.extend(later.excuses);
        // An agent that is sent back names its tests afresh.
        for (own, mut later) in [
            (&mut self.challenge, later.challenge),
            (&mut self.proposed, later.proposed),
        ] {
            own.tries.append(&mut later.tries);
            own.add(later);
        }
    }

    /// Every name that may mean a test.
    pub fn names(&self) -> BTreeSet<String> {
        let covers = self.ties.values().filter_map(|claim| match claim {
            Claim::Covers { tests, .. } => Some(tests),
            _ => None,
        });
        let written = covers
            .chain(self.challenge.tries.values())
            .chain(self.proposed.tries.values())
            .flatten();
        written
            .flat_map(|written| readings(written).concat())
            .map(str::to_owned)
            .collect()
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
            let claims = Reply::read(message, &criteria, Role::Check).claims;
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
            Role::Check,
        );
        assert_eq!(
            reply.reasons,
            [(
                Word::Same,
                "a b.py".to_owned(),
                41,
                "equal: both".to_owned()
            )]
        );
        assert_eq!(
            (&*reply.prose, reply.subject.as_deref()),
            ("Done.\n", Some("fix: it"))
        );
    }
}
