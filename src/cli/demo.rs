//! `trellis demo`

use include_dir::{Dir, include_dir};

use super::progress::Progress;
use super::{Global, output, reconcile};
use crate::config::Layers;
use crate::error::{Doing, Result};
use crate::git::Git;
use crate::project::Project;
use crate::reconcile::Options;
use crate::{files, text};

static EXAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/demo");

#[derive(clap::Args)]
pub struct Args {
    /// Hand the task to a real agent, such as claude [default: a shell script that plays one]
    #[arg(long)]
    agent: Option<String>,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let folder = tempfile::Builder::new()
        .prefix("trellis-demo-")
        .tempdir()
        .doing("create a directory in", &std::env::temp_dir())?;
    let root = folder.keep().join("ledger");
    files::create_dir(&root)?;
    EXAMPLE.extract(&root).doing("write", &root)?;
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

    let project = Project::open(&root)?;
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
