//! Puts what was observed and decided into a `Status`. It only words things, and nothing is decided from its words.
//!
//! `status`, the closing summary, the report and the page all start from that one value. What the change proves is the
//! verdict's `Evidence`, which is copied in whole.

mod conditions;
mod steps;

use std::path::Path;

use serde_json::Value;

use super::action::{Action, Awaited, Stop};
use super::decide;
use super::decide::landing::Objection;
use super::decide::race::entrant;
use super::desired::{Desired, Venue};
use super::observe::Observation;
use super::observe::others::{children, usage_below};
use super::observed::{Child, Observed, ObservedWorkspace};
use super::state::{Reported, State};
use super::status::{PartStatus, PhaseStatus, Status};
use super::store::TaskStore;
use crate::change::{self, SeparateTests};
use crate::config::{Part, PhaseName};
use crate::files;
use crate::git::FileChange;
use crate::lab::GateStatus;
use crate::outcome::{Outcome, Reason, TaskState};
use crate::process::secrets;
use crate::project::{Lifecycle, Project, Task};
use crate::proof::{CriterionRow, Evidence};
use conditions::conditions;
pub use steps::news;
use steps::next_step;

/// The status of a task for which `action` comes next.
pub fn status(
    project: &Project,
    desired: &Desired,
    state: &State,
    found: &Observation,
    action: &Action,
) -> Status {
    if let Some(task) = state.placement.cluster()
        && let Some((_, reported)) = &task.result
        && let Action::Stop(stop) = action
    {
        return reported.clone().resting(stop.outcome.clone());
    }
    let mut status = without_observing(project, desired, state);
    status.phase = current_phase(desired, state, &found.observed, action);
    let mut dependencies = found.observed.dependencies.tasks.iter();
    if let Some(task) = dependencies.find(|task| task.is_discarded) {
        status.discarded_dependency = Some(task.name.clone());
    }
    if let Some(workspace) = &found.observed.workspace {
        status.tree = Some(workspace.tree.clone());
        status.evidence = workspace.verdict.evidence.clone();
        status.unpushed_base = workspace.unpushed;
        status.base_moved = workspace.moved_base.is_some();
        status.confined = is_confined(state, workspace);
        let awaited_push = status.awaited_push().filter(|_| !desired.options.no_push);
        let warnings = &mut status.evidence.warnings;
        let mut latest_first = state.history.runs.iter().rev();
        warnings.extend(latest_first.find_map(|run| run.refused_write.clone()));
        warnings.extend(awaited_push);
        if matches!(action, Action::Stop(stop) if stop.outcome.reason.state() == TaskState::Stalled)
        {
            warnings.extend(decide::base::warning(state, workspace));
        }
    }
    match action {
        Action::Stop(Stop { outcome, awaited }) => {
            status = status.resting(outcome.clone());
            status.diff = awaited
                .as_ref()
                .and_then(|awaited| awaited_diff(desired, found, awaited));
            if let Some(Awaited::ProtectedFiles { .. }) = awaited {
                let explanation = state.approvals.explanation.clone();
                status.explanation = explanation.filter(|words| !words.is_empty());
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
    let mut status = Status {
        phases: phases.collect(),
        started: state.placement.is_started() || desired.task.lifecycle() == Lifecycle::InProgress,
        iterations: state.rounds_of(&desired.config.repair.name),
        ..of_state(project, &desired.task.name, desired.task.title(), state)
    };
    if status.evidence.criteria.is_empty() {
        status.evidence.criteria = CriterionRow::untried(&desired.criteria);
    }
    let added = desired
        .task
        .meta("added_criteria")
        .and_then(Value::as_array);
    for (number, criterion) in (1..).zip(&desired.criteria) {
        status.evidence.doubts.extend(criterion.doubt.clone());
        if added.is_some_and(|keys| keys.iter().any(|key| *key == criterion.key)) {
            status.added_criteria.push(number);
        }
    }
    status.queued = TaskStore::new(project, &desired.task.name).notes().queued;
    add_family(&mut status, project, desired, state);
    status
}

/// What the state keeps of `status`. `of_state` reads it back.
pub fn reported(status: &Status, desired: &Desired, state: &State) -> Reported {
    let evidence = &status.evidence;
    let tests_of_child = evidence.tests.iter().filter(|_| status.owner.is_some());
    let open_hunks = evidence.hunks.iter().filter(|hunk| hunk.is_open());
    let rest = |reason| Outcome::new(reason, &status.message);
    Reported {
        phase: status.phase.clone(),
        conditions: status.conditions.clone(),
        has_converged: status.state == TaskState::Converged,
        rest: status.reason.map(rest),
        fixed_tests: Vec::from_iter(tests_of_child.flat_map(|tests| tests.fixed.clone())),
        has_delivered_all: decide::has_delivered_all(desired, state, status.tree.as_ref()),
        has_inherited_failures: !evidence.inherited.is_empty(),
        proof: evidence.proof,
        proof_reason: evidence.proof_reason.clone(),
        criteria: evidence.criteria.clone(),
        reach: evidence.reach.clone(),
        mutants: evidence.mutants.clone(),
        hunks: open_hunks.take(100).cloned().collect(),
        unproven: evidence.unproven.clone(),
        entries: evidence.entries.clone(),
    }
}

/// `outcome`, with whatever can still be read about the task.
pub fn stored(project: &Project, dir: &Path, outcome: Outcome) -> Status {
    let name = files::name(dir);
    let title = Task::load(project, dir)
        .map(|task| task.title().to_owned())
        .unwrap_or_default();
    let state = TaskStore::new(project, &name).peek();
    Status {
        conditions: Vec::new(),
        ..of_state(project, &name, &title, &state)
    }
    .resting(outcome)
}

fn of_state(project: &Project, task: &str, title: &str, state: &State) -> Status {
    let (worktree, delivery) = (state.placement.worktree(), &state.delivery);
    let reported = state.history.reported.clone();
    let spec_patch = worktree.map(|_| TaskStore::new(project, task).spec_patch_file());
    Status {
        task: task.to_owned(),
        title: title.to_owned(),
        phase: reported.phase,
        iterations: state.rounds_of("check"),
        generation: state.generation.number,
        branch: state.placement.branch().cloned(),
        base: worktree.map(|worktree| worktree.base.clone()),
        worktree: state.placement.top().map(Path::to_owned),
        in_place: state.placement.is_in_place(),
        commit: delivery.commit().cloned(),
        pushed: delivery.is_pushed(),
        not_landed: match state.runs_while_landing() {
            1.. if !delivery.is_merged() => Some(Objection::UnseenRepair.to_string()),
            _ => delivery.refusal().map(str::to_owned),
        },
        pr_url: delivery.pull_request.as_ref().map(|own| own.url.clone()),
        usage: state.total_usage(),
        usage_by_phase: state.history.usage.clone(),
        conditions: reported.conditions,
        evidence: Evidence {
            proof: reported.proof,
            proof_reason: reported.proof_reason,
            criteria: reported.criteria,
            reach: reported.reach,
            mutants: reported.mutants,
            hunks: reported.hunks,
            unproven: reported.unproven,
            entries: reported.entries,
            ..Evidence::default()
        },
        account: account(state),
        review: delivery.current_review().cloned(),
        approved: delivery.is_approved,
        confined: state.was_confined(),
        question: state.attempts.question.clone(),
        held_by: state.command.held_by.clone(),
        started: state.placement.is_started(),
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
    let circumstances = &found.observed.workspace.as_ref()?.circumstances;
    let accepted =
        [&circumstances.challenge, &circumstances.first_tests].map(|tests| match tests {
            SeparateTests::Accepted { tree, altered, .. } => (Some(tree), &altered[..]),
            _ => (None, &[][..]),
        });
    let is_any_altered = accepted.iter().any(|(_, altered)| !altered.is_empty());
    let written = accepted[1].0;
    let (git, tree) = (&workspace.git, awaited.tree());
    let whole = |flags: &[&str]| git.trees().diff(flags, point, tree, &[]);
    let of_file = |file: &FileChange| {
        let from = accepted
            .iter()
            .find_map(|(tree, altered)| tree.filter(|_| altered.contains(file)));
        change::diff(git, from.unwrap_or(point), tree, std::slice::from_ref(file))
    };
    let diff = match awaited {
        Awaited::ProtectedFiles { what, .. } => match &what.changes[..] {
            [] if !what.digests.is_empty() => whole(&["--stat=120", "--stat-count=50"]),
            // Where only tests are lost, the cause may be anywhere in the change.
            [] => whole(&["-p", "-M"]),
            changes if is_any_altered => changes.iter().map(of_file).collect(),
            changes => change::diff(git, point, tree, changes),
        },
        // Whoever approves a task in a cluster has no worktree to look at.
        _ if desired.options.venue == Venue::Pod || written == Some(tree) => whole(&["-p", "-M"]),
        _ => return None,
    };
    let diff = diff.unwrap_or_else(|error| error.to_string());
    Some(secrets::redact(&diff))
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
            let found = observed.workspace.as_ref();
            let is_failing = found.is_some_and(|found| found.results.gates.has(GateStatus::Failed));
            let open = phases
                .iter()
                .find(|phase| !state.is_done(&phase.name) || (phase.until_verified && is_failing));
            open.or(phases.last()).map(|phase| phase.name.clone())
        }
    }
}

/// What each run of this generation ended with, under the name of its phase.
pub fn account(state: &State) -> Option<String> {
    let accounts = state.generation.accounts.iter();
    let parts: Vec<String> = accounts
        .filter(|account| !account.text.is_empty())
        .map(|account| format!("{}: {}", account.phase, account.text))
        .collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

/// Whether every run of an agent was in a sandbox, and each of the gates that have run on the workspace as it is.
pub fn is_confined(state: &State, workspace: &ObservedWorkspace) -> bool {
    let mut results = workspace.results.gates.0.iter();
    state.was_confined() && results.all(|result| result.confined || result.log.is_empty())
}

/// Adds what there is to say of the task's owner, and of its parts or attempts.
fn add_family(status: &mut Status, project: &Project, desired: &Desired, state: &State) {
    status.owner = desired.task.owners().pop().map(str::to_owned);
    status.is_attempt = desired.config.kinship == Some(crate::project::Kinship::Attempt);
    status.usage = status.usage + usage_below(project, state, "");
    // A state that cannot be read is the next turn's error.
    let children = children(project, state).unwrap_or_default();
    let mut current = Vec::new();
    for child in &children {
        let is_dropped = state.family.dropped.contains(&child.name);
        current.extend((!is_dropped).then_some(child));
        status.runs_below += child.state.next_run_number() - 1;
        if !child.is_archived && !child.digest.is_empty() {
            let token = format!("{} {is_dropped}", child.digest);
            status.open_children.push((child.name.clone(), token));
        }
    }
    let parts = desired.parts.list.iter();
    status.parts = parts.map(|part| of_part(part, &current)).collect();
    if !status.parts.is_empty() {
        let given_up = current.iter().find(|child| child.state.discard.is_some());
        status.discarded_dependency = given_up.map(|child| child.name.clone());
    }
    status.is_split_proposed = desired.parts.is_proposed;
    status.race.clone_from(&state.family.race);
    if status.race.is_empty() && status.parts.is_empty() && !desired.children.is_empty() {
        status.race = current.iter().map(|child| entrant(child)).collect();
    }
}

fn of_part(part: &Part, children: &[&Child]) -> PartStatus {
    let child = children.iter().rfind(|child| child.slug == part.slug.value);
    PartStatus {
        slug: part.slug.value.clone(),
        title: part.title(),
        requirement: secrets::redact(&part.requirement),
        criteria: part.numbers.clone(),
        needs: part.needs.iter().map(|need| need.value.clone()).collect(),
        task: child.map(|child| child.name.clone()),
        state: match child {
            Some(child) if child.has_landed() => TaskState::Converged,
            Some(child) => entrant(child).state,
            None => TaskState::Pending,
        },
        landed: child.is_some_and(|child| child.has_landed()),
        message: child.map_or("not started".to_owned(), |child| child.words()),
        cost_usd: child.and_then(|child| child.state.total_usage().cost_usd),
    }
}
