//! One answer from a forge or a tracker, and what it says about trying again.

use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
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

    /// A field that is null counts as missing, so that it gets its default.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let body = Some(self.body.trim()).filter(|body| !body.is_empty());
        serde_json::from_str(body.unwrap_or("null"))
            .and_then(|answer| serde_json::from_value(without_nulls(answer)))
            .map_err(|problem| {
                let problem = text::one_line(&text::json_problem(&problem), 100);
                Error::environment(format!(
                    "an answer is not what its API describes ({problem}): {}",
                    self.complaint()
                ))
                .remedy("check the kind and the address under `forge` or `intake`")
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
        // GitHub reports its rate limits as 403 or 429, and asks for a minute where it states no time.
        match self.status.as_u16() {
            408 | 500..=599 => stated.or(Some(0)),
            429 => stated.or(Some(60)),
            403 => stated.or(self.body.contains("rate limit").then_some(60)),
            // Linear's.
            400 if self.body.contains("RATELIMITED") => stated.or(Some(60)),
            _ => None,
        }
        .map(Duration::from_secs)
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(_, value)| !value.is_null());
            kept.map(|(name, value)| (name, without_nulls(value)))
                .collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rate_limit_with_no_stated_time_pauses_a_minute() {
        for (status, body, seconds) in [
            (429, "", Some(60)),
            (403, "a secondary rate limit", Some(60)),
            (400, r#"{"extensions": {"code": "RATELIMITED"}}"#, Some(60)),
            (502, "", Some(0)),
            (403, "not accessible", None),
        ] {
            let reply = super::Reply {
                status: status.try_into().unwrap(),
                headers: Default::default(),
                body: body.to_owned(),
            };
            assert_eq!(
                reply.pause().map(|it| it.as_secs()),
                seconds,
                "{status} {body}"
            );
        }
    }
}
