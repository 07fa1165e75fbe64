//! Runs the task's gates, on its workspace or in a scratch worktree.

use super::actor::Actor;
use crate::config::Gate;
use crate::error::{Cause, Result};
use crate::gate::scratch::Scratch;
use crate::gate::{self, Baselines, Content, Evaluation, ExtraRun, Reuse, Subject, ignored};
use crate::reconcile::action::Target;
use crate::reconcile::fact::WorkspaceFact;
use crate::text;

/// How many of the files that the gates keep rewriting are named.
const NAMED_FILES: usize = 5;

impl Actor<'_> {
    pub(super) fn evaluate(&mut self, target: &Target) -> Result<WorkspaceFact> {
        let config = &self.desired.config;
        let gates = &config.gates;
        match target {
            Target::Workspace => return self.evaluate_workspace(),
            Target::BaselineInPlace => return self.evaluate_baseline_in_place(),
            Target::Baseline(content) => {
                Baselines::of(self.project, config, false).evaluate(
                    &self.scratch(),
                    content,
                    Reuse::Cached,
                )?;
            }
            Target::Extra(run) => self.make_extra_run(run)?,
            Target::FreshCheckout { content, why } => {
                self.control.note(format!(
                    "running the gates on a fresh checkout, since {why}"
                ));
                self.evaluate_in_scratch(gates, content)?;
            }
            Target::WithoutChange {
                gate: name,
                content,
            } => {
                self.control.note(format!(
                    "gate {} could not start; trying it without the change",
                    text::one_line(name, 60)
                ));
                let alone: Vec<Gate> = gates
                    .iter()
                    .filter(|gate| gate.name == *name)
                    .map(Gate::alone)
                    .collect();
                self.evaluate_in_scratch(&alone, content)?;
            }
        }
        Ok(WorkspaceFact::EVALUATED)
    }

    pub(super) fn forget_failures(&mut self) -> Result<WorkspaceFact> {
        gate::Store::forget_failures(&self.workspace()?.evidence)?;
        self.left = Some(self.scan()?.clone());
        Ok(WorkspaceFact::FailuresForgotten)
    }

    fn evaluation<'a>(&'a self, gates: &'a [Gate]) -> Result<Evaluation<'a>> {
        let store = gate::Store {
            dir: &self.workspace()?.evidence,
            gates,
            reuse: Reuse::Cached,
        };
        // One at a time: a formatter may be among them, and tasks already run side by side.
        Ok(Evaluation {
            project: self.project,
            store,
            jobs: 1,
            control: self.control,
        })
    }

    fn evaluate_workspace(&mut self) -> Result<WorkspaceFact> {
        let workspace = self.workspace()?;
        let before = self.scan()?;
        if !self.state.placement.is_in_place() {
            workspace.stage_new_files(before)?;
        }
        if ignored::look(workspace, before)? {
            gate::Store::erase_failures(&workspace.evidence)?;
        }
        let evaluation = self.evaluation(&self.desired.config.gates)?;
        let evaluated = evaluation.evaluate(Subject::Workspace(workspace, before.clone()))?;
        ignored::accept(workspace)?;
        let mut unsettled = None;
        if let Some(after) = &evaluated.scan
            && !evaluated.report.is_complete()
        {
            let changes = workspace.git.changes(&before.tree, &after.tree)?;
            unsettled = Some(
                changes
                    .into_iter()
                    .take(NAMED_FILES)
                    .map(|change| change.path)
                    .collect(),
            );
        }
        if self.is_intact(workspace) {
            self.left = evaluated.scan;
        }
        let results = evaluated.report.0.into_iter();
        Ok(WorkspaceFact::Evaluated {
            unsettled,
            failed_tests: results.flat_map(|result| result.failed_tests).collect(),
        })
    }

    /// A run that the machine keeps from being made shows nothing. Whether that stops the task is for `decide`.
    fn make_extra_run(&self, run: &ExtraRun) -> Result<()> {
        let config = &self.desired.config;
        let evaluation = self.evaluation(&config.gates)?;
        match run.make(&evaluation, &self.scratch(), config) {
            Err(error)
                if error.cause == Cause::Environment
                    && !error.is_of_sandbox
                    && self.control.check().is_ok() =>
            {
                run.give_up(evaluation.store, &error.to_string())
            }
            outcome => outcome,
        }
    }

    fn evaluate_baseline_in_place(&mut self) -> Result<WorkspaceFact> {
        let workspace = self.workspace()?;
        let baselines = Baselines::of(self.project, &self.desired.config, true);
        let after = baselines.evaluate_in_place(workspace, self.scan()?.clone(), self.control)?;
        ignored::accept(workspace)?;
        if after.tree == self.scan()?.tree {
            return Ok(WorkspaceFact::EVALUATED);
        }
        Ok(WorkspaceFact::BaselineRewrote(
            self.keep_as_start(after.tree)?,
        ))
    }

    fn scratch(&self) -> Scratch<'_> {
        let setup = &self.desired.config.worktree;
        Scratch {
            project: self.project,
            git: &self.git,

            setup,
            control: self.control,
            folder: None,
        }
    }

    fn evaluate_in_scratch(&self, gates: &[Gate], content: &Content) -> Result<()> {
        self.evaluation(gates)?
            .evaluate(Subject::Scratch(&self.scratch(), content))
            .map(drop)
    }
}
