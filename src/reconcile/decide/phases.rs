//! The walk through the phase graph, and the ladder that a failing gate is sent up.

use super::turn::{Step, Turn, await_approval, block_on, stop};
use super::{base, rounds};
use crate::change::SeparateTests;
use crate::config::{Phase, Role, Work};
use crate::outcome::Reason;
use crate::project::Kinship;
use crate::proof::Depth;
use crate::reconcile::action::{Action, Awaited, Dispatch, Purpose};
use crate::text;

impl Turn<'_> {
    /// Returns how the task has converged, unless something is still to be done.
    pub(super) fn walk_phases(&self) -> Step<Action> {
        let config = &self.desired.config;
        self.ask_about_reply()?;
        self.finish_merge()?;
        self.close_challenge()?;
        self.answer_feedback()?;
        // Tests that are written first are for the children too.
        let is_own = |phase: &Phase| phase.work != Work::Agent(Role::Test);
        let first_own = config.phases.iter().position(is_own);
        for (index, phase) in config.phases.iter().enumerate() {
            let later = &config.phases[index + 1..];
            if Some(index) == first_own {
                self.await_children(phase)?;
            }
            if phase.work == Work::Deliver {
                self.prove(&config.repair, &[])?;
                self.experiment(Depth::Delivery)?;
                self.await_phase_approval(phase)?;
                self.deliver(phase, true)?;
                self.reply()?;
                self.follow_base()?;
                self.stall_on_objections()?;
            } else if phase.work == Work::Agent(Role::Test) {
                self.write_tests(phase)?;
            } else if phase.until_verified {
                self.review(phase)?;
                self.prove(phase, later)?;
            } else if !self.state.is_done(&phase.name) {
                // Only code that passes can be challenged.
                if phase.work == Work::Agent(Role::Finish) && self.has_gates() {
                    self.prove(&config.repair, later)?;
                }
                self.await_phase_approval(phase)?;
                return Err(self.attempt(phase, None));
            } else if phase.work == Work::Agent(Role::Finish)
                && self
                    .state
                    .history
                    .setbacks
                    .iter()
                    .any(|setback| setback.is_feedback && !setback.is_taught)
            {
                return Err(
                    self.attempt(phase, Some("the feedback may be worth a lesson".to_owned()))
                );
            }
            let is_last_wanted = self.desired.options.until.as_deref() == Some(&phase.name);
            if is_last_wanted && !later.iter().all(|phase| self.state.is_done(&phase.name)) {
                return stop(
                    Reason::UntilReached,
                    format!("stopped after {}, as asked", phase.name),
                );
            }
        }
        // A graph need not end with a check or a delivery, and the gates must hold all the same.
        self.prove(&config.repair, &[])?;
        self.experiment(Depth::Delivery)?;
        self.await_file_approval()?;
        if !self.has_gates() {
            let message = "unverified: there are no gates, so only the agent's word says it works";
            return Ok(Action::stop(Reason::MarkersOnly, message));
        }
        let known = &self.workspace.verdict.known_failures;
        if !known.is_empty() {
            let message = format!(
                "nothing new fails on tree {}; {} failed on the branch point and still do: {}",
                self.workspace.tree.short(),
                text::count(known.len(), "test"),
                text::list(known, 10)
            );
            return Ok(Action::stop(Reason::KnownFailures, message));
        }
        let gates = text::count(config.gates.len(), "gate");
        let mut message = format!("{gates} passed on tree {}", self.workspace.tree.short());
        if self.workspace.moved_base.is_some() {
            message += &format!(
                "; {} has moved since, and the two are not tested together",
                base::base_name(self.state)
            );
        }
        Ok(Action::stop(Reason::Verified, message))
    }

    /// An agent is asked once about the lines of its reply that cannot be read. An objection among them then needs a person.
    fn ask_about_reply(&self) -> Step {
        let config = &self.desired.config;
        let Some(unread) = &self.state.counts().unread else {
            return Ok(());
        };
        if !unread.is_asked && config.agents.contains_key(&unread.agent) {
            let phase = Phase {
                name: unread.label.as_str().into(),
                until_verified: false,
                ..Phase::of_role(unread.role, &unread.agent)
            };
            return Err(self.dispatch(rounds::next(&phase, Purpose::Reword, 0, 1, None), 0));
        }
        match unread.lines.iter().find(|(word, _)| word.objects()) {
            Some((_, line)) => stop(
                Reason::NeedsHuman,
                format!("the agent may object to the work, in a line that cannot be read: {line}"),
            ),
            None => Ok(()),
        }
    }

    /// `next` is the phase that they stand in for.
    fn await_children(&self, next: &Phase) -> Step {
        // A merge of somebody else's commit is committed first, or it would be lost.
        let is_merging = self
            .state
            .delivery
            .incoming
            .as_ref()
            .is_some_and(|merge| !merge.is_of_children);
        match self.kinship_of_children() {
            _ if is_merging && !self.state.family.gathered.is_empty() => Ok(()),
            Some(Kinship::Part) => self.assemble_parts(),
            Some(Kinship::Attempt) if self.state.family.made.is_empty() => self
                .await_phase_approval(next)
                .and_then(|()| self.run_race()),
            Some(Kinship::Attempt) => self.run_race(),
            None => Ok(()),
        }
    }

    /// An approval is for one phase and one tree. A phase that has begun under it may go on.
    pub(super) fn await_phase_approval(&self, phase: &Phase) -> Step {
        let tree = &self.workspace.tree;
        let approved = self.state.generation.approved_trees.get(&phase.name);
        let has_begun = self.state.is_done(&phase.name) || self.state.attempts_of(&phase.name) > 0;
        let may_go_on = approved.is_some() && has_begun && phase.work != Work::Deliver;
        if !phase.approval || approved == Some(tree) || may_go_on {
            return Ok(());
        }
        let message = format!("{} waits for approval of tree {}", phase.name, tree.short());
        await_approval(
            Awaited::Phase {
                phase: phase.name.clone(),
                tree: tree.clone(),
            },
            message,
        )
    }

    /// The agent goes back until it has written only tests, and those fail.
    fn write_tests(&self, phase: &Phase) -> Step {
        let SeparateTests::Due { tests, .. } = &self.workspace.circumstances.first_tests else {
            return Ok(());
        };
        if !self.state.is_done(&phase.name) {
            return Err(self.attempt(phase, None));
        }
        self.experiment(Depth::Review)?;
        let obstacle = self.workspace.verdict.obstacle();
        block_on(obstacle)?;
        Err(match obstacle {
            Some(obstacle) => self.attempt(phase, Some(obstacle.message.clone())),
            None => Action::AcceptTests(tests.clone()),
        })
    }

    /// The first round runs even when the gates pass, since it reviews against the specs.
    fn review(&self, phase: &Phase) -> Step {
        if self.state.is_done(&phase.name) {
            return Ok(());
        }
        self.await_phase_approval(phase)?;
        match self.failure()? {
            Some(failure) => self.climb_ladder(phase, failure),
            None => Err(self.attempt(phase, None)),
        }
    }

    /// The gates pass on this very tree, and it holds a change unless a `later` phase may yet make one.
    fn prove(&self, repair: &Phase, later: &[Phase]) -> Step {
        if let Some(failure) = self.failure()? {
            return self.climb_ladder(repair, failure);
        }
        let may_change = |phase: &Phase| {
            matches!(phase.work, Work::Agent(Role::Implement) | Work::Run(_))
                && !self.state.is_done(&phase.name)
        };
        if self.is_unchanged() && !later.iter().any(may_change) {
            return stop(
                Reason::NoChange,
                "the files are as they were at the start, so there is nothing to deliver",
            );
        }
        let is_claimed = |key: &String| self.state.claims.ties.contains_key(key);
        if self.state.generation.revised_tree.as_ref() == Some(&self.workspace.tree)
            && !self.desired.follow_ups().last().is_some_and(is_claimed)
            && !later.iter().any(may_change)
        {
            return stop(Reason::NoChange, "the follow-up has changed no file");
        }
        self.clear_holds(repair)
    }

    /// Check rounds up to the cap, then debug, then a stall.
    fn climb_ladder(&self, phase: &Phase, failure: String) -> Step {
        let limits = self.limits();
        let counts = self.state.counts();
        let ladder = &counts.ladder;
        let spent = self.state.attempts_of(&phase.name);
        // What the latest round began with is what the one before it ended with.
        let faced = (self.workspace.tree.clone(), failure.clone());
        let is_stuck =
            spent >= 2 && counts.last_failure.is_none() && ladder.faced.last() == Some(&faced);
        if spent < limits.iterations && !is_stuck && !ladder.escalated {
            return Err(self.attempt(phase, Some(failure)));
        }
        if ladder.debug < limits.debug {
            let phase = Phase {
                timeout: limits.debug_timeout,
                ..phase.clone()
            };
            let debug = rounds::next(
                &phase,
                Purpose::Debug,
                ladder.debug,
                limits.debug,
                Some(failure),
            );
            return Err(self.dispatch(debug, spent));
        }
        self.deliver_draft()?;
        let spent = format!(
            "{} and {}",
            text::count(spent, "check round"),
            text::count(ladder.debug, "debug round")
        );
        let comma = if failure.ends_with(')') { "" } else { "," };
        match &counts.last_failure {
            Some(why) => stop(
                Reason::AgentFailed,
                format!("{failure}{comma} after {spent}; the last run failed: {why}"),
            ),
            None => stop(
                Reason::IterationsExhausted,
                format!("{failure}{comma} after {spent}"),
            ),
        }
    }

    pub(super) fn attempt(&self, phase: &Phase, failure: Option<String>) -> Action {
        rounds::attempt(&self.desired.config, self.state, phase, failure, self.now).into()
    }

    pub(super) fn dispatch(&self, dispatch: Dispatch, failures: u32) -> Action {
        rounds::dispatch(
            &self.desired.config,
            self.state,
            dispatch,
            failures,
            self.now,
        )
        .into()
    }
}
