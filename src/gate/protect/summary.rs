//! Tells an agent which files are protected.

use crate::config::Config;
use crate::text;

const DEFAULTS: &str = "existing tests (inline Rust tests too) with their fixtures and helpers, the settings of \
    test runners, linters and type checkers, Makefiles, and the scripts that the gates run";
const ALWAYS: &str =
    "change to a CI workflow or to trellis's own configuration needs a person's approval.";
const MOST_PATTERNS: usize = 20;

fn listed(patterns: &[String]) -> String {
    let shown = patterns.iter().take(MOST_PATTERNS);
    let mut shown: Vec<String> = shown.map(|pattern| text::code_span(pattern)).collect();
    if patterns.len() > MOST_PATTERNS {
        shown.push(format!("and {} more", patterns.len() - MOST_PATTERNS));
    }
    shown.join(", ")
}

/// Two or three sentences for a prompt.
pub fn summary(config: &Config) -> String {
    let own = listed(&config.protect.written);
    let protected = match (config.protect_defaults, own.is_empty()) {
        (true, true) => DEFAULTS.to_owned(),
        (true, false) => format!("{DEFAULTS}; also {own}"),
        (false, false) => own,
        (false, true) => return format!("No test is protected here. Any {ALWAYS}"),
    };
    let exempt = match &config.unprotect.written[..] {
        [] => String::new(),
        patterns => format!(" This task may change {} freely.", listed(patterns)),
    };
    format!("These files are protected: {protected}.{exempt} Any {ALWAYS}")
}
