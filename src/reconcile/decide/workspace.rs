//! Getting a workspace ready, and telling whose doing each change in it is.

use super::turn::{Step, stop};
use crate::outcome::Reason;
use crate::project::Lifecycle;
use crate::reconcile::action::{Action, Drift, HeadMove, Origin};
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::{Elsewhere, Observed, ObservedWorkspace};
use crate::reconcile::state::{Intent, Placement, Stage, State};
use crate::text;

/// The branch and the base are those that `task.json` names now, and no two tasks have one branch.
pub fn follow_names(desired: &Desired, state: &State, observed: &Observed) -> Step {
    let task = &desired.task;
    if let Some(owner) = &observed.branch_owner {
        let message = format!(
            "{}: the branch `{}` belongs to the task {owner}\n  help: if this task is a copy of that one, set `status` \
             to `planning`, and `branch`, `worktree_path`, `commit` and `pr_url` to null",
            task.place_of("branch"),
            task.branch()
        );
        return stop(Reason::InvalidInput, message);
    }
    let Some(worktree) = state.placement.worktree() else {
        return Ok(());
    };
    if let Some(branch) = task.text("branch")
        && branch != worktree.branch
    {
        return Err(Action::RenameBranch {
            to: branch.to_owned(),
        });
    }
    if let Some(base) = task.text("base_branch")
        && base != worktree.final_base()
    {
        return Err(Action::ChangeBase {
            to: base.to_owned(),
        });
    }
    Ok(())
}

/// Each step towards a ready workspace is recorded, so that a crash repeats only that step.
pub fn prepare<'a>(
    desired: &Desired,
    state: &State,
    observed: &'a Observed,
    origin: Origin,
) -> Step<&'a ObservedWorkspace> {
    if let Some(workspace) = &observed.workspace {
        return Ok(workspace);
    }
    Err(match &state.placement {
        _ if observed.has_lost_snapshots => Action::ResetSnapshots,
        Placement::Worktree(worktree) if worktree.stage == Stage::Planned => Action::CheckOut {
            restores_branch: state.is_after_run(),
        },
        Placement::Worktree(_) if observed.has_worktree => Action::SetUp { is_repeat: false },
        Placement::Worktree(_) => Action::FindWorktree,
        _ => {
            let mut adopted = Vec::new();
            // It was delivered from another checkout. That spares it the agents, but never the gates.
            if desired.task.lifecycle() == Lifecycle::Review
                || observed.elsewhere == Some(Elsewhere::Open)
            {
                adopted = desired.phases_before_delivery();
            }
            Action::Start { origin, adopted }
        }
    })
}

/// Set-up is repeated when it would now install something else. A manifest with conflict markers would only fail it.
pub fn keep_set_up(state: &State, workspace: &ObservedWorkspace) -> Step {
    let (incoming, worktree) = (state.delivery.incoming.as_ref(), state.placement.worktree());
    let is_merging = incoming.is_some_and(|merge| !merge.is_applied);
    let is_due = worktree.is_some_and(|worktree| worktree.is_setup_due);
    if (is_due || workspace.is_setup_stale) && !is_merging && !workspace.has_conflict_markers {
        return Err(Action::SetUp { is_repeat: true });
    }
    Ok(())
}

/// Nothing else is decided about a workspace until it is as it was last seen, and a snapshot holds its tree.
pub fn acknowledge(desired: &Desired, state: &State, workspace: &ObservedWorkspace) -> Step {
    let drift = drift(desired, state, workspace);
    // What has changed between two commands is a person's answer to the stall, and our own changes reset nothing.
    let is_exempt = match drift {
        Some(Drift::OwnRun | Drift::Unsaved) => true,
        Some(_) => !state.command.has_begun_work,
        None => false,
    };
    if state.resets > desired.config.limits.iterations && !is_exempt {
        return stop(
            Reason::NeedsHuman,
            "the task's documents or files changed again and again while it was worked on; see that no agent edits \
             the documents, and that nothing else writes to files that git does not ignore",
        );
    }
    match drift {
        Some(drift) => Err(Action::Acknowledge {
            drift,
            head: head_move(state, workspace)?,
        }),
        None => Ok(()),
    }
}

fn drift(desired: &Desired, state: &State, workspace: &ObservedWorkspace) -> Option<Drift> {
    let branch = state.placement.branch();
    let has_moved = branch.is_some_and(|branch| has_moved(branch, state, workspace));
    if state.intent.is_some() {
        Some(Drift::OwnRun)
    } else if !desired.is_as(&state.seen) {
        Some(Drift::Documents)
    } else if state.seen.gates != desired.gates {
        Some(Drift::Gates)
    } else if state.seen.tree != workspace.tree || has_moved {
        Some(Drift::Code)
    } else if state.history.snapshot.is_none() {
        Some(Drift::Unsaved)
    } else {
        None
    }
}

/// Whether the worktree has left its branch, or the branch its last known tip.
fn has_moved(branch: &String, state: &State, workspace: &ObservedWorkspace) -> bool {
    let Some(head) = &workspace.head else {
        return true;
    };
    head.commit != state.seen.head || head.branch.as_ref() != Some(branch)
}

/// Only a person's commits and verified ones stay on the branch.
fn head_move(state: &State, workspace: &ObservedWorkspace) -> Step<HeadMove> {
    let (known, head) = (&state.seen.head, workspace.head.as_ref());
    let Some(worktree) = state.placement.worktree() else {
        let now = head.map(|head| head.commit.clone()).unwrap_or_default();
        return Ok(if state.is_after_run() && now != *known {
            HeadMove::MovedByRun(now)
        } else {
            HeadMove::Keep(now)
        });
    };
    let branch = &worktree.branch;
    if !has_moved(branch, state, workspace) {
        return Ok(HeadMove::Keep(known.clone()));
    }
    let on_branch = head.filter(|head| head.branch.as_ref() == Some(branch));
    let restore = |why: String| Ok(HeadMove::Restore(Some(why)));
    match (&state.intent, on_branch) {
        (None | Some(Intent::Tool), Some(head)) => Ok(HeadMove::Adopt(head.commit.clone())),
        (Some(Intent::Commit { tree }), Some(head)) if head.tree == *tree => {
            Ok(HeadMove::Keep(head.commit.clone()))
        }
        (Some(Intent::Commit { .. }), _) => Ok(HeadMove::Restore(None)),
        (Some(_), _) => restore(
            "the run committed or switched branch; its work is kept as uncommitted changes".into(),
        ),
        (None, None) if workspace.head.is_none() => restore(format!(
            "{branch} was deleted; restoring it at {}",
            known.short()
        )),
        (None, None) => stop(
            Reason::SetupFailed,
            format!(
                "the worktree {} is no longer on `{branch}`\n  help: run `git switch {}` there",
                worktree.top.display(),
                text::quoted(branch)
            ),
        ),
    }
}
