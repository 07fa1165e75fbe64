//! `trellis retry`, `approve`, `pick`, `suspend` and `resume`

use std::path::Path;

use super::{Global, TaskArg, output, summary};
use crate::config::Layers;
use crate::error::Result;
use crate::reconcile::steer::{self, Steered};
use crate::reconcile::{TaskState, overview};
use crate::{files, text};

#[derive(clap::Args)]
pub struct RetryArgs {
    #[command(flatten)]
    task: TaskArg,
    /// A hint for the agents
    #[arg(short, long, value_name = "HINT")]
    message: Option<String>,
    /// Every stalled task
    #[arg(long, conflicts_with = "task")]
    all: bool,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    task: TaskArg,
    /// Refuse unless the task still has this tree id, or one that starts so
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    /// Settle only this criterion, whatever its tests show
    #[arg(long, value_name = "N")]
    criterion: Option<usize>,
    /// Accept only these entries of what is not proven, by the keys that `status` shows
    #[arg(long, value_name = "KEY,KEY", value_delimiter = ',', conflicts_with_all = ["criterion", "tree"])]
    accept: Vec<String>,
}

pub fn approve(global: &Global, args: ApproveArgs) -> Result<u8> {
    let (project, layers, dir) = args.task.open()?;
    Ok(report(
        global,
        &dir,
        match args.criterion {
            Some(number) => steer::settle(&project, &layers, &dir, number, args.tree.as_deref())?,
            None if !args.accept.is_empty() => {
                steer::accept(&project, &layers, &dir, &args.accept)?
            }
            None => steer::approve(&project, &layers, &dir, args.tree.as_deref())?,
        },
        "reconcile",
    ))
}

#[derive(clap::Args)]
pub struct PickArgs {
    /// The task that had the race
    task: String,
    /// The agent whose attempt is to be delivered
    agent: String,
}

pub fn pick(global: &Global, args: PickArgs) -> Result<u8> {
    let (project, layers, dir) = TaskArg {
        task: Some(args.task),
    }
    .open()?;
    steer::pick(&project, &layers, &dir, &args.agent)?;
    super::reconcile::drive(
        global,
        super::progress::Progress::start(global)?,
        &project,
        &layers,
        &dir,
        &Default::default(),
    )
}

pub fn suspend(global: &Global, task: &TaskArg) -> Result<u8> {
    let project = super::open_project()?;
    let dir = task.dir(&project)?;
    Ok(report(
        global,
        &dir,
        steer::suspend(&project, &dir)?,
        "resume",
    ))
}

pub fn resume(global: &Global, task: &TaskArg) -> Result<u8> {
    let (project, layers, dir) = task.open()?;
    Ok(report(
        global,
        &dir,
        steer::resume(&project, &layers, &dir)?,
        "reconcile",
    ))
}

fn retry_all(global: &Global, hint: Option<String>) -> Result<u8> {
    let project = super::open_project()?;
    let layers = Layers::load(&project)?;
    let stalled = overview(&project, &layers, |status| {
        (status.state == TaskState::Stalled).then(|| status.task.clone())
    });
    let mut retried = Vec::new();
    for task in stalled.into_iter().flatten() {
        let dir = project.path("tasks").join(&task);
        if let Steered::Done(message) = steer::retry(&project, &layers, &dir, hint.clone())? {
            retried.push((task, message));
        }
    }
    if global.json {
        let rows = retried
            .iter()
            .map(|(task, message)| serde_json::json!({"task": task, "message": message}));
        output::json(&rows.collect::<Vec<_>>());
    } else if retried.is_empty() {
        output::line("No task is stalled.");
    } else {
        for (task, message) in &retried {
            output::line(format!("{task}: {message}"));
        }
        output::line("Next: trellis watch --once");
    }
    Ok(0)
}

pub fn retry(global: &Global, args: RetryArgs) -> Result<u8> {
    if args.all {
        return retry_all(global, args.message);
    }
    let (project, layers, dir) = args.task.open()?;
    Ok(report(
        global,
        &dir,
        steer::retry(&project, &layers, &dir, args.message)?,
        "reconcile",
    ))
}

fn report(global: &Global, dir: &Path, steered: Steered, next: &str) -> u8 {
    let task = files::name(dir);
    match steered {
        Steered::Refused(status) => return summary::conclude(global, &status),
        Steered::Done(message) if global.json => {
            output::json(&serde_json::json!({"task": task, "message": message}))
        }
        Steered::Done(message) => output::line(format!(
            "{task}: {message}\nNext: trellis {next} {}",
            text::quoted(&task)
        )),
    }
    0
}
