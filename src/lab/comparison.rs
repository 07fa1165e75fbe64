//! What is worked out from the single tests of a run: how they differ from another run's, which of them a name means,
//! and which have run a change. A suite may be very large, so each answer is kept beside the run's log.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cases::{Case, CaseStatus, Comparison, Named, Picks};
use super::result::{GateResult, Report};
use super::trace::Trace;
use crate::change::Change;
use crate::{files, text};

/// The parts of an id that may differ from run to run: parameters, addresses, dates, times of day and random numbers.
static CHANGING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"\[.*\]$|0x[0-9a-f]{4,}|20\d\d[-/,].*\d|\d\d?:\d\d:\d\d(\.\d+)?|[0-9a-f]{8,}|\d{4,}",
    )
    .ok()
});

/// How often one id ended in each way. Ids repeat.
#[derive(Default, Clone, Copy)]
struct Tally {
    passed: usize,
    failed: usize,
    not_loaded: usize,
    parts_failed: usize,
}

impl Tally {
    fn ran(self) -> usize {
        self.passed + self.failed
    }

    fn failures(self) -> usize {
        self.failed + self.not_loaded + self.parts_failed
    }
}

fn tally(cases: Vec<Case>) -> BTreeMap<String, Tally> {
    let mut tallies: BTreeMap<String, Tally> = BTreeMap::new();
    for case in cases {
        let tally = tallies.entry(case.id).or_default();
        match case.status {
            CaseStatus::Passed => tally.passed += 1,
            CaseStatus::Failed => tally.failed += 1,
            CaseStatus::NotLoaded => tally.not_loaded += 1,
            CaseStatus::PartFailed => tally.parts_failed += 1,
            CaseStatus::Skipped => {}
        }
    }
    tallies
}

fn stem(id: &str) -> String {
    // A Rust doctest moves with its item.
    if let Some((_, item)) = id.split_once(".rs - ") {
        return format!("doctest {}", item.rsplit("::").next().unwrap_or(item));
    }
    match &*CHANGING {
        Some(changing) => changing.replace_all(id, "").into_owned(),
        None => id.to_owned(),
    }
}

impl Comparison {
    /// `None` if `before` gave no per-test results. If only `after` gave none, all tests are missing.
    pub fn of(before: &GateResult, after: &GateResult) -> Option<Self> {
        before.tests?;
        if after.log.is_empty() || after.setup_failed {
            return None;
        }
        remembered(after, [&before.log, &before.seconds.to_string()], || {
            let before = tally(before.cases()?);
            let after = match after.tests {
                Some(_) => tally(after.cases()?),
                None => BTreeMap::new(),
            };
            Some(Self::of_tallies(&before, &after))
        })
    }

    fn of_tallies(before: &BTreeMap<String, Tally>, after: &BTreeMap<String, Tally>) -> Self {
        let mut found = Self {
            had_trouble_loading: before.values().any(|tally| tally.not_loaded > 0),
            ..Self::default()
        };
        // New passing tests by their stem. Each may stand for an old one whose id has only changed.
        let mut newcomers: BTreeMap<String, usize> = BTreeMap::new();
        for (id, now) in after {
            let then = before.get(id).copied();
            let was = then.unwrap_or_default();
            if now.failures() > was.failures() {
                found.broken.push(id.clone());
                if now.passed < was.passed {
                    found.regressed.push(id.clone());
                }
            } else if now.failures() > 0 {
                found.still_failing.push(id.clone());
            } else if was.failed > 0 && now.passed > was.passed {
                found.fixed.push(id.clone());
            } else if then.is_none() && now.passed > 0 {
                *newcomers.entry(stem(id)).or_default() += now.passed;
                found.added.push(id.clone());
            }
        }
        for (id, was) in before {
            let now = after.get(id);
            // pytest reports a test twice that fails and then errors in its teardown.
            let expected = was.passed + was.failed.min(1);
            if now.copied().unwrap_or_default().ran() >= expected {
                continue;
            }
            match newcomers.get_mut(&stem(id)) {
                Some(left) if *left > 0 && now.is_none() && was.failed == 0 => *left -= 1,
                _ => found.missing.push(id.clone()),
            }
        }
        found
    }
}

impl Report {
    /// Gives each result its comparison with the same gate in `before`.
    pub fn compare_with(&mut self, before: &Self) {
        for result in &mut self.0 {
            result.compared = before
                .of(&result.name)
                .and_then(|before| Comparison::of(before, result));
        }
    }

    /// For a run without the change: gives each result its comparison with the same gate in `after`.
    pub fn compare_to_later(&mut self, after: &Self) {
        for result in &mut self.0 {
            result.compared = after
                .of(&result.name)
                .and_then(|after| Comparison::of(result, after));
        }
    }

    /// The `ids` that no gate has run.
    pub fn not_run(&self, ids: &BTreeSet<String>) -> Vec<String> {
        let mut left: Vec<String> = ids.iter().cloned().collect();
        for result in &self.0 {
            if left.is_empty() || result.tests.is_none() {
                continue;
            }
            let not_run = remembered(result, &left, || {
                let mut ran = tally(result.cases()?);
                ran.retain(|_, tally| tally.ran() > 0);
                let stems: BTreeSet<String> = ran.keys().map(|id| stem(id)).collect();
                let mut left = left.clone();
                left.retain(|id| !stems.contains(&stem(id)));
                Some(left)
            });
            left = not_run.unwrap_or(left);
        }
        left
    }

    /// Gives each result the tests that `names` mean.
    pub fn look_up(&mut self, names: &BTreeSet<String>) {
        for result in self.0.iter_mut().filter(|result| result.tests.is_some()) {
            let key = names.iter().map(String::as_str).chain(["named"]);
            let named = remembered(result, key, || Some(Named::among(&result.cases()?, names)));
            result.named = named.unwrap_or_default();
        }
    }

    /// Gives each result of probed code the part of its trace that bears on `change`.
    pub fn look_up_traces(&mut self, change: &Change) {
        let paths = change.probes.iter().map(|file| &file.path);
        for result in self
            .0
            .iter_mut()
            .filter(|result| result.is_probed && !change.probes.is_empty())
        {
            result.trace = remembered(result, paths.clone(), || {
                Trace::read(result.log.as_ref(), change)
            });
        }
    }

    /// Gives each result those of its tests that `change` edits, and one test of each file or package.
    pub fn look_up_picks(&mut self, change: &Change) {
        let key = format!("picks {:?}", change.impact.tests);
        for result in self.0.iter_mut().filter(|result| result.tests.is_some()) {
            let picks = remembered(result, [&key], || {
                Some(Picks::among(&result.cases()?, &change.impact))
            });
            result.picks = picks.unwrap_or_default();
        }
    }
}

/// What `work` makes of `result` and `inputs`. Every turn asks again.
fn remembered<T: Serialize + DeserializeOwned>(
    result: &GateResult,
    inputs: impl IntoIterator<Item = impl AsRef<[u8]>>,
    work: impl FnOnce() -> Option<T>,
) -> Option<T> {
    // A rerun has the same log, but never the same time.
    let key = text::digest([result.seconds.to_string(), text::digest(inputs)]);
    let file = Path::new(&result.log).with_extension(format!("{}.compared", &key[..16]));
    if let Some(known) = files::read_cache(&file) {
        return Some(known);
    }
    let found = work()?;
    // A checkout that cannot be written can still be looked at.
    let _ = files::write_cache(&file, &found);
    Some(found)
}

#[cfg(test)]
impl Case {
    /// Each word is a sign and an id: `+` has passed, `-` failed, `!` not loaded, and `~` is skipped.
    pub fn of_words(words: &str) -> Vec<Self> {
        let case = |word: &str| {
            Some(Case {
                id: word.get(1..)?.to_owned(),
                status: match &word[..1] {
                    "+" => CaseStatus::Passed,
                    "-" => CaseStatus::Failed,
                    "!" => CaseStatus::NotLoaded,
                    _ => CaseStatus::Skipped,
                },
                message: String::new(),
            })
        };
        words.split(' ').filter_map(case).collect()
    }
}

#[cfg(test)]
impl Comparison {
    pub fn of_words(before: &str, after: &str) -> Self {
        Self::of_tallies(
            &tally(Case::of_words(before)),
            &tally(Case::of_words(after)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(before: &str, after: &str) -> Comparison {
        Comparison::of_words(before, after)
    }

    #[test]
    fn each_test_ends_up_in_its_list() {
        let found = compare("+a +b +c -d -e -f !file", "+a -b ~c +d -e +new");
        assert_eq!(found.fixed, ["d"]);
        assert_eq!(found.broken, ["b"]);
        assert_eq!(found.regressed, ["b"]);
        assert_eq!(found.still_failing, ["e"]);
        assert_eq!(found.missing, ["c", "f"]);
        assert_eq!(found.added, ["new"]);
        assert!(found.had_trouble_loading);
    }

    #[test]
    fn a_doctest_may_move() {
        assert_eq!(stem("src/lib.rs - add"), stem("src/sums.rs - sums::add"));
        assert_ne!(stem("src/lib.rs - add"), stem("src/lib.rs - sub"));
    }

    #[test]
    fn equal_ids_are_counted() {
        assert_eq!(compare("+a +a", "+a").missing, ["a"]);
        assert_eq!(compare("+a -a", "-a -a").broken, ["a"]);
        assert!(compare("+a -a", "+a").fixed.is_empty());
    }

    #[test]
    fn an_id_that_differs_in_each_run_is_not_missing() {
        let before = "+t[0x7f01] +t[b] +at-1700000001";
        let found = compare(before, "+t[0x7f99] +t[b] +at-1700000777");
        assert!(found.missing.is_empty());
        assert_eq!(compare("+t[a] +t[b]", "+t[a]").missing, ["t[b]"]);
        assert_eq!(compare("+t1", "+t2").missing, ["t1"]);
        for (before, after) in [
            (
                "+T/Date(2027,_January,_2,_9,_59,_618234566)",
                "+T/Date(2027,_January,_2,_10,_4,_7)",
            ),
            ("+at_2027-01-02T09:59:04Z", "+at_2027-01-03T10:00:00Z"),
            ("+at_9:59:04.25", "+at_10:00:00.1"),
        ] {
            assert_eq!(compare(before, after).missing, [""; 0]);
        }
        assert_eq!(
            compare("+issue_2019_a", "+issue_2019_b").missing,
            ["issue_2019_a"]
        );
    }
}
