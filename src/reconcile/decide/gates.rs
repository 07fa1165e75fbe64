//! What the gates' results mean: a pass, a failure for an agent, or a fault of the machine.

use super::pass::{Pass, Step, stop};
use crate::gate::{Content, GateStatus, Report};
use crate::git::TreeId;
use crate::outcome::Reason;
use crate::reconcile::action::{Action, Target};
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;
use crate::text;

/// What a fresh checkout of the workspace would hold.
pub fn fresh_checkout(state: &State, tree: &TreeId) -> Content {
    let point = state
        .placement
        .point()
        .map(|point| point.commit.clone())
        .unwrap_or_default();
    // In place in a repository with no commits, there is no HEAD.
    let parent = if state.seen.head.is_empty() {
        point
    } else {
        state.seen.head.clone()
    };
    Content {
        tree: tree.clone(),
        parent,
        restored: Vec::new(),
    }
}

/// The branch point.
pub fn without_change(state: &State) -> Content {
    let point = state.placement.point().cloned().unwrap_or_default();
    Content {
        tree: point.tree,
        parent: point.commit,
        restored: Vec::new(),
    }
}

/// Why the workspace's tree is not proven, if it is not. Commits and pull requests say this.
pub fn doubt(workspace: &ObservedWorkspace) -> Option<String> {
    if workspace.gates.0.is_empty() {
        return Some("there are no gates".to_owned());
    }
    let mut reports = [&workspace.gates].into_iter().chain(&workspace.fresh);
    reports.find(|report| !report.passed()).map(Report::failure)
}

impl Pass<'_> {
    /// What stands between this tree and a pass, in words for the agent and the user, once the gates have run.
    pub(super) fn failure(&self) -> Step<Option<String>> {
        let workspace = self.workspace;
        if !self.has_gates() {
            let is_marked = self.state.generation.marked.as_ref() == Some(&workspace.tree);
            return Ok((!is_marked)
                .then(|| "the completion markers were not given for this code".to_owned()));
        }
        if !workspace.gates.is_complete() {
            return Err(Action::Evaluate(Target::Workspace));
        }
        block_if_machine_failed(&workspace.gates)?;
        self.block_if_program_is_missing()?;
        if !workspace.gates.passed() {
            return Ok(Some(workspace.gates.failure()));
        }
        // A stored result ends the escalation just as a new one does.
        if self.state.counts().ladder.escalated && !self.desired.options.is_report {
            return Err(Action::EndEscalation);
        }
        let Some(fresh) = &workspace.fresh else {
            return Ok(None);
        };
        block_if_machine_failed(fresh)?;
        Ok((!fresh.passed()).then(|| format!("on a fresh checkout, {}", fresh.failure())))
    }

    /// A gate that finds no program is the machine's fault if it finds none on the branch point either.
    fn block_if_program_is_missing(&self) -> Step {
        for result in self
            .workspace
            .gates
            .0
            .iter()
            .filter(|result| result.lacks_program)
        {
            let Some(before) = self.workspace.without_change.get(&result.name) else {
                let content = without_change(self.state);
                return Err(Action::Evaluate(Target::WithoutChange {
                    gate: result.name.clone(),
                    content,
                }));
            };
            if before.lacks_program {
                let message = format!(
                    "gate `{}` cannot start, with or without the change ({}): {}\n  help: install its program, or add \
                     the install step to `post_create` in .trellis/worktree.yaml",
                    result.name,
                    result.ending,
                    text::one_line(text::tail(&result.output, 200), 200)
                );
                return stop(Reason::GateError, message);
            }
        }
        Ok(())
    }

    /// With `clean_verify`, the gates have also run on a fresh checkout. A failure there is a failure like any other.
    pub(super) fn run_on_fresh_checkout(&self) -> Step {
        if self.desired.config.proof.clean_verify == crate::config::CleanVerify::Always
            && self.has_gates()
            && self.workspace.fresh.is_none()
        {
            return Err(Action::Evaluate(Target::FreshCheckout(fresh_checkout(
                self.state,
                &self.workspace.tree,
            ))));
        }
        Ok(())
    }
}

/// No agent can mend a full disk, so none is sent to.
pub fn block_if_machine_failed(report: &Report) -> Step {
    let Some(result) = report.with(GateStatus::Error).next() else {
        return Ok(());
    };
    let message = format!(
        "gate `{}` could not run: {}\n  help: free some disk space and run the same command",
        result.name, result.ending
    );
    stop(Reason::GateError, message)
}
