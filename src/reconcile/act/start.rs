//! Chooses a new task's place: its branch, its branch point and the folder of its worktree. If `branch` or
//! `base_branch` in its `task.json` is changed later, the task follows that here.

use std::fmt::Display;
use std::path::Path;

use super::context::Context;
use super::{discard, worktree};
use crate::config::PhaseName;
use crate::error::{Error, Result};
use crate::git::{CommitId, Workspace};
use crate::lab::setup;
use crate::project::{Kinship, SPEC};
use crate::proof::Claims;
use crate::reconcile::action::Origin;
use crate::reconcile::desired::Venue;
use crate::reconcile::fact::WorkspaceFact;
use crate::reconcile::milestones;
use crate::reconcile::observe::open_workspace;
use crate::reconcile::state::{BranchPoint, InPlace, Placement, Stack, Worktree};
use crate::reconcile::store::TaskStore;
use crate::trailers::Record;

pub fn start(cx: &Context, origin: &Origin, adopted: &[PhaseName]) -> Result<WorkspaceFact> {
    let (placement, head) = match origin {
        Origin::InPlace => {
            let tree = Workspace::at_head(cx.git.clone(), &cx.project.runtime())?.fingerprint()?;
            let point = keep_as_start(cx, tree)?;
            let (top, head) = (cx.git.top.clone(), point.commit.clone());
            (Placement::InPlace(InPlace { top, point }), head)
        }
        _ => plan_worktree(cx, origin, !adopted.is_empty())?,
    };
    let point = placement.point().cloned().unwrap_or_default();
    let mut claims = Claims::default();
    if adopted.is_empty() {
        for key in cx.desired.follow_ups() {
            claims.since.insert(key, point.tree.clone());
        }
    } else {
        claims = Record::read(&cx.git, Some(&point.commit), Some(head.clone()))?.claims;
    }
    let mut shared_tests = None;
    if cx.desired.config.kinship == Some(Kinship::Attempt) {
        let owner = TaskStore::new(cx.project, cx.desired.task.name_in_commits()).load()?;
        shared_tests = owner.first_tests.zip(owner.history.snapshot);
        claims.add(owner.claims);
    }

    let names_delivery = ["commit", "pr_url"]
        .iter()
        .any(|key| cx.desired.task.text(key).is_some());
    let options = &cx.desired.options;
    if adopted.is_empty() && !options.no_push && options.venue != Venue::Pod {
        milestones::started(cx.project, &cx.desired.config, &cx.desired.task, cx.control);
    }
    Ok(WorkspaceFact::Started {
        placement: Box::new(placement),
        seen: cx.desired.seen(point.tree, head),
        adopted: adopted.to_vec(),
        spared: crate::reconcile::decide::spared_phases(cx.desired),
        names_delivery,
        claims,
        shared_tests,
    })
}

/// In place, a private commit of the starting tree stands in for the branch point.
pub fn keep_as_start(cx: &Context, tree: crate::git::TreeId) -> Result<BranchPoint> {
    let history = cx.git.history();
    let head = history.head()?;
    let commit =
        history.private_commit(&tree, head.as_ref().as_slice(), "The tree before the task")?;
    history.set_ref(&cx.refs().start, &commit)?;
    Ok(BranchPoint { commit, tree })
}

/// Returns the placement, and the tip of its branch.
fn plan_worktree(cx: &Context, origin: &Origin, is_adopted: bool) -> Result<(Placement, CommitId)> {
    let task = &cx.desired.task;
    let git = &cx.git;
    let branch = branch_for_task(cx, is_adopted)?;
    let mut base = task.base_branch(git)?;
    check_names(cx, &branch, &base)?;
    // A Mac would keep both branches in one file, here or in a colleague's clone.
    if let Some(other) = git.branches().look_alike(&branch)? {
        let problem = format!(
            "its branch `{branch}` differs from `{other}` only in letter case or Unicode form"
        );
        return Err(mistake_in(cx, "branch", problem).remedy("set `branch` to another name"));
    }
    let mut point = tip_of_base(cx, &base)?;
    let mut stacked_on = None;
    match origin {
        Origin::Tip(tip) => point = tip.clone(),
        Origin::Stacked { task, branch } => {
            point = tip_of_base(cx, branch)?;
            stacked_on = Some(Stack {
                task: task.clone(),
                base,
            });
            base = branch.clone();
        }
        Origin::Base | Origin::InPlace => {}
    }
    let mut existing = existing_tip(cx, &branch, is_adopted)?;
    if let (None, Some(theirs)) = (&existing, task.taken_over()) {
        let problem = "the commit that it takes over is not here";
        let missing = || mistake_in(cx, "from_commit", problem).remedy("fetch it");
        existing = Some(git.history().commit_of(theirs)?.ok_or_else(missing)?);
    }
    if let Some(tip) = &existing {
        point = git.history().merge_base(&point, tip)?.unwrap_or(point);
    }
    let tree = git.trees().of(&point)?;
    let mut local = setup::local_paths(git, &cx.desired.config.worktree, &tree)?;
    // A project with no specs at all gets its first ones in a commit.
    let (root, index) = (&cx.project.root, format!("{}{SPEC}/index.md", git.prefix));
    if git.trees().object_at(&tree, SPEC)?.is_none()
        && (root.join(SPEC).exists()
            || root.join(".trellis").is_symlink()
            || git.query(&["check-ignore", "-q", "--", &index])?.is_some())
    {
        local.push(SPEC.to_owned());
    }
    let (top, stage) = worktree::find_room(cx, &branch, task.text("worktree_path").map(Path::new))?;
    let head = existing.unwrap_or_else(|| point.clone());
    let point = BranchPoint {
        commit: point,
        tree,
    };
    let worktree = Worktree {
        top,
        branch,
        base,
        point,
        local,
        stage,
        stacked_on,
        ..Worktree::default()
    };
    Ok((Placement::Worktree(Box::new(worktree)), head))
}

/// A template may give two tasks one name, and a new task must not start on another's work.
fn branch_for_task(cx: &Context, is_adopted: bool) -> Result<String> {
    let task = &cx.desired.task;
    let name = cx.desired.wanted_branch()?;
    if name == task.branch() {
        return Ok(name);
    }
    if !cx.git.branches().is_name(&name)? {
        let error = Error::input(format!(
            "the template `branch` gives `{name}`, which is not a valid branch name"
        ));
        return Err(error.remedy("use {{ slug }} or {{ task }} in it, which always are"));
    }
    if is_adopted || cx.git.branches().tips(&name)?.is_empty() {
        return Ok(name);
    }
    discard::unused_branch(cx, &name)
}

/// An error at the line of `key` in `task.json`.
fn mistake_in(cx: &Context, key: &str, problem: impl Display) -> Error {
    Error::at(&cx.desired.task.place_of(key), problem)
}

fn check_names(cx: &Context, branch: &str, base: &str) -> Result<()> {
    for (key, name) in [("base_branch", base), ("branch", branch)] {
        if !cx.git.branches().is_name(name)? {
            let problem = format!("`{name}` is not a valid branch name");
            return Err(mistake_in(cx, key, problem).remedy("rename it"));
        }
    }
    if branch == base || branch == cx.git.branches().default()? {
        let problem = format!("a task cannot have `{branch}` as its own branch");
        let error = mistake_in(cx, "branch", problem);
        return Err(error.remedy("set `branch` to null or to a new name, or use --in-place"));
    }
    Ok(())
}

fn tip_of_base(cx: &Context, base: &str) -> Result<CommitId> {
    if let Some(tip) = cx.git.branches().base_tip(base)? {
        return Ok(tip);
    }
    if cx.git.run(&["rev-list", "-n1", "--branches"])?.is_empty() {
        let error = Error::environment("the repository has no commits yet");
        return Err(error.remedy("make a first commit, or use --in-place"));
    }
    let problem = format!("the base branch `{base}` does not exist");
    let remedy =
        "fetch it, or set `base_branch` to the branch that this task should be merged into";
    Err(mistake_in(cx, "base_branch", problem).remedy(remedy))
}

/// The branch's tip, here or on the remote. A task that is adopted has one, if only as the commit in `task.json`.
fn existing_tip(cx: &Context, branch: &str, is_adopted: bool) -> Result<Option<CommitId>> {
    let tip = cx.git.branches().tips(branch)?.into_iter().next();
    if tip.is_some() || !is_adopted {
        return Ok(tip);
    }
    if let Some(recorded) = cx.desired.task.text("commit")
        && let Some(commit) = cx.git.history().commit_of(recorded)?
    {
        return Ok(Some(commit));
    }
    Err(Error::environment(format!(
        "the task is in review, but its branch `{branch}` is not here"
    ))
    .remedy(
        "fetch the branch; or set `status` to `in_progress` in task.json to implement it again",
    ))
}

pub fn rename_branch(cx: &Context, name: &str) -> Result<WorkspaceFact> {
    let worktree = cx.worktree()?;
    let old = &worktree.branch;
    check_names(cx, name, worktree.final_base())?;
    if cx.git.branches().tip(name)?.is_some() {
        // The user may have renamed it with git already.
        let current = match open_workspace(cx.project, &cx.git, &cx.state.placement)? {
            Some(workspace) => workspace.git.branches().current()?,
            None => None,
        };
        if current.as_deref() != Some(name) {
            let message = format!("the task's work is on `{old}`, and `{name}` is another branch");
            let remedy = format!("set `branch` back to `{old}`, or to a name that no branch has");
            return Err(mistake_in(cx, "branch", message).remedy(remedy));
        }
    } else if cx.git.branches().tip(old)?.is_some() {
        cx.git.run(&["branch", "-m", "--", old, name])?;
    }
    cx.control.note(format!("the task's branch is now {name}"));
    if cx.state.delivery.last_pushed().is_some() {
        cx.control.warn(format!(
            "{old} stays on the remote, with its pull request if it has one"
        ));
    }
    Ok(WorkspaceFact::BranchRenamed(name.to_owned()))
}

pub fn change_base(cx: &Context, name: &str) -> Result<WorkspaceFact> {
    let worktree = cx.worktree()?;
    check_names(cx, &worktree.branch, name)?;
    let tip = tip_of_base(cx, name)?;
    cx.control.note(format!("the task's base is now {name}"));
    if worktree.stacked_on.is_none() {
        if !cx.git.history().is_ancestor(&worktree.point.commit, &tip)? {
            let old = &worktree.base;
            cx.control.warn(format!(
                "{name} lacks commits of {old} that the task's branch has, and would get them"
            ));
        }
        if let Some((pull_request, forge)) = cx.pull_request()? {
            forge.retarget(pull_request.number, name)?;
        }
    }
    Ok(WorkspaceFact::BaseChanged(name.to_owned()))
}
