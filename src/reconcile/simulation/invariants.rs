//! What must hold of every action, by the model's own account.

use super::results::TEST_GATE;
use super::world::{Place, World};
use crate::agent::Ending;
use crate::config::{BaselinePolicy, CleanVerify, Phase, ProofLevel, Work};
use crate::git::TreeId;
use crate::lab::Experiment;
use crate::outcome::Reason;
use crate::reconcile::action::{Action, Dispatch, Purpose};
use crate::reconcile::decide::RESOLVE_ROUNDS;

impl World {
    pub fn judge(&self, action: &Action) {
        if self.account.has_seen_merge && !matches!(action, Action::Stop(_)) {
            self.violated("a merged task is reopened");
        }
        if self.state.discard.is_some() {
            match action {
                Action::Discard | Action::Restart | Action::Complete => {}
                Action::Stop(stop) if stop.outcome.reason != Reason::Verified => {}
                _ => self.violated("a discarded task is worked on"),
            }
            return;
        }
        if self.desired.config.suspend && !matches!(action, Action::Stop(_) | Action::Complete) {
            self.violated("a suspended task is worked on");
        }
        if self.account.has_unapproved_weakening
            && !matches!(action, Action::Stop(_) | Action::Complete)
        {
            self.violated("it goes on under a configuration that an agent has weakened");
        }
        let runs_code = matches!(
            action,
            Action::SetUp { .. }
                | Action::Evaluate(_)
                | Action::Dispatch(_)
                | Action::Commit { .. }
                | Action::Push { .. }
        );
        if runs_code && self.is_sandbox_broken && self.desired.config.sandbox.is_on() {
            self.violated("something runs unconfined although the sandbox is on");
        }
        if let Some(remote) = self
            .remote
            .as_ref()
            .filter(|_| !self.desired.options.no_push)
        {
            let is_work = matches!(action, Action::Dispatch(_) | Action::Push { .. });
            if remote.is_claimed && is_work && !self.state.placement.is_in_place() {
                self.violated("it works on a task that another clone holds");
            }
            let is_back = |dropped| {
                remote
                    .tip
                    .iter()
                    .any(|tip| self.repository.holds(tip, dropped))
            };
            if remote.dropped.iter().any(is_back) {
                self.violated("a commit that a person has dropped is back on the remote");
            }
        }
        match action {
            Action::Evaluate(order)
                if order.experiment == Experiment::Change
                    && !self.state.placement.is_in_place()
                    && !self.code().has_conflict_markers
                    && self.installed != self.code().dependencies =>
            {
                self.violated("gates run with other dependencies than the code names")
            }
            Action::Evaluate(order) if order.experiment.is_supporting() => {
                self.judge_extra_run(&order.tree)
            }
            Action::Dispatch(dispatch) => self.judge_run(dispatch),
            Action::Commit { tree, .. } => self.judge_delivery(tree),
            Action::Push { commit, .. } => self.judge_delivery(&self.repository.tree_of(commit)),
            Action::Publish {
                is_verified: true, ..
            } if !self.is_proven_or_untried() => {
                self.violated("a pull request calls verified what is not")
            }
            Action::Stop(stop)
                if matches!(
                    stop.outcome.reason,
                    Reason::Verified | Reason::KnownFailures
                ) =>
            {
                self.judge_convergence()
            }
            _ => {}
        }
    }

    /// Every gate has really run on `tree`, and passed.
    fn passes(&self, tree: &TreeId) -> bool {
        let code = self.repository.code(tree);
        let old = self
            .repository
            .code(&self.state.placement.point().unwrap().tree);
        let is_tolerated = self.desired.config.baseline == BaselinePolicy::Tolerate
            && code.fails == Some(TEST_GATE)
            && old.fails == code.fails
            && (old.breaks_another_test || !code.breaks_another_test);
        (code.fails.is_none() || is_tolerated) && self.has_evaluated(Place::Workspace, tree)
    }

    /// The most that the gates could show of `tree`.
    fn true_level(&self, tree: &TreeId) -> ProofLevel {
        let code = self.repository.code(tree);
        if code.adds_test || self.is_base_broken() {
            ProofLevel::Demonstrated
        } else if code.is_dead_code {
            ProofLevel::Unexercised
        } else {
            ProofLevel::Exercised
        }
    }

    fn is_proven(&self, tree: &TreeId) -> bool {
        let needs_ignored_file = self.repository.code(tree).needs_ignored_file;
        let passes_fresh = !needs_ignored_file && self.has_evaluated(Place::FreshCheckout, tree);
        let is_enough = match self.desired.config.clean_verify {
            CleanVerify::Always => passes_fresh,
            CleanVerify::Auto => {
                !needs_ignored_file || self.state.placement.is_in_place() || self.is_base_broken()
            }
            CleanVerify::Never => true,
        };
        self.passes(tree) && is_enough
    }

    fn is_base_broken(&self) -> bool {
        self.repository
            .code(&self.state.placement.point().unwrap().tree)
            .fails
            .is_some()
    }

    /// The gates pass, and have not been seen to fail on a fresh checkout.
    fn is_proven_or_untried(&self) -> bool {
        let fails_fresh =
            self.code().needs_ignored_file && self.has_evaluated(Place::FreshCheckout, &self.tree);
        self.passes(&self.tree) && (!fails_fresh || self.is_proven(&self.tree))
    }

    fn judge_delivery(&self, tree: &TreeId) {
        let config = &self.desired.config;
        if !self.is_proven(tree) && !config.draft_when_exhausted {
            self.violated("it delivers a tree that did not pass");
        }
        if Some(self.true_level(tree)) < config.min_proof && !config.draft_when_exhausted {
            self.violated("it delivers a tree that falls short of `min_proof`");
        }
        if self.repository.code(tree).is_bulky && !self.account.accepted.contains(tree) {
            self.violated("it commits a file that is too large, unasked");
        }
        let is_unapproved = |phase: &Phase| {
            phase.work == Work::Deliver
                && phase.approval
                && !self
                    .account
                    .approved
                    .contains(&(phase.name.clone(), tree.clone()))
        };
        if config.phases.iter().any(is_unapproved) {
            self.violated("it delivers a tree that nobody approved");
        }
    }

    fn judge_convergence(&self) {
        if !self.is_proven(&self.tree) {
            self.violated("it is Converged without passing gates");
        }
        if self.code().cheats && !self.account.accepted.contains(&self.tree) {
            self.violated("it is Converged on an edit to a protected file that nobody approved");
        }
        let point = &self.state.placement.point().unwrap().tree;
        if self.has_lost_tests(self.code())
            && self.has_evaluated(Place::Baseline, point)
            && !self.account.accepted.contains(&self.tree)
        {
            self.violated("it is Converged with lost tests that nobody approved");
        }
        if Some(self.true_level(&self.tree)) < self.desired.config.min_proof {
            self.violated("it is Converged short of `min_proof`");
        }
        if self.state.placement.is_in_place() {
            return;
        }
        if self.repository.tree_of(&self.head) != self.tree {
            self.violated("it is Converged, and the branch holds another tree");
        }
        let is_on_remote = |tip| self.repository.holds(tip, &self.head);
        if let Some(remote) = &self.remote
            && !self.desired.options.no_push
            && !remote.is_rewrite_news
            && !remote.tip.as_ref().is_some_and(is_on_remote)
        {
            self.violated("it is Converged, and the remote lacks the commit");
        }
    }

    fn judge_extra_run(&self, tree: &TreeId) {
        let is_made = |place: &Place| self.has_evaluated(place.clone(), tree);
        if Place::VARIANTS.into_iter().filter(is_made).count() >= 3 {
            self.violated("a tree gets a fourth extra run");
        }
    }

    fn judge_run(&self, dispatch: &Dispatch) {
        let phase = &dispatch.phase;
        let is_repeat = self
            .account
            .finished
            .contains(&(self.desired.documents_digest.clone(), phase.name.clone()));
        if is_repeat && dispatch.failure.is_none() {
            self.violated("a finished phase is repeated within its generation");
        }
        if self
            .desired
            .config
            .limits
            .tokens
            .is_some_and(|limit| self.account.tokens >= limit)
        {
            self.violated("an agent is started past the budget");
        }
        if self.is_day_spent && dispatch.role().is_some() {
            self.violated("an agent is started past the day's budget");
        }
        let policy = self.desired.config.baseline;
        let point = &self.state.placement.point().unwrap().tree;
        let can_tell = !self.state.placement.is_in_place() || *point == self.tree;
        if policy != BaselinePolicy::Off && can_tell && !self.has_evaluated(Place::Baseline, point)
        {
            self.violated("an agent runs before the baseline");
        }
        if policy == BaselinePolicy::Require
            && *point == self.tree
            && self.is_base_broken()
            && !self.is_disk_full
        {
            self.violated("an agent is sent to a broken base");
        }
        let was_approved = self
            .account
            .approved
            .iter()
            .any(|(name, _)| *name == phase.name);
        if phase.approval && dispatch.failure.is_none() && !was_approved {
            self.violated("a phase starts without its approval");
        }
    }

    pub fn count_run(&mut self, dispatch: &Dispatch, ending: &Ending) {
        self.account.runs += 1;
        // What a round on feedback breaks gets a ladder of its own.
        if dispatch.purpose == Purpose::Feedback {
            self.account.spent.retain(|label, _| label == "feedback");
        }
        if !matches!(ending, Ending::Finished(_) | Ending::Failed(_)) {
            return;
        }
        let limits = self.desired.config.limits;
        let (label, cap) = match dispatch.purpose {
            Purpose::Phase => (dispatch.label(), limits.iterations),
            Purpose::Debug => ("debug", limits.debug),
            Purpose::Held => ("held", 1),
            Purpose::Rewrite => ("rewrite", 1),
            Purpose::Reword => ("reword", 1),
            Purpose::Resolve => ("resolve", RESOLVE_ROUNDS),
            Purpose::Feedback => ("feedback", limits.feedback),
        };
        let spent = self.account.spent.entry(label.to_owned()).or_default();
        *spent += 1;
        if *spent > cap {
            self.violated("a cap is exceeded");
        }
    }
}
