//! How a run of an agent has ended: what its CLI says went wrong, sorted by what the controller should do about it.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Failure, Transcript, reset};
use crate::event::Event;
use crate::text;

/// How one run ended. Only `Finished` and `Failed` spend an attempt.
#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// With its final message. That proves nothing about the work.
    Finished(String),
    /// A timeout or a crash. It costs an attempt.
    Failed(String),
    /// A rate limit, an overload or the network.
    Transient {
        why: String,
        retry_after: Option<Duration>,
    },
    UsageLimit {
        why: String,
        resets: Option<Timestamp>,
    },
    /// Login or billing.
    Refused(String),
    Unavailable(String),
    /// The conversation is too long or gone; a fresh one may work.
    ConversationLost(String),
}

const BILLING: [&str; 5] = [
    "billing_error",
    "insufficient_quota",
    "credit balance",
    "quota exceeded.",
    "payment required",
];
const LOGIN: [&str; 10] = [
    "authentication failed",
    "access token could not be refreshed",
    "authentication_failed",
    "not logged in",
    "unauthorized",
    "invalid api key",
    "api key not valid",
    "providerautherror",
    "missing environment variable",
    "authentication required",
];
const LOST: [&str; 9] = [
    "prompt_too_long",
    "prompt is too long",
    "context window",
    "contextoverflow",
    "exceeds the maximum number of tokens",
    "no conversation found",
    "session not found",
    "no rollout found",
    "error resuming session",
];
const USAGE_LIMIT: [&str; 10] = [
    "out of credits",
    "spend cap",
    "upgrade to plus",
    "usage limit",
    "usage_limit",
    "hit your limit",
    "session limit",
    "weekly limit",
    "quota will reset",
    "daily quota",
];
const TRANSIENT: [&str; 15] = [
    "at capacity",
    "error while reading the server response",
    "rate_limit",
    "rate limit",
    "server_error",
    "overloaded",
    "high demand",
    "request timed out",
    "connection failed",
    "connection error",
    "unable to connect",
    "cannot connect",
    "fetch failed",
    "stream disconnected",
    "empty response",
];
/// A `Retry-After` past this announces a limit to wait out, not a fault to retry.
const LONG_PAUSE: Duration = Duration::from_secs(300);

pub(super) fn of(transcript: &mut Transcript, code: i32, stderr: &str, now: Timestamp) -> Ending {
    match transcript.failure.take() {
        Some(failure) => classify(failure, now),
        None if transcript.completed && (code == 0 || transcript.exits_badly) => {
            Ending::Finished(std::mem::take(&mut transcript.message))
        }
        None if code == 0 => Ending::Failed("it stopped before the end of its turn".to_owned()),
        None => {
            let text = format!("exit {code} {}", text::tail(stderr.trim(), 300));
            // With a stream under way, standard error is the noise of retries and tools, and no diagnosis.
            let started = !transcript.message.is_empty() || transcript.usage.tokens() > 0;
            if started {
                Ending::Failed(text::one_line(&text, 300))
            } else {
                classify(Failure::new("", text), now)
            }
        }
    }
}

pub(super) fn classify(failure: Failure, now: Timestamp) -> Ending {
    let signs = format!("{} {}", failure.code, failure.text).to_lowercase();
    let shows = |words: &[&str]| words.iter().any(|word| signs.contains(word));
    let why = text::one_line(&failure.text, 300);
    let long_pause = failure
        .retry_after
        .filter(|pause| *pause > LONG_PAUSE)
        .and_then(|pause| now.checked_add(pause).ok());
    let resets = failure.resets.or(long_pause);
    let is_temporary = failure.code == Failure::TRY_LATER;
    let retry_after = failure.retry_after;
    if failure.code == Failure::UNAVAILABLE {
        Ending::Unavailable(text::one_line(&failure.text, 600))
    } else if failure.code == Failure::PLAIN {
        Ending::Failed(why)
    } else if is_temporary && !shows(&USAGE_LIMIT) {
        Ending::Transient { why, retry_after }
    } else if shows(&BILLING) && !is_temporary {
        Ending::Refused(why)
    } else if shows(&USAGE_LIMIT) || resets.is_some() {
        Ending::UsageLimit {
            resets: resets.or_else(|| reset::parse(&failure.text, now)),
            why,
        }
    } else if shows(&LOGIN) || matches!(failure.status, Some(401..=403)) {
        Ending::Refused(why)
    } else if shows(&LOST) {
        Ending::ConversationLost(why)
    } else if shows(&TRANSIENT) || matches!(failure.status, Some(408 | 429 | 500..=599)) {
        Ending::Transient { why, retry_after }
    } else {
        Ending::Failed(why)
    }
}

impl Ending {
    /// The agent's reason, if its reply has a line `BLOCKED: why`.
    pub fn blocked_reason(&self) -> Option<String> {
        let Self::Finished(message) = self else {
            return None;
        };
        super::reply::question(message)
    }

    pub fn event(&self, phase: String, started: Instant) -> Event {
        let (ok, output) = match self {
            Self::Finished(message) => (
                self.blocked_reason().is_none(),
                text::printable(text::tail(message.trim(), 4000)),
            ),
            _ => (false, String::new()),
        };
        Event::RunEnded {
            phase,
            ok,
            message: self.summary(),
            seconds: started.elapsed().as_secs_f64(),
            output,
        }
    }

    /// How it ended, in a few words.
    pub fn summary(&self) -> String {
        match self {
            Self::Finished(_) => self
                .blocked_reason()
                .map_or("finished".to_owned(), |why| format!("blocked: {why}")),
            Self::Failed(why) => format!("failed: {why}"),
            Self::Transient { why, .. } => format!("provider fault: {why}"),
            Self::UsageLimit { why, .. } => format!("usage limit: {why}"),
            Self::Refused(_) => "refused by the provider".to_owned(),
            Self::Unavailable(_) => "could not start".to_owned(),
            Self::ConversationLost(why) => format!("conversation unusable: {why}"),
        }
    }
}
