//! Runs agents, gates and set-up commands so that nothing of them outlives the run.

mod capture;
mod control;
pub mod retry;
pub mod secrets;
pub mod supervisor;
pub mod sweep;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;

use crate::error::{Doing, Error, Result};
use crate::text;
use capture::{Log, Stream};
pub use control::Control;

/// Set by git for its hooks; a child that kept them would work on the wrong checkout.
pub const GIT_LOCATION_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_COMMON_DIR",
];

/// How long output may keep coming once the supervisor has gone.
const DRAIN: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub enum Channel {
    Stdout,
    Stderr,
}

/// Gets a job's output in whole lines.
pub type OnOutput<'a> = &'a mut dyn FnMut(Channel, &str) -> ControlFlow<()>;

pub struct Job {
    pub argv: Vec<OsString>,
    pub dir: PathBuf,
    /// `None` removes a variable.
    pub env: Vec<(String, Option<OsString>)>,
    pub stdin: Option<PathBuf>,
    pub timeout: Duration,
    pub log: PathBuf,
    /// A file to touch once the last process has ended, even if the controller is dead by then.
    pub stamp: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// Death by a signal is 128 plus its number, as in a shell.
    Code(i32),
    TimedOut(Duration),
}

pub struct Finished {
    pub exit: Exit,
    /// The head and tail of each stream.
    pub stdout: String,
    pub stderr: String,
    pub seconds: f64,
}

impl Job {
    pub fn new(argv: Vec<OsString>, dir: &Path, timeout: Duration, log: PathBuf) -> Self {
        Self {
            argv,
            dir: dir.to_owned(),
            env: Vec::new(),
            stdin: None,
            timeout,
            log,
            stamp: None,
        }
    }

    pub fn shell(command: &str, dir: &Path, timeout: Duration, log: PathBuf) -> Self {
        Self::new(
            vec!["sh".into(), "-c".into(), command.into()],
            dir,
            timeout,
            log,
        )
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), Some(value.into())));
    }

    /// Sets a variable unless the user has.
    pub fn set_default(&mut self, name: &str, value: &str) {
        if std::env::var_os(name).is_none() {
            self.set(name, value);
        }
    }

    pub fn add(&mut self, args: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>) -> &mut Self {
        self.argv
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn run(&self, control: &Control) -> Result<Finished> {
        self.stream(control, &mut |_, _| ControlFlow::Continue(()))
    }

    /// Runs to the end, or until `on_output` says to stop.
    pub fn stream(&self, control: &Control, on_output: OnOutput) -> Result<Finished> {
        control.check()?;
        tracing::debug!(dir = %self.dir.display(), "run {}", secrets::redact(&format!("{:?}", self.argv)));
        control::runtime()?.block_on(self.supervise(control, on_output))
    }

    fn command(&self, control: &Control) -> Result<tokio::process::Command> {
        let mut command = tokio::process::Command::from(supervisor::command(self)?);
        command
            .current_dir(&self.dir)
            .env("PWD", &self.dir)
            .env(control.marker(), "1");
        for name in GIT_LOCATION_VARIABLES {
            command.env_remove(name);
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Ok(command)
    }

    async fn supervise(&self, control: &Control, on_output: OnOutput<'_>) -> Result<Finished> {
        let started = Instant::now();
        let mut log = Log::create(&self.log, secrets::Redactor::with(&self.env))?;
        let mut child = self
            .command(control)?
            .spawn()
            .doing("start a process in", &self.dir)?;
        // The supervisor stops everything when this pipe closes, which our own death does too.
        let mut lifeline = child.stdin.take();
        let (Some(mut stdout), Some(mut stderr)) = (child.stdout.take(), child.stderr.take())
        else {
            return Err(Error::environment("a child process has no output pipes"));
        };
        let (mut out, mut err) = (Stream::default(), Stream::default());
        let (mut status, mut timed_out) = (None, false);
        let deadline = tokio::time::sleep(self.timeout);
        tokio::pin!(deadline);
        while status.is_none() || !out.closed || !err.closed {
            tokio::select! {
                read = stdout.read_buf(out.buffer()), if !out.closed => {
                    if on_output(Channel::Stdout, &out.take(read, &mut log)).is_break() {
                        lifeline = None;
                    }
                }
                read = stderr.read_buf(err.buffer()), if !err.closed => {
                    if on_output(Channel::Stderr, &err.take(read, &mut log)).is_break() {
                        lifeline = None;
                    }
                }
                ended = child.wait(), if status.is_none() => {
                    let ended = ended.doing("wait for a process in", &self.dir)?;
                    if ended.signal().is_some() {
                        sweep::end_marked(control.marker(), Duration::ZERO)?;
                    }
                    status = Some(ended);
                    deadline.as_mut().reset(tokio::time::Instant::now() + DRAIN);
                }
                () = &mut deadline, if lifeline.is_some() || status.is_some() => {
                    if status.is_some() {
                        break;
                    }
                    (timed_out, lifeline) = (true, None);
                }
                () = control.cancelled(), if lifeline.is_some() => lifeline = None,
            }
        }
        control.check()?;
        log.finish()?;
        let exit = if timed_out {
            Exit::TimedOut(self.timeout)
        } else {
            Exit::Code(status.map_or(1, exit_code))
        };
        Ok(Finished {
            exit,
            stdout: out.excerpt(),
            stderr: err.excerpt(),
            seconds: started.elapsed().as_secs_f64(),
        })
    }
}

fn exit_code(status: ExitStatus) -> i32 {
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

impl Exit {
    pub fn ok(self) -> bool {
        self == Self::Code(0)
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::TimedOut(limit) => {
                write!(f, "timed out after {}", humantime::format_duration(*limit))
            }
        }
    }
}

impl Finished {
    /// Both excerpts as plain text; neither stream can crowd out the other.
    pub fn output(&self) -> String {
        let streams = [self.stdout.trim_end(), self.stderr.trim_end()];
        text::printable(
            &streams
                .into_iter()
                .filter(|stream| !stream.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}
