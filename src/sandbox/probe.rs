//! Finds out whether a sandbox can start here, by starting one.

use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::layout::Layout;
use super::{bubblewrap, seatbelt};
use crate::error::Error;
use crate::text;

pub const REMEDY: &str = if cfg!(target_os = "macos") {
    "start trellis outside any other sandbox"
} else {
    "install bubblewrap, and let it make user namespaces (see docs/sandbox.md)"
};
/// A watcher notices within this time that the machine has been mended.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// Why no sandbox can start, if none can.
pub fn obstacle() -> Option<String> {
    static LATEST: Mutex<Option<(Instant, Option<String>)>> = Mutex::new(None);
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|(at, obstacle)| obstacle.is_some() && at.elapsed() > TRY_AGAIN_AFTER);
    let (_, obstacle) = latest.get_or_insert_with(|| (Instant::now(), start_one().err()));
    obstacle.clone()
}

fn start_one() -> Result<(), String> {
    let words = if cfg!(target_os = "macos") {
        seatbelt::wrapper(&Layout::default(), true)
    } else {
        bubblewrap::wrapper(&Layout::default(), true)
    };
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
    Error::environment(format!("`sandbox` is required, and none can start: {why}"))
        .remedy(format!("{REMEDY}; or set `sandbox: auto`"))
        .of_sandbox()
}
