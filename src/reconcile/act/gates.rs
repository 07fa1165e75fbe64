//! Runs the task's gates.

use super::{Session, View};
use crate::error::{Error, Result};
use crate::gate::protect;
use crate::gate::scratch::{Scratch, worktrees_folder};
use crate::gate::{self, GateStatus, MAX_PASSES, Reuse, Runner};
use crate::git::{Scan, Workspace};
use crate::reconcile::outcome::{Outcome, Reason};
use crate::reconcile::protection::{replayable, trial_key};
use crate::reconcile::state::{Flight, Trial};
use crate::text;

impl Session<'_> {
    pub(super) fn run_gates(&mut self, workspace: &Workspace, scan: &Scan) -> Result<()> {
        self.take_off(Flight::Tool)?;
        if !self.state.is_in_place() {
            workspace.stage_new_files(scan)?;
        }
        let point = self.site()?.point;
        let runner = Runner {
            store: gate::Store {
                workspace,
                gates: &self.desired.config.gates,
                reuse: Reuse::Cached,
            },
            // One at a time: a formatter may be among them, and tasks already run side by side.
            jobs: 1,
            control: &self.control,
            fails_regardless: &|gate| self.scratch()?.cannot_start(&point, gate),
        };
        let settled = runner.settle(scan.clone())?;
        if let Some(broken) = settled.report.with(GateStatus::Error).next() {
            let (name, output) = (
                &broken.name,
                text::one_line(text::tail(&broken.output, 200), 200),
            );
            return Err(Error::environment(format!(
                "gate `{name}` cannot start, with or without the change ({}): {output}",
                broken.ending
            ))
            .remedy("install its program, or add the install step to `post_create` in .trellis/worktree.yaml"));
        }
        if settled.is_unstable() {
            let changes = workspace.git.changes(&scan.tree, &settled.scan.tree)?;
            let files: Vec<&str> = changes
                .iter()
                .take(5)
                .map(|change| change.path.as_str())
                .collect();
            let message = format!(
                "the gates still rewrite files after {MAX_PASSES} passes: {}",
                files.join(", ")
            );
            self.state.halt = Some(Outcome::new(Reason::UnstableGate, message));
        }
        if settled.report.passed() {
            self.state.counts.escalated = false;
        }
        self.left = self
            .is_intact(workspace)
            .then(|| (workspace.clone(), settled.scan));
        Ok(())
    }

    pub(super) fn replay(&mut self, (workspace, sight): View) -> Result<()> {
        self.control.note(
            "protected files changed; replaying the gates with them as the branch point has them",
        );
        let commit = protect::replay_commit(
            &workspace.git,
            &self.site()?.point,
            &sight.tree,
            replayable(&self.state, sight),
        )?;
        self.state.replay =
            Some(self.trial(&commit, trial_key(&self.desired, &self.state, sight, true))?);
        Ok(())
    }

    pub(super) fn verify_clean(&mut self, (workspace, sight): View) -> Result<()> {
        self.control.note("running the gates on a fresh checkout");
        let parent = sight.head.as_ref().map(|head| head.commit.as_str());
        let commit = workspace.git.private_commit(
            &sight.tree,
            parent.as_slice(),
            &self.desired.task.subject(),
        )?;
        self.state.clean =
            Some(self.trial(&commit, trial_key(&self.desired, &self.state, sight, false))?);
        Ok(())
    }

    fn trial(&self, commit: &str, key: String) -> Result<Trial> {
        Ok(Trial {
            key,
            report: self
                .scratch()?
                .run_gates(commit, &self.desired.config.gates, 1)?,
        })
    }

    fn scratch(&self) -> Result<Scratch<'_>> {
        let setup = &self.desired.config.worktree;
        let path = worktrees_folder(self.project, &self.git, setup)?
            .join(format!("scratch-{}", self.desired.task.name));
        Ok(Scratch {
            project: self.project,
            git: &self.git,
            setup,
            path,
            control: &self.control,
        })
    }
}
