//! Finds out which sandbox can start here, by starting one.

use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::layout::Layout;
use super::{bubblewrap, landlock, seatbelt};
use crate::error::Error;
use crate::text;

pub const REMEDY: &str = if seatbelt::IS_MAC {
    "start trellis outside any other sandbox"
} else {
    "install bubblewrap, and let it make user namespaces (see docs/sandbox.md)"
};
/// A watcher notices within this time that the machine has been mended.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bubblewrap,
    Landlock,
    Seatbelt,
}

/// The best sandbox that starts here, or why none does.
pub fn available() -> Result<Kind, String> {
    static LATEST: Mutex<Option<(Instant, Result<Kind, String>)>> = Mutex::new(None);
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|(at, found)| found.is_err() && at.elapsed() > TRY_AGAIN_AFTER);
    latest
        .get_or_insert_with(|| (Instant::now(), find()))
        .1
        .clone()
}

fn find() -> Result<Kind, String> {
    let layout = &Layout::default();
    if seatbelt::IS_MAC {
        return start(&seatbelt::wrapper(layout, true)).map(|()| Kind::Seatbelt);
    }
    let Err(first) = start(&bubblewrap::wrapper(layout, true)) else {
        return Ok(Kind::Bubblewrap);
    };
    let second = start(&landlock::wrapper(layout));
    second
        .map(|()| Kind::Landlock)
        .map_err(|second| format!("{first}; {second}"))
}

fn start(words: &[std::ffi::OsString]) -> Result<(), String> {
    let program = words[0].display();
    let output = Command::new(&words[0])
        .args(&words[1..])
        .args(["/bin/sh", "-c", ":"])
        .current_dir("/")
        .stdin(Stdio::null())
        .output();
    match output {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(text::one_line(
            &format!(
                "{} ({})",
                String::from_utf8_lossy(&output.stderr),
                output.status
            ),
            300,
        )),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(format!("`{program}` is not on PATH"))
        }
        Err(error) => Err(format!("`{program}`: {error}")),
    }
}

/// What stops a job that may not run unconfined.
pub fn refusal(why: &str) -> Error {
    Error::environment(format!("no sandbox can start: {why}"))
        .remedy(format!("{REMEDY}; or, to let agents write wherever you can, put `sandbox: off` in .trellis/reconcile.yaml"))
        .of_sandbox()
}
