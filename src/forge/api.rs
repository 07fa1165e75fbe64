//! HTTP for one repository's part of a forge's API: the token, backoff and paging.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};

use super::location::Location;
use super::reply::Reply;
use crate::config::{Backoff, Config, ForgeKind, Limits};
use crate::error::{Error, Result};
use crate::process::retry::{Try, retry};
use crate::process::{Control, secrets};
use crate::text;

const MAX_PAGES: usize = 200;
const KEPT_ANSWERS: usize = 500;

/// Earlier answers by address. Asking whether one still holds does not count against GitHub's rate limit.
static SEEN: Mutex<BTreeMap<String, Reply>> = Mutex::new(BTreeMap::new());

pub struct Api<'a> {
    agent: ureq::Agent,
    /// The address of the repository's resource.
    base: String,
    token: String,
    backoff: Backoff,
    limits: Limits,
    control: &'a Control,
}

/// The forge understood the request and said no, so the same request would fail again.
pub struct Refusal {
    pub status: StatusCode,
    /// What the forge said.
    pub body: String,
    error: Error,
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

/// `text` as one part of a path or query.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

impl<'a> Api<'a> {
    pub fn new(location: &Location, config: &Config, control: &'a Control) -> Result<Self> {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(60)))
            .redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost)
            .user_agent(concat!("trellis/", env!("CARGO_PKG_VERSION")))
            // The system's roots, so that a company's own authority is trusted.
            .tls_config(
                TlsConfig::builder()
                    .root_certs(RootCerts::PlatformVerifier)
                    .build(),
            );
        let base = match location.kind {
            ForgeKind::GitLab => format!(
                "{}/projects/{}",
                location.api_url,
                encode(&location.repository)
            ),
            _ => format!("{}/repos/{}", location.api_url, location.repository),
        };
        let token = location.token(&config.delivery)?;
        Ok(Self {
            agent: agent.build().into(),
            base,
            token,
            backoff: config.backoff,
            limits: config.limits,
            control,
        })
    }

    pub fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        self.try_send(method, path, body)?.map_err(Error::from)
    }

    /// As `send`, for a caller that has an answer to some refusals.
    pub fn try_send(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Result<Value, Refusal>> {
        match self.call(&method, path, Some(body))? {
            Ok(reply) => reply.json().map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call(&Method::GET, path, None)??.json()
    }

    /// `None` if it is not there, or not for this token to see.
    pub fn get_if_visible(&self, path: &str) -> Result<Option<Value>> {
        match self.call(&Method::GET, path, None)? {
            Err(refusal)
                if matches!(
                    refusal.status,
                    StatusCode::FORBIDDEN | StatusCode::NOT_FOUND
                ) =>
            {
                Ok(None)
            }
            answer => answer?.json().map(Some),
        }
    }

    /// The end of a job's log, if it can be had.
    pub fn log_tail(&self, path: &str) -> Option<String> {
        let reply = self.call(&Method::GET, path, None).ok()?.ok()?;
        Some(text::tail(&reply.body, 64 << 10).to_owned())
    }

    /// Every page of a list, which GitHub sometimes wraps in an object.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        let mut page = path.to_owned();
        for _ in 0..MAX_PAGES {
            let reply = self.call(&Method::GET, &page, None)??;
            let answer = reply.json()?;
            items.extend(
                [&answer, &answer["check_runs"], &answer["statuses"]]
                    .into_iter()
                    .filter_map(Value::as_array)
                    .flatten()
                    .cloned(),
            );
            // Only the link's query is used: its host may be another, and must not get the token.
            let next = reply
                .header("link")
                .split(',')
                .find(|link| link.contains("rel=\"next\""));
            let Some(query) = next.and_then(|link| link.split_once('?')?.1.split('>').next())
            else {
                return Ok(items);
            };
            page = format!("{}?{query}", path.split('?').next().unwrap_or(path));
        }
        Err(Error::environment(format!(
            "{}{path} has more than {MAX_PAGES} pages",
            self.base
        )))
    }

    fn call(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Result<Reply, Refusal>> {
        let url = format!("{}{path}", self.base);
        let error = |problem: &dyn std::fmt::Display| {
            let message = format!("{method} {url}: {problem}").replace(&self.token, "[redacted]");
            Error::environment(secrets::redact(&message))
                .remedy("run the same command once the forge is back")
        };
        retry(self.control, self.backoff, self.limits.retries, |_| {
            let reply = match self.exchange(method, &url, body) {
                Ok(reply) if reply.status.is_success() => return Ok(Try::Done(Ok(reply))),
                Ok(reply) => reply,
                Err(problem) => {
                    return Ok(Try::Again {
                        error: error(&problem),
                        after: Duration::ZERO,
                    });
                }
            };
            let error = error(&format!("{} {}", reply.status.as_u16(), reply.complaint()));
            match reply.pause() {
                Some(after) if after > self.limits.wait => Err(error),
                Some(after) => Ok(Try::Again { error, after }),
                None => {
                    let remedy = "check the token, its right to write pull requests, \
                                  and that the base branch is pushed";
                    let refusal = Refusal {
                        status: reply.status,
                        body: reply.body,
                        error: error.remedy(remedy),
                    };
                    Ok(Try::Done(Err(refusal)))
                }
            }
        })
    }

    fn exchange(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Reply, ureq::Error> {
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("Accept", "application/json");
        let request = request.header("Authorization", format!("Bearer {}", self.token));
        let known = match body {
            None => SEEN.lock().ok().and_then(|seen| seen.get(url).cloned()),
            Some(_) => None,
        };
        let request = match &known {
            Some(known) => request.header("If-None-Match", known.header("etag")),
            None => request,
        };
        let mut response = match body {
            Some(body) => self.agent.run(
                request
                    .header("Content-Type", "application/json")
                    .body(body.to_string())?,
            )?,
            None => self.agent.run(request.body(())?)?,
        };
        if let Some(known) = known
            && response.status() == StatusCode::NOT_MODIFIED
        {
            return Ok(known);
        }
        let text = response
            .body_mut()
            .with_config()
            .limit(64 << 20)
            .lossy_utf8(true)
            .read_to_string()?;
        let reply = Reply {
            status: response.status(),
            headers: response.headers().clone(),
            body: text,
        };
        let is_worth_keeping = body.is_none()
            && reply.status == 200
            && !reply.header("etag").is_empty()
            && reply.body.len() < 128 << 10;
        if is_worth_keeping && let Ok(mut seen) = SEEN.lock() {
            if seen.len() >= KEPT_ANSWERS {
                seen.pop_first();
            }
            seen.insert(url.to_owned(), reply.clone());
        }
        Ok(reply)
    }
}
