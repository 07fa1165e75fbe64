//! What a person should know about a result, though it stands.

use crate::reconcile::decide::{self, base};
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;

/// For the summary and the pull request.
pub fn warnings(desired: &Desired, state: &State, workspace: &ObservedWorkspace) -> Vec<String> {
    let mut warnings = Vec::new();
    for result in [&workspace.gates]
        .into_iter()
        .chain(&workspace.fresh)
        .flat_map(|report| &report.0)
    {
        let warning = format!(
            "gate `{}` is flaky: it has both failed and passed on this code",
            result.name
        );
        if result.flaky && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    if let Some(fresh) = &workspace.fresh
        && decide::is_excused(&desired.config, workspace)
    {
        let why = decide::reason_for_fresh_checkout(&desired.config, state, workspace)
            .unwrap_or_default();
        warnings.push(format!(
            "the pass may rest on files that are not delivered, since {why}. A fresh checkout cannot tell: there {}, \
             and the branch point does no better",
            fresh.failure()
        ));
    }
    warnings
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
