//! The lines of Rust's own test harness.

use std::collections::HashMap;

use super::found::Found;
use crate::lab::cases::CaseStatus;

/// One test program, from `running N tests` to `test result:`.
#[derive(Default)]
pub struct Run {
    target: String,
    announced: usize,
    /// How many runs had ended when it began. Those that end while it is open were started by its tests.
    pub mark: usize,
    /// The tests by name. One whose result is not known yet stands as `NotLoaded`.
    tests: Found,
    /// Where each failed test is. `Some` once the harness has begun to print what the tests printed.
    failed: Option<HashMap<String, usize>>,
    explaining: Option<usize>,
    /// The names in the list that comes last before the counts.
    listed: Vec<String>,
}

impl Run {
    pub fn new(target: String, announced: usize, mark: usize) -> Self {
        let mut tests = Found::default();
        tests.report();
        Self {
            target,
            announced,
            mark,
            tests,
            ..Self::default()
        }
    }

    pub fn is_in_details(&self) -> bool {
        self.failed.is_some()
    }

    /// A program that exited early has only the results that it printed.
    pub fn cut_short(self) -> Found {
        named(&self.target, self.tests, |status| {
            status != CaseStatus::NotLoaded
        })
    }

    pub fn read_result(&mut self, line: &str) {
        if matches!(line, "failures:" | "successes:") {
            let cases = self.tests.cases.iter().enumerate();
            let may_have_failed = cases.filter(|(_, case)| {
                matches!(case.status, CaseStatus::Failed | CaseStatus::NotLoaded)
            });
            let places = may_have_failed.map(|(index, case)| (case.id.clone(), index));
            self.failed = Some(places.collect());
            return;
        }
        // What a child process prints can land before the name, or between it and the result.
        let named = line.split_once(" ... ").and_then(|(start, result)| {
            let name = start.strip_prefix("test ");
            Some((name.or(start.rsplit_once("test ").map(|s| s.1))?, result))
        });
        if let Some((name, result)) = named {
            let status = status(result).unwrap_or(CaseStatus::NotLoaded);
            self.tests.push(without_mode(name), status, "");
        } else if let Some(last) = self.tests.cases.last_mut()
            && last.status == CaseStatus::NotLoaded
        {
            last.status = status(line).unwrap_or(last.status);
        }
    }

    pub fn read_details(&mut self, line: &str) {
        let heading = line.strip_prefix("---- ");
        if let Some(name) = heading.and_then(|rest| rest.strip_suffix(" stdout ----")) {
            // Under `--quiet`, this is the first that is heard of a test.
            if self.is_quiet() && self.place_of(name).is_none() {
                let failed = self.failed.get_or_insert_default();
                failed.insert(name.to_owned(), self.tests.cases.len());
                self.tests.push(name, CaseStatus::NotLoaded, "");
            }
            self.explaining = self.place_of(name);
        } else if matches!(line, "failures:" | "successes:") {
            self.explaining = None;
            self.listed.clear();
        } else if let Some(index) = self.explaining {
            if !line.starts_with("note: run with `RUST_BACKTRACE") {
                self.tests.explain(index, &without_thread_id(line));
            }
        } else if let Some(name) = line.strip_prefix("    ")
            && self.listed.len() < self.announced
        {
            self.listed.push(name.to_owned());
        }
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.failed.as_ref()?.get(name).copied()
    }

    fn is_quiet(&self) -> bool {
        self.tests.cases.len() < self.announced
    }

    /// Whether a line with these counts is its own last line.
    pub fn ends_with(&self, total: usize, failed: usize) -> bool {
        let is_own = |name: &String| self.is_quiet() || self.place_of(name).is_some();
        self.announced == total
            && self.explaining.is_none()
            && (failed == 0 || (self.listed.len() == failed && self.listed.iter().all(is_own)))
    }

    pub fn end(mut self, passed: usize, has_failed: bool) -> Found {
        let listed = self.listed.iter().filter_map(|name| self.place_of(name));
        let mut failed: Vec<usize> = listed.collect();
        failed.sort_unstable();
        for (index, case) in self.tests.cases.iter_mut().enumerate() {
            if has_failed && failed.binary_search(&index).is_ok() {
                case.status = CaseStatus::Failed;
            } else if matches!(case.status, CaseStatus::NotLoaded | CaseStatus::Failed) {
                case.status = CaseStatus::Passed;
            }
        }
        let cases = self.tests.cases.iter();
        // If the lines disagree with the counts, no pass among them can be believed.
        let agrees = passed == cases.filter(|c| c.status == CaseStatus::Passed).count();
        let mut found = named(&self.target, self.tests, |status| {
            agrees || status == CaseStatus::Failed
        });
        found.has_unnamed = !agrees;
        found
    }
}

/// Keeps some of a run's tests, and turns their names into ids.
fn named(target: &str, mut tests: Found, keep: impl Fn(CaseStatus) -> bool) -> Found {
    tests.cases.retain(|case| keep(case.status));
    for case in &mut tests.cases {
        case.id = match case.id.split_once("(line ") {
            Some((doctest, _)) => doctest.trim_end_matches([' ', '-']).to_owned(),
            None => format!("{target}{}", case.id),
        };
        if case.status != CaseStatus::Failed {
            case.message.clear();
        }
    }
    tests
}

pub fn announced(line: &str) -> Option<usize> {
    let (number, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    matches!(noun, "test" | "tests").then(|| number.parse().ok())?
}

fn status(result: &str) -> Option<CaseStatus> {
    match result {
        "ok" => Some(CaseStatus::Passed),
        "FAILED" => Some(CaseStatus::Failed),
        _ => result.starts_with("ignored").then_some(CaseStatus::Skipped),
    }
}

fn without_mode(name: &str) -> &str {
    let modes = [" - should panic", " - compile fail", " - compile"];
    let bare = modes.iter().find_map(|mode| name.strip_suffix(mode));
    bare.unwrap_or(name).trim_end()
}

/// The number in `thread 'a' (123) panicked at` differs in every run.
pub fn without_thread_id(line: &str) -> String {
    let place = line.trim_start().strip_prefix("thread '");
    match place.and_then(|rest| rest.split_once(" panicked at ")) {
        Some((_, place)) => format!("panicked at {place}"),
        None => line.to_owned(),
    }
}
