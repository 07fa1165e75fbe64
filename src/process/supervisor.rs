//! A small process between the controller and each job, which ends all that the job started.
//!
//! Agents put their commands in sessions of their own, so a process group does not hold them. On Linux the
//! supervisor adopts every orphan below it; elsewhere a variable in the environment gives them away. Its standard
//! input is a pipe from the controller, so it also acts when the controller is killed.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::SystemTime;

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, wait};

use super::sweep::{self, GRACE};
use crate::error::{Error, Result};

/// The first argument that makes this binary a supervisor.
pub const ARGUMENT: &str = "__supervise";

pub(super) fn command(
    stdin: Option<&Path>,
    stamp: Option<&Path>,
    argv: &[OsString],
) -> Result<Command> {
    // This name stays valid when the binary is replaced while it runs.
    let program = if cfg!(target_os = "linux") {
        Ok(PathBuf::from("/proc/self/exe"))
    } else {
        std::env::current_exe()
    };
    let mut command = Command::new(program.map_err(Error::environment)?);
    command.arg0("trellis").arg(ARGUMENT);
    command
        .args([stdin, stamp].map(|path| path.unwrap_or(Path::new(""))))
        .args(argv);
    Ok(command)
}

/// Runs `STDIN STAMP PROGRAM ARGS...` and returns the program's exit code.
pub fn main(args: &[OsString]) -> i32 {
    let [stdin, stamp, program, args @ ..] = args else {
        return 2;
    };
    // With no controlling terminal, Ctrl-C reaches only the controller, and a password prompt fails at once.
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let marker = format!("TRELLIS_JOB_{:016x}", fastrand::u64(..));
    let stdin = if stdin.is_empty() {
        Ok(Stdio::null())
    } else {
        File::open(stdin).map(Stdio::from)
    };
    // A group of its own keeps the job's `kill 0` away from us.
    let spawn = |stdin| {
        Command::new(program)
            .args(args)
            .env(&marker, "1")
            .stdin(stdin)
            .process_group(0)
            .spawn()
    };
    let child = match stdin.and_then(spawn) {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            eprintln!("cannot start {}: {error}", program.display());
            return if error.kind() == std::io::ErrorKind::NotFound {
                127
            } else {
                126
            };
        }
    };
    let code = wait_for(child);
    let childless =
        cfg!(target_os = "linux") && matches!(wait(WaitOptions::NOHANG), Err(Errno::CHILD));
    if !childless {
        let _ = sweep::end_own(&marker);
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
    let _ = File::options()
        .append(true)
        .open(stamp)
        .and_then(|file| file.set_modified(SystemTime::now()));
    code
}

/// Waits for `child` to exit, asking it to once the controller lets go.
fn wait_for(child: Pid) -> i32 {
    let (exited, news) = mpsc::channel();
    let abandoned = exited.clone();
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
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
    news.recv().ok().flatten().unwrap_or_else(|| {
        // Only the top process: some CLIs leave their commands running when the whole group is signalled.
        sweep::terminate_child(child);
        news.recv_timeout(GRACE).ok().flatten().unwrap_or(137)
    })
}
