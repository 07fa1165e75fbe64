//! Takes note of a changed workspace. Its tree goes on a private ref first, so that nothing a run overwrites is lost.

use super::context::Context;
use super::{merge, start};
use crate::error::Result;
use crate::files;
use crate::git::CommitId;
use crate::project::SPEC;
use crate::reconcile::action::{Drift, HeadMove};
use crate::reconcile::fact::{Acknowledged, WorkspaceFact};
use crate::reconcile::state::{BranchPoint, Placement, Seen, Snapshot};

pub fn acknowledge(cx: &Context, drift: Drift, head: &HeadMove) -> Result<WorkspaceFact> {
    let snapshot = snapshot(cx)?;
    let mut point = None;
    let mut merged = None;
    let moved;
    let tip = match head {
        HeadMove::Keep(tip) => {
            point = base_merged_by_run(cx)?;
            merged = point.as_ref().map(|point| point.commit.clone());
            tip
        }
        HeadMove::MovedByRun(tip) => {
            cx.control
                .warn("HEAD moved while the agent ran; in place, trellis leaves it where it is");
            tip
        }
        HeadMove::Adopt(tip) => {
            point = Some(merge::point_after(cx, tip)?);
            tip
        }
        HeadMove::Restore(why) => {
            if let Some(why) = why {
                cx.control.note(why);
            }
            point = base_merged_by_run(cx)?;
            moved = restored_head(cx, point.as_ref(), &mut merged)?;
            cx.workspace()?
                .git
                .worktrees()
                .attach(&cx.worktree()?.branch, &moved)?;
            &moved
        }
    };
    if cx.state.is_after_run() {
        save_spec_patch(cx)?;
    }
    let now = Seen {
        documents: cx.desired.documents_digest.clone(),
        literals: cx.desired.literals(),
        gates: cx.desired.gates.clone(),
        tree: cx.found()?.tree.clone(),
        head: tip.clone(),
    };
    let unattended = cx.desired.options.is_unattended();
    Ok(WorkspaceFact::Acknowledged(Acknowledged {
        drift,
        now,
        snapshot,
        point,
        merged,
        unattended,
        follow_ups: cx.desired.follow_ups(),
    }))
}

/// The newer branch point, if a run has merged the base in or rebased onto it. Its changes are not the task's.
fn base_merged_by_run(cx: &Context) -> Result<Option<BranchPoint>> {
    let Some(worktree) = cx
        .state
        .placement
        .worktree()
        .filter(|_| cx.state.is_after_run())
    else {
        return Ok(None);
    };
    let unfinished = files::read_text(&cx.workspace()?.git.git_dir.join("MERGE_HEAD"))?;
    let unfinished = unfinished.and_then(|heads| heads.lines().next().map(CommitId::from));
    let head = cx.found()?.head.as_ref().map(|head| head.commit.clone());
    let Some(theirs) = unfinished
        .or(head)
        .filter(|commit| *commit != cx.state.seen.head)
    else {
        return Ok(None);
    };
    if cx.git.history().commit_of(&theirs)?.is_none() {
        return Ok(None);
    }
    let point = merge::point_with(cx, &theirs)?;
    Ok((point.commit != worktree.point.commit).then_some(point))
}

/// Where the branch goes back to. If that lacks the new `point`, the next commit has it as a parent too.
fn restored_head(
    cx: &Context,
    point: Option<&BranchPoint>,
    merged: &mut Option<CommitId>,
) -> Result<CommitId> {
    let known = &cx.state.seen.head;
    match point {
        Some(point) if cx.git.history().is_ancestor(known, &point.commit)? => {
            return Ok(point.commit.clone());
        }
        Some(point) => *merged = Some(point.commit.clone()),
        None => {}
    }
    Ok(known.clone())
}

/// HEAD is a parent, which keeps an agent's own commits reachable.
fn snapshot(cx: &Context) -> Result<Snapshot> {
    let found = cx.found()?;
    let head = found.head.as_ref().map(|head| &head.commit);
    let last = cx.state.history.snapshot.as_ref();
    if let Some(last) = last
        && last.tree == found.tree
        && head.is_none_or(|head| *head == cx.state.seen.head)
    {
        return Ok(last.clone());
    }
    let name = cx.refs().snapshots;
    let previous = match last {
        Some(last) => Some(last.commit.clone()),
        None => cx.git.history().commit_of(&name)?,
    };
    let message = match cx.state.history.runs.last() {
        Some(run) => format!("After run {} ({})", run.number, run.phase),
        None => "Before the first run".to_owned(),
    };
    let parents: Vec<&CommitId> = previous.iter().chain(head).collect();
    let commit = cx
        .git
        .history()
        .private_commit(&found.tree, &parents, &message)?;
    cx.git.history().set_ref(&name, &commit)?;
    Ok(Snapshot {
        commit,
        tree: found.tree.clone(),
    })
}

/// A ref to a lost commit would also make the user's `git gc` and `git fetch` fail.
pub fn reset_snapshots(cx: &Context) -> Result<WorkspaceFact> {
    cx.control.warn(
        "the saved versions of this task are no longer in the repository; saving starts afresh",
    );
    cx.git.history().delete_ref(&cx.refs().snapshots)?;
    let mut point = None;
    if let Placement::InPlace(in_place) = &cx.state.placement
        && cx
            .git
            .history()
            .commit_of(&in_place.point.commit)?
            .is_none()
    {
        let tree = match cx.git.history().head()? {
            Some(head) if !cx.git.trees().has(&in_place.point.tree)? => cx.git.trees().of(&head)?,
            _ => in_place.point.tree.clone(),
        };
        point = Some(start::keep_as_start(cx, tree)?);
    }
    Ok(WorkspaceFact::SnapshotsReset { point })
}

fn save_spec_patch(cx: &Context) -> Result<()> {
    let Some(seed) = cx
        .state
        .placement
        .worktree()
        .and_then(|worktree| worktree.spec_seed.as_ref())
    else {
        return Ok(());
    };
    let git = &cx.workspace()?.git;
    let edited = git.index().tree_of_folder(SPEC)?;
    if edited == *seed {
        return files::remove(&cx.store.spec_patch_file());
    }
    // No ref leads to the seed, so `git gc` may have pruned it. The user's own specs are then the nearest thing.
    let seed = if git.trees().has(seed)? {
        seed.clone()
    } else {
        cx.git.index().tree_of_folder(SPEC)?
    };
    files::write(
        &cx.store.spec_patch_file(),
        git.trees().diff(&["-p", "--binary"], &seed, &edited, &[])?,
    )
}
