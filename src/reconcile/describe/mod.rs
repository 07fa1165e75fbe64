//! Puts what was observed and decided into a `Status`. It only words things, and nothing is decided from its words.
//!
//! `status`, the closing summary, the report and the page all start from that one value. What the change proves is the
//! verdict's `Evidence`, which is copied in whole.

mod conditions;
mod steps;

use std::path::Path;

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
    let mut dependencies = found.observed.dependencies.tasks.iter();
    let discarded = dependencies
        .find(|task| task.is_discarded)
        .map(|task| task.name.clone());
    status.discarded_dependency = discarded.or(status.discarded_dependency);
    if let Some(workspace) = &found.observed.workspace {
        status.tree = Some(workspace.tree.clone());
        status.evidence = workspace.verdict.evidence.clone();
        status.unpushed_base = workspace.unpushed;
        status.base_moved = workspace.moved_base.is_some();

        status.confined = is_confined(state, workspace);

        let refused = state
            .history
            .runs
            .iter()
            .rev()
            .find_map(|run| run.refused_write.clone());
        status.evidence.warnings.extend(refused);
        status
            .evidence
            .warnings
            .extend(status.awaited_push().filter(|_| !desired.options.no_push));
        if matches!(action, Action::Stop(stop) if stop.outcome.reason.state() == TaskState::Stalled)
        {
            status
                .evidence
                .warnings
                .extend(decide::base::warning(state, workspace));
        }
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
    let mut status = Status {
        phases: phases.collect(),
        started: state.placement.is_started() || desired.task.lifecycle() == Lifecycle::InProgress,
        iterations: state.rounds_of(&desired.config.repair.name),
        ..of_state(project, &desired.task.name, desired.task.title(), state)
    };
    if status.evidence.criteria.is_empty() {
        status.evidence.criteria = CriterionRow::untried(&desired.criteria);
    }
    status.evidence.doubts = desired
        .criteria
        .iter()
        .filter_map(|criterion| criterion.doubt.clone())
        .collect();
    let added = desired
        .task
        .meta("added_criteria")
        .and_then(|keys| keys.as_array());
    let is_added = |key: &str| added.is_some_and(|keys| keys.iter().any(|added| added == key));
    status.added_criteria = (1..)
        .zip(&desired.criteria)
        .filter(|(_, criterion)| is_added(&criterion.key))
        .map(|(number, _)| number)
        .collect();
    add(&mut status, project, desired, state);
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
    let worktree = state.placement.worktree();
    let spec_patch = worktree.map(|_| TaskStore::new(project, task).spec_patch_file());
    Status {
        task: task.to_owned(),
        title: title.to_owned(),
        phase: state.history.reported.phase.clone(),
        iterations: state.rounds_of("check"),
        generation: state.generation.number,
        branch: worktree.map(|worktree| worktree.branch.clone()),
        base: worktree.map(|worktree| worktree.base.clone()),
        worktree: state.placement.top().map(Path::to_owned),
        in_place: state.placement.is_in_place(),
        commit: state.delivery.commit().cloned(),
        pushed: state.delivery.is_pushed(),
        not_landed: match state.runs_while_landing() {
            1.. if !state.delivery.is_merged() => Some(Objection::UnseenRepair.to_string()),
            _ => state.delivery.refusal().map(str::to_owned),
        },
        pr_url: state
            .delivery
            .pull_request
            .as_ref()
            .map(|pull_request| pull_request.url.clone()),
        usage: state.total_usage(),
        usage_by_phase: state.history.usage.clone(),
        conditions: state.history.reported.conditions.clone(),
        evidence: Evidence {
            proof: state.history.reported.proof,
            proof_reason: state.history.reported.proof_reason.clone(),
            criteria: state.history.reported.criteria.clone(),
            reach: state.history.reported.reach.clone(),
            mutants: state.history.reported.mutants.clone(),
            hunks: state.history.reported.hunks.clone(),
            unproven: state.history.reported.unproven.clone(),
            entries: state.history.reported.entries.clone(),
            ..Evidence::default()
        },
        account: account(state),
        review: state.delivery.current_review().cloned(),
        approved: state.delivery.is_approved,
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
    let diff = match awaited {
        Awaited::ProtectedFiles { tree, what }
            if what.changes.is_empty() && !what.digests.is_empty() =>
        {
            workspace
                .git
                .trees()
                .diff(&["--stat=120", "--stat-count=50"], point, tree, &[])
        }
        // Where only tests are lost, the cause may be anywhere in the change.
        Awaited::ProtectedFiles { tree, what } if what.changes.is_empty() => {
            workspace.git.trees().diff(&["-p", "-M"], point, tree, &[])
        }
        Awaited::ProtectedFiles { tree, what } => {
            let diff = |file: &FileChange| {
                let from = accepted
                    .iter()
                    .find_map(|(tree, altered)| tree.filter(|_| altered.contains(file)));
                change::diff(
                    &workspace.git,
                    from.unwrap_or(point),
                    tree,
                    std::slice::from_ref(file),
                )
            };
            match is_any_altered {
                false => change::diff(&workspace.git, point, tree, &what.changes),
                true => what.changes.iter().map(diff).collect(),
            }
        }
        // Whoever approves a task in a cluster has no worktree to look at.
        _ if desired.options.venue == Venue::Pod || written == Some(awaited.tree()) => workspace
            .git
            .trees()
            .diff(&["-p", "-M"], point, awaited.tree(), &[]),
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
                .is_some_and(|found| found.results.gates.has(GateStatus::Failed));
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

pub fn add(status: &mut Status, project: &Project, desired: &Desired, state: &State) {
    status.owner = desired.task.owners().pop().map(str::to_owned);
    status.is_attempt = desired.config.kinship == Some(crate::project::Kinship::Attempt);
    status.usage = status.usage + usage_below(project, state, "");
    status.queued = TaskStore::new(project, &desired.task.name).notes().queued;
    // A state that cannot be read is the next turn's error.
    let children = children(project, state).unwrap_or_default();
    let is_dropped = |child: &Child| state.family.dropped.contains(&child.name);
    let current = Vec::from_iter(children.iter().filter(|child| !is_dropped(child)));
    status.parts = desired
        .parts
        .list
        .iter()
        .map(|part| of_part(part, &current))
        .collect();
    status.runs_below = children
        .iter()
        .map(|child| child.state.next_run_number() - 1)
        .sum();
    let is_given_up = |child: &&&Child| child.state.discard.is_some() && !status.parts.is_empty();
    let given_up = current
        .iter()
        .find(is_given_up)
        .map(|child| child.name.clone());
    status.discarded_dependency = status.discarded_dependency.take().or(given_up);
    status.is_split_proposed = desired.parts.is_proposed;
    status.race.clone_from(&state.family.race);
    if status.race.is_empty() && status.parts.is_empty() && !desired.children.is_empty() {
        status.race = current.iter().map(|child| entrant(child)).collect();
    }
    let is_open = |child: &&Child| !child.is_archived && !child.digest.is_empty();
    let token = |child: &Child| {
        (
            child.name.clone(),
            format!("{} {}", child.digest, is_dropped(child)),
        )
    };
    status.open_children = children.iter().filter(is_open).map(token).collect();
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
