//! What agents claim of a change in their replies, and what is kept of that. Nothing here is believed: the checks try it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::evidence::Survivor;
use crate::git::TreeId;
use crate::process::secrets;
use crate::project::criteria::Criterion;
use crate::text;

const MOST_TESTS: usize = 20;
const LONGEST_REASON: usize = 500;

static LINE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^(?:(COVERS|MANUAL|UNMET|DISPUTE) #?(\d[\d, ]*)|SAME `?(.+?):(\d+)|(SUBJECT))[*_` ]*[:：][*_ ]*(.*)").ok()
});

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
    /// The reply without its claims.
    pub prose: String,
}

impl Reply {
    /// `criteria` are as the agent was given them. `wrote_only_tests` lets it say that a test should pass before too.
    pub fn read(message: &str, criteria: &[Criterion], wrote_only_tests: bool) -> Self {
        let mut reply = Self::default();
        for line in secrets::redact(message).lines() {
            // A quotation is someone else's claim.
            let bare = line
                .trim()
                .trim_start_matches(|c: char| c.is_ascii_digit() || " -+*_`#.)".contains(c));
            let Some(parts) = LINE.as_ref().and_then(|it| it.captures(bare)) else {
                reply.prose += &format!("{line}\n");
                continue;
            };
            let rest = parts[6].trim_end_matches(['*', ' ']);
            // The whole line may be code.
            let rest = if rest.matches('`').count() % 2 == 1 {
                rest.trim_matches(['`', ' '])
            } else {
                rest
            };
            let why = text::one_line(rest, LONGEST_REASON);
            if let Some(file) = parts.get(3) {
                reply
                    .same
                    .push((file.as_str().to_owned(), parts[4].parse().unwrap_or(0), why));
            } else if parts.get(5).is_some() {
                reply.subject = Some(why).filter(|it| !it.is_empty());
            } else {
                for number in parts[2].split([',', ' ']).filter(|it| !it.is_empty()) {
                    let index = number
                        .parse::<usize>()
                        .ok()
                        .and_then(|it| it.checked_sub(1));
                    match (&parts[1], index.and_then(|it| criteria.get(it))) {
                        ("DISPUTE", _) => {
                            reply.dispute = Some(format!("criterion {number}: {why}"))
                        }
                        (_, None) => reply.claims.unknown.push(text::one_line(number, 20)),
                        ("COVERS", Some(it)) => reply.cover(it, &why, wrote_only_tests),
                        ("MANUAL", Some(it)) => reply.claim(it, Claim::Manual(why.clone())),
                        (_, Some(it)) => reply.claim(it, Claim::Unmet(why.clone())),
                    }
                }
            }
        }
        reply.claims.unknown.truncate(MOST_TESTS);
        reply
    }

    /// Gives each of the `survivors` that the agent was shown the excuse that the reply has for its line.
    pub fn excuse(&mut self, survivors: &[Survivor]) {
        for (file, line, why) in self.same.iter().filter(|it| !it.2.is_empty()) {
            let is_meant = |it: &&Survivor| {
                it.line == *line && Path::new(&it.file).ends_with(file.trim_start_matches("./"))
            };
            self.claims.excuses.extend(
                survivors
                    .iter()
                    .filter(is_meant)
                    .map(|it| (it.key(), why.clone())),
            );
        }
    }

    fn claim(&mut self, criterion: &Criterion, claim: Claim) {
        self.claims.ties.insert(criterion.key.clone(), claim);
    }

    /// Several lines for one criterion add up, and none of them undoes an `UNMET` of the same reply.
    fn cover(&mut self, criterion: &Criterion, names: &str, wrote_only_tests: bool) {
        let unchanged = names.strip_suffix("(unchanged)");
        let names = unchanged.unwrap_or(names).trim();
        let mut tests = match self.claims.ties.get(&criterion.key) {
            Some(Claim::Unmet(_)) => return,
            Some(Claim::Covers { tests, .. }) => tests.clone(),
            _ => Vec::new(),
        };
        let is_code = names.starts_with('`');
        let spans = names
            .split(|c| is_code && c == '`')
            .skip(is_code.into())
            .step_by(2);
        tests.extend(spans.filter(|it| !it.is_empty()).map(str::to_owned));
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
                        .flat_map(|it| parts_of(it).chain([&**it]))
                        .map(str::to_owned),
                );
            }
        }
        names
    }
}

/// The names in `written` if that is a list. A test's own name may have commas too, so all of it is tried first.
pub fn parts_of(written: &str) -> impl Iterator<Item = &str> {
    written
        .split(", ")
        .map(|it| it.trim().trim_end_matches('.'))
        .filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::criteria::Requirement;

    #[test]
    fn claims_are_read_however_a_model_dresses_them() {
        let criteria = Requirement::read("## Acceptance\n- a\n- b")
            .criteria("")
            .unwrap();
        for (message, expected) in [
            ("COVERS 1: t.py::a_", "1 t.py::a_"),
            ("- **COVERS 2:** `a, b` and `c` (new)", "2 a, b|c"),
            ("1. `COVERS 1: a`\r\n```\nCOVERS 1：b\n```", "1 a|b"),
            ("COVERS 1, 2: a", "1 a 2 a"),
            (
                "UNMET 1: no\nCOVERS 1: a\nMANUAL #2: by eye",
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
