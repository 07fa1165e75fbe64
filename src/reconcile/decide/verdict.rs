//! What the loop does about `judge`'s verdict: run what it needs, repair what fails, and ask about what it holds.

use super::rounds;
use super::turn::{Step, Turn, await_approval, block_on};
use crate::config::{Phase, Work};
use crate::proof::{Depth, Effect, Need};
use crate::reconcile::action::{Action, Awaited, Purpose};
use crate::reconcile::desired::Mode;

impl Turn<'_> {
    /// Makes the experiments up to `depth`. A report calls no task unfinished for want of one that only informs.
    pub(super) fn experiment(&self, depth: Depth) -> Step {
        let is_report = self.desired.options.mode == Mode::Report;
        let is_due =
            |need: &&Need| need.depth <= depth && !need.is_moot && !(need.is_optional && is_report);
        match self.workspace.verdict.needs.iter().find(is_due) {
            Some(need) => Err(need.order.clone().into()),
            None => Ok(()),
        }
    }

    /// A first look is enough to go on working. All tests run before anything else rests on it, such as a commit or a stop,
    /// and before an agent is sent again to a failure that it has seen no reason to touch.
    pub(super) fn unless_it_needs_all_tests(&self, step: Step<Action>) -> Step<Action> {
        let (Ok(action) | Err(action)) = &step;
        let faced = self.state.counts().ladder.faced.last();
        let is_enough = match action {
            Action::Dispatch(dispatch) => {
                dispatch.failure.is_none()
                    || faced.is_none_or(|(tree, _)| *tree != self.workspace.tree)
            }
            other => matches!(
                other,
                Action::Evaluate(_)
                    | Action::Wait { .. }
                    | Action::ForgetFailures
                    | Action::EndEscalation
                    | Action::DropTests { .. }
            ),
        };
        match &self.workspace.verdict.whole_run {
            Some(order) if !is_enough => Err(order.clone().into()),
            _ => step,
        }
    }

    /// What stands between this tree and a pass, in words for the agent and the user, once the gates have run.
    pub(super) fn failure(&self) -> Step<Option<String>> {
        let refusal = self.refusal();
        if self.state.attempts.has_stale_failures && (refusal.is_some() || self.has_gates()) {
            return Err(Action::ForgetFailures);
        }
        if let Some(refusal) = refusal {
            return Ok(Some(format!("the {} hook refuses the code", refusal.hook)));
        }
        if !self.has_gates() {
            if let Some(line) = self.workspace.verdict.forbidden_lines().into_iter().next() {
                return Ok(Some(line));
            }
            let is_marked = self.state.generation.marked.as_ref() == Some(&self.workspace.tree);
            return Ok((!is_marked)
                .then(|| "the completion markers were not given for this code".to_owned()));
        }
        self.experiment(Depth::Review)?;
        let obstacle = self.workspace.verdict.obstacle();
        block_on(obstacle)?;
        // A stored result ends the escalation just as a new one does.
        if obstacle.is_none()
            && self.state.counts().ladder.escalated
            && self.desired.options.mode != Mode::Report
        {
            return Err(Action::EndEscalation);
        }
        Ok(obstacle.map(|obstacle| obstacle.message.clone()))
    }

    /// If the verdict holds the change, the agent is asked once to mend that, and then a person to approve it.
    pub(super) fn clear_holds(&self, repair: &Phase) -> Step {
        self.experiment(Depth::Acceptance)?;
        let is_mendable = |effect| {
            matches!(
                effect,
                Effect::Holds {
                    is_mendable: true,
                    ..
                }
            )
        };
        if let Some(failure) = self.workspace.verdict.sentence(is_mendable)
            && self.state.counts().holds == 0
        {
            let round = rounds::next(repair, Purpose::Held, 0, 1, Some(failure));
            return Err(self.dispatch(round, 0));
        }
        if self.may_go_out_as_draft() {
            return Ok(());
        }
        self.await_file_approval()
    }

    /// Whether `on_protected: draft` lets the change be pushed while it waits for approval.
    pub(super) fn may_go_out_as_draft(&self) -> bool {
        let config = &self.desired.config;
        let must_stay = |effect| {
            matches!(
                effect,
                Effect::Holds {
                    may_be_pushed: false,
                    ..
                }
            )
        };
        config.draft_when_protected
            && !self.state.placement.is_in_place()
            && config
                .phases
                .iter()
                .any(|phase| phase.work == Work::Deliver)
            && self.workspace.verdict.with(must_stay).next().is_none()
    }

    pub(super) fn await_file_approval(&self) -> Step {
        let workspace = self.workspace;
        let Some(message) = workspace.verdict.hold() else {
            return Ok(());
        };
        let awaited = Awaited::ProtectedFiles {
            tree: workspace.tree.clone(),
            what: workspace.verdict.unapproved.clone(),
        };
        let is_reviewed = workspace.head.as_ref().is_some_and(|head| {
            head.tree == workspace.tree && self.state.delivery.reviewed() == Some(&head.commit)
        });
        if is_reviewed && self.may_go_out_as_draft() {
            return Err(Action::AcceptReview(awaited));
        }
        await_approval(awaited, message)
    }
}
