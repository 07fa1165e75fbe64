//! Processes that run beside a test, and waiting for what they do.

use std::process::{Child, Command};
use std::time::{Duration, Instant};

/// A process of ours that is ended with the test.
pub struct Background(pub Child);

impl Background {
    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -s {name} {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Its exit code, or -1 for a signal.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        eventually("the process to end", || {
            self.0.try_wait().unwrap().is_some()
        });
        self.0.wait().unwrap().code().unwrap_or(-1)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Waits for a condition. The limit only ends a test that hangs; it measures nothing.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    // A busy machine needs all of it. Someone who is mending tests may not want to wait so long.
    let patience =
        std::env::var("TRELLIS_PATIENCE").map_or(180, |seconds| seconds.parse().unwrap());
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(patience),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}
