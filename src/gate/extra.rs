//! Runs of the gates on a variant of the change, which show what its pass is worth.

use super::evaluate::{Content, Evaluation, Subject};
use super::protect;
use super::result::{GateResult, GateStatus, Report};
use super::scratch::Scratch;
use super::store::{Reuse, Store};
use crate::config::{Config, Gate};
use crate::error::Result;
use crate::git::{CommitId, TreeId};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    /// The change's code under the branch point's tests and settings.
    Replay,
    /// The branch point's code under the change's tests.
    OldCode,
    /// The change, with its source files made unreadable.
    Probe,
    /// The change as it is. It shows that the gates can pass in a scratch worktree at all.
    Control,
}

#[derive(Debug, Clone)]
pub struct ExtraRun {
    pub variant: Variant,
    pub gates: Vec<Gate>,
    pub tree: TreeId,
    /// The branch point.
    pub point: CommitId,
    /// The files that a replay puts back, or that a probe spoils.
    pub paths: Vec<String>,
    /// Stands for `tree`, so that an edit to docs or specs alone repeats no run.
    pub code_digest: String,
}

impl Variant {
    /// What is done, and why.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Replay => {
                "replaying the gates with the tests and protected files as the branch point has them"
            }
            Self::OldCode => "running the change's tests on the old code, where some should fail",
            Self::Probe => "spoiling the changed source files, to see whether the tests load them",
            Self::Control => "running the tests on a fresh checkout, to compare that with",
        }
    }
}

impl ExtraRun {
    /// The content, as far as it is needed to find the result.
    fn content(&self) -> Content {
        let variant = format!("{:?}", self.variant);
        let parts = [&variant, &self.code_digest].into_iter().chain(&self.paths);
        Content {
            tree: self.tree.clone(),
            parent: self.point.clone(),
            key: Some(text::digest(parts)),
        }
    }

    /// Its results in `store`, if it has been made.
    pub fn known(&self, store: Store) -> Option<Report> {
        let name = self.content().name(&self.gates);
        let find = |reuse| {
            let gates = &self.gates;
            Store {
                gates,
                reuse,
                ..store
            }
            .complete_scratch(&name)
        };
        // That a program is missing from a variant is a result like any other. A failed set-up is tried again.
        let lasts = store.reuse == Reuse::Cached && self.variant != Variant::Replay;
        match find(if lasts {
            Reuse::Everything
        } else {
            store.reuse
        })? {
            report if lasts && report.has(GateStatus::Error) => find(store.reuse),
            report => Some(report),
        }
    }

    /// Makes the run, and keeps its results in the store of `evaluation`.
    pub fn make(&self, evaluation: &Evaluation, scratch: &Scratch, config: &Config) -> Result<()> {
        scratch.control.note(self.variant.purpose());
        let git = scratch.git;
        let point = git.tree_of(&self.point)?;
        let tree = match self.variant {
            Variant::Replay => protect::replay_tree(git, config, &point, &self.tree, &self.paths)?,
            Variant::OldCode => protect::old_code_tree(git, config, &point, &self.tree)?,
            Variant::Probe => protect::probe_tree(git, &self.tree, &self.paths)?,
            Variant::Control => self.tree.clone(),
        };
        let content = Content {
            tree,
            ..self.content()
        };
        // These are meant to fail, so their output would only alarm.
        let is_quiet = matches!(self.variant, Variant::OldCode | Variant::Probe);
        let quiet = evaluation.control.without_gate_events();
        let evaluation = Evaluation {
            store: Store {
                gates: &self.gates,
                ..evaluation.store
            },
            jobs: 1,
            control: if is_quiet { &quiet } else { evaluation.control },
            ..*evaluation
        };
        evaluation
            .evaluate(Subject::Scratch(scratch, &content))
            .map(drop)
    }

    /// Records that the machine could not make the run, for this command.
    pub fn give_up(&self, store: Store, why: &str) -> Result<()> {
        let error = |gate| GateResult::unrun(gate, GateStatus::Error, text::one_line(why, 200));
        let report = Report(self.gates.iter().map(error).collect());
        store.keep(&self.content().name(&self.gates), report)
    }
}
