//! The parts of a status that say what the agents said, and what a person should know about a result that stands.

use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;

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
    let mut results = workspace.results.gates.0.iter();
    state.was_confined() && results.all(|result| result.confined || result.log.is_empty())
}
