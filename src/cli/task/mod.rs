//! `trellis task`

mod create;
mod edit;
mod lifecycle;
mod list;

use serde_json::json;

use super::{Global, TaskArg, open_project, output};
use crate::error::Result;
use crate::project::{Project, Task};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a task and print its path
    Create(create::Args),
    /// Mark tasks as in progress, and make the last the current one
    Start {
        #[arg(required = true, value_name = "TASK")]
        tasks: Vec<String>,
    },
    /// Leave the current task
    Finish,
    /// Print the current task's path; exit 1 if there is none
    Current {
        /// Also say how it was found
        #[arg(long)]
        source: bool,
    },
    /// List the tasks
    List(list::Args),
    /// Complete a task and move it into the archive
    Archive { task: String },
    /// Add a file or directory to one of a task's manifests
    AddContext(edit::AddArgs),
    /// Show a task's manifests
    ListContext(TaskArg),
    /// Set a field of task.json, such as branch, base-branch, scope, status or meta.KEY
    Set {
        task: String,
        key: String,
        value: String,
    },
    /// Make one task the child of another
    Link { parent: String, child: String },
    /// Undo `link`
    Unlink { parent: String, child: String },
}

pub fn run(global: &Global, command: Command) -> Result<u8> {
    let relink = |parent: &str, child: &str, change: fn(&Project, &Task, &Task) -> Result<()>| {
        let project = open_project()?;
        let child = project.task(child)?;
        change(&project, &project.task(parent)?, &child)?;
        Ok(report(global, &child))
    };
    match command {
        Command::Create(args) => create::run(global, args),
        Command::Start { tasks } => lifecycle::start(global, &tasks),
        Command::Finish => lifecycle::finish(global),
        Command::Current { source } => lifecycle::current(global, source),
        Command::List(args) => list::run(global, args),
        Command::Archive { task } => lifecycle::archive(global, &task),
        Command::AddContext(args) => edit::add(global, args),
        Command::ListContext(task) => edit::list(global, &task),
        Command::Set { task, key, value } => edit::set(global, &task, &key, &value),
        Command::Link { parent, child } => relink(&parent, &child, Project::link),
        Command::Unlink { parent, child } => relink(&parent, &child, Project::unlink),
    }
}

/// Prints the path of the task that a command acted on.
fn report(global: &Global, task: &Task) -> u8 {
    if global.json {
        output::json(&facts(task))
    } else {
        output::line(&task.path)
    }
    0
}

fn facts(task: &Task) -> serde_json::Value {
    json!({"task": task.name, "path": task.path, "status": task.status()})
}
