//! A small process between the controller and each job, which ends all that the job started.
//!
//! Agents put their commands in sessions of their own, so a process group does not hold them. On Linux the
//! supervisor adopts every orphan below it; elsewhere it lists the job's descendants before it stops the job, and a
//! variable in the environment gives the others away. Its standard input is a pipe from the controller, so it also acts
//! when the controller is killed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant, SystemTime};

use rustix::io::{Errno, FdFlags};
use rustix::process::{Pid, Signal, WaitOptions, wait};

use super::sweep::{self, GRACE};
use crate::error::{Error, Result};

/// The first argument that makes this binary a supervisor.
pub const ARGUMENT: &str = "__supervise";
/// In place of a file: the job gets what the controller writes to us.
const LIVE: &str = "-";
/// How long such a job has to end by itself once its input has. Agents save their conversation then.
const TIME_TO_LEAVE: Duration = Duration::from_secs(4);
/// Bubblewrap's inner process outlives it by a moment. Waiting for that costs less than a search of all processes.
const TEARDOWN: Duration = Duration::from_millis(50);

/// What a job gets on its standard input, by way of its supervisor.
#[derive(Clone, Default)]
pub enum Input {
    #[default]
    Nothing,
    File(PathBuf),
    /// What is put there while the job runs. Its end asks the job to exit.
    Live(Outbox),
}

/// It is emptied as the job starts, and after each piece of its output has been read.
#[derive(Clone, Default)]
pub struct Outbox(Arc<Mutex<Letters>>);

#[derive(Default)]
struct Letters {
    waiting: String,
    last: String,
}

impl Outbox {
    pub fn send(&self, text: &str) {
        self.letters().waiting.push_str(text);
    }

    /// Sets what the job is told just before its input ends.
    pub fn say_last(&self, text: String) {
        self.letters().last = text;
    }

    fn letters(&self) -> MutexGuard<'_, Letters> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Input {
    /// What is due to be written now.
    pub(super) fn take(&self, is_ending: bool) -> String {
        let Self::Live(outbox) = self else {
            return String::new();
        };
        let mut letters = outbox.letters();
        let mut text = std::mem::take(&mut letters.waiting);
        if is_ending {
            text += &letters.last;
        }
        text
    }
}

/// `status` is the file for bubblewrap's report, if `argv` starts that.
pub(super) fn command<'a>(
    input: &Input,
    stamp: Option<&Path>,
    status: Option<&Path>,
    argv: impl Iterator<Item = &'a OsString>,
) -> Result<Command> {
    // This name stays valid when the binary is replaced while it runs.
    let program = if cfg!(target_os = "linux") {
        Ok(PathBuf::from("/proc/self/exe"))
    } else {
        std::env::current_exe()
    };
    let stdin = match input {
        Input::Nothing => None,
        Input::File(path) => Some(path.as_path()),
        Input::Live(_) => Some(Path::new(LIVE)),
    };
    let mut command = Command::new(program.map_err(Error::environment)?);
    command.arg0("trellis").arg(ARGUMENT);
    command
        .args([stdin, stamp, status].map(|path| path.unwrap_or(Path::new(""))))
        .args(argv);
    Ok(command)
}

/// Runs `STDIN STAMP STATUS PROGRAM ARGS...` and returns the program's exit code.
pub fn main(args: &[OsString]) -> i32 {
    let [stdin, stamp, status, program, args @ ..] = args else {
        return 2;
    };
    // With no controlling terminal, Ctrl-C reaches only the controller, and a password prompt fails at once.
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let marker = format!("TRELLIS_JOB_{:016x}", fastrand::u64(..));
    let mut command = Command::new(program);
    // A group of its own keeps the job's `kill 0` away from us.
    command.env(&marker, "1").process_group(0);
    let mut child = match start(command, args, stdin, status) {
        Ok(child) => child,
        Err(error) => return report_failed_start(program, &error),
    };
    let pid = Pid::from_child(&child);
    let is_bubblewrap = !status.is_empty();
    let code = wait_for(pid, child.stdin.take(), is_bubblewrap);
    let patience = if is_bubblewrap {
        TEARDOWN
    } else {
        Duration::ZERO
    };
    if !(cfg!(target_os = "linux") && becomes_childless(patience)) {
        if !cfg!(target_os = "linux") {
            // macOS hides the environment of its own programs, such as a shell that the job left behind.
            let _ = rustix::process::kill_process_group(pid, Signal::KILL);
        }
        let _ = sweep::end_own(&marker);
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
    let _ = File::options()
        .append(true)
        .open(stamp)
        .and_then(|file| file.set_modified(SystemTime::now()));
    code
}

/// Says that `program` has not started, and returns the exit code that a shell gives for that.
pub fn report_failed_start(program: &OsStr, error: &io::Error) -> i32 {
    eprintln!("cannot start {}: {error}", program.display());
    match error.kind() {
        io::ErrorKind::NotFound => 127,
        _ => 126,
    }
}

fn start(
    mut command: Command,
    args: &[OsString],
    stdin: &OsStr,
    status: &OsStr,
) -> io::Result<Child> {
    command.stdin(match stdin.to_str() {
        Some("") => Stdio::null(),
        Some(LIVE) => Stdio::piped(),
        _ => File::open(stdin)?.into(),
    });
    let status = (!status.is_empty())
        .then(|| File::create(status))
        .transpose()?;
    if let Some(status) = &status {
        rustix::io::fcntl_setfd(status, FdFlags::empty())?;
        command.args(["--json-status-fd", &status.as_raw_fd().to_string()]);
    }
    command.args(args).spawn()
}

/// Waits for `child` to exit, asking it to once the controller lets go.
fn wait_for(child: Pid, input: Option<ChildStdin>, is_bubblewrap: bool) -> i32 {
    let time_to_leave = input.as_ref().map_or(Duration::ZERO, |_| TIME_TO_LEAVE);
    let (exited, news) = mpsc::channel();
    let abandoned = exited.clone();
    std::thread::spawn(move || {
        relay(input);
        abandoned.send(None)
    });
    std::thread::spawn(move || {
        loop {
            match wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) if pid == child => {
                    let signalled = 128 + status.terminating_signal().unwrap_or(0);
                    return exited.send(Some(status.exit_status().unwrap_or(signalled)));
                }
                Ok(_) | Err(Errno::INTR) => {}
                Err(_) => return exited.send(Some(1)),
            }
        }
    });
    if let Ok(Some(code)) = news.recv() {
        return code;
    }
    if let Ok(Some(code)) = news.recv_timeout(time_to_leave) {
        return code;
    }
    // Once their parents have gone, nothing else would tell whose these are.
    let family = sweep::Family::below(std::process::id());
    // Only the top process: some CLIs leave their commands running when the whole group is signalled. Bubblewrap
    // passes no signal on, and has the job as its grandchild.
    family.terminate(child, if is_bubblewrap { 2 } else { 0 });
    let code = news.recv_timeout(GRACE).ok().flatten();
    if !cfg!(target_os = "linux") {
        family.kill();
    }
    code.unwrap_or(137)
}

/// Whether all our children, the adopted ones too, have ended or do so within `patience`.
fn becomes_childless(patience: Duration) -> bool {
    let started = Instant::now();
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) if started.elapsed() < patience => {
                std::thread::sleep(Duration::from_micros(50));
            }
            outcome => return matches!(outcome, Err(Errno::CHILD)),
        }
    }
}

/// Passes our input on until it ends. That is noticed even if the job does not read.
fn relay(job: Option<ChildStdin>) {
    let (queue, queued) = mpsc::channel::<Vec<u8>>();
    if let Some(mut job) = job {
        std::thread::spawn(move || queued.iter().try_for_each(|bytes| job.write_all(&bytes)));
    }
    let mut buffer = [0; 8192];
    while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
        let _ = queue.send(buffer[..count].to_vec());
    }
}
