//! A program that a person works in. It has the terminal, and so no supervisor and no timeout.

use std::process::Command;

use tokio::signal::unix::{SignalKind, signal};

use super::GIT_LOCATION_VARIABLES;
use super::control::runtime;
use crate::error::{Doing, Error, Result};

/// Returns when it has ended, however that was.
pub fn run(mut command: Command) -> Result<()> {
    for name in GIT_LOCATION_VARIABLES {
        command.env_remove(name);
    }
    let program = command.get_program().to_owned();
    runtime()?.block_on(async {
        // Ctrl-C is for the program, and must not end us while we hold the task's locks.
        let _interrupts = signal(SignalKind::interrupt()).map_err(Error::environment)?;
        let ended = tokio::process::Command::from(command).status().await;
        // The runtime takes in a last signal, which would otherwise stop whatever listens next.
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        ended.map(drop).doing("start", program.as_ref())
    })
}
