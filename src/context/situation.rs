//! The part of a prompt that changes from round to round.

use serde_json::{Value, json};

use crate::gate::markers::Marker;
use crate::gate::{GateResult, GateStatus, Report};
use crate::git::Change;
use crate::text;

const LISTED_CHANGES: usize = 100;
/// Shared by the output of all failing gates.
const FAILURE_BYTES: usize = 24_000;
const DIFF_BYTES: usize = 16_000;

#[derive(Debug, Default)]
pub struct Situation {
    /// The phase's own `prompt`.
    pub instructions: Option<String>,
    pub hint: Option<String>,
    pub document_changes: String,
    /// Why the previous attempt failed.
    pub last_run: Option<String>,
    pub changed: Vec<Change>,
    /// The commit that `changed` is measured from.
    pub since: Option<String>,
    pub history: Vec<String>,
    pub failures: Vec<GateResult>,
    /// The gates on the branch point, to tell which of the failures are new.
    pub baseline: Option<Report>,
    /// What fails on the branch point, for a role that is not there to mend failures.
    pub inherited: Vec<GateResult>,
    pub setup_failure: Option<GateResult>,
    /// The failures are those of `clean_verify`.
    pub on_fresh_checkout: bool,
    /// The failures are those of a replay with these files restored.
    pub protected: Vec<String>,
    pub conflict: Option<String>,
    /// The pull request's failing checks and review comments.
    pub feedback: Vec<String>,
    pub gates: Vec<String>,
    pub markers: Vec<Marker>,
}

impl Situation {
    pub(super) fn values(&self) -> Value {
        let listed = self.changed.iter().take(LISTED_CHANGES);
        let mut changed: Vec<String> = listed
            .map(|c| format!("{} {}", c.kind, text::one_line(&c.path, 300)))
            .collect();
        if self.changed.len() > LISTED_CHANGES {
            changed.push(format!("and {} more", self.changed.len() - LISTED_CHANGES));
        }
        let share = FAILURE_BYTES / (self.failures.len() + 4 * self.inherited.len()).max(1);
        let failure = |result: &GateResult| {
            let before = self
                .baseline
                .as_ref()
                .and_then(|baseline| baseline.of(&result.name));
            json!({
                "name": result.name, "command": result.command, "ending": result.ending, "log": result.log,
                "output": quote(&result.output, share), "flaky": result.flaky,
                "is_new": before.is_some_and(GateResult::passed),
                "is_inherited": before.is_some_and(|before| before.status == GateStatus::Failed),
                "baseline_log": before.map(|before| &before.log),
            })
        };
        json!({
            "instructions": self.instructions, "hint": self.hint, "last_run": self.last_run,
            "document_changes": quote(&self.document_changes, DIFF_BYTES),
            "changed": changed, "since": self.since, "history": self.history,
            "failures": self.failures.iter().map(failure).collect::<Vec<_>>(),
            "on_fresh_checkout": self.on_fresh_checkout, "protected": self.protected, "conflict": self.conflict, "feedback": self.feedback,
            "inherited": self.inherited.iter().map(failure).collect::<Vec<_>>(),
            "setup_failure": self.setup_failure.as_ref().map(failure),
            "gates": self.gates, "markers": self.markers,
        })
    }
}

/// `output` as an indented block of about `bytes`, with its middle left out if need be.
fn quote(output: &str, bytes: usize) -> String {
    if output.len() <= bytes {
        return text::indent(output, "    ");
    }
    let head = text::head(output, bytes / 4);
    let tail = text::tail(output, bytes - bytes / 4);
    let dropped = output.len() - head.len() - tail.len();
    text::indent(
        &format!("{head}\n[... {dropped} bytes left out ...]\n{tail}"),
        "    ",
    )
}
