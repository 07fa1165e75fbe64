//! `trellis land`: asks about what is not proven, puts the tasks on their base, and says how that went.

use super::progress::Progress;
use super::{Global, open_project, output, summary};
use crate::config::Layers;
use crate::error::Result;
use crate::git::Git;
use crate::reconcile::landing::{Landed, Lander};
use crate::reconcile::{Options, TaskState, inspect};
use crate::report::Standing;
use crate::text;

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
    /// Do not ask about what is not proven
    #[arg(long, short)]
    yes: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let layers = Layers::load(&project)?.with_agent(args.agent.as_deref());
    let mut dirs = args
        .tasks
        .iter()
        .map(|name| project.task_dir(name))
        .collect::<Result<Vec<_>>>()?;
    let progress = Progress::start(global)?;
    let ask = |task: &str, repair: &str| {
        progress.pausing(|| {
            output::note(format!("\nAn agent had to repair {task}:\n\n{repair}\n"));
            output::ask("Land it with this repair?")
        })
    };
    let has_terminal = output::can_ask() && !global.json;
    let control = progress.control.clone();
    let lander = Lander {
        project: &project,
        layers: &layers,
        options: &Options {
            no_push: args.no_push,
            ..Options::default()
        },
        control: &control,
        ask: has_terminal.then_some(&ask),
    };
    if args.all {
        dirs = lander.all();
    } else if dirs.is_empty() {
        dirs.push(project.default_task_dir()?);
    }
    let asked = dirs.len();
    dirs.retain(|dir| {
        let status = inspect(&project, &layers, dir);
        summary::unproven(&status).is_none_or(|list| {
            progress.pausing(|| {
                output::note(format!("{}\n{}", status.task, text::indent(&list, "  ")));
                args.yes || !has_terminal || output::ask("Land it all the same?")
            })
        })
    });
    let declined = if dirs.len() < asked {
        TaskState::Waiting.exit_code()
    } else {
        0
    };
    if dirs.is_empty() && declined > 0 {
        return Ok(declined);
    }
    let results = lander.land(&dirs)?;
    progress.pausing(|| show(global, &results, has_terminal));
    lander.end(&results)?;
    if !global.json && results.iter().any(|result| result.landed) {
        progress.pausing(|| say_what_to_commit(&project));
    }
    Ok(results
        .iter()
        .map(Landed::exit_code)
        .fold(declined, u8::max))
}

fn show(global: &Global, results: &[Landed], has_asked: bool) {
    if global.json {
        output::json(&results);
    } else if results.is_empty() {
        output::line("No task has converged.");
    } else {
        results.iter().for_each(|result| print(result, has_asked));
    }
}

fn print(result: &Landed, has_asked: bool) {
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
    let standing = format!("{}: {}", Standing::of(status).label, status.message);
    output::line(text::indent(&standing, "  "));
    if let Some(repair) = result.repair.as_ref().filter(|_| !has_asked) {
        output::line(format!("\n{}\n", text::indent(repair, "  ")));
    }
}

fn say_what_to_commit(project: &crate::project::Project) {
    let git = Git::unchecked(&project.root);
    let has_changed = |path: &&str| {
        git.run(&["status", "--porcelain", "--", path])
            .is_ok_and(|changes| !changes.is_empty())
    };
    let records = [".trellis/tasks", ".trellis/workspace"];
    let records = Vec::from_iter(records.into_iter().filter(has_changed)).join(" ");
    if !records.is_empty() {
        output::line(format!(
            "To keep the requirement and the journal: git add {records} && git commit -m 'Record tasks'"
        ));
    }
}
