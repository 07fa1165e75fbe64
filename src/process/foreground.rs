//! A program that a person works in. It has the terminal, and so no supervisor and no timeout.

use std::process::Command;

use tokio::signal::unix::{SignalKind, signal};

use super::GIT_LOCATION_VARIABLES;
use super::control::runtime;
use crate::error::{Doing, Error, Result};

/// Returns when it has ended, however that was.
pub fn run(mut command: Command) -> Result<()> {
    // Ctrl-C is for the program, and must not end us while we hold the task's locks.
    let _interrupts = runtime()?
        .block_on(async { signal(SignalKind::interrupt()) })
        .map_err(Error::environment)?;
    for name in GIT_LOCATION_VARIABLES {
        command.env_remove(name);
    }
    let program = command.get_program().to_owned();
    command.status().map(drop).doing("start", program.as_ref())
}
