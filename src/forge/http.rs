//! One exchange with a forge or a tracker, and what its answer says about trying again. A GET is conditional, since
//! asking whether an answer still holds costs no rate limit.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};

use super::Upload;
use crate::error::{Error, Result};
use crate::text;

const KEPT_ANSWERS: usize = 500;
/// The shortest page that any forge gives when it has more.
const FULL_PAGE: usize = 20;

/// Earlier answers by address.
static SEEN: Mutex<BTreeMap<String, Reply>> = Mutex::new(BTreeMap::new());

/// Sends single requests with one login. Trying again is up to `Service`.
pub struct Client {
    agent: ureq::Agent,
    authorization: String,
    /// What else goes with every request.
    pub header: Option<(&'static str, &'static str)>,
}

/// What a request sends.
pub struct Body {
    media_type: String,
    bytes: Vec<u8>,
}

impl Body {
    pub fn json(value: &Value) -> Self {
        Self {
            media_type: "application/json".to_owned(),
            bytes: value.to_string().into_bytes(),
        }
    }

    /// A form whose one `field` is `file`.
    pub fn form(field: &str, file: &Upload) -> Self {
        let Upload {
            name,
            media_type,
            bytes,
        } = file;
        // No file holds its own digest.
        let boundary = text::sha256(bytes);
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{field}\"; filename=\"{name}\"\r\nContent-Type: {media_type}\r\n\r\n"
        );
        Self {
            media_type: format!("multipart/form-data; boundary={boundary}"),
            bytes: [
                head.as_bytes(),
                bytes,
                format!("\r\n--{boundary}--\r\n").as_bytes(),
            ]
            .concat(),
        }
    }
}

impl Client {
    pub fn new(authorization: String) -> Self {
        // The system's roots, so that a company's own authority is trusted.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(60)))
            .redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost)
            .user_agent(concat!("trellis/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build());
        let agent = agent.build().into();
        Self {
            agent,
            authorization,
            header: None,
        }
    }

    pub fn without_token(&self, message: &str) -> String {
        let token = self.authorization.rsplit(' ').next().unwrap_or_default();
        message.replace(token, "[redacted]")
    }

    pub fn exchange(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Body>,
    ) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(url)
            .header("Accept", "application/json")
            .header("Authorization", &self.authorization);
        if let Some((name, value)) = self.header {
            request = request.header(name, value);
        }
        if let Some(body) = body {
            let request = request
                .header("Content-Type", &body.media_type)
                .body(&body.bytes[..])?;
            // A redirect would lose the body, or turn the request into a GET.
            let request = self
                .agent
                .configure_request(request)
                .max_redirects(0)
                .build();
            return read(self.agent.run(request)?);
        }
        let known = SEEN.lock().ok().and_then(|seen| seen.get(url).cloned());
        if let Some(known) = &known {
            request = request.header("If-None-Match", known.header("etag"));
        }
        let reply = read(self.agent.run(request.body(())?)?)?;
        match known {
            Some(known) if reply.status == StatusCode::NOT_MODIFIED => return Ok(known),
            _ => remember(url, &reply),
        }
        Ok(reply)
    }
}

fn read(mut response: ureq::http::Response<ureq::Body>) -> Result<Reply, ureq::Error> {
    let body = response
        .body_mut()
        .with_config()
        .limit(64 << 20)
        .lossy_utf8(true)
        .read_to_string()?;
    Ok(Reply {
        status: response.status(),
        headers: response.headers().clone(),
        body,
    })
}

fn remember(url: &str, reply: &Reply) {
    let Ok(mut seen) = SEEN.lock() else { return };
    seen.remove(url);
    if reply.status != 200 || reply.header("etag").is_empty() || reply.body.len() >= 128 << 10 {
        return;
    }
    // An ETag does not cover the link to the next page, which a full last page may gain.
    let length = reply.read::<Vec<IgnoredAny>>().ok().map(|list| list.len());
    if length >= Some(FULL_PAGE) && !reply.header("link").contains("rel=\"next\"") {
        return;
    }
    if seen.len() >= KEPT_ANSWERS {
        seen.pop_first();
    }
    seen.insert(url.to_owned(), reply.clone());
}

/// The status, the headers and the body of one answer.
#[derive(Clone)]
pub struct Reply {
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

    fn is_limited_query(&self) -> bool {
        #[derive(serde::Deserialize)]
        struct Faults {
            errors: Vec<Value>,
        }
        let is_limit = |error: &Value| {
            error["message"]
                .as_str()
                .is_some_and(|words| words.contains("rate limit"))
        };
        serde_json::from_str::<Faults>(&self.body)
            .is_ok_and(|faults| faults.errors.iter().any(is_limit))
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
            // GitHub's GraphQL API reports one as an error in an answer that is a success.
            200 if self.is_limited_query() => stated.or(Some(60)),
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
            (
                200,
                r#"{"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}"#,
                Some(60),
            ),
            (200, r#"{"body": "errors about a rate limit"}"#, None),
            (502, "", Some(0)),
            (403, "not accessible", None),
        ] {
            let reply = super::Reply {
                status: status.try_into().unwrap(),
                headers: Default::default(),
                body: body.to_owned(),
            };
            assert_eq!(
                reply.pause().map(|pause| pause.as_secs()),
                seconds,
                "{status} {body}"
            );
        }
    }
}
