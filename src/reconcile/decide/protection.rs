//! A pass may not rest on an edit to a protected file, or on fewer tests, unless a person has approved that.

use super::evidence::Evidence;
use super::gates::block_if_machine_failed;
use super::pass::{Pass, Step, await_approval};
use super::rounds;
use crate::config::{Phase, Work};
use crate::gate::Variant;
use crate::gate::protect::Touched;
use crate::git::Change;
use crate::reconcile::action::{Action, Awaited, Purpose, Target};
use crate::reconcile::status::Verdict;
use crate::text;

/// What waits for a person's approval, and why.
pub fn awaited(evidence: &Evidence) -> Option<(Awaited, String)> {
    let workspace = evidence.workspace;
    let verdicts = evidence.verdicts();
    let is_open = |change: &&Change| {
        let mut open = verdicts.iter();
        open.any(|file| file.path == change.path && file.verdict == Verdict::NeedsApproval)
    };
    let edits = workspace.touched.iter().map(|file| &file.change);
    let changes: Vec<Change> = edits
        .chain(&workspace.new_tests)
        .filter(is_open)
        .cloned()
        .collect();
    let lost = other_objections(evidence);
    let failure = evidence.replay_failure();
    let message = if changes.is_empty() {
        format!("the change needs approval: {}", lost.as_ref()?)
    } else {
        let paths = changes.iter().map(|change| &change.path);
        let always = "changes to CI workflows and to trellis's configuration always do";
        let mut why = failure.clone().unwrap_or_else(|| always.to_owned());
        if let Some(lost) = &lost {
            why = format!("{why}; {lost}");
        }
        format!(
            "the change to {} needs approval: {why}",
            text::list(paths, 8)
        )
    };
    // Whoever accepts a failed replay accepts all that it left out, so that it need not be made again.
    let mut new_tests = Vec::new();
    if failure.is_some() || lost.is_some() {
        new_tests.extend(evidence.open_new_tests().into_iter().cloned());
    }
    let awaited = Awaited::ProtectedFiles {
        tree: workspace.tree.clone(),
        changes,
        new_tests,
        lost: evidence.lost_digest(),
        hazards: evidence
            .open_hazards()
            .iter()
            .map(|hazard| hazard.digest.clone())
            .collect(),
    };
    Some((awaited, message))
}

/// What speaks against the change, apart from its edits to protected files.
fn other_objections(evidence: &Evidence) -> Option<String> {
    let hazards = evidence.open_hazards().into_iter();
    let mut objections: Vec<String> = hazards
        .map(|hazard| format!("it has {}", hazard.words))
        .collect();
    let lost = evidence.open_lost();
    if !lost.is_empty() {
        objections.push(format!(
            "it loses {} that ran on the branch point: {}",
            text::count(lost.len(), "test"),
            text::list(lost, 5)
        ));
    }
    (!objections.is_empty()).then(|| objections.join("; "))
}

impl Pass<'_> {
    /// The old tests are replayed. If they fail or are lost, the agent is asked once, and then a person.
    pub(super) fn judge_protected_files(&self, repair: &Phase) -> Step {
        let evidence = self.evidence();
        let has_edits = !evidence.open_edits().is_empty();
        if let Some(run) = evidence.lacks_for_replay()
            // A report does not call a task unfinished that 0.1.0 has delivered without this run.
            && (has_edits || !self.desired.options.is_report || !self.has_delivered())
        {
            return Err(Action::Evaluate(Target::Extra(run)));
        }
        if has_edits && let Some(replay) = self.workspace.extra.get(&Variant::Replay) {
            block_if_machine_failed(replay)?;
        }
        if let Some(failure) = evidence
            .replay_failure()
            .or_else(|| other_objections(&evidence))
            && self.state.counts().challenges == 0
        {
            let round = rounds::next(repair, Purpose::Challenge, 0, 1, Some(failure));
            return Err(self.dispatch(round, 0));
        }
        if self.may_go_out_as_draft() {
            return Ok(());
        }
        self.await_file_approval()
    }

    /// With `on_protected: draft`. A changed CI workflow would run with the project's secrets once it is pushed.
    pub(super) fn may_go_out_as_draft(&self) -> bool {
        let config = &self.desired.config;
        let must_stay_here =
            |file: &Touched| file.needs_approval && !file.is_approved(&self.state.approvals.files);
        config.draft_when_protected
            && !self.state.placement.is_in_place()
            && config
                .phases
                .iter()
                .any(|phase| phase.work == Work::Deliver)
            && !self.workspace.touched.iter().any(must_stay_here)
            && self.evidence().open_hazards().is_empty()
    }

    pub(super) fn await_file_approval(&self) -> Step {
        let Some((awaited, message)) = awaited(&self.evidence()) else {
            return Ok(());
        };
        let is_reviewed = self.workspace.head.as_ref().is_some_and(|head| {
            head.tree == self.workspace.tree && self.state.delivery.reviewed() == Some(&head.commit)
        });
        if is_reviewed && self.may_go_out_as_draft() {
            return Err(Action::AcceptReview(awaited));
        }
        await_approval(awaited, message)
    }
}
