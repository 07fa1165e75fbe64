//! When a pass in the workspace is not enough, since that holds more than is delivered.

use super::evidence::Evidence;
use super::gates::{block_if_machine_failed, content_of};
use super::pass::{Pass, Step};
use crate::config::{CleanVerify, Config};
use crate::gate::{Comparison, Content, GateResult, GateStatus, Report};
use crate::git::TreeId;
use crate::reconcile::action::{Action, Target};
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;

/// What a fresh checkout of the workspace would hold.
pub fn fresh_checkout(state: &State, tree: &TreeId) -> Content {
    let mut parent = state.seen.head.clone();
    // In place in a repository with no commits, there is no HEAD.
    if parent.is_empty()
        && let Some(point) = state.placement.point()
    {
        parent = point.commit.clone();
    }
    Content {
        tree: tree.clone(),
        parent,
        key: None,
    }
}

/// Why the gates have to pass on a fresh checkout too, if they do.
pub fn reason_for_fresh_checkout(
    config: &Config,
    state: &State,
    workspace: &ObservedWorkspace,
) -> Option<String> {
    if config.gates.is_empty() {
        return None;
    }
    if config.clean_verify == CleanVerify::Always {
        return Some("`clean_verify` is set".to_owned());
    }
    if state.placement.worktree()?.setup_failure.is_some() {
        return Some("set-up failed when it was repeated".to_owned());
    }
    let path = workspace.unseen_change.as_ref()?;
    (config.clean_verify == CleanVerify::Auto).then(|| format!("{path} has changed"))
}

/// With `clean_verify: auto`, a failure on a fresh checkout says nothing if the branch point has it there too.
pub fn is_excused(evidence: &Evidence) -> bool {
    let Evidence {
        config, workspace, ..
    } = evidence;
    let (Some(fresh), Some(baseline)) = (&workspace.fresh, &workspace.baseline) else {
        return false;
    };
    let passed_before = |result: &GateResult| {
        let has_worse_tests = |compared: &Comparison| !compared.broken.is_empty();
        baseline.of(&result.name).is_some_and(GateResult::passed)
            || result.compared.as_ref().is_some_and(has_worse_tests)
    };
    config.clean_verify == CleanVerify::Auto
        && !evidence.accepts(fresh)
        && !baseline.passed()
        && fresh.0.iter().all(|result| {
            result.passed() || result.status == GateStatus::Skipped || !passed_before(result)
        })
}

/// The failure on a fresh checkout that counts, if there is one.
pub fn fresh_failure<'a>(evidence: &Evidence<'a>) -> Option<&'a Report> {
    let workspace = evidence.workspace;
    let counts = |fresh: &&Report| !evidence.accepts(fresh) && !is_excused(evidence);
    workspace.fresh.as_ref().filter(counts)
}

impl Pass<'_> {
    pub(super) fn run_on_fresh_checkout(&self) -> Step {
        if self.workspace.fresh.is_none()
            && let Some(why) =
                reason_for_fresh_checkout(&self.desired.config, self.state, self.workspace)
        {
            let content = fresh_checkout(self.state, &self.workspace.tree);
            return Err(Action::Evaluate(Target::FreshCheckout { content, why }));
        }
        Ok(())
    }

    /// A failure there is a failure like any other, once it is known to be the change's.
    pub(super) fn failure_on_fresh_checkout(&self) -> Step<Option<String>> {
        let config = &self.desired.config;
        let Some(fresh) = fresh_failure(&self.evidence()) else {
            return Ok(None);
        };
        let needs_baseline =
            config.clean_verify == CleanVerify::Auto || fresh.setup_failure().is_some();
        let baseline = self.workspace.baseline.as_ref();
        if needs_baseline
            && baseline.is_none()
            && !config.project_gates().is_empty()
            && let Some(worktree) = self.state.placement.worktree()
        {
            return Err(Action::Evaluate(Target::Baseline(content_of(
                &worktree.point,
            ))));
        }
        let has_broken_setup = fresh.setup_failure().is_some()
            && baseline.is_some_and(|baseline| baseline.setup_failure().is_none());
        if !has_broken_setup {
            block_if_machine_failed(fresh)?;
        }
        Ok(Some(format!("on a fresh checkout, {}", fresh.failure())))
    }
}
