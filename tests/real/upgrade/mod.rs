//! What was stored by, or written against, an earlier release works with today's binary.

mod interface;
mod state;

use std::process::Command;
use std::sync::OnceLock;

use crate::support::*;

struct Release {
    commit: &'static str,
    /// The format in which it stores state.
    format: u64,
    binary: OnceLock<String>,
}

static RELEASES: [Release; 3] = [
    Release::at("6d7802c", 1),
    Release::at("3f6a92d", 2),
    Release::at("cfcc5a5", 3),
];

impl Release {
    const fn at(commit: &'static str, format: u64) -> Self {
        Self {
            commit,
            format,
            binary: OnceLock::new(),
        }
    }

    fn command(&self, repo: &Repo, args: &str) -> Command {
        let binary = self.binary.get_or_init(|| {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/release.sh");
            let built: Ran = Command::new(script)
                .arg(self.commit)
                .output()
                .unwrap()
                .into();
            built.exits(0).stdout.trim().to_owned()
        });
        let mut command = repo.command(binary);
        command.args(shlex::split(args).unwrap());
        command
    }

    fn run(&self, repo: &Repo, args: &str) -> Ran {
        self.command(repo, args).output().unwrap().into()
    }
}
