//! Lets a person take over a task's workspace, in the agent's own conversation or in a shell.

use std::path::Path;
use std::process::Command;

use super::desired::Options;
use super::observe::open_workspace;
use super::session::Session;
use super::status::Status;
use crate::agent;
use crate::config::Layers;
use crate::error::{Error, Result};
use crate::lab::Isolation;
use crate::outcome::Reason;
use crate::process::{Control, job};
use crate::project::Project;

/// Holds the task's locks until the person leaves. Returns the status that stood in the way, if one did.
pub fn attach(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    control: &Control,
) -> Result<Option<Status>> {
    let status = Session::run(
        project,
        layers,
        dir,
        &Options::default(),
        control,
        |session| job::run(command(session)?).map(|()| Status::default()),
    )?;
    Ok((status.reason == Some(Reason::Locked)).then_some(status))
}

fn command(session: &Session) -> Result<Command> {
    let state = session.state();
    let task = &session.desired.task;
    let workspace = open_workspace(session.project, &session.git, &state.placement)?;
    let Some(workspace) = workspace.filter(|_| !state.delivery.is_merged()) else {
        return Err(
            Error::input(format!("{} has no worktree here to attach to", task.name))
                .remedy("`trellis status` says where it stands, and `trellis reconcile` makes one"),
        );
    };
    let dir = workspace.git.dir();
    task.copy_into(&dir)?;
    let mut resumed = None;
    if let Some(conversation) = &state.history.latest_conversation
        && let Some(agent) = session.desired.config.agents.get(&conversation.agent)
    {
        resumed = agent::interactive(agent, conversation, &session.project.root, &dir)?;
    }
    let (mut command, what) = match resumed {
        Some(command) => (command, "the latest conversation"),
        None => {
            let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
            (Command::new(shell.unwrap_or("sh".into())), "a shell")
        }
    };
    session.control.note(format!(
        "opening {what} in {}; the gates run when you leave it",
        dir.display()
    ));
    command
        .current_dir(&dir)
        .env("PWD", &dir)
        .envs(agent::variables(Some(task), &dir, "attach", None, 0))
        .envs(Isolation::of(session.project, &workspace)?.variables());
    Ok(command)
}
