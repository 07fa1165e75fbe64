//! `trellis graph`: draws the phases, dependencies, parts and attempts, as text, Mermaid or DOT.

use serde::Serialize;

use super::{Global, open_project, output, summary};
use crate::config::{Config, Layers, Work};
use crate::error::Result;
use crate::project::{Lifecycle, Project, Task};
use crate::reconcile::{Entrant, PartStatus, TaskStore, dependencies, inspect};
use crate::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// Draw this task's graph, with its progress [default: the project's]
    task: Option<String>,
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Mermaid,
    Dot,
}

#[derive(Serialize)]
struct Node {
    name: String,
    detail: String,
    needs: Vec<String>,
    done: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let layers = Layers::load(&project)?;
    let task = args.task.map(|name| project.task(&name)).transpose()?;
    let state = task
        .as_ref()
        .map(|task| TaskStore::new(&project, &task.name).load())
        .transpose()?
        .unwrap_or_default();
    let phases = phases(&layers.resolve(task.as_ref())?, |name| state.is_done(name));
    let status = task
        .as_ref()
        .map(|task| inspect(&project, &layers, &task.dir))
        .unwrap_or_default();
    let part = |part: &PartStatus| Node {
        name: part.slug.clone(),
        detail: format!(
            "{}; criteria {:?}; {}",
            part.title, part.criteria, part.message
        ),
        needs: part.needs.clone(),
        done: part.landed,
    };
    let attempt = |entrant: &Entrant| Node {
        name: entrant.agent.clone(),
        detail: entrant.why.clone(),
        needs: Vec::new(),
        done: entrant.chosen,
    };
    let groups = [
        ("phases", phases),
        ("tasks", tasks(&project, &layers, task.as_ref())),
        ("parts", status.parts.iter().map(part).collect()),
        ("attempts", status.race.iter().map(attempt).collect()),
    ];
    match args.format {
        _ if global.json => output::json(&indexmap::IndexMap::from(groups)),
        Format::Text => {
            for (kind, nodes) in &groups {
                text(kind, nodes);
            }
        }
        Format::Mermaid => output::line(mermaid(&groups)),
        Format::Dot => output::line(dot(&groups)),
    }
    Ok(0)
}

fn phases(config: &Config, is_done: impl Fn(&str) -> bool) -> Vec<Node> {
    let node = |phase: &crate::config::Phase| Node {
        name: phase.name.to_string(),
        detail: match &phase.work {
            Work::Agent(role) if phase.until_verified => {
                format!("{} by {}, until verified", role.name(), phase.agent)
            }
            Work::Agent(role) => format!("{} by {}", role.name(), phase.agent),
            Work::Run(command) => format!("run {}", one_line(command, 60)),
            Work::Deliver => "deliver".to_owned(),
        },
        needs: phase.needs.clone(),
        done: is_done(&phase.name),
    };
    config.phases.iter().map(node).collect()
}

/// The tasks that depend on another or are depended on: all of them, or those that `from` leads to.
fn tasks(project: &Project, layers: &Layers, from: Option<&Task>) -> Vec<Node> {
    let mut unvisited = from.map_or_else(|| project.task_dirs(), |task| vec![task.dir.clone()]);
    let mut nodes = std::collections::BTreeMap::new();
    while let Some(dir) = unvisited.pop() {
        let Some(task) = Task::load(project, &dir)
            .ok()
            .filter(|task| !nodes.contains_key(&task.name))
        else {
            continue;
        };
        let links = layers
            .resolve_files(Some(&task))
            .and_then(|config| dependencies::direct(project, &task, &config))
            .unwrap_or_default();
        let needs = links
            .iter()
            .map(|(dir, _)| crate::files::name(dir))
            .collect();
        unvisited.extend(links.into_iter().map(|(dir, _)| dir));
        let node = Node {
            name: task.name.clone(),
            detail: task.status(),
            needs,
            done: task.lifecycle() == Lifecycle::Completed,
        };
        nodes.insert(task.name, node);
    }
    let needed: std::collections::HashSet<String> =
        nodes.values().flat_map(|node| node.needs.clone()).collect();
    nodes
        .into_values()
        .filter(|node| !node.needs.is_empty() || needed.contains(&node.name))
        .collect()
}

fn text(kind: &str, nodes: &[Node]) {
    let row = |node: &Node| {
        let name = output::boxed(node.done, &one_line(&node.name, 200));
        let needs = summary::listed("<-", &node.needs);
        vec![name, one_line(&needs, 200), one_line(&node.detail, 200)]
    };
    output::section(kind, "  ", nodes.iter().map(row));
}

/// A line for each node and then for each edge. `node` is given an id and a label, and `edge` two ids.
fn statements(
    groups: &[(&str, Vec<Node>)],
    node: impl Fn(&str, &str) -> String,
    edge: impl Fn(&str, &str) -> String,
) -> String {
    let mut lines = Vec::new();
    for (kind, nodes) in groups {
        let id = |index: usize| format!("{kind}{index}");
        for (index, Node { name, done, .. }) in nodes.iter().enumerate() {
            let label = one_line(name, 200) + if *done { " ✓" } else { "" };
            lines.push(node(&id(index), &label));
        }
        let index_of = |name: &String| nodes.iter().position(|node| node.name == *name);
        for (to, Node { needs, .. }) in nodes.iter().enumerate() {
            for from in needs.iter().filter_map(index_of) {
                lines.push(edge(&id(from), &id(to)));
            }
        }
    }
    lines.iter().map(|line| format!("\n  {line}")).collect()
}

fn mermaid(groups: &[(&str, Vec<Node>)]) -> String {
    let escape = |c: char| {
        if "\"#<>&`".contains(c) {
            format!("#{};", u32::from(c))
        } else {
            c.to_string()
        }
    };
    let body = statements(
        groups,
        |id, label| format!("{id}[\"{}\"]", String::from_iter(label.chars().map(escape))),
        |from, to| format!("{from} --> {to}"),
    );
    format!("flowchart LR{body}")
}

fn dot(groups: &[(&str, Vec<Node>)]) -> String {
    let body = statements(
        groups,
        |id, label| format!("{id} [label={}];", serde_json::Value::from(label)),
        |from, to| format!("{from} -> {to};"),
    );
    format!("digraph trellis {{\n  rankdir=LR;{body}\n}}")
}
