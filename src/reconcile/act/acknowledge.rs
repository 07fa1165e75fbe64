//! Takes note of a changed workspace. Its tree goes on a private ref first, so that nothing a run overwrites is lost.

use super::context::Context;
use super::{merge, start};
use crate::error::Result;
use crate::files;
use crate::git::CommitId;
use crate::project::SPEC;
use crate::reconcile::action::{Drift, HeadMove};
use crate::reconcile::fact::{Acknowledged, WorkspaceFact};
use crate::reconcile::state::{BranchPoint, Placement, Snapshot};

pub fn acknowledge(cx: &Context, drift: Drift, head: &HeadMove) -> Result<WorkspaceFact> {
    let snapshot = snapshot(cx)?;
    let (mut point, mut merged) = (None, None);
    let tip = match head {
        HeadMove::Keep(tip) => {
            point = base_merged_by_run(cx)?;
            merged = point.as_ref().map(|point| point.commit.clone());
            tip.clone()
        }
        HeadMove::MovedByRun(tip) => {
            cx.control
                .warn("HEAD moved while the agent ran; in place, trellis leaves it where it is");
            tip.clone()
        }
        HeadMove::Adopt(tip) => {
            point = Some(merge::point_after(cx, tip)?);
            tip.clone()
        }
        HeadMove::Restore(why) => {
            if let Some(why) = why {
                cx.control.note(why);
            }
            point = base_merged_by_run(cx)?;
            let mut tip = cx.state.seen.head.clone();
            // If the branch lacks the new point after going back, the next commit has it as a parent too.
            match point.as_ref().map(|point| point.commit.clone()) {
                Some(commit) if cx.git.history().is_ancestor(&tip, &commit)? => tip = commit,
                commit => merged = commit,
            }
            let git = &cx.workspace()?.git;
            git.worktrees().attach(&cx.worktree()?.branch, &tip)?;
            tip
        }
    };
    if cx.state.is_after_run() {
        save_spec_patch(cx)?;
    }
    Ok(WorkspaceFact::Acknowledged(Acknowledged {
        drift,
        now: cx.desired.seen(cx.found()?.tree.clone(), tip),
        snapshot,
        point,
        merged,
        unattended: cx.desired.options.is_unattended(),
        follow_ups: cx.desired.follow_ups(),
    }))
}

/// The newer branch point, if a run has merged the base in or rebased onto it. Its changes are not the task's.
fn base_merged_by_run(cx: &Context) -> Result<Option<BranchPoint>> {
    let (Some(worktree), true) = (cx.state.placement.worktree(), cx.state.is_after_run()) else {
        return Ok(None);
    };
    let unfinished = files::read_text(&cx.workspace()?.git.git_dir.join("MERGE_HEAD"))?;
    let unfinished = unfinished.and_then(|heads| heads.lines().next().map(CommitId::from));
    let head = cx.found()?.head.as_ref().map(|head| head.commit.clone());
    let Some(theirs) = unfinished.or(head) else {
        return Ok(None);
    };
    if theirs == cx.state.seen.head || cx.git.history().commit_of(&theirs)?.is_none() {
        return Ok(None);
    }
    let point = merge::point_with(cx, &theirs)?;
    Ok((point.commit != worktree.point.commit).then_some(point))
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
    let (history, name) = (cx.git.history(), cx.refs().snapshots);
    let previous = match last {
        Some(last) => Some(last.commit.clone()),
        None => history.commit_of(&name)?,
    };
    let message = match cx.state.history.runs.last() {
        Some(run) => format!("After run {} ({})", run.number, run.phase),
        None => "Before the first run".to_owned(),
    };
    let parents: Vec<&CommitId> = previous.iter().chain(head).collect();
    let commit = history.private_commit(&found.tree, &parents, &message)?;
    history.set_ref(&name, &commit)?;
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
    let history = cx.git.history();
    history.delete_ref(&cx.refs().snapshots)?;
    let mut point = None;
    if let Placement::InPlace(in_place) = &cx.state.placement
        && history.commit_of(&in_place.point.commit)?.is_none()
    {
        let tree = match history.head()? {
            Some(head) if !cx.git.trees().has(&in_place.point.tree)? => cx.git.trees().of(&head)?,
            _ => in_place.point.tree.clone(),
        };
        point = Some(start::keep_as_start(cx, tree)?);
    }
    Ok(WorkspaceFact::SnapshotsReset { point })
}

fn save_spec_patch(cx: &Context) -> Result<()> {
    let worktree = cx.state.placement.worktree();
    let Some(seed) = worktree.and_then(|worktree| worktree.spec_seed.as_ref()) else {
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
    let patch = git.trees().diff(&["-p", "--binary"], &seed, &edited, &[])?;
    files::write(&cx.store.spec_patch_file(), patch)
}
