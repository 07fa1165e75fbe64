//! Starts the git process.
//!
//! A command that only reads or writes objects is started directly. Any other may take a lock, run the user's filters or
//! wait for the network, so it runs under the supervisor like every other child: with a timeout, out of the terminal's
//! reach, and leaving no process behind. It runs no hook, unless it comes from `Sandbox::hooks`.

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
            return self.run_directly(args, input);
        }
        let mut job = Job::new(vec!["git".into()], &self.top, self.timeout);
        job.add(self.all_settings()?).add(args);
        for (name, value) in self.variables() {
            job.set(&name, value);
        }
        let _input_file = input.map(|input| job.feed(input)).transpose()?;
        job.capture(&self.control)
    }

    /// The branch, then a line for each change. It is for a hook, which its host supervises, and so is started directly.
    pub fn short_status(&self) -> Result<String> {
        let mut words = self.all_settings()?;
        words
            .extend(["status", "--porcelain", "--branch", "--no-ahead-behind"].map(OsString::from));
        let answer = self.run_directly(&words, None)?;
        Ok(String::from_utf8_lossy(&answer.stdout).into_owned())
    }

    fn all_settings(&self) -> Result<Vec<OsString>> {
        // The supervisor would end what git leaves running in the background, halfway through its work.
        let mut settings = Vec::from(
            [
                "core.fsmonitor=false",
                "maintenance.auto=false",
                "gc.auto=0",
            ]
            .map(OsString::from),
        );
        settings.extend(match self.runs_hooks {
            true => self.settings.clone(),
            false => self.hooks().replaced_by("/dev/null".as_ref())?.settings,
        });
        Ok(settings
            .into_iter()
            .flat_map(|setting| ["-c".into(), setting])
            .collect())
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
}
