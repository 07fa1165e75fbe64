//! One repository's part of a forge's API: the token, backoff and paging.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ureq::http::{Method, StatusCode};

use super::http::Client;
use super::location::Location;
use super::pause;
use super::reply::Reply;
use crate::config::{Backoff, Config, ForgeKind, Limits};
use crate::error::{Error, Result};
use crate::process::retry::{Try, retry};
use crate::process::{Control, secrets};
use crate::text;

const MAX_PAGES: usize = 200;
/// Where GitHub wraps a list in an object.
const LIST_FIELDS: [&str; 4] = ["check_runs", "statuses", "workflow_runs", "jobs"];

pub struct Api<'a> {
    pub kind: ForgeKind,
    /// The logins whose comments count, though they have no write access.
    pub bots: Vec<String>,
    client: Client,
    api_url: String,
    /// `owner/name`. It changes if the forge says that the repository was renamed.
    repository: RefCell<String>,
    pause_file: PathBuf,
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

impl Refusal {
    pub fn words(&self) -> String {
        let answer: Value = serde_json::from_str(&self.body).unwrap_or_default();
        text::one_line(answer["message"].as_str().unwrap_or(&self.body), 300)
    }

    fn is_out_of_sight(&self) -> bool {
        matches!(self.status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
    }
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
    pub fn new(
        location: &Location,
        config: &Config,
        control: &'a Control,
        pause_file: PathBuf,
    ) -> Result<Self> {
        Ok(Self {
            kind: location.kind,
            bots: config.pull_request.bots.clone(),
            client: Client::new(location.token(&config.forge)?, location.kind),
            api_url: location.api_url.clone(),
            repository: location.repository.clone().into(),
            pause_file,
            backoff: config.backoff,
            limits: config.limits,
            control,
        })
    }

    pub fn repository(&self) -> String {
        self.repository.borrow().clone()
    }

    /// The address of the repository's resource.
    pub fn address(&self) -> String {
        match self.kind {
            ForgeKind::GitLab => {
                format!("{}/projects/{}", self.api_url, encode(&self.repository()))
            }
            _ => format!("{}/repos/{}", self.api_url, self.repository()),
        }
    }

    pub fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        self.try_send(method, path, body)?.map_err(Error::from)
    }

    /// Sends a request for a caller that has an answer to some refusals.
    pub fn try_send(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Result<Value, Refusal>> {
        self.write(&method, path, body, self.limits.retries)
    }

    /// Sends a request that must not be done twice if only its answer was lost.
    pub fn send_once(&self, method: Method, path: &str, body: &Value) -> Result<()> {
        self.write(&method, path, body, 0)?
            .map(drop)
            .map_err(Error::from)
    }

    fn write(
        &self,
        method: &Method,
        path: &str,
        body: &Value,
        retries: u32,
    ) -> Result<Result<Value, Refusal>> {
        let call = || {
            self.call(
                method,
                &format!("{}{path}", self.address()),
                Some(body),
                retries,
            )
        };
        let mut answer = call()?;
        // That is how a renamed repository answers. Only a GET is led on to the new name.
        let may_be_renamed = |refusal: &Refusal| {
            refusal.status.is_redirection()
                || (self.kind == ForgeKind::GitLab && refusal.status == 405)
        };
        if answer.as_ref().is_err_and(may_be_renamed) && self.follow_rename()? {
            answer = call()?;
        }
        match answer {
            Ok(reply) if reply.body.trim().is_empty() => Ok(Ok(Value::Null)),
            Ok(reply) => reply.json().map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    fn follow_rename(&self) -> Result<bool> {
        let repository = self.get("")?;
        let name = repository["full_name"]
            .as_str()
            .or(repository["path_with_namespace"].as_str());
        Ok(name.is_some_and(|name| self.repository.replace(name.to_owned()) != name))
    }

    /// The `data` of GitHub's answer.
    pub fn graphql(&self, query: &str, variables: &Value) -> Result<Value> {
        let url = format!("{}/graphql", self.api_url.trim_end_matches("/v3"));
        let body = json!({"query": query, "variables": variables});
        let mut answer = self
            .call(&Method::POST, &url, Some(&body), self.limits.retries)??
            .json()?;
        match answer["errors"][0]["message"].as_str() {
            Some(message) => Err(Error::environment(text::one_line(message, 300))),
            None => Ok(answer.get_mut("data").map(Value::take).unwrap_or_default()),
        }
    }

    fn read(&self, path: &str) -> Result<Result<Reply, Refusal>> {
        self.call(
            &Method::GET,
            &format!("{}{path}", self.address()),
            None,
            self.limits.retries,
        )
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.read(path)??.json()
    }

    pub fn status_of(&self, path: &str) -> Result<StatusCode> {
        Ok(self
            .read(path)?
            .map_or_else(|refusal| refusal.status, |reply| reply.status))
    }

    /// `None` if it is not there, or not for this token to see.
    pub fn get_if_visible(&self, path: &str) -> Result<Option<Value>> {
        match self.read(path)? {
            Err(refusal) if refusal.is_out_of_sight() => Ok(None),
            answer => answer?.json().map(Some),
        }
    }

    /// A job's log, if it can be had.
    pub fn log(&self, path: &str) -> Option<String> {
        Some(self.read(path).ok()?.ok()?.body)
    }

    /// Every page of a list.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(self.pages(path)??)
    }

    pub fn list_if_visible(&self, path: &str) -> Result<Option<Vec<Value>>> {
        match self.pages(path)? {
            Err(refusal) if refusal.is_out_of_sight() => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    fn pages(&self, path: &str) -> Result<Result<Vec<Value>, Refusal>> {
        let mut items = Vec::new();
        let mut page = path.to_owned();
        for _ in 0..MAX_PAGES {
            let reply = match self.read(&page)? {
                Ok(reply) => reply,
                Err(refusal) => return Ok(Err(refusal)),
            };
            let answer = reply.json()?;
            let lists = LIST_FIELDS
                .iter()
                .map(|field| &answer[field])
                .chain([&answer]);
            items.extend(lists.filter_map(Value::as_array).flatten().cloned());
            // Only the link's query is used: its host may be another, and must not get the token.
            let next = reply
                .header("link")
                .split(',')
                .find(|link| link.contains("rel=\"next\""));
            let Some(query) = next.and_then(|link| link.split_once('?')?.1.split('>').next())
            else {
                return Ok(Ok(items));
            };
            page = format!("{}?{query}", path.split('?').next().unwrap_or(path));
        }
        Err(Error::environment(format!(
            "{}{path} has more than {MAX_PAGES} pages",
            self.address()
        )))
    }

    fn call(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
        retries: u32,
    ) -> Result<Result<Reply, Refusal>> {
        let error = |problem: &dyn std::fmt::Display| {
            let message = self
                .client
                .without_token(&format!("{method} {url}: {problem}"));
            Error::environment(secrets::redact(&message))
                .remedy("run the same command once the forge is back")
        };
        let again = |error, after| {
            if after > self.limits.wait {
                Err(error)
            } else {
                Ok(Try::Again { error, after })
            }
        };
        retry(self.control, self.backoff, retries, |_| {
            if let Some(left) = pause::left(&self.pause_file) {
                return again(error(&"the forge has asked for a pause"), left);
            }
            let reply = match self.client.exchange(method, url, body) {
                Ok(reply) if reply.status.is_success() => return Ok(Try::Done(Ok(reply))),
                Ok(reply) => reply,
                Err(problem) => return again(error(&problem), Duration::ZERO),
            };
            let error = error(&format!("{} {}", reply.status.as_u16(), reply.complaint()));
            if let Some(after) = reply.pause() {
                pause::note(&self.pause_file, after);
                return again(error, after);
            }
            let remedy = "check the token, its right to write pull requests, and that the base branch is pushed";
            Ok(Try::Done(Err(Refusal {
                status: reply.status,
                body: reply.body,
                error: error.remedy(remedy),
            })))
        })
    }
}
