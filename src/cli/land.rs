//! `trellis land`

use super::progress::Progress;
use super::{Global, open_project, output};
use crate::config::Layers;
use crate::error::Result;
use crate::reconcile::landing::{Landed, Lander};
use crate::reconcile::{Options, TaskStore};
use crate::{files, text};

#[derive(clap::Args)]
pub struct Args {
    /// The tasks to land [default: the current task]
    #[arg(value_name = "TASK")]
    tasks: Vec<String>,
    /// Land every task that has converged
    #[arg(long, conflicts_with = "tasks")]
    all: bool,
    /// The agent for a task that has to be repaired first
    #[arg(long)]
    agent: Option<String>,
    /// Move only the local base, and leave the remote alone
    #[arg(long)]
    no_push: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let layers = Layers::load(&project)?.with_agent(args.agent.as_deref());
    let mut dirs = args
        .tasks
        .iter()
        .map(|name| project.task_dir(name))
        .collect::<Result<Vec<_>>>()?;
    if args.all {
        dirs = project.task_dirs();
        dirs.retain(|dir| TaskStore::new(&project, &files::name(dir)).has_unmerged_result());
    } else if dirs.is_empty() {
        dirs.push(project.default_task_dir()?);
    }
    let progress = Progress::start(global)?;
    let lander = Lander {
        project: &project,
        layers: &layers,
        options: &Options {
            no_push: args.no_push,
            ..Options::default()
        },
        control: &progress.control,
    };
    let results = lander.land(&dirs)?;
    drop(progress);
    if global.json {
        output::json(&results);
    } else if results.is_empty() {
        output::line("No task has converged.");
    } else {
        results.iter().for_each(print);
    }
    Ok(results.iter().map(Landed::exit_code).max().unwrap_or(0))
}

fn print(result: &Landed) {
    let status = &result.status;
    if result.landed {
        output::line(format!("Landed: {}, {}", status.task, status.message));
        if let Some(commit) = &status.commit
            && result.runs_while_landing > 0
        {
            output::line(format!(
                "  an agent changed it on the way, in {}; see: git show --remerge-diff {}",
                text::count(result.runs_while_landing as usize, "run"),
                commit.short()
            ));
        }
        return;
    }
    let why = result.obstacle.as_deref().unwrap_or("it failed");
    output::line(format!("Not landed: {}: {why}", status.task));
    output::line(text::indent(
        &format!("{}: {}", status.headline(), status.message),
        "  ",
    ));
}
