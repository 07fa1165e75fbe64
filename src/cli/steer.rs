//! The commands by which a person steers a task: `trellis retry`, `approve`, `pick`, `suspend`, `resume`, `revise`,
//! `attach` and `discard`.

use std::path::Path;

use super::progress::Progress;
use super::{Global, TaskArg, output, reconcile, summary};
use crate::config::{self, Layers};
use crate::error::Result;
use crate::process::Control;
use crate::reconcile::steer::{self, Steered};
use crate::reconcile::{Options, Reason, TaskState, attach, overview};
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
    let tree = args.tree.as_deref();
    let steered = match args.criterion {
        Some(number) => steer::settle(&project, &layers, &dir, number, tree)?,
        None if !args.accept.is_empty() => steer::accept(&project, &layers, &dir, &args.accept)?,
        None => steer::approve(&project, &layers, &dir, tree)?,
    };
    Ok(report(global, &dir, steered, "reconcile"))
}

#[derive(clap::Args)]
pub struct PickArgs {
    /// The task that had the race
    task: String,
    /// The agent whose attempt is to be delivered
    agent: String,
}

pub fn pick(global: &Global, args: PickArgs) -> Result<u8> {
    let task = Some(args.task);
    let (project, layers, dir) = TaskArg { task }.open()?;
    steer::pick(&project, &layers, &dir, &args.agent)?;
    reconcile::drive(global, &project, &layers, &dir, &Options::default())
}

pub fn suspend(global: &Global, task: &TaskArg) -> Result<u8> {
    let project = super::open_project()?;
    let dir = task.dir(&project)?;
    let steered = steer::suspend(&project, &dir)?;
    Ok(report(global, &dir, steered, "resume"))
}

pub fn resume(global: &Global, task: &TaskArg) -> Result<u8> {
    let (project, layers, dir) = task.open()?;
    let steered = steer::resume(&project, &layers, &dir)?;
    Ok(report(global, &dir, steered, "reconcile"))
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
    let steered = steer::retry(&project, &layers, &dir, args.message)?;
    Ok(report(global, &dir, steered, "reconcile"))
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

#[derive(clap::Args)]
pub struct ReviseArgs {
    #[command(flatten)]
    task: TaskArg,
    /// What should be different
    #[arg(short, long, allow_hyphen_values = true)]
    message: String,
    /// Only implement, run the gates and repair, from now on
    #[arg(long)]
    quick: bool,
    /// The agent for every phase that names none of its own
    #[arg(long)]
    agent: Option<String>,
    /// Commit, but neither push nor open a pull request
    #[arg(long)]
    no_push: bool,
}

#[derive(clap::Args)]
pub struct DiscardArgs {
    #[command(flatten)]
    task: TaskArg,
    /// Begin again from the base as it is now
    #[arg(long)]
    restart: bool,
    /// The agent for the new start
    #[arg(long, requires = "restart")]
    agent: Option<String>,
}

pub fn revise(global: &Global, args: ReviseArgs) -> Result<u8> {
    let (project, layers, dir) = args.task.open()?;
    let layers = layers.with_agent(args.agent.as_deref());
    layers.resolve(None)?;
    steer::revise(&project, &dir, &args.message)?;
    if args.quick {
        config::write_quick(&dir)?;
    }
    let options = Options {
        no_push: args.no_push,
        ..Options::default()
    };
    reconcile::drive(global, &project, &layers, &dir, &options)
}

pub fn attach(global: &Global, task: &TaskArg) -> Result<u8> {
    let (project, layers, dir) = task.open()?;
    let control = Control::new(|event| output::note(event));
    if let Some(status) = attach::attach(&project, &layers, &dir, &control)? {
        return Ok(summary::conclude(global, &status));
    }
    reconcile::drive(global, &project, &layers, &dir, &Options::default())
}

pub fn discard(global: &Global, args: DiscardArgs) -> Result<u8> {
    let (project, layers, dir) = args.task.open()?;
    let layers = layers.with_agent(args.agent.as_deref());
    let progress = Progress::start(global)?;
    let status = steer::discard(&project, &layers, &dir, &progress.control)?;
    let is_discarded = status.reason == Some(Reason::Discarded);
    if args.restart && is_discarded {
        steer::restart(&project, &dir)?;
        let options = Options::default();
        return reconcile::drive_with(global, progress, &project, &layers, &dir, &options);
    }
    drop(progress);
    let code = summary::conclude(global, &status);
    Ok(if is_discarded { 0 } else { code.max(1) })
}
