//! cargo-nextest, from its status lines.

use super::found::Found;
use super::libtest::without_thread_id;
use super::{Runner, Setting};
use crate::lab::cases::CaseStatus;
use crate::process::Job;

/// A status is aligned to this column. What a test printed is indented further.
const STATUS_WIDTH: usize = 12;

#[derive(Default)]
pub struct Nextest {
    found: Found,
    is_running: bool,
    /// The failed tests that may be tried again, and where their cases are.
    tried: std::collections::HashMap<String, usize>,
    /// The case whose output is being printed, and whether that has come to its standard error.
    explaining: Option<(usize, bool)>,
}

impl Runner for Nextest {
    fn prepare(&mut self, _: &Setting, job: &mut Job) {
        job.set("NEXTEST_STATUS_LEVEL", "all");
    }

    fn read(&mut self, line: &str) {
        if line.starts_with("    Starting ") && line.contains(" across ") {
            self.is_running = true;
            self.tried.clear();
            self.found.report();
        } else if !self.is_running {
        } else if line.starts_with("     Summary [") {
            // The failures are printed again after this.
            self.is_running = false;
            self.explaining = None;
        } else if let Some((word, id)) = status_line(line) {
            self.record(word, &id);
        } else if let Some((index, is_error)) = &mut self.explaining {
            let text = line.strip_prefix("    ").unwrap_or(line);
            if line.starts_with("  stderr ─") || line.contains("STDERR:") {
                *is_error = true;
            } else if line.starts_with("  Cancelling") || line.starts_with('─') {
                self.explaining = None;
            } else if *is_error && !text.starts_with("note: run with `RUST_BACKTRACE") {
                self.found.explain(*index, &without_thread_id(text));
            }
        }
    }

    /// What it shows of a test looks like a run of `cargo test`.
    fn is_quoting(&self) -> bool {
        self.is_running
    }

    fn finish(self: Box<Self>, _: &[&str]) -> Found {
        self.found
    }
}

impl Nextest {
    fn record(&mut self, word: &str, id: &str) {
        self.explaining = None;
        let status = match word.rsplit(' ').next().unwrap_or_default() {
            "PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS" => CaseStatus::Passed,
            "SKIP" => CaseStatus::Skipped,
            "TIMEOUT" | "TMT" | "ABORT" | "ABRT" | "SEGV" | "KILL" | "FL+LK" => CaseStatus::Failed,
            word if word.contains("FAIL") || word.starts_with("SIG") => CaseStatus::Failed,
            _ => return,
        };
        // The last try decides.
        if let Some(index) = self.tried.get(id).copied()
            && let Some(case) = self.found.cases.get_mut(index)
        {
            case.status = status;
            case.message.clear();
            self.explaining = Some((index, false));
            return;
        }
        let index = self.found.cases.len();
        if word.starts_with("TRY ") {
            self.tried.insert(id.to_owned(), index);
        }
        self.explaining = Some((index, false));
        self.found.push(id, status, "");
    }
}

/// Reads `PASS [ 0.004s] (1/5) binary name` as the status and the id.
pub fn status_line(line: &str) -> Option<(&str, String)> {
    let (word, rest) = line.split_at_checked(STATUS_WIDTH)?;
    let (_, rest) = rest.strip_prefix(" [")?.split_once("] ")?;
    let counted = rest.strip_prefix('(').and_then(|r| r.split_once(") "));
    let rest = counted.map_or(rest, |(_, rest)| rest);
    let (binary, name) = rest.trim().split_once(' ')?;
    Some((word.trim(), format!("{binary}::{}", name.trim())))
}
