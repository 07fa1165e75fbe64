//! Takes note of a changed workspace: saves its tree, and keeps unverified commits off the branch.

use super::{Session, View};
use crate::error::{Error, Result};
use crate::git::{Scan, Workspace};
use crate::project::SPEC;
use crate::reconcile::decide::Drift;
use crate::reconcile::observe::Sight;
use crate::reconcile::state::{Flight, Seen};
use crate::{files, text};

impl Session<'_> {
    pub(super) fn acknowledge(
        &mut self,
        drift: Drift,
        (workspace, sight): View,
        scan: &Scan,
    ) -> Result<()> {
        self.start_snapshot((workspace, sight));
        if sight.has_moved_from(&self.state) {
            self.finish_snapshot()?;
        } else {
            self.left = Some((workspace.clone(), scan.clone()));
        }
        let head = self.settle_head(workspace, sight)?;
        if matches!(self.state.flight, Some(Flight::Run { .. })) {
            self.save_spec_patch(workspace)?;
        }
        let (documents, gates) = (self.desired.generation.clone(), self.desired.gates.clone());
        let generation = self.state.generation;
        self.state.acknowledge(
            drift,
            Seen {
                documents,
                gates,
                tree: sight.tree.clone(),
                head,
            },
            &self.desired.config,
        );
        match drift {
            _ if self.state.generation > generation => {
                self.control.note(format!(
                    "the task's documents changed: generation {}",
                    self.state.generation
                ));
            }
            Drift::Gates => self.control.note("the gates changed; counts start afresh"),
            Drift::Code => self
                .control
                .note("the code changed outside trellis; counts start afresh"),
            Drift::OwnRun | Drift::Documents => {}
        }
        Ok(())
    }

    /// Returns the branch's tip, after putting it back if something other than a person or a verified commit moved it.
    fn settle_head(&mut self, workspace: &Workspace, sight: &Sight) -> Result<String> {
        let (mut site, known) = (self.site()?, &self.state.seen.head);
        let Some(branch) = &site.branch.clone() else {
            let now = sight
                .head
                .as_ref()
                .map(|head| head.commit.clone())
                .unwrap_or_default();
            if matches!(self.state.flight, Some(Flight::Run { .. })) && now != *known {
                self.control.warn(
                    "HEAD moved while the agent ran; in place, trellis leaves it where it is",
                );
            }
            return Ok(now);
        };
        if !sight.has_moved_from(&self.state) {
            return Ok(known.clone());
        }
        let on_branch = sight
            .head
            .as_ref()
            .filter(|head| head.branch.as_ref() == Some(branch));
        match (&self.state.flight, on_branch) {
            (None | Some(Flight::Tool), Some(head)) => {
                super::merge::take_on(workspace, &mut site, &head.commit)?;
                self.state.site = Some(site);
                return Ok(head.commit.clone());
            }
            (Some(Flight::Commit { tree }), Some(head)) if head.tree == *tree => {
                return Ok(head.commit.clone());
            }
            (Some(Flight::Commit { .. }), _) => {}
            (Some(_), _) => self.control.note(
                "the run committed or switched branch; its work is kept as uncommitted changes",
            ),
            (None, None) if sight.head.is_none() => self.control.note(format!(
                "{branch} was deleted; restoring it at {}",
                text::short(known)
            )),
            (None, None) => {
                let error = Error::environment(format!(
                    "the worktree {} is no longer on `{branch}`",
                    site.top.display()
                ));
                return Err(
                    error.remedy(format!("run `git switch {}` there", text::quoted(branch)))
                );
            }
        }
        workspace.git.attach(branch, known)?;
        Ok(known.clone())
    }

    fn save_spec_patch(&self, workspace: &Workspace) -> Result<()> {
        let Some(seed) = self.site()?.spec_seed else {
            return Ok(());
        };
        let edited = workspace.git.tree_of_folder(SPEC)?;
        if edited == seed {
            return files::remove(&self.store.spec_patch_file());
        }
        files::write(
            &self.store.spec_patch_file(),
            workspace
                .git
                .diff(&["-p", "--binary"], &seed, &edited, &[])?,
        )
    }
}
