//! A task's status: what was observed and decided, in the form that people and scripts read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::decide::{Action, Drift};
use super::desired::Desired;
use super::observe::Observed;
use super::outcome::{self, Outcome, Reason, TaskState};
use super::protection::{self, ProtectedFile, Verdict};
use super::state::{Condition, Run, State};
use super::store::Store;
use crate::agent::Usage;
use crate::config::{Phase, Work};
use crate::error::Error;
use crate::gate::protect;
use crate::gate::{GateStatus, Report};
use crate::process::secrets;
use crate::project::{Project, Task};
use crate::{files, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub task: String,
    pub title: String,
    pub state: TaskState,
    pub reason: Option<Reason>,
    pub message: String,
    pub phase: Option<String>,
    /// Check rounds since the counts were last reset.
    pub iterations: u32,
    pub generation: u32,
    pub branch: Option<String>,
    pub base: Option<String>,
    pub worktree: Option<PathBuf>,
    pub in_place: bool,
    pub commit: Option<String>,
    pub pushed: bool,
    pub pr_url: Option<String>,
    pub tree: Option<String>,
    pub protected: Vec<ProtectedFile>,
    /// The edits that wait for approval, and what the agent said about them.
    pub diff: Option<String>,
    pub explanation: Option<String>,
    pub usage: Usage,
    pub usage_by_phase: BTreeMap<String, Usage>,
    pub conditions: Vec<Condition>,
    pub gates: Report,
    pub phases: Vec<PhaseStatus>,
    pub runs: Vec<Run>,
    /// The agents' edits to specs that the base does not track.
    pub spec_patch: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PhaseStatus {
    pub name: String,
    pub needs: Vec<String>,
    pub done: bool,
    pub attempts: u32,
}

impl Status {
    pub(super) fn of(
        project: &Project,
        desired: &Desired,
        state: &State,
        observed: &Observed,
        action: &Action,
    ) -> Self {
        let mut status = Self::of_manifest(project, desired, state);
        status.phase = current_phase(desired, state, observed, action);
        if let Some(sight) = &observed.sight {
            (status.tree, status.gates) = (Some(sight.tree.clone()), sight.gates.clone());
            status.protected = protection::verdicts(desired, state, sight);
        }
        match action {
            Action::Stop(outcome) => status.rest(outcome.clone()),
            action => status.message = describe(action, state),
        }
        if status.reason == Some(Reason::ProtectedChange) {
            status.diff = Some(secrets::redact(
                &awaited_diff(&status, observed)
                    .unwrap_or_else(|| observed.configuration_edit.clone()),
            ));
            status.explanation = state
                .explanation
                .clone()
                .filter(|words| !words.is_empty() && observed.configuration_edit.is_empty());
        }
        // Whoever approves a task in a cluster has no worktree to look at.
        if let Some((workspace, tree)) = observed
            .workspace
            .as_ref()
            .zip(status.tree.as_ref())
            .filter(|_| desired.options.in_pod && status.reason == Some(Reason::Approval))
        {
            status.diff = workspace
                .point
                .as_ref()
                .and_then(|point| workspace.git.diff(&["-p", "-M"], point, tree, &[]).ok())
                .map(|diff| secrets::redact(&diff));
        }
        status.conditions = conditions(&status, desired, state);
        status
    }

    /// The status of a task that another process is working on.
    pub(super) fn running(project: &Project, desired: &Desired, state: &State) -> Self {
        let latest = Store::new(project, &desired.task.name).events().pop();
        let message = latest.map_or("starting".to_owned(), |entry| entry.event.to_string());
        Self {
            state: TaskState::Reconciling,
            message,
            ..Self::of_manifest(project, desired, state)
        }
    }

    pub fn failed(project: &Project, dir: &Path, error: &Error) -> Self {
        Self::stored(project, dir, Outcome::of_error(error, Reason::SetupFailed))
    }

    /// Another process holds the task's lock.
    pub fn locked(project: &Project, dir: &Path) -> Self {
        Self::stored(
            project,
            dir,
            Outcome::new(Reason::Locked, "another trellis is working on this task"),
        )
    }

    /// `outcome`, with whatever can still be read about the task.
    pub fn stored(project: &Project, dir: &Path, outcome: Outcome) -> Self {
        let name = files::name(dir);
        let title = Task::load(project, dir)
            .map(|task| task.title().to_owned())
            .unwrap_or_default();
        let mut status = Self::of_state(
            project,
            &name,
            &title,
            &Store::new(project, &name).load().unwrap_or_default(),
        );
        status.conditions.clear();
        status.rest(outcome);
        status
    }

    fn of_manifest(project: &Project, desired: &Desired, state: &State) -> Self {
        let phases = desired.config.phases.iter().map(|phase| PhaseStatus {
            name: phase.name.clone(),
            needs: phase.needs.clone(),
            done: state.done.contains(&phase.name),
            attempts: state.attempts(&phase.name),
        });
        let status = Self::of_state(project, &desired.task.name, desired.task.title(), state);
        Self {
            phases: phases.collect(),
            iterations: state.attempts(&desired.config.repair.name),
            ..status
        }
    }

    fn of_state(project: &Project, task: &str, title: &str, state: &State) -> Self {
        let site = state.site.as_ref();
        let spec_patch = site.map(|_| Store::new(project, task).spec_patch_file());
        Self {
            task: task.to_owned(),
            title: title.to_owned(),
            state: TaskState::Pending,
            reason: None,
            message: String::new(),
            phase: state.phase.clone(),
            iterations: state.attempts("check"),
            generation: state.generation,
            branch: site.and_then(|site| site.branch.clone()),
            base: site
                .filter(|site| !site.is_in_place())
                .map(|site| site.base.clone()),
            worktree: site.map(|site| site.top.clone()),
            in_place: state.is_in_place(),
            commit: state.delivered.clone(),
            pushed: state.pushed.is_some() && state.pushed == state.delivered,
            pr_url: state
                .pull_request
                .as_ref()
                .map(|pull_request| pull_request.url.clone()),
            tree: None,
            protected: Vec::new(),
            diff: None,
            explanation: None,
            usage: state.total_usage(),
            usage_by_phase: state.usage.clone(),
            conditions: state.conditions.clone(),
            gates: Report::default(),
            phases: Vec::new(),
            runs: state.runs.clone(),
            spec_patch: spec_patch.filter(|patch| patch.exists()),
        }
    }

    pub(super) fn rest(&mut self, outcome: Outcome) {
        (self.state, self.reason, self.message) = (
            outcome.reason.state(),
            Some(outcome.reason),
            outcome.message,
        );
    }

    pub fn headline(&self) -> String {
        outcome::headline(self.state, self.reason)
    }
}

/// The edits to protected files that wait for approval, unless an edit to the configuration waits first.
fn awaited_diff(status: &Status, observed: &Observed) -> Option<String> {
    let (workspace, sight) = observed
        .workspace
        .as_ref()
        .zip(observed.sight.as_ref())
        .filter(|_| observed.configuration_edit.is_empty())?;
    let open = sight
        .touched
        .iter()
        .zip(&status.protected)
        .filter(|(_, file)| file.verdict == Verdict::NeedsApproval);
    let diff = protect::diff(
        &workspace.git,
        workspace.point.as_ref()?,
        &sight.tree,
        open.map(|(touched, _)| touched),
    );
    Some(diff.unwrap_or_else(|error| error.to_string()))
}

/// The phase that the task is in, or has ended in.
fn current_phase(
    desired: &Desired,
    state: &State,
    observed: &Observed,
    action: &Action,
) -> Option<String> {
    let config = &desired.config;
    let is_failing = observed
        .sight
        .as_ref()
        .is_some_and(|sight| sight.gates.with(GateStatus::Failed).next().is_some());
    let open = config
        .phases
        .iter()
        .find(|phase| !state.done.contains(&phase.name) || (phase.until_verified && is_failing));
    match action {
        Action::Dispatch(dispatch) => Some(dispatch.phase.name.clone()),
        Action::Deliver { phase: Some(phase) } => Some(phase.clone()),
        Action::Stop(Outcome {
            reason: Reason::Approval,
            ..
        }) => {
            let waits = |phase: &&Phase| {
                phase.approval && (!state.done.contains(&phase.name) || phase.work == Work::Deliver)
            };
            config
                .phases
                .iter()
                .find(waits)
                .map(|phase| phase.name.clone())
        }
        Action::Stop(Outcome {
            reason: Reason::Completed | Reason::Rejected,
            ..
        }) => None,
        _ => open
            .or(config.phases.last())
            .map(|phase| phase.name.clone()),
    }
}

/// What the next pass would do, and why.
fn describe(action: &Action, state: &State) -> String {
    match action {
        Action::Prepare if state.site.is_none() => {
            "start: the task has not been worked on yet".to_owned()
        }
        Action::Prepare => "make the worktree again: it is missing or was not finished".to_owned(),
        Action::Acknowledge(Drift::OwnRun) => "carry on: the last run was interrupted".to_owned(),
        Action::Acknowledge(Drift::Documents) => {
            "implement again: the task's documents changed".to_owned()
        }
        Action::Acknowledge(Drift::Gates) => "run the gates: their definitions changed".to_owned(),
        Action::Acknowledge(Drift::Code) => {
            "run the gates: the code changed outside trellis".to_owned()
        }
        Action::RunGates => "run the gates: they have no result for this code".to_owned(),
        Action::Dispatch(dispatch) => {
            format!(
                "run {dispatch}: {}",
                dispatch
                    .failure
                    .as_deref()
                    .unwrap_or("the phase is not complete")
            )
        }
        Action::Deliver { .. } => "deliver: the code is verified and not yet delivered".to_owned(),
        Action::Replay => "replay the gates: protected files changed".to_owned(),
        Action::VerifyClean => {
            "run the gates on a fresh checkout: `clean_verify` is set".to_owned()
        }
        Action::Poll => "ask the remote for news".to_owned(),
        Action::MergeBase { .. } => "merge the base in: it has moved, and conflicts".to_owned(),
        Action::Unstack => "go over to the real base: the task below this one is merged".to_owned(),
        Action::ApplyMerge => "merge in what others have pushed".to_owned(),
        Action::Publish { remote } => {
            format!("push to {remote} and propose the commit: that is not done yet")
        }
        Action::Complete => "complete the task: its commit has been merged".to_owned(),
        Action::Wait { until, why } => format!("wait until {until:.0}: {why}"),
        Action::Stop(outcome) => outcome.message.clone(),
    }
}

fn conditions(status: &Status, desired: &Desired, state: &State) -> Vec<Condition> {
    let gates = &status.gates;
    let verified = match &status.tree {
        None => (
            None,
            "NotObserved",
            "there is no workspace to look at".to_owned(),
        ),
        Some(_) if gates.0.is_empty() => (
            None,
            "MarkersOnly",
            "unverified: there are no gates".to_owned(),
        ),
        Some(tree) if gates.passed() => (
            Some(true),
            "GatesPassed",
            format!("every gate passed on {}", text::short(tree)),
        ),
        Some(_) if gates.is_complete() => (Some(false), "GatesFailed", gates.failure()),
        Some(_) => (
            None,
            "GatesNotRun",
            "the gates have not run on this code".to_owned(),
        ),
    };
    let is_current = state.seen.documents == desired.generation
        && Some(&state.seen.tree) == status.tree.as_ref();
    let has_delivered = desired
        .config
        .phases
        .iter()
        .any(|p| p.work == Work::Deliver && state.done.contains(&p.name));
    let delivered = match &state.delivered {
        Some(commit) if state.merged => (
            Some(true),
            "Merged",
            format!("{} is merged", text::short(commit)),
        ),
        Some(commit) if has_delivered && is_current => (
            Some(true),
            "Committed",
            format!("as {}", text::short(commit)),
        ),
        Some(commit) => (
            Some(false),
            "Outdated",
            format!("the task has moved on since {}", text::short(commit)),
        ),
        None if state.is_in_place() => (
            Some(false),
            "InPlace",
            "the change stays in the working tree".to_owned(),
        ),
        None => (
            Some(false),
            "NotCommitted",
            "nothing is committed yet".to_owned(),
        ),
    };
    let reason = status
        .reason
        .map_or(format!("{:?}", status.state), |reason| {
            format!("{reason:?}")
        });
    let ready = (
        Some(status.state == TaskState::Converged),
        reason.as_str(),
        text::one_line(&status.message, 300),
    );
    let condition = |(kind, (holds, reason, message)): (&str, (Option<bool>, &str, String))| {
        let status = holds
            .map_or("Unknown", |holds| if holds { "True" } else { "False" })
            .to_owned();
        let unchanged = state
            .conditions
            .iter()
            .find(|old| old.kind == kind && old.status == status);
        let last_transition_time =
            unchanged.map_or_else(Timestamp::now, |old| old.last_transition_time);
        Condition {
            kind: kind.to_owned(),
            status,
            reason: reason.to_owned(),
            message,
            last_transition_time,
        }
    };
    [
        ("Ready", ready),
        ("Verified", verified),
        ("Delivered", delivered),
    ]
    .into_iter()
    .map(condition)
    .collect()
}
