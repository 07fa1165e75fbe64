//! pytest, unittest and Django, through the helpers in `manifests/python/pytest`. Where those cannot load, pytest's verbose
//! lines are read.

use std::collections::HashMap;
use std::ffi::OsString;

use super::found::Found;
use super::{Runner, Setting};
use crate::lab::cases::{CaseStatus, test_of};
use crate::lab::isolation::OUR_PYTHON_PATH;
use crate::process::Job;

/// How the plugin signs its reports.
const NAME: &str = "pytest";
const MOST_EXPLAINED: usize = 1000;

fn put_first(job: &mut Job, name: &str, mut ours: OsString, separator: &str) {
    if let Some(theirs) = job.variable(name).filter(|theirs| !theirs.is_empty()) {
        ours.push(separator);
        ours.push(theirs);
    }
    job.set(name, ours);
}

#[derive(Default)]
pub struct Pytest {
    found: Found,
    part: Part,
    /// Where each failed case is, for the message that comes later.
    failed: HashMap<String, usize>,
}

#[derive(Default, PartialEq)]
enum Part {
    #[default]
    Results,
    /// What tests printed, which may look like results.
    Details,
    Summary,
}

impl Runner for Pytest {
    fn prepare(
        &mut self,
        &Setting {
            command, scripts, ..
        }: &Setting,
        job: &mut Job,
    ) {
        let Some(scripts) = scripts else { return };
        if let Ok(ours) = std::env::join_paths([scripts.join("pytest")]) {
            put_first(job, "PYTHONPATH", ours.clone(), ":");
            put_first(job, OUR_PYTHON_PATH, ours, ":");
        }
        // A script of the command's may still replace the path that leads to the plugin.
        if command.contains("PYTHONPATH") {
            let line_for_each_test = "-o verbosity_test_cases=1";
            put_first(job, "PYTEST_ADDOPTS", line_for_each_test.into(), " ");
        }
    }

    fn read(&mut self, line: &str) {
        if line.starts_with("==") && line.ends_with("==") {
            self.part = match line.trim_matches(['=', ' ']) {
                "FAILURES" | "ERRORS" | "PASSES" => Part::Details,
                "short test summary info" => Part::Summary,
                _ if self.part == Part::Details => Part::Details,
                _ => Part::Results,
            };
        } else if self.part == Part::Summary {
            self.read_summary(line);
        } else if self.part == Part::Results
            && let Some((id, status)) = result(line)
        {
            // An error in teardown gives a test a second line.
            if line.contains(" ERROR") && self.found.cases.last().is_some_and(|last| last.id == id)
            {
                self.found.cases.pop();
            }
            if status == CaseStatus::Failed && self.failed.len() < MOST_EXPLAINED {
                self.failed.insert(id.to_owned(), self.found.cases.len());
            }
            self.found.push(id, status, "");
        }
    }

    fn finish(self: Box<Self>, helpers: &[&str]) -> Found {
        if helpers.contains(&NAME) {
            Found::default()
        } else {
            self.found
        }
    }
}

impl Pytest {
    fn read_summary(&mut self, line: &str) {
        let Some((word @ ("FAILED" | "ERROR"), rest)) = line.split_once(' ') else {
            return;
        };
        let (id, message) = rest.split_once(" - ").unwrap_or((rest, ""));
        if word == "ERROR" && id.ends_with(".py") {
            self.found.push(id, CaseStatus::NotLoaded, message);
        } else if let Some(index) = self.failed.remove(id) {
            self.found.explain(index, message);
        }
    }
}

/// Whether `line` is a result that is no failure, or the bare id with which xdist says that a test starts.
pub fn is_routine(line: &str) -> bool {
    match result(line) {
        Some((_, status)) => status != CaseStatus::Failed,
        None => line.contains(".py::") && !test_of(line.trim_end()).contains(' '),
    }
}

/// Reads `tests/a.py::test_b PASSED [ 50%]`, or xdist's `[gw0] [ 50%] PASSED tests/a.py::test_b`.
fn result(line: &str) -> Option<(&str, CaseStatus)> {
    // `contains` is the faster search, and this sees every line of every gate.
    line.contains(".py::").then_some(())?;
    let (file, _) = line.split_once(".py::")?;
    let words = [
        (" PASSED", CaseStatus::Passed),
        (" XPASS", CaseStatus::Passed),
        (" FAILED", CaseStatus::Failed),
        (" ERROR", CaseStatus::Failed),
        (" SKIPPED", CaseStatus::Skipped),
        (" XFAIL", CaseStatus::Skipped),
    ];
    words.into_iter().find_map(|(word, status)| {
        let (before, after) = line.rsplit_once(word)?;
        if line.starts_with("[gw") {
            return (before.len() < file.len()).then_some((after.trim(), status));
        }
        let is_last = after.is_empty() || after.starts_with(" (") || after.trim().starts_with('[');
        (is_last && !file.contains(' ')).then_some((before.split(" <- ").next()?, status))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_start_or_a_result_that_is_no_failure_is_routine() {
        for (line, is_routine) in [
            ("t.py::a ", true),
            ("t.py::a[x y]", true),
            ("t.py::a[1] PASSED [ 50%]", true),
            ("t.py::a[1] FAILED [ 50%]", false),
            ("[gw0] [ 50%] FAILED t.py::a[1]", false),
            ("FAILED t.py::a[1]", false),
            ("t.py::a[1] printed this", false),
        ] {
            assert_eq!(super::is_routine(line), is_routine, "{line}");
        }
    }
}
