//! Tries again what may pass by itself, such as a call over the network, with backoff and a cap.

use std::time::Duration;

use jiff::Timestamp;

use super::control::Control;
use crate::config::Backoff;
use crate::error::{Error, Result};

/// How one try ended, short of a failure that no other try would mend.
pub enum Try<T> {
    Done(T),
    /// Another try may help, after at least this long.
    Again {
        error: Error,
        after: Duration,
    },
}

/// Calls `work` with the number of its faults so far, until it is done or has been retried `retries` times.
pub fn retry<T>(
    control: &Control,
    backoff: Backoff,
    retries: u32,
    mut work: impl FnMut(u32) -> Result<Try<T>>,
) -> Result<T> {
    let mut faults = 0;
    loop {
        control.check()?;
        let (error, after) = match work(faults)? {
            Try::Done(value) => return Ok(value),
            Try::Again { error, after } => (error, after),
        };
        faults += 1;
        if faults > retries {
            return Err(error);
        }
        let pause = backoff.delay(faults, Some(fastrand::u64(..))).max(after);
        control.wait(
            Timestamp::now()
                .checked_add(pause)
                .unwrap_or(Timestamp::MAX),
            error.message,
        )?;
    }
}
