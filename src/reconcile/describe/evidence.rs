//! The parts of a status that say what the tests showed, and what the agents said.

use indexmap::IndexSet;

use crate::reconcile::decide::{Evidence, base};
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;
use crate::reconcile::status::{Proof, Tests};

const LISTED_TESTS: usize = 1000;

fn listed<'a>(ids: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let unique: IndexSet<&String> = ids.into_iter().collect();
    unique.into_iter().take(LISTED_TESTS).cloned().collect()
}

/// `None` if no gate gave per-test results, with or without the change.
pub fn tests(evidence: &Evidence, proof: &Proof) -> Option<Tests> {
    let workspace = evidence.workspace;
    let results = &workspace.gates.0;
    let flaky = results
        .iter()
        .filter(|result| result.flaky && result.passed());
    let mut tests = Tests {
        fixed: listed(proof.fixed.iter().chain(&proof.only_loaded)),
        only_loaded: listed(&proof.only_loaded),
        lost: listed(
            evidence
                .lost()
                .into_iter()
                .chain(&workspace.withdrawn_tests),
        ),
        flaky: listed(flaky.flat_map(|result| &result.failed_tests)),
        ..Tests::default()
    };
    for counts in results.iter().filter_map(|result| result.tests) {
        tests.passed += counts.passed;
        tests.failed += counts.failed;
        tests.skipped += counts.skipped;
    }
    let has_results = results.iter().any(|result| result.tests.is_some());
    (has_results || !tests.lost.is_empty()).then_some(tests)
}

/// The gates that fail on the branch point too, each followed by its tests that do.
pub fn inherited(workspace: &ObservedWorkspace) -> Vec<String> {
    let mut names = Vec::new();
    for before in base::inherited(workspace) {
        names.push(&before.name);
        let now = workspace.gates.of(&before.name);
        match now.and_then(|now| now.compared.as_ref()) {
            Some(compared) => names.extend(&compared.still_failing),
            None => names.extend(&before.failed_tests),
        }
    }
    listed(names)
}

/// What each run of this generation ended with, under the name of its phase.
pub fn account(state: &State) -> Option<String> {
    let accounts = state.generation.accounts.iter();
    let parts: Vec<String> = accounts
        .filter(|account| !account.text.is_empty())
        .map(|account| format!("{}: {}", account.phase, account.text))
        .collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

/// Whether every run of an agent was in a sandbox, and each of the gates that have run on the workspace as it is.
pub fn is_confined(state: &State, workspace: &ObservedWorkspace) -> bool {
    let mut results = workspace.gates.0.iter();
    state.was_confined() && results.all(|result| result.confined || result.log.is_empty())
}
