//! The one rule for landing unread: what does a person still have to look at? A change with nothing on this list is
//! called proven, and `land: auto` takes it. `tests.rs` has a table with a row for each reason.
//!
//! Every criterion has to be settled, and confirmed by another agent's test or approved by a person. Tests have to run
//! every changed line and to notice every mutant, and every hunk has to have a reason.

use super::evidence::{CriterionRow, Evidence};
use super::words::{SHOWN_HUNKS, numbers};
use crate::config::ProofLevel;
use crate::text;

/// A sentence for each such thing. `is_weak` says that the level of proof rests on nothing but tests that failed to
/// load, `has_caught` that a test has noticed some fault, and `is_pending` that some runs are still to be made.
pub(super) fn of(
    evidence: &Evidence,
    is_weak: bool,
    has_caught: bool,
    is_pending: bool,
) -> Vec<String> {
    let Evidence {
        criteria,
        reach,
        mutants,
        ..
    } = evidence;
    let mut unproven = Vec::new();
    let open = Vec::from_iter(
        evidence
            .hunks
            .iter()
            .filter(|hunk| hunk.is_open() && !is_pending),
    );
    unproven.extend(open.iter().take(SHOWN_HUNKS).map(ToString::to_string));
    if let more @ 1.. = open.len().saturating_sub(SHOWN_HUNKS) {
        unproven.push(format!(
            "nothing shows why {} there",
            text::count(more, "more hunk") + if more == 1 { " is" } else { " are" }
        ));
    }
    unproven.extend(evidence.unsettled());
    let is_spoken_for =
        !criteria.is_empty() && criteria.iter().all(|row| row.settled || row.needs_person());
    let is_unverified = evidence.proof == ProofLevel::Unverified;
    if is_unverified || (evidence.proof != ProofLevel::Demonstrated && !is_spoken_for) {
        unproven.push(format!(
            "the change is {}: {}",
            evidence.proof, evidence.proof_reason
        ));
    } else {
        let whole = criteria
            .iter()
            .filter(|row| !row.settled && !row.needs_person());
        unproven.extend(
            whole.map(|row| format!("the requirement is not shown to be met: {}", row.why)),
        );
    }
    let unconfirmed = Vec::from_iter(
        criteria
            .iter()
            .filter(|row| row.settled && !row.confirmed && !row.approved),
    );
    for rows in unconfirmed.chunk_by(|one, next| one.why_unconfirmed == next.why_unconfirmed) {
        unproven.push(not_confirmed(rows));
    }
    // Only a challenge of its own makes up for that.
    let has_own_try = |row: &CriterionRow| {
        let others = Vec::from_iter(
            criteria
                .iter()
                .filter(|other| other.id != row.id)
                .flat_map(|other| &other.tries),
        );
        row.confirmed && row.tries.iter().any(|test| !others.contains(&test))
    };
    let shared = criteria.iter().filter(|row| {
        row.settled && !row.approved && !row.shared_with.is_empty() && !has_own_try(row)
    });
    unproven.extend(shared.map(|row| {
        format!(
            "criterion {} has no test of its own: it shares them with {}",
            row.id,
            numbers(&row.shared_with)
        )
    }));
    unproven.extend(
        reach
            .unrun_by_file()
            .map(|lines| format!("no test runs {lines}")),
    );
    unproven.extend(
        reach
            .why_unknown
            .iter()
            .map(|why| format!("it is not known whether the tests run every changed line: {why}")),
    );
    unproven.extend(
        reach
            .not_built
            .iter()
            .map(|file| format!("{} is not built here", text::one_line(file, 200))),
    );
    let survivors = mutants.survived.iter().filter(|survivor| !survivor.settled);
    unproven.extend(survivors.map(|survivor| format!("no test pins {}", survivor.place())));
    if mutants.untried > 0 {
        let why = mutants
            .why_untried
            .as_ref()
            .map(|why| format!(", since {why}"));
        unproven.push(format!(
            "{} untried{}",
            text::count(mutants.untried, "mutant"),
            why.unwrap_or_default()
        ));
    }
    if !has_caught && (is_weak || criteria.iter().any(|row| row.only_loaded && !row.approved)) {
        unproven.push(
            "a test only failed to load on the old code, and no mutant was caught".to_owned(),
        );
    }
    if is_pending && !is_unverified {
        unproven.push("some of the evidence has yet to be gathered".to_owned());
    }
    unproven
}

impl Evidence {
    /// Whether it has been looked into, and nothing is left for a person.
    pub fn is_proven(&self) -> bool {
        self.proof != ProofLevel::Unverified && self.unproven.is_empty()
    }
}

/// For `rows` that are not confirmed for one reason.
fn not_confirmed(rows: &[&CriterionRow]) -> String {
    let ids = Vec::from_iter(rows.iter().map(|row| row.id));
    let verb = if ids.len() == 1 { "is" } else { "are" };
    format!(
        "{} {verb} not confirmed: {}",
        numbers(&ids),
        rows[0].why_unconfirmed
    )
}
