//! The part of a prompt that changes from round to round: which kind of round it is, and all that its template may show.

use serde::Serialize;
use serde_json::{Value, json};

use super::markers::Marker;
use crate::config::{ProofLevel, Role};
use crate::git::FileChange;
use crate::lab::{GateResult, GateStatus, Report};
use crate::process::services::Service;

use crate::proof::{CriterionRow, Excusable, Reach, Survivor};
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

/// What an agent is to do now. Each kind has one template in `manifests/prompts/rounds/`, with which its prompt opens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Round {
    #[default]
    Build,
    /// The documents have changed since the code was written.
    FollowUp,
    /// What is left of a task once its parts are done.
    Remainder,
    Tests,
    /// The first tests were not accepted.
    TestsAgain,
    Review,
    /// A gate fails.
    Repair,
    /// The gates pass, and something else fails the change.
    Shortfall,
    /// A git hook refuses the code.
    Hook,
    /// The change would need an approval.
    Held,
    Conflict,
    Feedback,
    /// Try to break each criterion.
    Challenge,
    /// Some tests of the challenge fail for a reason of their own.
    Rewrite,
    /// A last look, where there is nothing to challenge.
    Finish,
    /// Some lines of the last reply could not be read.
    Reword,
}

/// Where the work stands. A template shows only what bears on its round.
#[derive(Debug, Default)]
pub struct Situation {
    /// If the kind of round does not follow from the role and the rest.
    pub round: Option<Round>,
    /// The follow-up that a person has just asked for.
    pub request: Option<String>,
    /// The lines of the last reply that could not be read.
    pub unread: Vec<String>,
    /// The change has yet to get its review.
    pub reviews: bool,
    /// The change as a patch, for its reviewer.
    pub diff: String,
    /// The agent is to try to break the criteria.
    pub challenges: bool,
    /// The tests of the challenges of earlier versions of the requirement.
    pub past_tries: Vec<String>,
    /// What is wrong with the tests that it has written.
    pub faults: Vec<String>,
    /// The files of those tests, once they are protected.
    pub challenge_files: Vec<String>,
    /// A sentence for each hunk that nothing explains.
    pub hunks: Vec<String>,
    pub is_refactoring: bool,
    /// The numbers of the criteria that ask only that something stays as it is.
    pub unchanged: Vec<usize>,
    /// The commands that install the project's dependencies.
    pub set_up: Vec<String>,
    /// How many mutants could not be tried.
    pub untried: usize,
    /// Another agent's tests may be disputed, since no person has ruled on them.
    pub may_dispute: bool,
    /// The phase's own `prompt`.
    pub instructions: Option<String>,
    pub role: Option<Role>,
    pub hint: Option<String>,
    /// What `hint` answers.
    pub question: Option<String>,
    /// A row with no `why` has not been tried.
    pub criteria: Vec<CriterionRow>,
    pub reach: Reach,
    pub survivors: Vec<Survivor>,
    /// Those, and the lines that no test runs, as a reply may excuse them.
    pub excusable: Vec<Excusable>,
    /// The files of the tests that another agent has written, and how they fail.
    pub first_tests: Option<(Vec<String>, String)>,
    pub asks_for_subject: bool,
    /// Why the work is sent back, if not for a failing gate or its level of proof.
    pub shortfall: Option<String>,
    /// The commits of the base that have been merged in, with their files.
    pub base_gained: String,
    pub has_source_changes: bool,
    /// The run is in a sandbox, and has yet to be told so.
    pub is_confined: bool,
    /// Those that are started for the agent.
    pub services: Vec<Service>,
    /// What `judge` warns of, though the gates pass.
    pub warnings: Vec<String>,
    pub document_changes: String,
    /// Why the previous attempt failed.
    pub last_run: Option<String>,
    pub changed: Vec<FileChange>,
    /// The commit that `changed` is measured from.
    pub since: Option<String>,
    /// Which round this is, if it is not the first of its kind.
    pub count: Option<String>,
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

/// An earlier round that tried to mend a failure.
#[derive(Debug)]
pub struct Tried {
    pub phase: String,
    pub failure: String,
    /// The agent's last message.
    pub said: String,
}

impl Situation {
    /// The kind of round that this is for `role`.
    pub(super) fn round(&self, role: Role) -> Round {
        let is_changed = self.request.is_some() || !self.document_changes.is_empty();
        self.round.unwrap_or(match role {
            Role::Test if self.shortfall.is_some() => Round::TestsAgain,
            Role::Test => Round::Tests,
            Role::Finish if self.challenges => Round::Challenge,
            _ if self.refusal.is_some() => Round::Hook,
            _ if !self.failures.is_empty() => Round::Repair,
            Role::Check | Role::Debug if self.setup_failure.is_some() => Round::Repair,
            _ if self.shortfall.is_some() => Round::Shortfall,
            Role::Check | Role::Debug if !self.forbidden.is_empty() => Round::Shortfall,
            Role::Check | Role::Debug => Round::Review,
            Role::Finish => Round::Finish,
            _ if self.request.is_none()
                && self.whole.is_none()
                && !self.landed_parts.is_empty() =>
            {
                Round::Remainder
            }
            _ if is_changed => Round::FollowUp,
            _ => Round::Build,
        })
    }

    /// The template with the rules that hold in this round.
    pub(super) fn rules(&self, role: Role) -> &'static str {
        match self.round(role) {
            Round::Conflict => "conflict",
            Round::Feedback => "feedback",
            Round::Challenge | Round::Rewrite => "challenge",
            _ => role.name(),
        }
    }

    /// What would raise the level of proof, if that is worth a word.
    fn advice_on_proof(&self, level: ProofLevel) -> String {
        let or_stop = "If no honest test could do that, say why with `BLOCKED:`.";
        match self.wanted_proof {
            Some(wanted) if !self.has_source_changes => format!(
                "This project delivers nothing below `{wanted}`. No source file has changed, so no test can raise the level. Say so with `BLOCKED:`."
            ),
            Some(ProofLevel::Exercised) => format!(
                "This project delivers nothing below `exercised`. Add a test that the gates run and that calls the changed code. {or_stop}"
            ),
            Some(_) => format!(
                "This project delivers nothing below `demonstrated`. Add a test that the gates run, that fails on the old code for want of the change, and that passes now. {or_stop}"
            ),
            None if level < ProofLevel::Demonstrated
                && self.has_source_changes
                && !self.is_refactoring =>
            {
                "If the change adds or mends behaviour, add a test that fails without it."
                    .to_owned()
            }
            None if level == ProofLevel::Exercised => {
                "That is as it should be for a change that keeps all behaviour.".to_owned()
            }
            None => String::new(),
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
        let criterion = |row: &CriterionRow| {
            let evidence = match &*row.why {
                "" if row.tests.is_empty() || self.challenges => String::new(),
                "" => format!("its test: {}", text::list(&row.tests, 3)),
                _ if self.challenges => String::new(),
                _ => format!("{}: {}", row.state, row.support()),
            };
            let text = text::one_line(&row.text, CRITERIA_BYTES / self.criteria.len());
            json!({"id": row.id, "text": text, "evidence": evidence, "has_tests": !row.tests.is_empty()})
        };
        let excused = self
            .survivors
            .iter()
            .filter(|survivor| survivor.excuse.is_some());
        let of_challenge = json!({
            "challenges": self.challenges,
            "past_tries": text::list(&self.past_tries, LISTED_TESTS),
            "faults": self.faults,
            "challenge_files": text::list(&self.challenge_files, LISTED_TESTS),
            "excused": Vec::from_iter(excused.map(Survivor::to_string)),
            "hunks": self.hunks,
        });
        let claims = json!({
            "forbidden": self.forbidden, "lesson_name": self.lesson_name, "whole": self.whole, "criteria_left": self.criteria_left,
            "setbacks": Vec::from_iter(self.setbacks.iter().map(|(what, diff)| json!({"what": text::abridged(what, TRIED_BYTES / self.setbacks.len()), "diff": quote(diff, DIFF_BYTES / self.setbacks.len())}))),
            "landed_parts": Vec::from_iter(self.landed_parts.iter().map(|(slug, said)| json!({"slug": slug, "said": quote(said, TRIED_BYTES / self.landed_parts.len())}))),
            "role": self.role, "question": self.question, "shortfall": self.shortfall,
            "criteria": self.criteria.iter().map(criterion).collect::<Vec<_>>(),
            "unrun": Vec::from_iter(self.reach.gaps().filter(|gap| gap.first.excuse.is_none()).map(|gap| gap.to_string())),
            "survivors": Vec::from_iter(self.survivors.iter().filter(|survivor| survivor.excuse.is_none()).map(Survivor::to_string)),
            "first_tests": self.first_tests.as_ref().map(|(files, failures)| json!({"files": text::list(files, LISTED_TESTS), "failures": quote(failures, TRIED_BYTES)})),
            "asks_for_subject": self.asks_for_subject, "may_dispute": self.may_dispute, "unchanged": self.unchanged, "is_refactoring": self.is_refactoring,
            "base_gained": quote(&self.base_gained, TRIED_BYTES), "diff": quote(&self.diff, DIFF_BYTES), "reviews": self.reviews,
            "request": self.request.as_ref().map(|request| quote(request, DIFF_BYTES)), "unread": self.unread, "set_up": self.set_up, "untried": self.untried,
        });
        let mut values = json!({
                   "hazards": self.hazards,
                   "refusal": self.refusal.as_ref().map(|(hook, words)| json!({"hook": hook, "words": quote(words, FAILURE_BYTES)})),
                   "count": self.count, "protection": self.protection, "tolerates": self.tolerates,
                   "account": self.account.as_ref().map(|account| text::indent(&text::abridged(account, DIFF_BYTES), "> ")),
                   "tried": self.tried.iter().map(tried).collect::<Vec<_>>(),
                   "proof": self.proof.as_ref().map(|(level, why)| json!({"level": level, "why": why, "advice": self.advice_on_proof(*level)})),
        "are_new_tests": self.are_new_tests,
                   "lost": text::list(&self.lost, LISTED_TESTS),
                   "is_confined": self.is_confined, "services": self.services,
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
        for more in [claims, of_challenge] {
            if let (Some(values), Value::Object(more)) = (values.as_object_mut(), more) {
                values.extend(more);
            }
        }
        values
    }
}

/// `output` as an indented block of about `bytes`, with its middle left out if need be.
fn quote(output: &str, bytes: usize) -> String {
    text::indent(&text::abridged(output, bytes), "    ")
}
