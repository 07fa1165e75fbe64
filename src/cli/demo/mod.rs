//! `trellis demo`

mod example;
mod night;

use include_dir::{Dir, include_dir};

use super::progress::Progress;
use super::{Global, output, reconcile};
use crate::config::Layers;
use crate::error::Result;
use crate::reconcile::Options;
use crate::text;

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
        return night::run(global, args.port);
    }
    let project = example::unpack(&EXAMPLE, args.agent.is_some())?;
    output::note(format!(
        "The example project is in {}",
        project.root.display()
    ));
    if args.agent.is_none() {
        output::note(
            "Its agent is a shell script, not a model; `trellis demo --agent claude` uses a real one.",
        );
        output::note("The script claims that the tests pass before they do. The gate finds out.");
    }
    output::note("");
    let layers = Layers::load(&project)?.with_agent(args.agent.as_deref());
    let code = reconcile::drive(
        global,
        Progress::start(global)?,
        &project,
        &layers,
        &project.default_task_dir()?,
        &Options::default(),
    )?;
    output::note(format!(
        "\nTo try those, first: cd {}",
        text::quoted(&project.root.to_string_lossy())
    ));
    Ok(code)
}
