//! Runs the task's gates.

use super::{Session, View};
use crate::error::{Error, Result};
use crate::gate::scratch::{Scratch, worktrees_folder};
use crate::gate::{self, GateStatus, MAX_PASSES, Reuse, Runner};
use crate::reconcile::outcome::{Outcome, Reason};
use crate::reconcile::state::Flight;
use crate::text;

impl Session<'_> {
    pub(super) fn run_gates(&mut self, (workspace, sight): View) -> Result<()> {
        self.take_off(Flight::Tool)?;
        let point = self.site()?.point;
        let runner = Runner {
            store: gate::Store { workspace, gates: &self.desired.config.gates, reuse: Reuse::Cached },
            // One at a time: a formatter may be among them, and tasks already run side by side.
            jobs: 1,
            control: &self.control,
            fails_regardless: &|gate| self.scratch()?.cannot_start(&point, gate),
        };
        let settled = runner.settle(&sight.tree)?;
        if let Some(broken) = settled.report.with(GateStatus::Error).next() {
            let (name, output) = (&broken.name, text::one_line(text::tail(&broken.output, 200), 200));
            return Err(Error::environment(format!(
                "gate `{name}` cannot start, with or without the change ({}): {output}",
                broken.ending
            ))
            .remedy("install its program, or add the install step to `post_create` in .trellis/worktree.yaml"));
        }
        if settled.is_unstable() {
            let changes = workspace.git.changes(&sight.tree, &settled.tree)?;
            let files: Vec<&str> = changes.iter().take(5).map(|change| change.path.as_str()).collect();
            let message = format!("the gates still rewrite files after {MAX_PASSES} passes: {}", files.join(", "));
            self.state.halt = Some(Outcome::new(Reason::UnstableGate, message));
        }
        if settled.report.passed() {
            self.state.counts.escalated = false;
        }
        Ok(())
    }

    pub(super) fn scratch(&self) -> Result<Scratch<'_>> {
        let setup = &self.desired.config.worktree;
        let path =
            worktrees_folder(self.project, &self.git, setup)?.join(format!("scratch-{}", self.desired.task.name));
        Ok(Scratch { project: self.project, git: &self.git, setup, path, control: &self.control })
    }
}
