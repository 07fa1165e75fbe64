//! `trellis reconcile`: runs one task. The other commands that go on to run a task do so through `drive`.

use std::path::Path;

use super::executor::{self, Executor};
use super::progress::Progress;
use super::{Global, TaskArg, summary};
use crate::config::{self, Layers};
use crate::error::Result;
use crate::project::Project;
use crate::reconcile::{Options, Venue, inspect, reconcile_all};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// The agent for every phase that names none of its own
    #[arg(long)]
    agent: Option<String>,
    /// Work in this checkout, and leave the verified change uncommitted
    #[arg(long)]
    in_place: bool,
    /// Stop once this phase is complete
    #[arg(long, value_name = "PHASE")]
    until: Option<String>,
    /// Commit, but neither push nor open a pull request
    #[arg(long)]
    no_push: bool,
    /// Merge the base in first, if it has moved
    #[arg(long, conflicts_with_all = ["in_place", "executor"])]
    sync: bool,
    /// This task is to mend its base: set `baseline: report` in its file
    #[arg(long, conflicts_with = "dry_run")]
    fix_base: bool,
    /// Only implement, run the gates and repair, from now on
    #[arg(long, conflicts_with = "dry_run")]
    quick: bool,
    /// Have one agent write failing tests before another writes the code
    #[arg(long, conflicts_with = "dry_run")]
    tests_first: bool,
    /// Have each of these agents make an attempt, and deliver the best
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with_all = ["dry_run", "in_place", "executor"])]
    race: Vec<String>,
    /// Where the task runs
    #[arg(long, value_enum, default_value = "local", conflicts_with_all = ["in_place", "until", "no_push"])]
    executor: Executor,
    /// Do nothing, and show the next step or the cluster's objects
    #[arg(long)]
    dry_run: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let (project, layers, dir) = args.task.open()?;
    if !args.race.is_empty() {
        layers.check_race(&args.race)?;
        config::write_race(&dir, &args.race)?;
    }
    if args.fix_base {
        config::write_baseline_report(&dir)?;
    }
    if args.tests_first {
        config::write_tests_first(&dir)?;
    }
    if args.quick {
        config::write_quick(&dir)?;
    }
    let options = Options {
        sync: args.sync,
        venue: Venue::in_place_if(args.in_place),
        until: args.until,
        no_push: args.no_push,
        ..Options::default()
    };
    let layers = layers.with_agent(args.agent.as_deref());
    let status = match (args.dry_run, args.executor) {
        (true, Executor::Kubernetes) => {
            return executor::dry_run(global, &project, &layers, &[dir]);
        }
        (true, Executor::Local) => inspect(&project, &layers, &dir),
        (false, Executor::Local) => return drive(global, &project, &layers, &dir, &options),
        (false, executor) => {
            let execute = executor.function()?;
            let progress = Progress::start(global)?;
            execute(&project, &layers, &dir, &options, &progress.control)?
        }
    };
    Ok(summary::conclude(global, &status))
}

/// Reconciles with its progress on show, and prints the summary.
pub fn drive(
    global: &Global,
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
) -> Result<u8> {
    let progress = Progress::start(global)?;
    drive_with(global, progress, project, layers, dir, options)
}

/// The same, for a command that shows its `progress` already.
pub fn drive_with(
    global: &Global,
    progress: Progress,
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
) -> Result<u8> {
    let status = reconcile_all(project, layers, dir, options, &progress.control)?;
    drop(progress);
    Ok(summary::conclude(global, &status))
}
