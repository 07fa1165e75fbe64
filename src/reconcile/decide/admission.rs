//! Whether a task may be worked on at all. These rules hold for every executor.

use super::turn::{Step, stop};
use super::{configuration, dependencies, discard, team};
use crate::config::{Phase, Work};
use crate::outcome::Reason;
use crate::project::Lifecycle;
use crate::reconcile::action::{Action, ForgeQuestion, Origin};
use crate::reconcile::desired::{Desired, Mode, Venue};
use crate::reconcile::observed::{Elsewhere, Observed};
use crate::reconcile::state::{Placement, State};

pub fn admit(desired: &Desired, state: &State, observed: &Observed) -> Step {
    stay_where_started(desired, state)?;
    finish_if_merged(desired, state, observed)?;
    discard::carry_out(state)?;
    let task = &desired.task;
    let is_started = state.placement.is_started();
    // Once a task is started its `status` is only our mirror, which an agent may have scribbled on.
    match task.lifecycle() {
        Lifecycle::Completed if !is_started || task.is_archived() => {
            return stop(
                Reason::Completed,
                "the task is marked as completed; nothing was run or verified here",
            );
        }
        Lifecycle::Rejected if !is_started => {
            return stop(
                Reason::Rejected,
                format!(
                    "the requirement was rejected; see {}/REJECTED.md",
                    task.path
                ),
            );
        }
        _ => {}
    }
    configuration::guard(state, observed)?;
    if desired.config.suspend {
        return stop(Reason::Suspended, "the task is suspended");
    }
    if let Some(blocked) = &state.command.blocked {
        return stop(blocked.reason, &blocked.message);
    }
    if let Some(pull_request) = state
        .delivery
        .pull_request
        .as_ref()
        .filter(|_| state.delivery.is_closed)
    {
        poll(desired, state)?;
        let url = &pull_request.url;
        return stop(
            Reason::Suspended,
            format!(
                "its pull request {url} was closed; reopen that, or resume the task for a new one"
            ),
        );
    }
    Ok(())
}

fn stay_where_started(desired: &Desired, state: &State) -> Step {
    let options = &desired.options;
    let (place, remedy) = match &state.placement {
        _ if options.mode == Mode::Report => return Ok(()),
        Placement::Cluster(_) if options.venue != Venue::Cluster => {
            ("a cluster".to_owned(), "with --executor kubernetes")
        }
        Placement::Worktree(worktree) if options.venue == Venue::InPlace => (
            format!("the worktree {}", worktree.top.display()),
            "without --in-place",
        ),
        placement
            if options.venue == Venue::Cluster
                && let Some(top) = placement.top() =>
        {
            (top.display().to_string(), "without --executor")
        }
        _ => return Ok(()),
    };
    stop(
        Reason::InvalidInput,
        format!("this task's work is in {place}\n  help: run it {remedy}"),
    )
}

/// A merged task never reopens.
fn finish_if_merged(desired: &Desired, state: &State, observed: &Observed) -> Step {
    if !state.delivery.is_merged() {
        return if observed.is_merged || observed.elsewhere == Some(Elsewhere::Merged) {
            Err(Action::Complete)
        } else {
            Ok(())
        };
    }
    let Some(worktree) = state.placement.worktree() else {
        return stop(Reason::Merged, "merged");
    };
    let has_delivered = |phase: &Phase| phase.work == Work::Deliver && state.is_done(&phase.name);
    let is_behind = state.seen.documents != desired.documents_digest
        || (state.generation.number > 1 && !desired.config.phases.iter().any(has_delivered));
    let left_out = if is_behind {
        ", without the latest edits to the task's documents; those need a new task"
    } else {
        ""
    };
    stop(
        Reason::Merged,
        format!("merged into {}{left_out}", worktree.base),
    )
}

/// What a task that has not started may start from.
pub fn origin(desired: &Desired, state: &State, observed: &Observed) -> Step<Origin> {
    // A pod cannot start on a branch that only this machine has.
    let may_stack = desired.config.stack && desired.options.venue != Venue::Cluster;
    // The base may have moved on the remote, and another clone may have done this task or one that it depends on.
    if !state.placement.is_started()
        && may_poll(desired, state)
        && desired.options.venue != Venue::InPlace
    {
        return Err(Action::Poll(None));
    }
    match dependencies::origin(&observed.dependencies, may_stack) {
        Ok(_) if desired.options.venue == Venue::InPlace => Ok(Origin::InPlace),
        Ok(origin) => Ok(origin),
        // A dependency may have been merged on the remote.
        Err(_) if may_poll(desired, state) => Err(Action::Poll(None)),
        Err(why) => stop(Reason::Dependency, why),
    }
}

/// Each command asks the remote once about a task that has been pushed.
pub fn poll(desired: &Desired, state: &State) -> Step {
    let delivery = &state.delivery;
    if !may_poll(desired, state) || delivery.last_pushed().is_none() || state.intent.is_some() {
        return Ok(());
    }
    // One batch of feedback at a time. Checks count for the current commit alone, and once.
    let wants_feedback = delivery.feedback.is_none();
    let pull_request = delivery.pull_request.as_ref().zip(delivery.last_pushed());
    let question = pull_request.map(|(pull_request, commit)| ForgeQuestion {
        number: pull_request.number,
        commit: commit.clone(),
        wants_comments: wants_feedback,
        wants_failures: wants_feedback
            && delivery.is_pushed()
            && !delivery.answered.contains(&**commit),
    });
    Err(Action::Poll(question))
}

pub fn may_poll(desired: &Desired, state: &State) -> bool {
    team::uses_remote(desired) && !state.command.has_polled
}
