//! Puts what was observed and decided into a `Status`. It only words things, and nothing is decided from its words.

use std::path::Path;

use jiff::Timestamp;

use super::action::{Action, Awaited, Drift, Stop, Target};
use super::decide::protection;
use super::desired::Desired;
use super::observe::Observation;
use super::observed::Observed;
use super::state::State;
use super::status::{Condition, PhaseStatus, Status};
use super::store::Store;
use crate::config::{PhaseName, Work};
use crate::gate::{GateStatus, protect};
use crate::outcome::{Outcome, Reason, TaskState};
use crate::process::secrets;
use crate::project::{Project, Task};
use crate::{files, text};

/// The status of a task for which `action` comes next.
pub fn status(
    project: &Project,
    desired: &Desired,
    state: &State,
    found: &Observation,
    action: &Action,
) -> Status {
    if let Some((_, reported)) = state
        .placement
        .cluster()
        .and_then(|task| task.result.as_ref())
        && let Action::Stop(stop) = action
    {
        return reported.clone().resting(stop.outcome.clone());
    }
    let mut status = without_observing(project, desired, state);
    status.phase = current_phase(desired, state, &found.observed, action);
    if let Some(workspace) = &found.observed.workspace {
        status.tree = Some(workspace.tree.clone());
        status.gates = workspace.gates.clone();
        status.protected = protection::verdicts(state, workspace);
    }
    match action {
        Action::Stop(Stop { outcome, awaited }) => {
            status = status.resting(outcome.clone());
            status.diff = awaited
                .as_ref()
                .and_then(|awaited| awaited_diff(desired, found, awaited));
            if let Some(Awaited::ProtectedFiles { .. }) = awaited {
                status.explanation = state
                    .approvals
                    .explanation
                    .clone()
                    .filter(|words| !words.is_empty());
            }
        }
        action => status.message = next_step(action),
    }
    status.conditions = conditions(&status, desired, state);
    status
}

/// What the manifest and the state alone say.
pub fn without_observing(project: &Project, desired: &Desired, state: &State) -> Status {
    let phases = desired.config.phases.iter().map(|phase| PhaseStatus {
        name: phase.name.clone(),
        needs: phase.needs.clone(),
        done: state.is_done(&phase.name),
        attempts: state.attempts_of(&phase.name),
    });
    Status {
        phases: phases.collect(),
        iterations: state.attempts_of(&desired.config.repair.name),
        ..of_state(project, &desired.task.name, desired.task.title(), state)
    }
}

/// `outcome`, with whatever can still be read about the task.
pub fn stored(project: &Project, dir: &Path, outcome: Outcome) -> Status {
    let name = files::name(dir);
    let title = Task::load(project, dir)
        .map(|task| task.title().to_owned())
        .unwrap_or_default();
    let state = Store::new(project, &name).load().unwrap_or_default();
    Status {
        conditions: Vec::new(),
        ..of_state(project, &name, &title, &state)
    }
    .resting(outcome)
}

fn of_state(project: &Project, task: &str, title: &str, state: &State) -> Status {
    let worktree = state.placement.worktree();
    let spec_patch = worktree.map(|_| Store::new(project, task).spec_patch_file());
    Status {
        task: task.to_owned(),
        title: title.to_owned(),
        phase: state.history.reported.phase.clone(),
        iterations: state.attempts_of("check"),
        generation: state.generation.number,
        branch: worktree.map(|worktree| worktree.branch.clone()),
        base: worktree.map(|worktree| worktree.base.clone()),
        worktree: state.placement.top().map(Path::to_owned),
        in_place: state.placement.is_in_place(),
        commit: state.delivery.commit().cloned(),
        pushed: state.delivery.is_pushed(),
        pr_url: state
            .delivery
            .pull_request
            .as_ref()
            .map(|pull_request| pull_request.url.clone()),
        usage: state.total_usage(),
        usage_by_phase: state.history.usage.clone(),
        conditions: state.history.reported.conditions.clone(),
        runs: state.history.runs.clone(),
        spec_patch: spec_patch.filter(|patch| patch.exists()),
        ..Status::default()
    }
}

/// What a person has to read before they approve.
fn awaited_diff(desired: &Desired, found: &Observation, awaited: &Awaited) -> Option<String> {
    if let Awaited::Configuration { diff, .. } = awaited {
        return Some(diff.clone());
    }
    let workspace = &found.opened.as_ref()?.workspace;
    let point = workspace.point.as_ref()?;
    let diff = match awaited {
        Awaited::ProtectedFiles { tree, changes } => {
            protect::diff(&workspace.git, point, tree, changes)
        }
        // Whoever approves a task in a cluster has no worktree to look at.
        _ if desired.options.in_pod => {
            workspace
                .git
                .diff(&["-p", "-M"], point, awaited.tree(), &[])
        }
        _ => return None,
    };
    Some(secrets::redact(
        &diff.unwrap_or_else(|error| error.to_string()),
    ))
}

/// The phase that the task is in, or has ended in.
fn current_phase(
    desired: &Desired,
    state: &State,
    observed: &Observed,
    action: &Action,
) -> Option<PhaseName> {
    let phases = &desired.config.phases;
    match action {
        Action::Dispatch(dispatch) => Some(dispatch.phase.name.clone()),
        Action::Deliver {
            phase: Some(phase), ..
        }
        | Action::Stop(Stop {
            awaited: Some(Awaited::Phase { phase, .. }),
            ..
        }) => Some(phase.clone()),
        Action::Stop(stop)
            if matches!(stop.outcome.reason, Reason::Completed | Reason::Rejected) =>
        {
            None
        }
        _ => {
            let is_failing = observed
                .workspace
                .as_ref()
                .is_some_and(|found| found.gates.has(GateStatus::Failed));
            let open = phases
                .iter()
                .find(|phase| !state.is_done(&phase.name) || (phase.until_verified && is_failing));
            open.or(phases.last()).map(|phase| phase.name.clone())
        }
    }
}

/// What the next pass would do, and why.
fn next_step(action: &Action) -> String {
    let words = match action {
        Action::Start { .. } => "start: the task has not been worked on yet",
        Action::CheckOut | Action::SetUp | Action::FindWorktree => {
            "make the worktree again: it is missing or was not finished"
        }
        Action::RenameBranch { to } => {
            return format!("rename the branch: task.json now names {to}");
        }
        Action::ChangeBase { to } => {
            return format!("go over to another base: task.json now names {to}");
        }
        Action::ResetSnapshots
        | Action::Acknowledge {
            drift: Drift::Unsaved,
            ..
        } => "save the tree: no snapshot has it",
        Action::Acknowledge {
            drift: Drift::OwnRun,
            ..
        } => "carry on: the last run was interrupted",
        Action::Acknowledge {
            drift: Drift::Documents,
            ..
        } => "implement again: the task's documents changed",
        Action::Acknowledge {
            drift: Drift::Gates,
            ..
        } => "run the gates: their definitions changed",
        Action::Acknowledge {
            drift: Drift::Code, ..
        } => "run the gates: the code changed outside trellis",
        Action::Evaluate(Target::Workspace) => "run the gates: they have no result for this code",
        Action::Evaluate(Target::Replay(_)) => "replay the gates: protected files changed",
        Action::Evaluate(Target::FreshCheckout(_)) => {
            "run the gates on a fresh checkout: `clean_verify` is set"
        }
        Action::Evaluate(Target::WithoutChange { .. }) => {
            "try a gate without the change: it could not start"
        }
        Action::EndEscalation => "carry on: the gates pass",
        Action::Dispatch(dispatch) => {
            return format!(
                "run {dispatch}: {}",
                dispatch
                    .failure
                    .as_deref()
                    .unwrap_or("the phase is not complete")
            );
        }
        Action::Commit { .. } | Action::Deliver { .. } => {
            "deliver: the code is verified and not yet delivered"
        }
        Action::Push { remote, .. } | Action::Publish { remote, .. } => {
            return format!("push to {remote} and propose the commit: that is not done yet");
        }
        Action::KeepLocal => "leave the commit unpushed, as asked",
        Action::Poll(_) => "ask the remote for news",
        Action::Suspend => "suspend the task: its pull request was closed",
        Action::MergeBase { .. } => "merge the base in: it has moved, and conflicts",
        Action::Unstack => "go over to the real base: the task below this one is merged",
        Action::ApplyMerge(_) => "merge in what others have pushed",
        Action::Complete => "complete the task: its commit has been merged",
        Action::Delegate => "run it in the cluster",
        Action::Wait { until, why } => return format!("wait until {until:.0}: {why}"),
        Action::Stop(stop) => &stop.outcome.message,
    };
    words.to_owned()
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
            format!("every gate passed on {}", tree.short()),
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
        .any(|phase| phase.work == Work::Deliver && state.is_done(&phase.name));
    let delivered = match state.delivery.commit().map(|commit| commit.short()) {
        Some(commit) if state.delivery.is_merged() => {
            (Some(true), "Merged", format!("{commit} is merged"))
        }
        Some(commit) if has_delivered && is_current => {
            (Some(true), "Committed", format!("as {commit}"))
        }
        Some(commit) => (
            Some(false),
            "Outdated",
            format!("the task has moved on since {commit}"),
        ),
        None if status.in_place => (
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
            .history
            .reported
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

/// What a change of the state means to the user, where the action that led to it could not know.
pub fn news(before: &State, after: &State, action: &Action) -> Option<String> {
    if let Some(merge) = &after.delivery.incoming
        && after.command.overtaken > before.command.overtaken
    {
        return Some(format!(
            "{} has commits that someone else pushed; taking them in",
            merge.from
        ));
    }
    let Action::Acknowledge { drift, .. } = action else {
        return None;
    };
    match drift {
        _ if after.generation.number > before.generation.number => Some(format!(
            "the task's documents changed: generation {}",
            after.generation.number
        )),
        Drift::Gates => Some("the gates changed; counts start afresh".to_owned()),
        Drift::Code => Some("the code changed outside trellis; counts start afresh".to_owned()),
        Drift::OwnRun | Drift::Documents | Drift::Unsaved => None,
    }
}
