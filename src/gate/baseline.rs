//! The project's gates on a commit of the base. All tasks share these results, and one run of them.

use std::path::PathBuf;

use super::evaluate::{Content, Evaluation, Subject};
use super::result::Report;
use super::scratch::Scratch;
use super::store::{Reuse, Store};
use crate::config::{Config, Gate};
use crate::error::Result;
use crate::files;
use crate::git::{Scan, TreeId, Workspace};
use crate::process::Control;
use crate::project::Project;

pub struct Baselines<'a> {
    project: &'a Project,
    dir: PathBuf,
    gates: Vec<Gate>,
}

fn folder(project: &Project) -> PathBuf {
    project.runtime().join("gates/baselines")
}

impl<'a> Baselines<'a> {
    /// A result holds for one set-up, or else for the user's own checkout.
    pub fn of(project: &'a Project, config: &Config, in_place: bool) -> Self {
        let setup = if in_place {
            "in-place".to_owned()
        } else {
            config.worktree.digest()[..16].to_owned()
        };
        Self {
            project,
            dir: folder(project).join(setup),
            gates: config.project_gates(),
        }
    }

    /// Makes the gates that failed run again, after something happened that no tree shows.
    pub fn forget_failures(project: &Project) -> Result<()> {
        for dir in files::list(&folder(project)) {
            Store::forget_failures(&dir)?;
        }
        Ok(())
    }

    fn store(&self, reuse: Reuse) -> Store<'_> {
        Store {
            dir: &self.dir,
            gates: &self.gates,
            reuse,
        }
    }

    fn name(&self, tree: &TreeId) -> String {
        Content {
            tree: tree.clone(),
            ..Content::default()
        }
        .name(&self.gates)
    }

    pub fn known(&self, tree: &TreeId, reuse: Reuse) -> Option<Report> {
        self.store(reuse).complete_scratch(&self.name(tree))
    }

    /// Runs the gates on `content`, unless another task has done so by the time that it is this one's turn.
    pub fn evaluate(&self, scratch: &Scratch, content: &Content, reuse: Reuse) -> Result<Report> {
        let commit = content.parent.short();
        let news = format!("baseline: running the gates on {commit}, without the change");
        self.evaluate_once(scratch, content, reuse, Some(news))
    }

    /// The same for a commit that is yet to become the base's.
    pub fn evaluate_unannounced(
        &self,
        scratch: &Scratch,
        content: &Content,
        reuse: Reuse,
    ) -> Result<Report> {
        self.evaluate_once(scratch, content, reuse, None)
    }

    fn evaluate_once(
        &self,
        scratch: &Scratch,
        content: &Content,
        reuse: Reuse,
        news: Option<String>,
    ) -> Result<Report> {
        let lock = scratch.git.lock_file(&format!(
            "baseline {} {}",
            self.dir.display(),
            self.name(&content.tree)
        ));
        let _lock = scratch
            .control
            .wait_for_lock(&lock, "waiting for another task's run of the baseline")?;
        if let Some(known) = self.known(&content.tree, reuse) {
            return Ok(known);
        }
        if let Some(news) = news {
            scratch.control.note(news);
        }
        let evaluation = self.evaluation(self.store(reuse), scratch.control);
        Ok(evaluation
            .evaluate(Subject::Scratch(scratch, content))?
            .report)
    }

    /// In place, only the checkout itself has what the gates need. Returns it as they have left it.
    pub fn evaluate_in_place(
        &self,
        workspace: &Workspace,
        scan: Scan,
        control: &Control,
    ) -> Result<Scan> {
        control.note("baseline: running the gates before anything is changed");
        let store = Store {
            dir: &workspace.evidence,
            ..self.store(Reuse::Cached)
        };
        let evaluated = self
            .evaluation(store, control)
            .evaluate(Subject::Workspace(workspace, scan.clone()))?;
        let after = evaluated.scan.unwrap_or(scan);
        self.store(Reuse::Cached)
            .keep(&self.name(&after.tree), evaluated.report)?;
        Ok(after)
    }

    fn evaluation<'b>(&'b self, store: Store<'b>, control: &'b Control) -> Evaluation<'b> {
        Evaluation {
            project: self.project,
            store,
            jobs: 1,
            control,
        }
    }
}
