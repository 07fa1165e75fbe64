//! A verification for GitHub Actions: groups, annotations and a job summary.

use super::{Verification, result_text};
use crate::lab::GateStatus;
use crate::proof::Kind;
use crate::{files, text};

const GROUP_BYTES: u64 = 256 << 10;

pub fn is_active() -> bool {
    std::env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true")
}

/// `text` with nothing in it that the runner takes for a command: `::` at a line's start, or `##[` anywhere.
pub fn defuse(text: &str) -> String {
    let line = |line: &str| {
        if line.trim_start().starts_with("::") {
            format!("| {line}")
        } else {
            line.to_owned()
        }
    };
    text.split_inclusive('\n')
        .map(line)
        .collect::<String>()
        .replace("##[", "## [")
}

fn data(text: &str) -> String {
    defuse(&text::printable(text))
        .replace('%', "%25")
        .replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// The workflow commands, with each gate's log in a group.
pub fn commands(verification: &Verification) -> String {
    let mut commands = String::new();
    let gates = &verification.evidence.gates;
    for gate in gates.0.iter().filter(|gate| !gate.log.is_empty()) {
        let log = files::read_start(gate.log.as_ref(), GROUP_BYTES).unwrap_or_default();
        let cut = if log.len() as u64 == GROUP_BYTES {
            format!("\n[cut; the rest is in {}]", gate.log)
        } else {
            String::new()
        };
        let log = defuse(&text::printable(&format!(
            "{}{cut}",
            String::from_utf8_lossy(&log).trim_end()
        )));
        commands += &format!(
            "::group::{}: {}\n{log}\n::endgroup::\n",
            data(&gate.name),
            data(&result_text(gate))
        );
    }
    for gate in gates.with(GateStatus::Failed) {
        let title = property(&format!("gate {} {}", gate.name, result_text(gate)));
        commands += &format!(
            "::error title={title}::{}\n",
            data(&format!(
                "$ {}\n{}",
                gate.command,
                text::abridged(&gate.output, 2000)
            ))
        );
    }
    // Actions shows ten annotations of each level, and there may be many of these.
    let mut findings = Vec::from_iter(&verification.findings);
    findings.sort_by_key(|finding| [Kind::Mutant, Kind::Unrun].map(|kind| finding.kind == kind));
    for finding in findings {
        let level = finding.level.name();
        let file = finding
            .files
            .first()
            .map(|file| format!(",file={}", property(file)))
            .unwrap_or_default();
        let line = finding
            .line
            .map(|line| format!(",line={line}"))
            .unwrap_or_default();
        commands += &format!(
            "::{level} title=trellis{file}{line}::{}\n",
            data(&finding.text())
        );
    }
    commands
}

pub fn job_summary(verification: &Verification) -> String {
    let mut summary = format!(
        "### {}\n\n| Gate | Result | Time |\n|---|---|---|\n",
        verification.headline()
    );
    for gate in &verification.evidence.gates.0 {
        summary += &format!(
            "| {} | {} | {} |\n",
            text::code_span(&gate.name),
            text::code_span(&result_text(gate)),
            text::seconds(gate.seconds)
        );
    }
    let evidence = &verification.evidence;
    summary.push('\n');
    for (label, words) in evidence
        .proof_rows()
        .into_iter()
        .chain(evidence.count_rows())
    {
        summary += &format!("- {label}: {}\n", text::code_span(&words));
    }
    if let Some(table) = verification.evidence.markdown_table() {
        summary += &format!("\n{table}");
    }
    summary.extend(
        verification
            .findings
            .iter()
            .map(|finding| format!("\n- {}\n", text::code_span(&finding.text()))),
    );
    summary + "\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_text_is_a_command_to_the_runner() {
        crate::property::check(
            crate::property::soup(&["::", ":", "##[", "#", "[", "%", ",", "\r"]),
            |text| {
                let defused = super::defuse(&crate::text::printable(&text));
                assert!(
                    !defused.contains("##[")
                        && !defused
                            .lines()
                            .any(|line| line.trim_start().starts_with("::"))
                );
                assert!(!super::property(&text).contains([':', ',', '\n', '\r']));
            },
        );
    }
}
