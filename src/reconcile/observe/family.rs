//! How a task's parts and attempts stand, going by their own states.

use std::collections::BTreeMap;

use crate::agent::Usage;
use crate::error::Result;
use crate::git::{CommitId, Git};
use crate::project::{Project, Task};
use crate::reconcile::observed::{Child, LandedParts};
use crate::reconcile::state::State;
use crate::reconcile::store::TaskStore;

pub fn children(project: &Project, state: &State) -> Result<Vec<Child>> {
    let child = |(name, slug): &(String, String)| {
        let store = TaskStore::new(project, name);
        let task = project
            .task_named(name)
            .and_then(|dir| Task::load(project, &dir).ok());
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
        let child = TaskStore::new(project, name).load().unwrap_or_default();
        let own = if name == except {
            Usage::default()
        } else {
            child.total_usage()
        };
        total + own + usage_below(project, &child, except)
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
                Ok(numbers
                    .filter_map(|it| it.parse::<usize>().ok())
                    .sum::<usize>())
            };
            sizes.insert(
                commit.clone(),
                git.trees().once_for("size", [point, tree], count)?,
            );
        }
    }
    Ok(sizes)
}
