//! Never two agents in one workspace, whatever becomes of the task's folder or of `.trellis/.runtime`.
//!
//! The lock beside the state is lost with `git clean`, and left behind when the task is renamed. So these are taken
//! too, in git's own directory: one for the task's name, and one for its branch or, in place, for the checkout.

use std::fs::File;

use super::state::State;
use crate::error::Result;
use crate::files;
use crate::git::Git;
use crate::outcome::{Outcome, Reason};
use crate::project::Task;

pub fn task_is_held() -> Outcome {
    Outcome::new(Reason::Locked, "another trellis is working on this task")
}

/// The locks, or why they cannot be had.
pub fn take(
    git: &Git,
    task: &Task,
    state: &State,
    in_place: bool,
) -> Result<Result<Vec<File>, Outcome>> {
    let mut wanted = vec![(format!("task {}", task.dir.display()), task_is_held())];
    let mut want = |name, why| wanted.push((name, Outcome::new(Reason::Locked, why)));
    if in_place {
        let why = "another task is being worked on in this checkout";
        want(format!("checkout {}", git.top.display()), why.to_owned());
    } else {
        let mut branches = vec![task.branch()];
        branches.extend(state.placement.branch().cloned());
        branches.dedup();
        for branch in branches {
            let why = format!("another trellis is working on the branch `{branch}`");
            want(branch_lock(&branch), why);
        }
    }
    let mut locks = Vec::new();
    for (name, outcome) in wanted {
        match files::try_lock(&git.lock_file(&name))? {
            Some(lock) => locks.push(lock),
            None => return Ok(Err(outcome)),
        }
    }
    Ok(Ok(locks))
}

pub fn branch_lock(branch: &str) -> String {
    format!("branch {branch}")
}

/// Removes the lock files that git leaves when it is killed. Only this task's own can be known to be stale.
pub fn clear_stale(git: &Git, task: &str, state: &State) -> Result<()> {
    let private = super::act::private_refs(task);
    let mut refs = vec![private.start, private.snapshots];
    if let Some(worktree) = state.placement.worktree() {
        refs.push(format!("refs/heads/{}", worktree.branch));
        if let Some(linked) = git.worktrees().open(&worktree.top)? {
            linked.worktrees().clear_stale_locks()?;
        }
    }
    refs.iter()
        .try_for_each(|name| files::remove(&git.common_dir.join(format!("{name}.lock"))))
}
