//! What a CLI says went wrong, before `ending` sorts it.

use std::time::Duration;

use jiff::Timestamp;

/// A failure as a CLI reports it.
#[derive(Debug, Default)]
pub(super) struct Failure {
    pub text: String,
    pub status: Option<u64>,
    /// The CLI's own word for the kind of error.
    pub code: String,
    pub retry_after: Option<Duration>,
    pub resets: Option<Timestamp>,
}

impl Failure {
    /// A `code` that makes it an ordinary failure, whatever the text says.
    pub const PLAIN: &str = "plain";
    /// A `code` that makes it a fault to wait out, whatever the text says.
    pub const TRY_LATER: &str = "try_later";
    /// A `code` that says that the agent cannot work here at all.
    pub const UNAVAILABLE: &str = "unavailable";

    pub fn unavailable(text: String) -> Self {
        Self {
            text,
            code: Self::UNAVAILABLE.to_owned(),
            ..Self::default()
        }
    }
}
