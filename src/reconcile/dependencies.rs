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
    let mut found = Vec::new();
    for name in &config.depends_on {
        let dir = project
            .written_task_dir(&name.value)
            .map_err(|error| Error {
                remedy: error.remedy,
                ..name.error(error.message)
            })?;
        found.push((dir, name.clone()));
    }
    for name in task.texts("children") {
        let dir = project.path("tasks").join(files::name(name.as_ref()));
        if dir.join("task.json").is_file() {
            let (value, place) = (name.to_owned(), task.place_of(name));
            found.push((dir, Text { value, place }));
        }
    }
    Ok(found)
}

/// The directories of `task`'s direct dependencies, once all that they lead to is seen to have no cycle.
pub fn resolve(
    project: &Project,
    layers: &Layers,
    task: &Task,
    config: &Config,
) -> Result<Vec<PathBuf>> {
    let own = direct(project, task, config)?;
    let mut links = HashMap::from([(task.name.clone(), own.clone())]);
    let mut unvisited: Vec<PathBuf> = own.iter().map(|(dir, _)| dir.clone()).collect();
    let links_of = |dir: &PathBuf| {
        let task = Task::load(project, dir)
            .ok()
            .filter(|task| !task.is_archived())?;
        direct(project, &task, &layers.resolve_files(Some(&task)).ok()?).ok()
    };
    while let Some(dir) = unvisited.pop() {
        links.entry(files::name(&dir)).or_insert_with(|| {
            // A dependency that cannot be read is its own problem; this task just waits for it.
            let found = links_of(&dir).unwrap_or_default();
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
