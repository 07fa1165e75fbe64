//! One answer from a forge, and what it says about trying again.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use ureq::http::{HeaderMap, StatusCode};

use crate::error::{Error, Result};
use crate::text;

#[derive(Clone)]
pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.body).map_err(|_| {
            Error::environment(format!(
                "the forge did not answer in JSON: {}",
                self.complaint()
            ))
            .remedy("check `forge.api_url`")
        })
    }

    pub fn complaint(&self) -> String {
        text::one_line(&self.body, 300)
    }

    /// The least time before another try, if one may help.
    pub fn pause(&self) -> Option<Duration> {
        let number = |name: &str| self.header(name).parse::<u64>().ok();
        let is_spent = number("x-ratelimit-remaining").or(number("ratelimit-remaining")) == Some(0);
        let reset = if is_spent {
            number("x-ratelimit-reset").or(number("ratelimit-reset"))
        } else {
            None
        };
        let stated = number("retry-after")
            .or(reset.map(|at| at.saturating_sub(Timestamp::now().as_second().unsigned_abs())));
        match self.status.as_u16() {
            408 | 429 | 500..=599 => Some(stated.unwrap_or(0)),
            // GitHub reports its rate limits as 403, and asks for a minute where it states no time.
            403 => stated.or(self.body.contains("rate limit").then_some(60)),
            _ => None,
        }
        .map(Duration::from_secs)
    }
}
