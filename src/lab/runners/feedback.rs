//! What is shown of a failing gate: its failing tests, then the rest of its output without the tests that passed.

use std::collections::{HashMap, HashSet};

use super::{libtest, nextest, pytest};
use crate::lab::cases::{Case, CaseStatus};
use crate::process::{Channel, Excerpt};
use crate::text;

/// Failures are shown with their messages up to this size, and then by name alone up to the next.
const EXPLAINED_BYTES: usize = 4000;
const NAMED_BYTES: usize = 6000;
/// A shorter line, such as a brace, says nothing by having been shown before.
const SHORTEST_REPEAT: usize = 8;
/// A shorter error is given again, since pointing at the first would save nothing.
const SHORTEST_SHARED: usize = 40;

#[derive(Default)]
pub struct Feedback {
    streams: [Excerpt; 2],
    /// TAP follows a passing test with a block of details.
    is_after_pass: bool,
    is_in_details: bool,
}

impl Feedback {
    pub(super) fn read(&mut self, channel: Channel, line: &str) {
        let bare = line.trim_start();
        if self.is_in_details || (self.is_after_pass && bare == "---") {
            self.is_in_details = bare != "..." && line.starts_with(' ');
            self.is_after_pass = false;
            return;
        }
        self.is_after_pass = is_routine(line, bare);
        if !self.is_after_pass {
            self.streams[channel as usize].push(line);
            self.streams[channel as usize].push("\n");
        }
    }

    /// `None` if no case failed.
    pub fn render(&self, cases: &[Case]) -> Option<String> {
        let has_failed =
            |case: &&Case| matches!(case.status, CaseStatus::Failed | CaseStatus::NotLoaded);
        let mut failed = cases.iter().filter(has_failed).peekable();
        failed.peek()?;
        let mut lead = String::new();
        let mut explained = HashMap::new();
        while let Some(case) = failed.next_if(|_| lead.len() < NAMED_BYTES) {
            let word = match case.status {
                CaseStatus::NotLoaded => "NOT LOADED",
                _ => "FAILED",
            };
            lead.push_str(&format!("{word} {}\n", case.id));
            // One cause often fails many tests in the same words, apart from the place in each.
            let words = case.message.lines().next().map(|line| {
                line.split_once(": ")
                    .filter(|halves| halves.0.contains(':'))
                    .map_or(line, |halves| halves.1)
            });
            // Jest's and Playwright's first line names only the matcher, and the values follow.
            let values = case
                .message
                .lines()
                .skip(1)
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with("at "));
            let first = *explained
                .entry((words, Vec::from_iter(values.take(2))))
                .or_insert(&case.id);
            if first != &case.id && case.message.len() > SHORTEST_SHARED {
                lead.push_str(&format!("    the same error as {first}\n"));
            } else if lead.len() < EXPLAINED_BYTES {
                let lines = case.message.lines().filter(|line| !line.trim().is_empty());
                lead.extend(lines.map(|line| format!("    {line}\n")));
            }
        }
        match failed.count() {
            0 => {}
            more => lead.push_str(&format!("... and {more} more\n")),
        }
        let mut shown: HashSet<String> = lead.lines().map(|line| line.trim().to_owned()).collect();
        let is_new = |line: &&str| {
            let line = libtest::without_thread_id(line.trim());
            line.len() < SHORTEST_REPEAT
                || (!shown.contains(&line) && (line.len() <= SHORTEST_SHARED || shown.insert(line)))
        };
        let streams = self.streams.each_ref().map(Excerpt::render);
        let lines = streams.iter().flat_map(|stream| stream.lines());
        let mut rest: Vec<&str> = lines.filter(is_new).map(str::trim_end).collect();
        rest.dedup_by(|a, b| a.is_empty() && b.is_empty());
        let all = format!("{lead}\n{}", rest.join("\n").trim_matches('\n'));
        Some(text::printable(all.trim_end()))
    }
}

/// Whether the line only says that a test started, passed or was skipped.
fn is_routine(line: &str, bare: &str) -> bool {
    const STARTS: [&str; 17] = [
        "✓ ",
        "✔ ",
        "√ ",
        "○ skipped ",
        "PASS ",
        "# Subtest: ",
        "--- PASS: ",
        "--- SKIP: ",
        "=== RUN ",
        "=== PAUSE ",
        "=== CONT ",
        "=== NAME ",
        "ok  \t",
        "?   \t",
        "test result: ok.",
        "running 0 tests",
        "Compiling ",
    ];
    let is_tap = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    let is_rust = |rest: &str| rest.ends_with(" ... ok") || rest.contains(" ... ignored");
    let is_dots = |(_, rest): (&str, &str)| {
        let marks = rest.split_whitespace().next().unwrap_or_default();
        rest.ends_with("%]") && marks.chars().all(|mark| matches!(mark, '.' | 's' | 'x'))
    };
    let is_go_json = || {
        let signs = ["\"run\"", "\"pass\"", "\"=== ", "--- PASS: "];
        bare.starts_with("{\"Time\":") && signs.iter().any(|sign| bare.contains(sign))
    };
    STARTS.iter().any(|start| bare.starts_with(start))
        || bare.strip_prefix("ok ").is_some_and(is_tap)
        || bare.strip_prefix("test ").is_some_and(is_rust)
        || (bare.ends_with("%]") && is_dots(bare.split_once(".py ").unwrap_or(("", bare))))
        || nextest::status_line(line).is_some_and(|(word, _)| matches!(word, "SKIP" | "START"))
        || pytest::is_routine(line)
        || is_go_json()
}
