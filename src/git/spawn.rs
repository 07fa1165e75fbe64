//! Starts the git process.
//!
//! A command that only reads or writes objects is started directly. Any other may run the user's hooks or filters, or
//! wait for the network, so it runs under the supervisor like every other child: with a timeout, ended by Ctrl-C, and
//! leaving no process behind.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::{Command, Stdio};

use super::command::Git;
use crate::error::{Doing, Error, Result};
use crate::process::{Captured, GIT_LOCATION_VARIABLES, Job, secrets};

/// The commands that run no hook or filter and use no network.
const PLAIN_COMMANDS: [&str; 17] = [
    "--version",
    "cat-file",
    "check-ignore",
    "check-ref-format",
    "commit-tree",
    "config",
    "diff-tree",
    "for-each-ref",
    "hash-object",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "remote",
    "rev-list",
    "rev-parse",
    "var",
];

/// The commands that are meant to run the user's hooks. In a worktree no other does, since an agent may have written them.
const COMMANDS_WITH_HOOKS: [&str; 4] = ["commit", "hook", "merge", "push"];

impl Git {
    /// Runs git with `args`, whose subcommand is `verb`, to its end.
    pub(super) fn spawn<A: AsRef<OsStr>>(
        &self,
        verb: &str,
        args: &[A],
        input: Option<&[u8]>,
    ) -> Result<Captured> {
        // The supervisor is this same binary, which in a unit test is the test harness.
        if cfg!(test) || PLAIN_COMMANDS.contains(&verb) {
            self.run_directly(args, input)
        } else {
            self.run_supervised(verb, args, input)
        }
    }

    fn variables(&self) -> impl Iterator<Item = (String, OsString)> {
        let own = [("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0")];
        own.into_iter()
            .map(|(name, value)| (name.to_owned(), value.into()))
            .chain(self.env.iter().cloned())
    }

    fn run_directly<A: AsRef<OsStr>>(&self, args: &[A], input: Option<&[u8]>) -> Result<Captured> {
        let mut command = Command::new("git");
        for name in GIT_LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command
            .current_dir(&self.top)
            .args(args)
            .envs(self.variables())
            .env(self.control.marker(), "1");
        command.stdin(if input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        tracing::debug!(
            "git {}",
            secrets::redact(&format!("{:?}", command.get_args().collect::<Vec<_>>()))
        );
        let finished = command.spawn().and_then(|mut child| {
            std::thread::scope(|scope| {
                if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
                    scope.spawn(move || stdin.write_all(input));
                }
                child.wait_with_output()
            })
        });
        match finished {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(Error::environment(
                format!("cannot run git in {}: {error}", self.top.display()),
            )
            .remedy("install git 2.38 or newer, and check that the directory exists")),
            finished => finished.map(Captured::from).doing("run git in", &self.top),
        }
    }

    fn run_supervised<A: AsRef<OsStr>>(
        &self,
        verb: &str,
        args: &[A],
        input: Option<&[u8]>,
    ) -> Result<Captured> {
        let mut job = Job::new(vec!["git".into()], &self.top, self.timeout);
        // The supervisor would end what git leaves running in the background, halfway through its work.
        job.add([
            "-c",
            "core.fsmonitor=false",
            "-c",
            "maintenance.auto=false",
            "-c",
            "gc.auto=0",
        ]);
        for setting in &self.settings {
            job.add(["-c".as_ref(), setting.as_os_str()]);
        }
        if self.git_dir != self.common_dir && !COMMANDS_WITH_HOOKS.contains(&verb) {
            job.add(["-c", "core.hooksPath=/dev/null"]);
        }
        job.add(args);
        for (name, value) in self.variables() {
            job.set(&name, value);
        }
        let _input_file = match input {
            Some(input) => Some(job.feed(input)?),
            None => None,
        };
        job.capture(&self.control)
    }
}
