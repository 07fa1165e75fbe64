//! Follows a change to `branch` or `base_branch` in the `task.json` of a task that has started.

use super::context::Context;
use super::start;
use crate::error::{Error, Result};
use crate::reconcile::fact::WorkspaceFact;
use crate::reconcile::observe::open_workspace;

pub fn rename_branch(cx: &Context, name: &str) -> Result<WorkspaceFact> {
    let worktree = cx.worktree()?;
    let old = &worktree.branch;
    start::check_names(cx, name, worktree.final_base())?;
    if cx.git.branches().tip(name)?.is_some() {
        // The user may have renamed it with git already.
        let workspace = open_workspace(cx.project, &cx.git, &cx.state.placement)?;
        let current = workspace
            .map(|workspace| workspace.git.branches().current())
            .transpose()?
            .flatten();
        if current.as_deref() != Some(name) {
            let message = format!("the task's work is on `{old}`, and `{name}` is another branch");
            return Err(
                Error::at(&cx.desired.task.place_of("branch"), message).remedy(format!(
                    "set `branch` back to `{old}`, or to a name that no branch has"
                )),
            );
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
    start::check_names(cx, &worktree.branch, name)?;
    let tip = start::tip_of_base(cx, name)?;
    cx.control.note(format!("the task's base is now {name}"));
    if worktree.stacked_on.is_none() {
        if !cx.git.history().is_ancestor(&worktree.point.commit, &tip)? {
            let old = &worktree.base;
            cx.control.warn(format!(
                "{name} lacks commits of {old} that the task's branch has, and would get them"
            ));
        }
        retarget_pull_request(cx, name)?;
    }
    Ok(WorkspaceFact::BaseChanged(name.to_owned()))
}

pub fn retarget_pull_request(cx: &Context, base: &str) -> Result<()> {
    if let Some(pull_request) = &cx.state.delivery.pull_request
        && let Some(remote) = cx.git.remotes().chosen()?
        && let Some(forge) = cx.forge(&remote)?
    {
        forge.retarget(pull_request.number, base)?;
    }
    Ok(())
}
