//! Which tasks a task waits for, and where it may start from once they are done.

use std::collections::HashMap;
use std::path::PathBuf;

use petgraph::graph::DiGraph;

use super::desired::Desired;
use super::store::Store;
use crate::config::{Config, Layers, Text, refuse_cycles};
use crate::error::{Error, Result};
use crate::files;
use crate::git::Git;
use crate::project::{Lifecycle, Project, Task};

/// What its dependencies mean for a task that has not started.
#[derive(Debug, Clone, Default)]
pub enum Start {
    #[default]
    Free,
    /// From this tip of the base, which holds them all.
    From(String),
    /// On the branch of this task, which has converged.
    Stacked {
        task: String,
        branch: String,
    },
    Waits(String),
}

/// The tasks that `task` names, and its active children, each with the line that says so.
pub fn direct(project: &Project, task: &Task, config: &Config) -> Result<Vec<(PathBuf, Text)>> {
    let find = |name: &Text| {
        project.task_dir(&name.value).map_err(|error| Error {
            remedy: error.remedy,
            ..name.error(error.message)
        })
    };
    let named = config
        .depends_on
        .iter()
        .map(|name| Ok((find(name)?, name.clone())));
    let children = task
        .texts("children")
        .into_iter()
        .map(|name| (project.path("tasks").join(files::name(name.as_ref())), name));
    let active = children.filter(|(dir, _)| dir.join("task.json").is_file());
    named
        .chain(active.map(|(dir, name)| {
            Ok((
                dir,
                Text {
                    value: name.to_owned(),
                    place: task.place_of(name),
                },
            ))
        }))
        .collect()
}

/// The directories of `task`'s direct dependencies, once all that they lead to is seen to have no cycle.
pub fn resolve(
    project: &Project,
    layers: &Layers,
    task: &Task,
    config: &Config,
) -> Result<Vec<PathBuf>> {
    let own = direct(project, task, config)?;
    let mut links: HashMap<String, Vec<(PathBuf, Text)>> =
        HashMap::from([(task.name.clone(), own.clone())]);
    let mut unvisited: Vec<PathBuf> = own.iter().map(|(dir, _)| dir.clone()).collect();
    while let Some(dir) = unvisited.pop() {
        links.entry(files::name(&dir)).or_insert_with(|| {
            // A dependency that cannot be read is its own problem; this task just waits for it.
            let task = Task::load(project, &dir)
                .ok()
                .filter(|task| !task.is_archived());
            let found = task
                .and_then(|task| {
                    direct(project, &task, &layers.resolve_files(Some(&task)).ok()?).ok()
                })
                .unwrap_or_default();
            unvisited.extend(found.iter().map(|(dir, _)| dir.clone()));
            found
        });
    }
    let mut graph = DiGraph::new();
    let mut names: Vec<&str> = links.keys().map(String::as_str).collect();
    names.sort_by_key(|name| (*name != task.name, *name));
    let nodes: HashMap<&str, _> = names
        .iter()
        .map(|name| (*name, graph.add_node(*name)))
        .collect();
    for name in names {
        links[name].iter().for_each(|(dir, line)| {
            _ = graph.add_edge(nodes[name], nodes[files::name(dir).as_str()], line)
        });
    }
    refuse_cycles("task", &graph)?;
    Ok(own.into_iter().map(|(dir, _)| dir).collect())
}

pub fn start(project: &Project, git: &Git, desired: &Desired) -> Result<Start> {
    let base = desired.task.base_branch(git);
    let mut tips: Vec<String> = git
        .base_tip(&base)
        .into_iter()
        .chain(git.base_tips(&base))
        .collect();
    tips.dedup();
    for dir in &desired.dependencies {
        let name = files::name(dir);
        let state = Store::new(project, &name).load()?;
        let task = Task::load(project, dir).ok();
        // In place, an agent could have written that status.
        let is_closed = task.as_ref().is_some_and(|task| {
            task.lifecycle() == Lifecycle::Completed && (task.is_archived() || !state.is_in_place())
        });
        let has_converged = state
            .conditions
            .iter()
            .any(|condition| condition.kind == "Ready" && condition.status == "True");
        let recorded = || {
            git.commit_of(
                task.as_ref()
                    .filter(|task| task.lifecycle() == Lifecycle::Review)?
                    .text("commit")?,
            )
        };
        let Some(commit) = state
            .landed
            .clone()
            .or(state.delivered.clone())
            .or_else(recorded)
            .filter(|_| state.merged || !is_closed)
        else {
            if is_closed || state.merged {
                continue;
            }
            return Ok(Start::Waits(format!("{name} is not merged yet")));
        };
        tips.retain(|tip| git.holds(tip, &commit));
        match state.site.and_then(|site| site.branch) {
            _ if !tips.is_empty() => {}
            _ if state.merged => {
                return Ok(Start::Waits(format!(
                    "{name} is merged, but {base} does not hold it here yet"
                )));
            }
            Some(branch)
                if desired.config.stack && has_converged && desired.dependencies.len() == 1 =>
            {
                return Ok(Start::Stacked { task: name, branch });
            }
            _ => return Ok(Start::Waits(format!("{name} is not merged yet"))),
        }
    }
    Ok(tips.into_iter().next().map_or(Start::Free, Start::From))
}
