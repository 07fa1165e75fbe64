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
/// These are landed first, so that the others start on them. The second leaves a lesson.
const LANDED: [&str; 2] = ["skip-comments", "allow-refunds"];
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
