//! The single tests that a gate ran. They only add to its exit code, which stays its verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::change::impact::Impact;
use crate::error::Result;
use crate::{files, text};

/// For this many names that no test has, the nearest ids are looked for. Each takes a pass over all tests.
const MOST_GUESSED: usize = 40;

/// How one test ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    Passed,
    Failed,
    Skipped,
    /// A file or a package whose tests could not be compiled or loaded. The id names that, and no test.
    NotLoaded,
    /// A part of a test that is only reported when it fails, as a `subTest` is. The test itself has a case too.
    PartFailed,
}

/// One test. Its id is the same in every checkout, and may repeat within a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub id: String,
    pub status: CaseStatus,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaseCounts {
    pub passed: usize,
    /// What could not be loaded counts too.
    pub failed: usize,
    pub skipped: usize,
}

/// Lists of ids, from a run without the change to a run with it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// They failed, and pass.
    pub fixed: Vec<String>,
    /// They pass, and were not there before.
    pub added: Vec<String>,
    /// Something failed to load before, so the added tests may have been in it.
    pub had_trouble_loading: bool,
    /// They fail, and did not before.
    pub broken: Vec<String>,
    /// The broken tests that passed before, and no longer do.
    pub regressed: Vec<String>,
    pub still_failing: Vec<String>,
    /// They ran before, and are skipped or absent.
    pub missing: Vec<String>,
}

impl Comparison {
    /// What a run that passes has lost. A test may fail in it too, if something overrides the exit code.
    pub fn lost(&self) -> impl Iterator<Item = &String> {
        self.missing.iter().chain(&self.regressed)
    }
}

/// The cases of a run lie beside its log, since there may be very many.
pub(super) fn file_beside(log: &Path) -> PathBuf {
    log.with_extension("cases")
}

/// Keeps `cases`, in the order in which they were printed.
pub(super) fn save(log: &Path, cases: &[Case]) -> Result<CaseCounts> {
    files::write_cache(&file_beside(log), &cases)?;
    let count = |status| cases.iter().filter(|case| case.status == status).count();
    Ok(CaseCounts {
        passed: count(CaseStatus::Passed),
        failed: count(CaseStatus::Failed) + count(CaseStatus::NotLoaded),
        skipped: count(CaseStatus::Skipped),
    })
}

pub(super) fn load(log: &Path) -> Option<Vec<Case>> {
    files::read_cache(&file_beside(log))
}

/// Some of the tests that have passed in one run, for narrower runs to be made of.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Picks {
    /// Those whose own text the change adds, edits or deletes.
    pub edited: BTreeSet<String>,
    /// The first of each file, package or crate.
    pub firsts: Vec<String>,
}

impl Picks {
    pub fn among(cases: &[Case], impact: &Impact) -> Self {
        let passed = cases
            .iter()
            .filter(|case| case.status == CaseStatus::Passed);
        let (mut picks, mut places) = (Self::default(), BTreeSet::new());
        for Case { id, .. } in passed {
            if impact.edits_test(id) {
                picks.edited.insert(id.clone());
            }
            if places.insert(id.split_once("::").map(|(place, _)| place)) {
                picks.firsts.push(id.clone());
            }
        }
        picks
    }
}

/// `cases`, of a run of the tests in `chosen` and maybe more, followed by those of `baseline` that it has left out.
pub(super) fn with_the_rest(cases: &[Case], chosen: &[String], baseline: Vec<Case>) -> Vec<Case> {
    let ids = cases.iter().map(|case| &case.id).chain(chosen);
    let meant = BTreeSet::from_iter(ids.map(|id| test_of(id)));
    let rest = baseline
        .into_iter()
        .filter(|case| !meant.contains(test_of(&case.id)));
    cases.iter().cloned().chain(rest).collect()
}

/// How the tests that were asked about ended in one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Named {
    /// By the name that was asked for: each id with its status.
    pub tests: BTreeMap<String, Vec<(String, CaseStatus)>>,
    /// For a name that no test has: the ids that are most like it.
    pub nearest: BTreeMap<String, Vec<String>>,
    /// The files, packages or crates that could not be loaded.
    pub not_loaded: Vec<String>,
}

impl Named {
    /// Looks for each of `names` among `cases`.
    pub fn among(cases: &[Case], names: &BTreeSet<String>) -> Self {
        let mut named = Self::default();
        let wanted: Vec<(&String, String)> = names.iter().map(|name| (name, plain(name))).collect();
        for Case { id, status, .. } in cases {
            if *status == CaseStatus::NotLoaded {
                named.not_loaded.push(id.clone());
                continue;
            }
            let (whole, test) = (plain(id), plain(test_of(id)));
            // As Python and Java name a test themselves.
            let with_dots = test
                .replace(".py::", ".")
                .replace("::", ".")
                .replace('/', ".");
            // JUnit 5 adds the types of a method's parameters, as in `carry()` and `adds(int, int)`.
            let without_types = |id: &'_ str| {
                id.strip_suffix(')')
                    .and_then(|id| Some(id.rsplit_once('(')?.0.to_owned()))
            };
            let is_method = |id: &String| {
                id.rsplit([':', '.'])
                    .next()
                    .is_some_and(|name| !name.contains(' '))
            };
            let methods = Vec::from_iter(
                [&test, &with_dots]
                    .into_iter()
                    .filter_map(|id| without_types(id))
                    .filter(is_method),
            );
            for (name, end) in &wanted {
                let is_its_digest = name.starts_with('#') && digest_name(test_of(id)) == **name;
                if ends_in(&whole, end)
                    || ends_in(&test, end)
                    || ends_in(&with_dots, end)
                    // A title of Playwright's has round brackets in its id.
                    || (end.contains('[') && ends_in(&test, &end.replace('[', "(").replace(']', ")")))
                    || methods.iter().any(|method| ends_in(method, end))
                    || is_its_digest
                {
                    named
                        .tests
                        .entry((*name).clone())
                        .or_default()
                        .push((id.clone(), *status));
                }
            }
        }
        let missing = names
            .iter()
            .filter(|name| !named.tests.contains_key(*name))
            .take(MOST_GUESSED);
        named.nearest = missing
            .map(|name| (name.clone(), nearest(cases, name)))
            .collect();
        named
    }
}

/// The three tests whose ids end most like `name`.
fn nearest(cases: &[Case], name: &str) -> Vec<String> {
    let name = text::tail(name, 200);
    let tests = BTreeSet::from_iter(
        cases
            .iter()
            .filter(|case| case.status != CaseStatus::NotLoaded)
            .map(|case| test_of(&case.id)),
    );
    let mut rated = Vec::from_iter(tests.into_iter().map(|test| {
        (
            strsim::sorensen_dice(text::tail(test, name.len() + 8), name),
            test,
        )
    }));
    rated.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    rated
        .into_iter()
        .take(3)
        .map(|(_, test)| test.to_owned())
        .collect()
}

/// An id without its parameters. All that share it are one test.
pub fn test_of(id: &str) -> &str {
    let start = id.rfind("::").unwrap_or(0);
    let bracket = id.find('[').filter(|_| id.ends_with(']'));
    // A bracket before the last `::` may be part of a path, as in `[id].test.js`, or of a parameter with `::` in it.
    let bracket = bracket.filter(|at| id[..*at].contains("::")).or(id[start..]
        .find('[')
        .map(|at| start + at)
        .filter(|_| id.ends_with(']')));
    &id[..bracket.filter(|at| *at > 0).unwrap_or(id.len())]
}

/// A name for `test` that can be written anywhere, whatever its id holds.
pub fn digest_name(test: &str) -> String {
    format!("#{}", &text::digest([test])[..12])
}

/// Runners print the parts of an id with other marks between them than we do.
fn plain(id: &str) -> String {
    // Playwright prints `[chromium] › a.spec.ts:3:5 › title`.
    static PLACE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^(?:\[[^\]]*\] › )?(\S+?)(?::\d+:\d+)? › ").ok());
    let place = PLACE.as_ref().filter(|_| id.contains(" › "));
    let id = place.map_or(id.into(), |place| place.replace(id, "$1::"));
    let words: Vec<&str> = id.trim_start_matches("./").split_whitespace().collect();
    words.join(" ").replace(" > ", "::").replace(" › ", "::")
}

fn ends_in(id: &str, end: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    id.strip_suffix(end)
        .is_some_and(|start| !start.ends_with(is_word))
}

#[cfg(test)]
mod tests {
    use super::{Case, CaseStatus, Named};

    #[test]
    fn a_test_is_found_by_the_name_that_its_runner_or_its_author_gives_it() {
        for (id, name, is_found) in [
            ("ex.SumTest::carry()", "ex.SumTest::carry", true),
            ("ex.SumTest::carry()", "SumTest.carry", true),
            ("ex.SumTest::adds(int, int)[2]", "adds", true),
            ("ex.SumTest::carryOver()", "carry", false),
            (
                "a.spec.js::(admin) is greeted[desk]",
                "[admin] is greeted",
                true,
            ),
            ("a.test.js::it adds (twice)", "it adds", false),
            (
                "e2e/a.spec.ts::cart > is red[chromium]",
                "[chromium] › e2e/a.spec.ts:3:5 › cart › is red",
                true,
            ),
            (
                "e2e/a.spec.ts::cart > is red[chromium]",
                "a.spec.ts › cart › is red",
                true,
            ),
            (
                "e2e/a.spec.ts::cart > is red[chromium]",
                "b.spec.ts:3:5 › cart › is red",
                false,
            ),
        ] {
            let case = Case {
                id: id.to_owned(),
                status: CaseStatus::Passed,
                message: String::new(),
            };
            let named = Named::among(&[case], &[name.to_owned()].into());
            assert_eq!(!named.tests.is_empty(), is_found, "{id} as {name}");
        }
    }
}
