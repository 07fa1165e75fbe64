//! What other tasks have to do with this one: its dependencies, its parts and attempts, and its twins in other clones.

use std::collections::BTreeMap;

use crate::agent::Usage;
use crate::error::Result;
use crate::git::{CommitId, Git};
use crate::project::{Lifecycle, Project, Task};
use crate::reconcile::desired::{Desired, Venue};
use crate::reconcile::observed::{Child, Dependencies, Dependency, Elsewhere, LandedParts};
use crate::reconcile::state::State;
use crate::reconcile::store::TaskStore;
use crate::{files, trailers};

pub fn dependencies(project: &Project, git: &Git, desired: &Desired) -> Result<Dependencies> {
    if desired.dependencies.is_empty() {
        return Ok(Dependencies::default());
    }
    let base = desired.task.base_branch(git)?;
    let mut tips = git.branches().tips(&base)?;
    if let Some(newest) = git.branches().newest(tips.clone())? {
        tips.sort_by_key(|tip| *tip != newest);
    }
    let mut tasks = Vec::new();
    for dir in &desired.dependencies {
        let name = files::name(dir);
        let state = TaskStore::new(project, &name).load()?;
        // A task that cannot be read is its own problem, and this one waits for it.
        let task = Task::load(project, dir).ok();
        let lifecycle = task.as_ref().map(Task::lifecycle);
        let mut commit = state.delivery.commit_in_base().cloned();
        if commit.is_none()
            && lifecycle == Some(Lifecycle::Review)
            && let Some(recorded) = task.as_ref().and_then(|task| task.text("commit"))
        {
            commit = git.history().commit_of(recorded)?;
        }
        // It may have been merged from another clone.
        if commit.is_none()
            && let Some(task) = &task
            && is_shared(git, task, &tips)?
        {
            commit = commit_for(git, task, &tips, &[])?;
        }
        tasks.push(Dependency {
            name,
            is_marked_completed: lifecycle == Some(Lifecycle::Completed),
            is_discarded: state.discard.is_some() && !state.delivery.is_merged(),
            is_archived: task.is_some_and(|task| task.is_archived()),
            is_in_place: state.placement.is_in_place(),
            is_merged: state.delivery.is_merged(),
            has_converged: state.history.reported.has_converged,
            branch: state.placement.branch().cloned(),
            held_by: commit
                .map(|commit| git.branches().holding(&tips, &commit))
                .transpose()?,
        });
    }
    Ok(Dependencies { base, tips, tasks })
}

/// Whether `task.json` names a branch other than the one that the task's own name gives.
pub fn names_branch(desired: &Desired) -> bool {
    desired.task.branch() != Task::branch_for(&desired.task.name)
}

/// Another active task that has been started on the branch that this one names, or that the branch is named after.
pub fn branch_owner(project: &Project, desired: &Desired, state: &State) -> Result<Option<String>> {
    let is_in_place = desired.options.venue == Venue::InPlace || state.placement.is_in_place();
    let is_open = matches!(
        desired.task.lifecycle(),
        Lifecycle::Planning | Lifecycle::InProgress | Lifecycle::Review
    );
    if !names_branch(desired) || is_in_place || !is_open || desired.options.venue == Venue::Pod {
        return Ok(None);
    }
    let branch = desired.task.branch();
    for dir in project.task_dirs() {
        let name = files::name(&dir);
        if name == desired.task.name {
            continue;
        }
        // A task whose state cannot be read holds no other task up.
        let other = TaskStore::new(project, &name).peek();
        let is_owner = match other.placement.worktree() {
            Some(worktree) => worktree.branch == branch && !other.delivery.is_merged(),
            None => Task::branch_for(&name) == branch,
        };
        if is_owner {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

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
    let mut name = String::new();
    for letter in task.name.chars() {
        name.extend("\\.[]{}()*+?^$|".contains(letter).then_some('\\'));
        name.push(letter);
    }
    let mut args = vec![
        "rev-list".to_owned(),
        "--no-commit-header".to_owned(),
        "--format=%H %B%x00".to_owned(),
        "-E".to_owned(),
        format!("--grep=^Task: {name}\r?$"),
    ];
    // Names have no year, and an issue's task is made anew in each clone. A day's leeway covers time zones.
    if let Some(created) = task.text("createdAt")
        && let Ok(date) = created.parse().and_then(jiff::civil::Date::yesterday)
        && task.issue().is_none()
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
    let trees = git.trees();
    for tip in tips {
        if trees.object_at(&trees.of(tip)?, &task.path)?.is_some() {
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
    let name = format!("refs/remotes/{remote}/{}", desired.wanted_branch()?);
    let pushed = Vec::from_iter(git.history().commit_of(&name)?);
    Ok(commit_for(git, task, &pushed, &base)?.map(|_| Elsewhere::Open))
}

pub fn children(project: &Project, state: &State) -> Result<Vec<Child>> {
    let child = |(name, slug): &(String, String)| {
        let store = TaskStore::new(project, name);
        let task = store.task();
        let digest = task.as_ref().and_then(|task| task.meta("digest")?.as_str());
        Ok(Child {
            name: name.clone(),
            slug: slug.clone(),
            digest: digest.unwrap_or_default().to_owned(),
            is_archived: task.as_ref().is_some_and(Task::is_archived),
            is_running: store.is_locked(),
            has_mail: !store.inbox().is_empty(),
            state: store.load()?,
        })
    };
    state.family.made.iter().map(child).collect()
}

/// What all who descend from the task with `state` have used, apart from the task `except` itself.
pub fn usage_below(project: &Project, state: &State, except: &str) -> Usage {
    state.family.all().fold(Usage::default(), |total, name| {
        let child = TaskStore::new(project, name).peek();
        let own = (name != except).then(|| child.total_usage());
        total + own.unwrap_or_default() + usage_below(project, &child, except)
    })
}

pub fn usage_of_kin(project: &Project, task: &Task, state: &State) -> Result<Usage> {
    let Some(first) = task.owners().first().copied() else {
        return Ok(usage_below(project, state, ""));
    };
    let root = TaskStore::new(project, first).load()?;
    Ok(root.total_usage() + usage_below(project, &root, &task.name))
}

pub fn landed_parts(git: &Git, task: &Task, state: &State) -> Result<Option<LandedParts>> {
    let head = &state.seen.head;
    match git.branches().tip(&state.family.branch(&task.name))? {
        Some(tip) if !git.history().is_ancestor(&tip, head)? => Ok(Some(LandedParts {
            is_fast_forward: git.history().is_ancestor(head, &tip)?,
            tip,
        })),
        _ => Ok(None),
    }
}

pub fn sizes(git: &Git, children: &[Child]) -> Result<BTreeMap<CommitId, usize>> {
    let mut sizes = BTreeMap::new();
    for Child { state, .. } in children {
        if let Some((commit, (point, tree))) = state.delivery.commit().zip(state.change()) {
            let count = || {
                let table = git.trees().diff(&["--numstat", "-M"], point, tree, &[])?;
                let numbers = table.lines().flat_map(|row| row.split('\t').take(2));
                let numbers = numbers.filter_map(|number| number.parse::<usize>().ok());
                Ok(numbers.sum::<usize>())
            };
            let size = git.trees().once_for("size", [point, tree], count)?;
            sizes.insert(commit.clone(), size);
        }
    }
    Ok(sizes)
}
