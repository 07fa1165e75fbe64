//! A command that git ran to its end and refused.

use crate::error::Error;
use crate::process::secrets;
use crate::text;

/// Git ran, and said no.
#[derive(Debug)]
pub struct Refusal {
    pub(super) verb: String,
    pub(super) code: i32,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
}

impl Refusal {
    /// Exit code 1 is how git answers a question with "no". Other codes mean that it could not answer.
    pub(super) fn is_plain_no(&self) -> bool {
        self.code == 1
    }

    pub fn complaint(&self) -> String {
        let said = [&self.stdout, &self.stderr]
            .map(|stream| String::from_utf8_lossy(stream))
            .join("\n");
        text::last_lines(secrets::redact(&text::printable(&said)).trim(), 3000).to_owned()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::environment(format!(
            "git {} failed: {}",
            refusal.verb,
            refusal.complaint()
        ))
    }
}
