//! Calls to a forge or a tracker: backoff, GraphQL, and the pauses that it asks for. A pause holds for every task and
//! every command in the repository.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::http::{Method, StatusCode};

use super::http::{Body, Client, Reply};
use crate::config::{Backoff, Config, Limits};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::process::retry::{Try, retry};
use crate::process::{Control, secrets};
use crate::{files, text};

pub const MAX_PAGES: usize = 200;

/// A forge or a tracker, called with backoff and within the pauses that it asks for.
pub struct Service<'a> {
    /// `forge` or `tracker`.
    name: &'static str,
    client: Client,
    pause_file: PathBuf,
    backoff: Backoff,
    limits: Limits,
    control: &'a Control,
}

/// The reply to a request, or its refusal. The outer error means that the service has given neither.
pub type Answer = Result<Result<Reply, Refusal>>;

/// The service understood the request and said no, so the same request would fail again.
pub struct Refusal {
    pub status: StatusCode,
    /// What it said.
    pub body: String,
    pub error: Error,
}

#[derive(Deserialize)]
struct Message {
    message: String,
}

/// A list in GraphQL.
#[derive(Deserialize)]
pub struct Nodes<T> {
    pub nodes: Vec<T>,
}

impl Refusal {
    pub fn words(&self) -> String {
        let said = serde_json::from_str::<Message>(&self.body);
        text::one_line(said.as_ref().map_or(&self.body, |said| &said.message), 300)
    }
}

/// `None` if what was asked for is not there, or not for this token.
pub fn if_visible<T>(answer: Result<T, Refusal>) -> Result<Option<T>> {
    match answer {
        Err(refusal)
            if matches!(
                refusal.status,
                StatusCode::FORBIDDEN | StatusCode::NOT_FOUND
            ) =>
        {
            Ok(None)
        }
        answer => Ok(Some(answer?)),
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

impl<'a> Service<'a> {
    pub fn new(
        name: &'static str,
        client: Client,
        git: &Git,
        config: &Config,
        control: &'a Control,
    ) -> Self {
        Self {
            name,
            client,
            pause_file: git.common_dir.join(format!("trellis/{name}-pause.json")),
            backoff: config.backoff,
            limits: config.limits,
            control,
        }
    }

    pub fn get(&self, url: &str) -> Answer {
        self.tried(self.limits.retries, &Method::GET, url, None)
    }

    pub fn send(&self, method: &Method, url: &str, body: &Value) -> Answer {
        self.tried(self.limits.retries, method, url, Some(&Body::json(body)))
    }

    /// For a request that must not be done twice if only its answer was lost.
    pub fn post_once(&self, url: &str, body: &Body) -> Answer {
        self.tried(0, &Method::POST, url, Some(body))
    }

    /// The `data` of one operation of `document`, or the words with which that was refused.
    pub fn graphql<T: DeserializeOwned>(
        &self,
        url: &str,
        document: &str,
        operation: &str,
        variables: &Value,
    ) -> Result<Result<T, String>> {
        #[derive(Deserialize)]
        struct Faults {
            #[serde(default)]
            errors: Vec<Message>,
        }
        #[derive(Deserialize)]
        struct Success<T> {
            data: T,
        }
        let body = json!({"query": document, "operationName": operation, "variables": variables});
        let reply = self.send(&Method::POST, url, &body)??;
        Ok(match reply.read::<Faults>()?.errors.first() {
            Some(fault) => Err(text::one_line(&fault.message, 300)),
            None => Ok(reply.read::<Success<T>>()?.data),
        })
    }

    fn tried(&self, retries: u32, method: &Method, url: &str, body: Option<&Body>) -> Answer {
        let name = self.name;
        let error = |problem: &dyn std::fmt::Display| {
            let message = self
                .client
                .without_token(&format!("{method} {url}: {problem}"));
            Error::environment(secrets::redact(&message))
                .remedy(format!("run the same command once the {name} is back"))
        };
        let again = |error, after| {
            if after > self.limits.wait {
                Err(error)
            } else {
                Ok(Try::Again { error, after })
            }
        };
        retry(self.control, self.backoff, retries, |_| {
            if let Some(left) = left(&self.pause_file) {
                return again(error(&format!("the {name} has asked for a pause")), left);
            }
            let reply = match self.client.exchange(method, url, body) {
                Ok(reply) if reply.status.is_success() && reply.pause().is_none() => {
                    return Ok(Try::Done(Ok(reply)));
                }
                Ok(reply) => reply,
                Err(problem) => return again(error(&problem), Duration::ZERO),
            };
            let error = error(&format!("{} {}", reply.status.as_u16(), reply.complaint()));
            if let Some(after) = reply.pause() {
                note(&self.pause_file, after);
                return again(error, after);
            }
            Ok(Try::Done(Err(Refusal {
                status: reply.status,
                body: reply.body,
                error: error.remedy("check the token, and what it may do"),
            })))
        })
    }
}

fn note(file: &Path, length: Duration) {
    if let Ok(until) = Timestamp::now().checked_add(length)
        && !length.is_zero()
    {
        // If it cannot be kept, the forge will say it again.
        let _ = files::write_cache(file, &until);
    }
}

fn left(file: &Path) -> Option<Duration> {
    let until: Timestamp = files::read_cache(file)?;
    until.duration_since(Timestamp::now()).try_into().ok()
}
