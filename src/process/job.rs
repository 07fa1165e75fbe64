//! One child process: how it is started, followed and stopped, how it ended, and what it printed. A program that a
//! person works in has the terminal, and so no supervisor and no timeout.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::ops::ControlFlow;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempDir};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};

use super::capture::{Log, Stream};
use super::control::{Control, runtime};
use super::meter::{Footprint, Meter};
use super::supervisor::{self, Input};
use super::{secrets, sweep};
use crate::error::{Doing, Error, Result};
use crate::{files, text};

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
const READ_BYTES: usize = 64 << 10;
/// The most that is kept of a captured job's standard error, where hooks may print without end.
const CAPTURED_ERROR_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy)]
pub enum Channel {
    Stdout,
    Stderr,
}

/// Gets a job's output, and says whether the job may go on.
type OnOutput<'a, T> = &'a mut dyn FnMut(Channel, &T) -> ControlFlow<()>;

/// One program to run, with its input, its environment, its timeout and its sandbox.
pub struct Job {
    pub argv: Vec<OsString>,
    pub dir: PathBuf,
    /// `None` removes a variable.
    pub env: Vec<(String, Option<OsString>)>,
    pub input: Input,
    /// `None` runs it unconfined.
    pub enclosure: Option<Enclosure>,
    pub timeout: Duration,
    /// It is killed if it uses more. With `None`, it is not even measured.
    pub bounds: Option<Footprint>,
    /// A file to touch once the last process has ended, even if the controller is dead by then.
    pub stamp: Option<PathBuf>,
}

impl Job {
    pub fn new(argv: Vec<OsString>, dir: &Path, timeout: Duration) -> Self {
        Self {
            argv,
            dir: dir.to_owned(),
            env: Vec::new(),
            input: Input::Nothing,
            enclosure: None,
            timeout,
            bounds: None,
            stamp: None,
        }
    }

    pub fn shell(command: &str, dir: &Path, timeout: Duration) -> Self {
        Self::new(vec!["sh".into(), "-c".into(), command.into()], dir, timeout)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), Some(value.into())));
    }

    /// Adds `flags` to those in a variable.
    pub fn add_to(&mut self, name: &str, flags: &str) {
        let mut all = self.variable(name).unwrap_or_default();
        if !all.is_empty() {
            all.push(" ");
        }
        all.push(flags);
        self.set(name, all);
    }

    /// The value that the job would get.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.env.iter().rev().find(|(other, _)| other == name);
        own.map_or_else(|| std::env::var_os(name), |(_, value)| value.clone())
    }

    /// Sets a variable unless the user has.
    pub fn set_default(&mut self, name: &str, value: &str) {
        if std::env::var_os(name).is_none() {
            self.set(name, value);
        }
    }

    pub fn add(&mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.argv
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Gives the job `input` on its standard input. The file must be kept until the job has run.
    pub fn feed(&mut self, input: &[u8]) -> Result<NamedTempFile> {
        let mut file = NamedTempFile::new().doing("create a file in", &std::env::temp_dir())?;
        file.write_all(input).doing("write", file.path())?;
        self.input = Input::File(file.path().to_owned());
        Ok(file)
    }

    /// Runs to the end, with its output in the file `log`.
    pub fn run(&self, log: &Path, control: &Control) -> Result<Finished> {
        self.stream(log, control, &mut |_, _| ControlFlow::Continue(()))
    }

    /// Runs the job until `on_lines` says to stop. That gets the output in whole lines.
    pub fn stream(
        &self,
        log: &Path,
        control: &Control,
        on_lines: OnOutput<str>,
    ) -> Result<Finished> {
        let started = Instant::now();
        let mut log = Log::create(log, secrets::Redactor::with(&self.env))?;
        let mut streams = [Stream::default(), Stream::default()];
        let (exit, peak) = self.supervise(control, &mut |channel, bytes| {
            on_lines(channel, &streams[channel as usize].take(bytes, &mut log))
        })?;
        log.finish()?;
        let [stdout, stderr] = streams.map(|stream| stream.excerpt());
        Ok(Finished {
            exit,
            stdout,
            stderr,
            seconds: started.elapsed().as_secs_f64(),
            peak,
        })
    }

    /// Runs to the end, and keeps the output as it is.
    pub fn capture(&self, control: &Control) -> Result<Captured> {
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let (exit, _) = self.supervise(control, &mut |channel, bytes| {
            match channel {
                Channel::Stdout => stdout.extend(bytes),
                Channel::Stderr => stderr.extend(bytes),
            }
            if stderr.len() > 2 * CAPTURED_ERROR_BYTES {
                stderr.drain(..CAPTURED_ERROR_BYTES);
            }
            ControlFlow::Continue(())
        })?;
        Ok(Captured {
            exit,
            stdout,
            stderr,
        })
    }

    /// `on_output` gets an empty slice when a stream ends.
    fn supervise(&self, control: &Control, on_output: OnOutput<[u8]>) -> Result<(Exit, Footprint)> {
        control.check()?;
        tracing::debug!(
            dir = %self.dir.display(),
            "run {}",
            secrets::redact(&format!("{:?}", self.argv))
        );
        let mut start = self.enclosure.as_ref().map(Start::new).transpose()?;
        let command = self.command(control, start.as_ref().and_then(Start::status_file))?;
        let mut on_output = |channel, bytes: &[u8]| {
            if let (Channel::Stderr, Some(start)) = (channel, &mut start) {
                start.hear(bytes);
            }
            on_output(channel, bytes)
        };
        let (exit, peak) = runtime()?.block_on(self.follow(command, control, &mut on_output))?;
        control.check()?;
        if let Some(start) = start {
            start.check(exit)?;
        }
        Ok((exit, peak))
    }

    fn command(&self, control: &Control, status: Option<&Path>) -> Result<tokio::process::Command> {
        let wrapper = self
            .enclosure
            .iter()
            .flat_map(|enclosure| &enclosure.wrapper);
        let argv = wrapper.chain(&self.argv);
        let supervisor = supervisor::command(&self.input, self.stamp.as_deref(), status, argv)?;
        let mut command = tokio::process::Command::from(supervisor);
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

    async fn follow(
        &self,
        mut command: tokio::process::Command,
        control: &Control,
        on_output: OnOutput<'_, [u8]>,
    ) -> Result<(Exit, Footprint)> {
        let mut child = command.spawn().doing("start a process in", &self.dir)?;
        // The supervisor stops everything when this pipe closes, which our own death does too.
        let mut lifeline = child.stdin.take();
        let (Some(mut stdout), Some(mut stderr)) = (child.stdout.take(), child.stderr.take())
        else {
            return Err(Error::environment("a child process has no output pipes"));
        };
        let mut out = Vec::with_capacity(READ_BYTES);
        let mut err = Vec::with_capacity(READ_BYTES);
        let mut is_open = [true, true];
        let mut status = None;
        let mut cut_short = None;
        let mut meter = Meter::new(self.bounds.unwrap_or(Footprint::UNBOUNDED));
        let mut is_stopping = false;
        let deadline = tokio::time::sleep(self.timeout);
        tokio::pin!(deadline);
        while status.is_none() || is_open.contains(&true) {
            if let Some(pipe) = &mut lifeline {
                // The supervisor always reads, and if it has gone, its exit says why.
                let _ = pipe
                    .write_all(self.input.take(is_stopping).as_bytes())
                    .await;
            }
            lifeline.take_if(|_| is_stopping);
            let channel = tokio::select! {
                _ = stdout.read_buf(&mut out), if is_open[0] => Channel::Stdout,
                _ = stderr.read_buf(&mut err), if is_open[1] => Channel::Stderr,
                ended = child.wait(), if status.is_none() => {
                    let ended = ended.doing("wait for a process in", &self.dir)?;
                    if ended.signal().is_some() {
                        sweep::end_marked(control.marker(), Duration::ZERO)?;
                    }
                    status = Some(ended);
                    deadline.as_mut().reset(tokio::time::Instant::now() + DRAIN);
                    continue;
                }
                () = &mut deadline, if lifeline.is_some() || status.is_some() => {
                    if status.is_some() {
                        break;
                    }
                    cut_short = Some(Exit::TimedOut(self.timeout));
                    is_stopping = true;
                    continue;
                }
                () = tokio::time::sleep_until(meter.next_look.into()), if self.bounds.is_some() && status.is_none() => {
                    if let Some(bounds) = child.id().and_then(|supervisor| meter.look(supervisor)) {
                        cut_short = Some(Exit::Outgrew(bounds));
                        is_stopping = true;
                    }
                    continue;
                }
                () = control.cancelled(), if lifeline.is_some() => {
                    is_stopping = true;
                    continue;
                }
            };
            let bytes = match channel {
                Channel::Stdout => &mut out,
                Channel::Stderr => &mut err,
            };
            is_open[channel as usize] = !bytes.is_empty();
            if on_output(channel, bytes).is_break() {
                is_stopping = true;
            }
            bytes.clear();
        }
        let exit = cut_short.unwrap_or(status.map_or(Exit::Code(1), Exit::from));
        Ok((exit, meter.peak))
    }
}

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

/// The sandbox that a job is started in, as far as running it goes: its failures must not pass for the job's.
#[derive(Default)]
pub struct Enclosure {
    /// The sandbox's program and arguments, which go before the job's own.
    pub wrapper: Vec<OsString>,
    pub is_bubblewrap: bool,
    temporary: Option<TempDir>,
}

/// Follows one start of a sandbox.
struct Start {
    /// Bubblewrap writes an exit code here, but only if the job has started.
    status: Option<NamedTempFile>,
    complaint: Vec<u8>,
}

impl Enclosure {
    /// How our own wrapper begins what it says when it cannot confine.
    pub const COMPLAINT: &str = "Landlock:";

    /// A folder that goes when the job does.
    pub fn make_temporary_folder(&mut self) -> Result<PathBuf> {
        let folder = TempDir::new().doing("create a folder in", &std::env::temp_dir())?;
        Ok(self.temporary.insert(folder).path().to_owned())
    }
}

impl Start {
    fn new(enclosure: &Enclosure) -> Result<Self> {
        let status = enclosure.is_bubblewrap.then(NamedTempFile::new);
        Ok(Self {
            status: status
                .transpose()
                .doing("create a file in", &std::env::temp_dir())?,
            complaint: Vec::new(),
        })
    }

    fn status_file(&self) -> Option<&Path> {
        self.status.as_ref().map(NamedTempFile::path)
    }

    /// Takes in standard error, whose start is the sandbox's own if that fails.
    fn hear(&mut self, bytes: &[u8]) {
        let room = 1000_usize.saturating_sub(self.complaint.len());
        self.complaint.extend(bytes.iter().take(room));
    }

    fn check(&self, exit: Exit) -> Result<()> {
        let complaint = String::from_utf8_lossy(&self.complaint);
        let wrappers = ["sandbox-exec:", Enclosure::COMPLAINT];
        let has_failed = match (exit, self.status_file()) {
            (Exit::Code(65 | 71), _) if wrappers.iter().any(|name| complaint.starts_with(name)) => {
                true
            }
            (Exit::Code(1..128), Some(status)) => {
                !files::read_text(status)?.is_some_and(|text| text.contains("\"exit-code\""))
            }
            _ => false,
        };
        if !has_failed {
            return Ok(());
        }
        let complaint = text::one_line(&complaint, 300);
        Err(
            Error::environment(format!("the sandbox did not start ({exit}): {complaint}"))
                .remedy("mend that and run the same command; it has cost no attempt")
                .of_sandbox(),
        )
    }
}

/// How a job's own process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// Death by a signal is 128 plus its number, as in a shell.
    Code(i32),
    TimedOut(Duration),
    /// It was killed for using more than these bounds allow.
    Outgrew(Footprint),
}

/// The end of a job whose output is for people and agents.
pub struct Finished {
    pub exit: Exit,
    /// The head and tail of each stream, with secrets hidden.
    pub stdout: String,
    pub stderr: String,
    pub seconds: f64,
    /// The most that it was seen to use, if it had bounds.
    pub peak: Footprint,
}

/// The end of a job whose output is data.
pub struct Captured {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        Self::Code(
            status
                .code()
                .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
        )
    }
}

impl From<std::process::Output> for Captured {
    fn from(output: std::process::Output) -> Self {
        Self {
            exit: output.status.into(),
            stdout: output.stdout,
            stderr: output.stderr,
        }
    }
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
            Self::Outgrew(bounds) => write!(
                f,
                "used more than {} or {} processes",
                bytesize::ByteSize(bounds.memory),
                bounds.processes
            ),
            Self::TimedOut(limit) => {
                write!(f, "timed out after {}", humantime::format_duration(*limit))
            }
        }
    }
}

impl Finished {
    /// Both excerpts as plain text; neither stream can crowd out the other.
    pub fn output(&self) -> String {
        let mut streams = vec![self.stdout.trim_end(), self.stderr.trim_end()];
        streams.retain(|stream| !stream.is_empty());
        text::printable(&streams.join("\n"))
    }
}
