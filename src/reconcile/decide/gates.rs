//! What the gates' results mean: a pass, a failure for an agent, or a fault of the machine.

use super::pass::{Pass, Step, stop};
use crate::gate::{Content, GateResult, GateStatus, Report, setup};
use crate::outcome::Reason;
use crate::reconcile::action::{Action, Target};

use crate::reconcile::state::BranchPoint;
use crate::text;

/// A commit of the base, as it is.
pub fn content_of(point: &BranchPoint) -> Content {
    Content {
        tree: point.tree.clone(),
        parent: point.commit.clone(),
        key: None,
    }
}

impl Pass<'_> {
    /// The gates have a result for this tree, and none that the machine is to blame for.
    pub(super) fn run_gates(&self) -> Step {
        if self.state.attempts.has_stale_failures {
            return Err(Action::ForgetFailures);
        }
        if !self.workspace.gates.is_complete() {
            return Err(Action::Evaluate(Target::Workspace));
        }
        block_if_machine_failed(&self.workspace.gates)?;
        self.block_if_program_is_missing()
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
                let content = content_of(self.point);
                return Err(Action::Evaluate(Target::WithoutChange {
                    gate: result.name.clone(),
                    content,
                }));
            };
            if before.lacks_program {
                return cannot_start(result);
            }
        }
        Ok(())
    }
}

pub fn cannot_start(result: &GateResult) -> Step {
    let message = format!(
        "gate `{}` cannot start, with or without the change ({}): {}\n  help: install its program, or add the install \
         step to `post_create` in .trellis/worktree.yaml",
        result.name,
        result.ending,
        text::one_line(text::tail(&result.output, 200), 200)
    );
    stop(Reason::GateError, message)
}

/// No agent can mend a full disk or a set-up that cannot run, so none is sent to.
pub fn block_if_machine_failed(report: &Report) -> Step {
    if let Some(failure) = report.setup_failure() {
        return stop(Reason::SetupFailed, setup::error(failure).to_string());
    }
    let Some(result) = report.with(GateStatus::Error).next() else {
        return Ok(());
    };
    let remedy = if result.log.is_empty() {
        "mend that"
    } else {
        "free some disk space"
    };
    let message = format!(
        "gate `{}` could not run: {}\n  help: {remedy} and run the same command",
        result.name, result.ending
    );
    stop(Reason::GateError, message)
}
