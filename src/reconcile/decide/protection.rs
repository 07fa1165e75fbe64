//! A pass may not rest on an edit to a protected file, unless a person has approved that edit.

use super::gates::block_if_machine_failed;
use super::pass::{Pass, Step, await_approval};
use super::rounds;
use crate::config::Phase;
use crate::gate::protect::Touched;
use crate::gate::{Content, Report};
use crate::git::TreeId;
use crate::reconcile::action::{Action, Awaited, Purpose, Target};
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;
use crate::reconcile::status::{ProtectedFile, Verdict};
use crate::text;

/// The change without those edits that a replay can speak for, and that nobody has approved. `None` if there are none.
pub fn replay_content(state: &State, tree: &TreeId, touched: &[Touched]) -> Option<Content> {
    let open = touched
        .iter()
        .filter(|file| !file.needs_approval && !file.is_approved(&state.approvals.files));
    let restored: Vec<String> = open.map(|file| file.change.path.clone()).collect();
    let parent = state.placement.point()?.commit.clone();
    (!restored.is_empty()).then(|| Content {
        tree: tree.clone(),
        parent,
        restored,
    })
}

fn verdict(state: &State, workspace: &ObservedWorkspace, file: &Touched) -> Verdict {
    match workspace.replay.as_ref().map(Report::passed) {
        _ if file.is_approved(&state.approvals.files) => Verdict::Approved,
        _ if file.needs_approval => Verdict::NeedsApproval,
        Some(true) => Verdict::Harmless,
        Some(false) => Verdict::NeedsApproval,
        None => Verdict::Unchecked,
    }
}

/// Where each edit to a protected file stands.
pub fn verdicts(state: &State, workspace: &ObservedWorkspace) -> Vec<ProtectedFile> {
    let file = |file: &Touched| ProtectedFile {
        path: file.change.path.clone(),
        kind: file.change.kind,
        verdict: verdict(state, workspace, file),
    };
    workspace.touched.iter().map(file).collect()
}

impl Pass<'_> {
    /// The gates are replayed without the edits. If they fail, the agent is asked once, and then a person.
    pub(super) fn judge_protected_files(&self, repair: &Phase) -> Step {
        let workspace = self.workspace;
        if self.has_gates()
            && let Some(content) = replay_content(self.state, &workspace.tree, &workspace.touched)
        {
            let replay = workspace
                .replay
                .as_ref()
                .ok_or(Action::Evaluate(Target::Replay(content)))?;
            block_if_machine_failed(replay)?;
            if !replay.passed() && self.state.counts().challenges == 0 {
                let failure = format!("without the edits to protected files, {}", replay.failure());
                return Err(self.dispatch(
                    rounds::next(repair, Purpose::Challenge, 0, 1, Some(failure)),
                    0,
                ));
            }
        }
        self.await_file_approval()
    }

    pub(super) fn await_file_approval(&self) -> Step {
        let workspace = self.workspace;
        let open = workspace
            .touched
            .iter()
            .filter(|file| verdict(self.state, workspace, file) == Verdict::NeedsApproval);
        let changes: Vec<_> = open.map(|file| file.change.clone()).collect();
        if changes.is_empty() {
            return Ok(());
        }
        let why = match &workspace.replay {
            Some(replay) if !replay.passed() => format!("without the edits, {}", replay.failure()),
            _ => "changes to CI workflows and to trellis's configuration always do".to_owned(),
        };
        let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
        let message = format!(
            "the change to {} needs approval: {why}",
            text::one_line(&paths.join(", "), 300)
        );
        await_approval(
            Awaited::ProtectedFiles {
                tree: workspace.tree.clone(),
                changes,
            },
            message,
        )
    }
}
