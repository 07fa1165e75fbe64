//! How a job ended, and what it printed.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use super::meter::Footprint;
use crate::text;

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
