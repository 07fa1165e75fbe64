//! Which tasks a task depends on. What that means for its start is in `decide`.

use std::collections::HashMap;
use std::path::PathBuf;

use petgraph::graph::DiGraph;

use crate::config::{Config, Layers, Text, refuse_cycles};
use crate::error::{Error, Result};
use crate::files;
use crate::project::{Project, Task};

/// The tasks that `task` names, and its active children, each with the line that says so.
pub fn direct(project: &Project, task: &Task, config: &Config) -> Result<Vec<(PathBuf, Text)>> {
    let find = |name: &Text| {
        project
            .written_task_dir(&name.value)
            .map_err(|error| Error {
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
        for (dir, line) in &links[name] {
            graph.add_edge(nodes[name], nodes[files::name(dir).as_str()], line);
        }
    }
    refuse_cycles("task", &graph)?;
    Ok(own.into_iter().map(|(dir, _)| dir).collect())
}
