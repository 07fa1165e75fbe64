//! The comment that `--comment` keeps on a pull request. It says what is proven, and then what needs a look. With
//! nothing to look at, it has two lines.

use super::{Level, Verification, result_text};
use crate::config::ProofLevel;
use crate::git::CommitId;
use crate::lab::GateStatus;
use crate::proof::Kind;
use crate::text::{self, code_span};

const LISTED: usize = 15;

pub fn render(verification: &Verification, head: &CommitId) -> String {
    let verdict = verification.verdict();
    let mut comment = format!(
        "**{verdict}** at {}: {}.\n",
        head.short(),
        proven(verification).join("; ")
    );
    let looks = looks(verification);
    let left_out = String::from_iter(
        verification
            .left_out
            .iter()
            .map(|sentence| format!(" {}", code_span(sentence))),
    );
    if looks.is_empty() {
        return format!("{comment}Nothing needs a look.{left_out}");
    }
    comment += "\n**Needs a look**\n\n";
    comment.extend(
        looks
            .iter()
            .take(LISTED)
            .map(|sentence| format!("- {}\n", code_span(sentence))),
    );
    if let more @ 1.. = looks.len().saturating_sub(LISTED) {
        comment += &format!("- and {more} more, in the job's log\n");
    }
    if let Some(table) = verification.evidence.markdown_table() {
        comment += &format!("\n{table}");
    }
    format!("{comment}\n{}", left_out.trim_start())
        .trim_end()
        .to_owned()
}

/// What holds, a clause each.
fn proven(verification: &Verification) -> Vec<String> {
    let evidence = &verification.evidence;
    let gates = text::count(evidence.gates.0.len(), "gate");
    let mut clauses = vec![match evidence.gates.with(GateStatus::Passed).count() {
        passed if passed == evidence.gates.0.len() => format!("{gates} passed"),
        passed => format!("{passed} of {gates} passed"),
    }];
    if !evidence.inherited.is_empty() && verification.passed {
        clauses.push("what fails does so on the base too".to_owned());
    }
    if evidence.has_table() {
        let settled = evidence.criteria.iter().filter(|row| row.settled).count();
        clauses.push(format!(
            "{settled} of {} criteria are shown by tests",
            evidence.criteria.len()
        ));
    }
    let fixed = evidence
        .tests
        .as_ref()
        .map_or(&[][..], |tests| &tests.fixed);
    if !fixed.is_empty() && evidence.proof == ProofLevel::Demonstrated {
        clauses.push(format!(
            "without the change, these fail: {}",
            text::list(fixed.iter().map(|id| code_span(id)), 3)
        ));
    }
    if evidence.reach.changed > 0 {
        clauses.push(format!(
            "tests run {} of {}",
            evidence.reach.run,
            text::count(evidence.reach.changed, "changed line")
        ));
    }
    if !verification.approved_by.is_empty() {
        clauses.push(format!(
            "what was held is approved by {}",
            text::list(
                verification
                    .approved_by
                    .iter()
                    .map(|login| code_span(login)),
                3
            )
        ));
    }
    clauses
}

/// What fails or is held, and then what is not proven.
fn looks(verification: &Verification) -> Vec<String> {
    let evidence = &verification.evidence;
    let failing = evidence
        .gates
        .0
        .iter()
        .filter(|gate| !gate.passed() && !verification.passed);
    let mut looks = Vec::from_iter(failing.map(|gate| match text::list(&gate.failed_tests, 5) {
        tests if tests.is_empty() => format!("gate {} {}", gate.name, result_text(gate)),
        tests => format!("gate {} fails: {tests}", gate.name),
    }));
    let has_failed = !looks.is_empty();
    // These kinds are among the entries too.
    let findings = verification
        .findings
        .iter()
        .filter(|finding| match finding.level {
            Level::Error => true,
            Level::Warning => {
                ![Kind::Hunk, Kind::Mutant, Kind::Unrun, Kind::Criterion].contains(&finding.kind)
            }
            Level::Notice => finding.kind == Kind::Trailers,
        });
    looks.extend(findings.map(|finding| {
        finding
            .text()
            .split(super::findings::TRAILERS)
            .next()
            .unwrap_or_default()
            .to_owned()
    }));
    // No agent is here to challenge a criterion, so that would be said of every change.
    let entries = evidence
        .open_entries()
        .filter(|entry| entry.kind != Kind::Challenge && !has_failed);
    looks.extend(entries.map(|entry| entry.text.clone()));
    looks
}
