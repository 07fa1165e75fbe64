//! What a person should know about a result, though it stands.

use crate::config::ProofLevel;
use crate::reconcile::decide::{self, Evidence, base};
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;
use crate::text;

/// For the summary and the pull request.
pub fn warnings(state: &State, evidence: &Evidence) -> Vec<String> {
    let workspace = evidence.workspace;
    let mut warnings = Vec::new();
    for result in [&workspace.gates]
        .into_iter()
        .chain(&workspace.fresh)
        .flat_map(|report| &report.0)
    {
        let warning = result.flakiness();
        if result.flaky && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    if let Some(fresh) = &workspace.fresh
        && decide::is_excused(evidence)
    {
        let why = decide::reason_for_fresh_checkout(evidence.config, state, workspace)
            .unwrap_or_default();
        warnings.push(format!(
            "the pass may rest on files that are not delivered, since {why}. A fresh checkout cannot tell: there {}, \
             and the branch point does no better",
            fresh.failure()
        ));
    }
    warnings.extend(of_unexercised_source(evidence));
    if state.generation.revised_tree.as_ref() == Some(&workspace.tree)
        && !state.generation.done.is_empty()
    {
        warnings.push("the follow-up has changed no file".to_owned());
    }
    let mut withdrawn: Vec<&String> = workspace.withdrawn_tests.iter().collect();
    let lost = evidence.lost();
    withdrawn.retain(|id| !lost.contains(id));
    if !withdrawn.is_empty() {
        warnings.push(format!(
            "these tests failed in an earlier round, and are lost since: {}",
            text::list(withdrawn, 5)
        ));
    }
    warnings
}

/// Tests that pass whatever the changed source holds may be testing some other copy of it.
pub fn of_unexercised_source(evidence: &Evidence) -> Option<String> {
    let sources = &evidence.workspace.roles.sources;
    let is_unexercised = evidence.proof_so_far().level == ProofLevel::Unexercised;
    (is_unexercised && !sources.is_empty()).then(|| {
        format!(
            "the change is unexercised: no test loads {}. It is untested, or the gates test some other copy",
            text::list(sources, 5)
        )
    })
}

/// What is wrong with the base, for the start of a task's work and for a task that rests.
pub fn of_base(state: &State, workspace: &ObservedWorkspace) -> Option<String> {
    let name = base::base_name(state);
    if let Some(failure) = workspace.baseline.as_ref()?.setup_failure() {
        return Some(format!(
            "nothing is known of {name} without the change: {}",
            failure.failure()
        ));
    }
    let inherited = base::inherited(workspace);
    (!inherited.is_empty()).then(|| {
        format!(
            "{name} already fails without the change: {}",
            base::with_causes(&inherited)
        )
    })
}
