//! `trellis revise`, `attach` and `discard`

use super::progress::Progress;
use super::{Global, TaskArg, output, reconcile, summary};
use crate::config;
use crate::error::Result;
use crate::process::Control;
use crate::reconcile::{Options, Reason, attach, steer};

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
    reconcile::drive(
        global,
        Progress::start(global)?,
        &project,
        &layers,
        &dir,
        &options,
    )
}

pub fn attach(global: &Global, task: &TaskArg) -> Result<u8> {
    let (project, layers, dir) = task.open()?;
    let control = Control::new(|event| output::note(event));
    if let Some(status) = attach::attach(&project, &layers, &dir, &control)? {
        return Ok(summary::conclude(global, &status));
    }
    let options = Options::default();
    reconcile::drive(
        global,
        Progress::start(global)?,
        &project,
        &layers,
        &dir,
        &options,
    )
}

pub fn discard(global: &Global, args: DiscardArgs) -> Result<u8> {
    let (project, layers, dir) = args.task.open()?;
    let layers = layers.with_agent(args.agent.as_deref());
    let progress = Progress::start(global)?;
    let status = steer::discard(&project, &layers, &dir, &progress.control)?;
    if args.restart && status.reason == Some(Reason::Discarded) {
        steer::restart(&project, &dir)?;
        return reconcile::drive(
            global,
            progress,
            &project,
            &layers,
            &dir,
            &Options::default(),
        );
    }
    drop(progress);
    let code = summary::conclude(global, &status);
    Ok(if status.reason == Some(Reason::Discarded) {
        0
    } else {
        code.max(1)
    })
}
