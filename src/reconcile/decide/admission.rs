//! Whether a task may be worked on at all: it is not discarded, its dependencies are merged, and nothing that it is
//! held to got weaker during an agent's run. These rules hold for every executor.

use super::team;
use super::turn::{Step, await_approval, stop};
use crate::config::{Phase, Work};
use crate::git::TreeId;
use crate::outcome::Reason;
use crate::project::Lifecycle;
use crate::reconcile::action::{Action, Awaited, ForgeQuestion, Origin};
use crate::reconcile::desired::{Desired, Mode, Venue};
use crate::reconcile::observed::{Dependencies, Dependency, Elsewhere, Observed};
use crate::reconcile::state::{Placement, State};
use crate::text;

pub fn admit(desired: &Desired, state: &State, observed: &Observed) -> Step {
    stay_where_started(desired, state)?;
    finish_if_merged(desired, state, observed)?;
    carry_out(state)?;
    let task = &desired.task;
    let is_started = state.placement.is_started();
    // Once a task is started its `status` is only our mirror, which an agent may have scribbled on.
    match task.lifecycle() {
        Lifecycle::Completed if !is_started || task.is_archived() => {
            let message = "the task is marked as completed; nothing was run or verified here";
            return stop(Reason::Completed, message);
        }
        Lifecycle::Rejected if !is_started => {
            let message = format!(
                "the requirement was rejected; see {}/REJECTED.md",
                task.path
            );
            return stop(Reason::Rejected, message);
        }
        _ => {}
    }
    guard(state, observed)?;
    if desired.config.suspend {
        return stop(Reason::Suspended, "the task is suspended");
    }
    if let Some(blocked) = &state.command.blocked {
        return stop(blocked.reason, &blocked.message);
    }
    if let Some(pull_request) = &state.delivery.pull_request
        && state.delivery.is_closed
    {
        poll(desired, state)?;
        let url = &pull_request.url;
        let message = format!(
            "its pull request {url} was closed; reopen that, or resume the task for a new one"
        );
        return stop(Reason::Suspended, message);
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
    let message = format!("this task's work is in {place}\n  help: run it {remedy}");
    stop(Reason::InvalidInput, message)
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
    let message = format!("merged into {}{left_out}", worktree.base);
    stop(Reason::Merged, message)
}

/// What a task that has not started may start from.
pub fn origin(desired: &Desired, state: &State, observed: &Observed) -> Step<Origin> {
    // A pod cannot start on a branch that only this machine has, and an upstream takes no pull request for a fork's branch.
    let may_stack = desired.config.stack
        && desired.options.venue != Venue::Cluster
        && desired.config.upstream.is_none();
    // The base may have moved on the remote, and another clone may have done this task or one that it depends on.
    if !state.placement.is_started()
        && may_poll(desired, state)
        && desired.options.venue != Venue::InPlace
    {
        return Err(Action::Poll(None));
    }
    match origin_among(&observed.dependencies, may_stack) {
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

pub fn guard(state: &State, observed: &Observed) -> Step {
    if let Some(diff) = suspect_edit(state, observed) {
        let workspace = observed.workspace.as_ref();
        let tree = workspace.map_or_else(TreeId::default, |workspace| workspace.tree.clone());
        let how = if state.placement.is_in_place() {
            "changed"
        } else {
            "got weaker"
        };
        let message =
            format!("trellis's configuration {how} during an agent's run, which needs approval");
        return await_approval(Awaited::Configuration { tree, diff }, message);
    }
    let Some(now) = &observed.strictness else {
        return Ok(());
    };
    for (task, before) in &observed.guarded_by_others {
        if let Some(weakening) = before.weakenings(&now.project).first() {
            let message = format!(
                "the project's configuration got weaker during a run of {task}: {weakening}\n  help: undo that, or run \
                 `trellis approve {}`",
                text::quoted(task)
            );
            return stop(Reason::ProtectedChange, message);
        }
    }
    Ok(())
}

/// What has changed since this task's agent was started and needs approval, for a person to read.
pub fn suspect_edit(state: &State, observed: &Observed) -> Option<String> {
    let mut diff = String::new();
    // In place the agent works among these files, so any edit to them counts.
    if let (Some(old), Some(new)) = (&state.approvals.guarded, &observed.configuration) {
        for name in old
            .keys()
            .chain(new.keys().filter(|name| !old.contains_key(*name)))
        {
            let [old, new] = [old, new].map(|files| files.get(name).map_or("", String::as_str));
            if old.trim_end() != new.trim_end() {
                diff += &text::unified_diff(name, old, new);
            }
        }
    } else if let (Some(old), Some(new)) = (&state.approvals.strictness, &observed.strictness) {
        let mut weakenings = old.task.weakenings(&new.task);
        // The task's own file may hide from it what the other tasks would lose.
        for weakening in old.project.weakenings(&new.project) {
            if !weakenings.contains(&weakening) {
                weakenings.push(weakening);
            }
        }
        diff = weakenings.join("\n");
    }
    (!diff.is_empty()).then_some(diff)
}

/// Where the task may start from, or what it waits for.
fn origin_among(dependencies: &Dependencies, may_stack: bool) -> Result<Origin, String> {
    let Dependencies { base, tips, tasks } = dependencies;
    // The tips of the base that hold every dependency so far.
    let mut tips = tips.clone();
    for task in tasks {
        let name = &task.name;
        if task.is_discarded {
            return Err(format!(
                "{name} was discarded; restart it, or take it out of `depends_on`"
            ));
        }
        if is_completed_by_hand(task) {
            continue;
        }
        let Some(held_by) = &task.held_by else {
            if task.is_merged {
                continue;
            }
            return Err(format!("{name} is not merged yet"));
        };
        tips.retain(|tip| held_by.contains(tip));
        if !tips.is_empty() {
            continue;
        }
        return match &task.branch {
            _ if task.is_merged => Err(format!(
                "{name} is merged, but {base} does not hold it here yet"
            )),
            Some(branch) if may_stack && task.has_converged && tasks.len() == 1 => {
                Ok(Origin::Stacked {
                    task: name.clone(),
                    branch: branch.clone(),
                })
            }
            _ => Err(format!("{name} is not merged yet")),
        };
    }
    Ok(tips.into_iter().next().map_or(Origin::Base, Origin::Tip))
}

fn is_completed_by_hand(task: &Dependency) -> bool {
    // In place, an agent could have written that status.
    task.is_marked_completed && !task.is_merged && (task.is_archived || !task.is_in_place)
}

/// A discarded task never counts as done, and nothing more is done for it.
pub fn carry_out(state: &State) -> Step {
    let Some(discard) = &state.discard else {
        return Ok(());
    };
    // Another try is for the next command.
    if let Some(blocked) = &state.command.blocked {
        return stop(blocked.reason, &blocked.message);
    }
    let whereabouts = match &discard.kept {
        _ if !discard.is_done => return Err(Action::Discard),
        _ if discard.restarts => return Err(Action::Restart),
        Some(name) => &format!(". Its work is kept: `git branch recovered {name}` brings it back"),
        None if state.placement.is_in_place() => {
            ". Its edits are among your own files, and stay there"
        }
        None => "",
    };
    stop(
        Reason::Discarded,
        format!("the task is given up{whereabouts}"),
    )
}
