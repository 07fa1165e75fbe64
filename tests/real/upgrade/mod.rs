//! What was stored by, or written against, release 0.1.0 works with today's binary.

mod interface;
mod state;

use std::process::Command;
use std::sync::LazyLock;

use crate::support::*;

/// 0.1.0, which stores state in format 1.
const RELEASE: &str = "6d7802c";

static BINARY: LazyLock<String> = LazyLock::new(|| {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/release.sh");
    let built: Ran = Command::new(script).arg(RELEASE).output().unwrap().into();
    built.exits(0).stdout.trim().to_owned()
});

fn released_command(repo: &Repo, args: &str) -> Command {
    let mut command = repo.command(&*BINARY);
    command.args(shlex::split(args).unwrap());
    command
}

/// Runs the released binary.
fn released(repo: &Repo, args: &str) -> Ran {
    released_command(repo, args).output().unwrap().into()
}
