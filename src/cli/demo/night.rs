//! `trellis demo --ui`: a handful of tasks, each left in another state by the real loop.

use include_dir::{Dir, include_dir};

use super::example::unpack;
use crate::cli::{Global, output, ui};
use crate::config::Layers;
use crate::error::Result;
use crate::process::Control;

use crate::reconcile::landing::Lander;
use crate::reconcile::{Options, reconcile};
use crate::watch::{Job, Mailbox};

static EXAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/night");
/// This one is landed first, so that the others start on it.
const LANDED: &str = "skip-comments";
/// This one takes minutes, and is left running.
const SLOW: &str = "long-ledgers";

pub fn run(global: &Global, port: Option<u16>) -> Result<u8> {
    let project = unpack(&EXAMPLE, false)?;
    let layers = Layers::load(&project)?;
    let control = Control::new(|_| {}).stop_on_signals()?;
    output::note(
        "Running the example's tasks. Their agent is a shell script, not a model, so they cost nothing.",
    );
    let options = Options::default();
    let dir_of = |name: &str| project.path("tasks").join(name);
    reconcile(&project, &layers, &dir_of(LANDED), &options, &control)?;
    let lander = Lander {
        project: &project,
        layers: &layers,
        options: &options,
        control: &control,
        ask: None,
    };
    lander.land_one(&dir_of(LANDED))?;
    for dir in project
        .task_dirs()
        .iter()
        .filter(|dir| !dir.ends_with(SLOW))
    {
        let status = reconcile(&project, &layers, dir, &options, &control)?;
        output::note(format!("  {}: {}", status.task, status.headline()));
    }
    let mailbox = Mailbox::new();
    mailbox.requests().ask(&dir_of(SLOW), Job::Reconcile);
    ui::show(
        global,
        &project,
        ui::Args::with_port(port),
        mailbox,
        &control,
    )
}
