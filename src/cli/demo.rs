//! `trellis demo`: makes a repository of an example that is built in, and runs the real loop on it with a scripted
//! agent. With `--ui`, that is a handful of tasks, each left in another state.

use include_dir::{Dir, include_dir};

use super::{Global, output, reconcile, ui};
use crate::config::Layers;
use crate::error::{Doing, Result};
use crate::git::Git;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::landing::Lander;
use crate::reconcile::{Options, Queued, reconcile};
use crate::watch::Mailbox;
use crate::{files, text};

static EXAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/demo");

#[derive(clap::Args)]
pub struct Args {
    /// Hand the task to a real agent, such as claude [default: a shell script that plays one]
    #[arg(long)]
    agent: Option<String>,
    /// Run a handful of tasks, and show them on the page of `trellis ui`
    #[arg(long, conflicts_with = "agent")]
    ui: bool,
    /// The page's port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N", requires = "ui")]
    port: Option<u16>,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    if args.ui {
        return run_night(global, args.port);
    }
    let project = unpack(&EXAMPLE, args.agent.is_some())?;
    output::note(format!(
        "The example project is in {}",
        project.root.display()
    ));
    if args.agent.is_none() {
        output::note(
            "Its agent is a shell script, not a model; `trellis demo --agent claude` uses a real one.",
        );
        output::note(
            "It hard-codes an answer and slips in a change that nobody asked for. Its own tests pass.",
        );
    }
    output::note("");
    let layers = Layers::load(&project)?.with_agent(args.agent.as_deref());
    let dir = project.default_task_dir()?;
    let code = reconcile::drive(global, &project, &layers, &dir, &Options::default())?;
    output::note(format!(
        "\nTo try those, first: cd {}",
        text::quoted(&project.root.to_string_lossy())
    ));
    Ok(code)
}

/// In a new temporary directory, which stays.
pub fn unpack(example: &Dir, has_real_agent: bool) -> Result<Project> {
    let folder = tempfile::Builder::new()
        .prefix("trellis-demo-")
        .tempdir()
        .doing("create a directory in", &std::env::temp_dir())?;
    let root = folder.keep().join("ledger");
    files::create_dir(&root)?;
    example.extract(&root).doing("write", &root)?;
    // The script that plays an agent is our own, and needs no sandbox.
    if !has_real_agent && crate::sandbox::available().is_err() {
        files::append(&root.join(".trellis/reconcile.yaml"), "sandbox: off\n")?;
    }
    let git = Git::init(&root)?;
    // The demo must not depend on the user's identity, hooks or signing key.
    let settings = [
        ("user.name", "trellis demo"),
        ("user.email", "demo@localhost"),
        ("commit.gpgsign", "false"),
        ("core.hooksPath", ".git/hooks"),
    ];
    for (key, value) in settings {
        git.run(&["config", key, value])?;
    }
    git.run(&["add", "-f", "."])?;
    git.run(&["commit", "-q", "-m", "Add up a ledger"])?;
    Project::open(&root)
}

static NIGHT: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/night");
/// These are landed first, so that the others start on them. The second leaves a lesson.
const LANDED: [&str; 2] = ["skip-comments", "allow-refunds"];
/// This one takes minutes, and is left running.
const SLOW: &str = "long-ledgers";

fn run_night(global: &Global, port: Option<u16>) -> Result<u8> {
    let project = unpack(&NIGHT, false)?;
    let layers = Layers::load(&project)?;
    let control = Control::new(|_| {}).stop_on_signals()?;
    output::note(
        "Running the example's tasks. Their agent is a shell script, not a model, so they cost nothing.",
    );
    let options = Options::default();
    let dir_of = |name: &str| project.path("tasks").join(name);
    let lander = Lander {
        project: &project,
        layers: &layers,
        options: &options,
        control: &control,
        ask: None,
    };
    for dir in LANDED.map(dir_of) {
        reconcile(&project, &layers, &dir, &options, &control)?;
        lander.land_one(&dir)?;
    }
    for dir in project
        .task_dirs()
        .iter()
        .filter(|dir| !dir.ends_with(SLOW))
    {
        let status = reconcile(&project, &layers, dir, &options, &control)?;
        output::note(format!(
            "  {}: {}",
            status.task,
            super::summary::label(&status)
        ));
    }
    let mailbox = Mailbox::new();
    let slow = vec![(SLOW.to_owned(), Queued::Run)];
    mailbox.requests().ask(&project, slow)?;
    let args = ui::Args::with_port(port);
    ui::show(global, &project, args, mailbox, &control)
}
