//! `trellis ui`: serves the page, with a watcher behind it that does only what the page asks for.

use std::num::NonZeroUsize;
use std::sync::Arc;

use super::{Global, open_project, output};
use crate::config::Layers;
use crate::error::Result;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::reconcile;
use crate::ui::{Backend, Server};
use crate::watch::board::Board;
use crate::watch::{Mailbox, Settings, SharedLayers, watch};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// How many tasks may run at once
    #[arg(short, long, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    /// The agent for every phase that names none of its own
    #[arg(long)]
    agent: Option<String>,
    /// Commit, but leave the remote alone
    #[arg(long)]
    no_push: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let control = Control::new(|_| {}).stop_on_signals()?;
    show(global, &open_project()?, args, Mailbox::new(), &control)
}

impl Args {
    pub fn with_port(port: Option<u16>) -> Self {
        Self {
            port,
            jobs: NonZeroUsize::MIN.saturating_add(1),
            agent: None,
            no_push: false,
        }
    }
}

/// Serves the page and does what it asks for, until `control` is cancelled.
pub fn show(
    global: &Global,
    project: &Project,
    args: Args,
    mailbox: Mailbox,
    control: &Control,
) -> Result<u8> {
    let layers = Layers::load(project)?.with_agent(args.agent.as_deref());
    layers.resolve(None)?;
    let settings = Settings {
        execute: reconcile,
        jobs: args.jobs.get(),
        watches: false,
        once: false,
        all: true,
        no_push: args.no_push,
        agent: args.agent,
    };
    let board = Board::new(|_, _| {});
    serve(
        global, project, &settings, &board, &mailbox, args.port, control,
    )?;
    output::note(format!(
        "That is the page of {}. Whoever has its address can start agents. Ctrl-C ends it.",
        project.root.display()
    ));
    let layers = SharedLayers::new(layers);
    watch(project, &settings, &layers, &board, mailbox, control)
}

/// Starts the server for the watcher that has this board and mailbox, and prints its address.
pub fn serve(
    global: &Global,
    project: &Project,
    settings: &Settings,
    board: &Board,
    mailbox: &Mailbox,
    port: Option<u16>,
    control: &Control,
) -> Result<String> {
    let backend = Backend {
        project: project.clone(),
        control: control.clone(),
        agent: settings.agent.clone(),
        watches: settings.watches,
        requests: mailbox.requests(),
        board: board.clone(),
        previews: Default::default(),
    };
    let address = Server::start(Arc::new(backend), port.unwrap_or(0))?;
    if global.json {
        output::styled(serde_json::json!({"url": address}));
    } else {
        output::line(&address);
    }
    Ok(address)
}
