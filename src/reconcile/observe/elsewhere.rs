//! What other clones have done for a task, going by the trailers of the commits that have been fetched.

use crate::error::Result;
use crate::git::{CommitId, Git};
use crate::project::{Lifecycle, Task};
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::Elsewhere;
use crate::trailers;

/// The latest commit for `task` in the history of `tips`, leaving out that of `not`.
pub fn commit_for(
    git: &Git,
    task: &Task,
    tips: &[CommitId],
    not: &[CommitId],
) -> Result<Option<CommitId>> {
    if tips.is_empty() {
        return Ok(None);
    }
    let special = |c: char| "\\.[]{}()*+?^$|".contains(c);
    let name: String = task
        .name
        .chars()
        .flat_map(|c| special(c).then_some('\\').into_iter().chain([c]))
        .collect();
    let mut args = vec![
        "rev-list".to_owned(),
        "--no-commit-header".to_owned(),
        "--format=%H %B%x00".to_owned(),
        "-E".to_owned(),
        format!("--grep=^Task: {name}\r?$"),
    ];
    // Names have no year, and an issue's task is made anew in each clone. A day's leeway covers time zones.
    let created = task
        .text("createdAt")
        .and_then(|date| date.parse::<jiff::civil::Date>().ok());
    if let Some(date) = created
        .and_then(|date| date.yesterday().ok())
        .filter(|_| task.issue().is_none())
    {
        args.push(format!("--since={date}T00:00:00"));
    }
    args.extend(tips.iter().map(CommitId::to_string));
    args.extend(not.iter().map(|commit| format!("^{commit}")));
    let log = git.run(&args)?;
    let mut commits = log
        .split('\0')
        .filter_map(|commit| commit.trim_start().split_once(' '));
    let own = commits.find(|(_, message)| trailers::names_task(message, &task.name));
    Ok(own.map(|(id, _)| id.into()))
}

/// Whether other clones have this very task. One that was only made here may have the name of somebody else's.
pub fn is_shared(git: &Git, task: &Task, tips: &[CommitId]) -> Result<bool> {
    if task.issue().is_some() || task.lifecycle() == Lifecycle::Review {
        return Ok(true);
    }
    for tip in tips {
        if git
            .trees()
            .object_at(&git.trees().of(tip)?, &task.path)?
            .is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn look(git: &Git, desired: &Desired) -> Result<Option<Elsewhere>> {
    let task = &desired.task;
    let base = git.branches().tips(&task.base_branch(git)?)?;
    if !is_shared(git, task, &base)? {
        return Ok(None);
    }
    if commit_for(git, task, &base, &[])?.is_some() {
        return Ok(Some(Elsewhere::Merged));
    }
    let Some(remote) = git.remotes().chosen()? else {
        return Ok(None);
    };
    let pushed = git.history().commit_of(&format!(
        "refs/remotes/{remote}/{}",
        desired.wanted_branch()?
    ))?;
    let pushed = Vec::from_iter(pushed);
    Ok(commit_for(git, task, &pushed, &base)?.map(|_| Elsewhere::Open))
}
