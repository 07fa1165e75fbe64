//! The command line: a file for each command or family of commands, which parses, calls and prints.
//!
//! Results go to standard output and all else to standard error, so that `--json` can be piped.
//!
//! It relies on the drivers and `reconcile` for all that is a rule.

mod clean;
mod context;
mod demo;
mod diff;
mod doctor;
mod executor;
mod graph;
mod help;
mod hook;
mod init;
mod journal;
mod land;
mod logs;
mod output;
mod planning;
mod preview;
mod progress;
mod reconcile;
#[cfg(test)]
mod reference;
mod report;
mod run;
mod spec;
mod status;
mod steer;
mod summary;
mod task;
mod ui;
mod validate;
mod verify;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::Layers;
use crate::error::{Cause, Error, Result};
use crate::project::Project;

const EXIT_CODES: &str = "Exit codes: 0 converged, 1 stalled or a gate fails, 2 invalid input, 3 waiting, \
                          4 blocked by the environment, 130 interrupted.";

/// Drives a task directory to verified, reviewable code.
#[derive(Parser)]
#[command(name = "trellis", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

/// The flags that every command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Log each decision and each git command to standard error
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

impl Global {
    /// Prints `result` as JSON if that is asked for. Otherwise `as_text` prints it.
    fn print(&self, result: &impl serde::Serialize, as_text: impl FnOnce()) {
        if self.json {
            output::json(result)
        } else {
            as_text()
        }
    }
}

#[derive(Subcommand)]
enum Command {
    /// Make a task from a sentence, and reconcile it
    Run(run::Args),
    /// Ask for a follow-up change to a task, and reconcile it
    Revise(steer::ReviseArgs),
    /// Take over a task in the agent's own conversation; the gates run afterwards
    Attach(TaskArg),
    /// Give a task up, or begin it again
    Discard(steer::DiscardArgs),
    /// Put converged tasks on their base, tested as merged
    Land(land::Args),
    /// Run one task until it converges, stalls or must wait
    Reconcile(reconcile::Args),
    /// Keep every active task converged, through to its merge
    Watch(watch::Args),
    /// Say what happened, what it cost and what needs you
    Report(report::Args),
    /// Review and steer the tasks in a browser
    Ui(ui::Args),
    /// Run the gates on this checkout, with no agent
    Verify(verify::Args),
    /// List the tasks, or show one task's conditions and history
    Status(status::Args),
    /// Show a task's change by criterion, or say what would be done next
    Diff(diff::Args),
    /// Start a task's application with its services, and print its address
    Preview(TaskArg),
    /// Show what a task's agents and gates did
    Logs(logs::Args),
    /// Draw the phase graph and the tasks' dependencies
    Graph(graph::Args),
    /// Print the exact prompt of a role
    Context(context::Args),
    /// Give a stalled task more rounds
    Retry(steer::RetryArgs),
    /// Accept what a task waits with: an edit, tests, a split, or what is not proven
    Approve(steer::ApproveArgs),
    /// Deliver another attempt of a race
    Pick(steer::PickArgs),
    /// List the specs, or have an agent draft some
    #[command(subcommand)]
    Spec(spec::Command),
    /// Stop a task from being worked on
    Suspend(TaskArg),
    /// Let a task go on, or hand it over to `watch`
    Resume(TaskArg),
    /// Archive merged tasks and remove their worktrees
    Clean(clean::Args),
    /// Turn a requirement into a task, in parts if it is large
    Plan(planning::PlanArgs),
    /// Have a read-only agent answer a question about the project
    Research(planning::ResearchArgs),
    /// Create and manage tasks
    #[command(subcommand)]
    Task(task::Command),
    /// Keep your journal of sessions
    #[command(subcommand)]
    Journal(journal::Command),
    /// Set up this project and the agents that you chat with
    Init(init::Args),
    /// Serve an interactive agent's hook: JSON in, JSON out
    Hook(hook::Args),
    /// Check the configuration and the tasks' manifests
    Validate(validate::Args),
    /// Check git, the agents, the configuration and the gates
    Doctor(doctor::Args),
    /// Reconcile a small example project in a temporary directory
    Demo(demo::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one for every command into DIR
    Man {
        #[arg(value_name = "DIR")]
        into: Option<PathBuf>,
    },
    /// Print the JSON Schema of reconcile.yaml
    Schema,
    /// What a task's pod runs
    #[command(hide = true)]
    Pod(executor::PodArgs),
}

/// Runs the command line and returns the exit code.
pub fn main(args: Vec<OsString>) -> u8 {
    let is_hook = args.get(1).is_some_and(|first| first == "hook");
    // Hooks run on every turn, and building the parser of all commands would take a tenth of their time.
    if is_hook && let Ok(hook) = hook::Args::try_parse_from(&args[1..]) {
        return hook::run(hook);
    }
    let matches = help::grouped(Cli::command()).try_get_matches_from(&args);
    let Cli { global, command } = match matches.and_then(|matches| Cli::from_arg_matches(&matches))
    {
        Ok(cli) => cli,
        // A hook entry written for a later version must not break the host.
        Err(error) if is_hook => return error.print().map_or(0, |()| 0),
        Err(error) => error.exit(),
    };
    if global.verbose > 0 {
        let logs = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_target(false);
        logs.with_writer(std::io::stderr)
            .log_internal_errors(false)
            .finish()
            .with(Targets::new().with_target("trellis", tracing::Level::DEBUG))
            .init();
    }
    run(&global, command).unwrap_or_else(|error| {
        output::error(&error, global.json);
        match error.cause {
            Cause::Input => 2,
            Cause::Environment => 4,
            Cause::Interrupted => 130,
        }
    })
}

fn run(global: &Global, command: Command) -> Result<u8> {
    if let Some(dir) = &global.dir {
        std::env::set_current_dir(dir)
            .map_err(|error| Error::input(format!("-C {}: {error}", dir.display())))?;
    }
    match command {
        Command::Run(args) => run::run(global, args),
        Command::Revise(args) => steer::revise(global, args),
        Command::Attach(task) => steer::attach(global, &task),
        Command::Discard(args) => steer::discard(global, args),
        Command::Land(args) => land::run(global, args),
        Command::Reconcile(args) => reconcile::run(global, args),
        Command::Status(args) => status::run(global, args),
        Command::Report(args) => report::run(global, args),
        Command::Ui(args) => ui::run(global, args),
        Command::Diff(args) => diff::run(global, args),
        Command::Preview(task) => preview::run(global, &task),
        Command::Logs(args) => logs::run(global, args),
        Command::Graph(args) => graph::run(global, args),
        Command::Context(args) => context::run(global, args),
        Command::Retry(args) => steer::retry(global, args),
        Command::Task(command) => task::run(global, command),
        Command::Validate(args) => validate::run(global, args),
        Command::Plan(args) => planning::plan(global, args),
        Command::Research(args) => planning::research(global, args),
        Command::Doctor(args) => doctor::run(global, args),
        Command::Verify(args) => verify::run(global, args),
        Command::Approve(args) => steer::approve(global, args),
        Command::Pick(args) => steer::pick(global, args),
        Command::Spec(command) => spec::run(global, command),
        Command::Journal(command) => journal::run(global, command),
        Command::Init(args) => init::run(global, args),
        Command::Hook(args) => Ok(hook::run(args)),
        Command::Watch(args) => watch::run(global, args),
        Command::Suspend(task) => steer::suspend(global, &task),
        Command::Resume(task) => steer::resume(global, &task),
        Command::Clean(args) => clean::run(global, args),
        Command::Completions { shell } => Ok(help::completions(shell)),
        Command::Man { into } => help::manual(into),
        Command::Schema => {
            output::json(&crate::config::schema());
            Ok(0)
        }
        Command::Pod(args) => executor::pod(&args),
        Command::Demo(args) => demo::run(global, args),
    }
}

fn open_project() -> Result<Project> {
    Project::open(".".as_ref())
}

/// The TASK argument that most commands take.
#[derive(clap::Args)]
pub struct TaskArg {
    /// A path, a directory name, or a slug or its unique start [default: the current task]
    task: Option<String>,
}

impl TaskArg {
    fn dir(&self, project: &Project) -> Result<PathBuf> {
        self.task
            .as_deref()
            .map_or_else(|| project.default_task_dir(), |name| project.task_dir(name))
    }

    /// The project, its configuration and the task's directory.
    fn open(&self) -> Result<(Project, Layers, PathBuf)> {
        let project = open_project()?;
        let layers = Layers::load(&project)?;
        let dir = self.dir(&project)?;
        Ok((project, layers, dir))
    }
}
