//! `trellis ui`

use std::sync::Arc;
use std::time::Duration;

use super::{Global, open_project, output};
use crate::config::Layers;
use crate::error::Result;
use crate::process::Control;
use crate::project::Project;
use crate::ui::{Jobs, Server};
use crate::watch::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The agent for every phase that names none of its own
    #[arg(long)]
    agent: Option<String>,
    /// Commit, but leave the remote alone
    #[arg(long)]
    no_push: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    Layers::load(&project)?
        .with_agent(args.agent.as_deref())
        .resolve(None)?;
    let control = Control::new(|_| {}).stop_on_signals()?;
    let jobs = Jobs::new(
        &project,
        Settings::local(args.agent, args.no_push),
        false,
        &control,
    );
    serve(global, &jobs, args.port)?;
    wait(&project, &jobs, &control)
}

/// Starts the server, and prints its address.
pub fn serve(global: &Global, jobs: &Arc<Jobs>, port: Option<u16>) -> Result<String> {
    let address = Server::start(jobs.clone(), port.unwrap_or(0))?;
    if global.json {
        output::styled(serde_json::json!({"url": address}));
    } else {
        output::line(&address);
    }
    Ok(address)
}

pub fn wait(project: &Project, jobs: &Jobs, control: &Control) -> Result<u8> {
    output::note(format!(
        "That is the page of {}. Whoever has its address can start agents. Ctrl-C ends it.",
        project.root.display()
    ));
    let _cancelled = control.sleep(Duration::MAX);
    jobs.wait_until_stopped();
    Ok(0)
}
