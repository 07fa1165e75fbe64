//! The part of a prompt that changes from round to round.

use serde_json::{Value, json};

use super::markers::Marker;
use crate::config::{ProofLevel, Role};
use crate::git::FileChange;
use crate::lab::{GateResult, GateStatus, Report};
use crate::proof::{CriterionRow, Survivor};
use crate::text;

const LISTED_CHANGES: usize = 100;
/// Shared by the output of all failing gates.
const FAILURE_BYTES: usize = 24_000;
const DIFF_BYTES: usize = 16_000;
/// Shared by the accounts of all earlier rounds.
const TRIED_BYTES: usize = 8000;
/// Shared by the texts of all criteria, which the requirement has in full.
const CRITERIA_BYTES: usize = 16_000;
const LISTED_TESTS: usize = 20;

#[derive(Debug, Default)]
pub struct Situation {
    /// The phase's own `prompt`.
    pub instructions: Option<String>,
    pub role: Option<Role>,
    pub hint: Option<String>,
    /// What `hint` answers.
    pub question: Option<String>,
    /// A row with no `why` has not been tried.
    pub criteria: Vec<CriterionRow>,
    pub survivors: Vec<Survivor>,
    pub has_first_tests: bool,
    pub asks_for_subject: bool,
    /// Why the work is sent back, if not for a failing gate or its level of proof.
    pub shortfall: Option<String>,
    /// The commits of the base that have been merged in, with their files.
    pub base_gained: String,
    pub has_source_changes: bool,
    /// The run is in a sandbox, and has yet to be told so.
    pub is_confined: bool,
    /// What `judge` warns of, though the gates pass.
    pub warnings: Vec<String>,
    pub document_changes: String,
    /// Why the previous attempt failed.
    pub last_run: Option<String>,
    pub changed: Vec<FileChange>,
    /// The commit that `changed` is measured from.
    pub since: Option<String>,
    /// Which round this is, if it is not the first of its kind.
    pub round: Option<String>,
    /// What the agent that wrote the change said of it.
    pub account: Option<String>,
    /// The rounds that have tried to mend a failure.
    pub tried: Vec<Tried>,
    /// Which files are protected, in words.
    pub protection: Option<String>,
    /// The level of proof, and why.
    pub proof: Option<(ProofLevel, String)>,
    /// The `min_proof` that it falls short of.
    pub wanted_proof: Option<ProofLevel>,
    /// The tests that ran on the branch point, and no longer do.
    pub lost: Vec<String>,
    /// What is too large to commit, or makes sense only on this machine.
    pub hazards: Vec<String>,
    /// The git hook that refuses the code, and its words.
    pub refusal: Option<(String, String)>,
    /// `baseline` is `tolerate`.
    pub tolerates: bool,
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
    /// The protected files are all new tests.
    pub are_new_tests: bool,
    pub conflict: Option<String>,
    /// The pull request's failing checks and review comments.
    pub feedback: Vec<String>,
    pub gates: Vec<String>,
    pub markers: Vec<Marker>,
    /// The project's directory in the checkout where the work is done.
    pub workspace: Option<std::path::PathBuf>,
    /// A sentence for each line that a spec does not allow.
    pub forbidden: Vec<String>,
    /// What went wrong, each with the diff that has mended it, if a lesson is wanted.
    pub setbacks: Vec<(String, String)>,
    /// How the name of a lesson's file begins.
    pub lesson_name: String,
    /// It is a part of the task with this directory.
    pub whole: Option<String>,
    /// The parts that have landed, each with what its agent said.
    pub landed_parts: Vec<(String, String)>,
    /// With its parts done, the numbers of the criteria that are left.
    pub criteria_left: Vec<usize>,
}

#[derive(Debug)]
pub struct Tried {
    pub phase: String,
    pub failure: String,
    /// The agent's last message.
    pub said: String,
}

impl Situation {
    /// The template with the rules for this round.
    pub(super) fn rules(&self, role: Role) -> &'static str {
        if self.conflict.is_some() {
            "conflict"
        } else if self.feedback.is_empty() {
            role.name()
        } else {
            "feedback"
        }
    }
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
            let compared = result.compared.as_ref();
            json!({
                "new_tests": compared.map(|compared| text::list(&compared.broken, LISTED_TESTS)),
                "old_tests": compared.map(|compared| text::list(&compared.still_failing, LISTED_TESTS)),
                "name": result.name, "command": result.command, "ending": result.ending, "log": result.log,
                "output": quote(&result.output, share), "flaky": result.flaky,
                "is_new": before.is_some_and(GateResult::passed),
                "is_inherited": before.is_some_and(|before| before.status == GateStatus::Failed),
                "baseline_log": before.map(|before| &before.log),
            })
        };
        let tried = |round: &Tried| {
            let said = text::abridged(&round.said, TRIED_BYTES / self.tried.len());
            json!({"phase": round.phase, "failure": round.failure, "said": text::indent(&said, "  > ")})
        };
        let criterion = |row: &CriterionRow| json!({"id": row.id, "text": text::one_line(&row.text, CRITERIA_BYTES / self.criteria.len()), "state": row.state, "evidence": row.support()});
        let claims = json!({
            "forbidden": self.forbidden, "lesson_name": self.lesson_name, "whole": self.whole, "criteria_left": self.criteria_left,
            "setbacks": Vec::from_iter(self.setbacks.iter().map(|(what, diff)| json!({"what": text::abridged(what, TRIED_BYTES / self.setbacks.len()), "diff": quote(diff, DIFF_BYTES / self.setbacks.len())}))),
            "landed_parts": Vec::from_iter(self.landed_parts.iter().map(|(slug, said)| json!({"slug": slug, "said": quote(said, TRIED_BYTES / self.landed_parts.len())}))),
            "role": self.role, "question": self.question, "shortfall": self.shortfall,
            "criteria": self.criteria.iter().map(criterion).collect::<Vec<_>>(),
            "survivors": Vec::from_iter(self.survivors.iter().filter(|it| it.excuse.is_none()).map(Survivor::to_string)),
            "has_first_tests": self.has_first_tests, "asks_for_subject": self.asks_for_subject,
            "base_gained": quote(&self.base_gained, TRIED_BYTES), "has_source_changes": self.has_source_changes,
        });
        let mut values = json!({
            "hazards": self.hazards,
            "refusal": self.refusal.as_ref().map(|(hook, words)| json!({"hook": hook, "words": quote(words, FAILURE_BYTES)})),
            "round": self.round, "protection": self.protection, "tolerates": self.tolerates,
            "account": self.account.as_ref().map(|account| text::indent(account, "> ")),
            "tried": self.tried.iter().map(tried).collect::<Vec<_>>(),
            "history": self.tried.iter().map(|round| &round.failure).collect::<Vec<_>>(),
            "proof": self.proof.as_ref().map(|(level, why)| json!({"level": level, "why": why})),
            "wanted_proof": self.wanted_proof, "are_new_tests": self.are_new_tests,
            "lost": text::list(&self.lost, LISTED_TESTS),
            "is_confined": self.is_confined,
            "warnings": self.warnings,
            "instructions": self.instructions, "hint": self.hint, "last_run": self.last_run,
            "document_changes": quote(&self.document_changes, DIFF_BYTES),
            "changed": changed, "since": self.since,
            "failures": self.failures.iter().map(failure).collect::<Vec<_>>(),
            "on_fresh_checkout": self.on_fresh_checkout, "protected": self.protected, "conflict": self.conflict, "feedback": self.feedback,
            "inherited": self.inherited.iter().map(failure).collect::<Vec<_>>(),
            "setup_failure": self.setup_failure.as_ref().map(failure),
            "gates": self.gates, "markers": self.markers,
        });
        if let (Some(values), Value::Object(claims)) = (values.as_object_mut(), claims) {
            values.extend(claims);
        }
        values
    }
}

/// `output` as an indented block of about `bytes`, with its middle left out if need be.
fn quote(output: &str, bytes: usize) -> String {
    text::indent(&text::abridged(output, bytes), "    ")
}
