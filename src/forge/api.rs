//! One repository's part of a forge's API: its address, renames and paging.

use std::cell::RefCell;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use ureq::http::{Method, StatusCode};

use super::http::{Body, Client};
use super::location::{self, Location};
use super::service::{Answer, MAX_PAGES, Refusal, Service, if_visible};
use super::types::{Merging, Upload};
use crate::config::{Config, ForgeKind};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::process::Control;

/// A later version drops `merge_commit_sha`.
const GITHUB_VERSION: (&str, &str) = ("X-GitHub-Api-Version", "2022-11-28");

/// Makes the calls about one repository on one forge.
pub struct Api<'a> {
    pub kind: ForgeKind,
    /// The logins whose comments count, though they have no write access.
    pub bots: Vec<String>,
    /// The token is that of a GitHub App, as a workflow's own is too.
    pub is_app: bool,
    service: Service<'a>,
    api_url: String,
    /// `owner/name`. It changes if the forge says that the repository was renamed.
    repository: RefCell<String>,
    /// The `owner/name` of the repository that has our branches, if that is a fork of this one.
    pub fork: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Page<T> {
    Bare(Option<Vec<T>>),
    Wrapped {
        #[serde(
            default = "Vec::new",
            alias = "check_runs",
            alias = "workflow_runs",
            alias = "jobs"
        )]
        statuses: Vec<T>,
    },
}

/// `text` as one part of a path or query.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

impl<'a> Api<'a> {
    /// That of the forge behind `remote`, or behind its upstream, if it is one that we know.
    pub fn of(
        git: &Git,
        remote: &str,
        config: &Config,
        control: &'a Control,
    ) -> Result<Option<Self>> {
        let upstream = git
            .remotes()
            .upstream()?
            .filter(|upstream| upstream != remote);
        let locate = |remote, settings| {
            Location::of(
                &git.remotes().urls(remote)?,
                settings,
                location::real_ssh_host,
            )
        };
        let Some(location) = locate(upstream.as_deref().unwrap_or(remote), &config.forge)? else {
            return Ok(None);
        };
        let mut of_fork = config.forge.clone();
        (of_fork.kind, of_fork.repository) = (Some(location.kind), None);
        let fork = upstream
            .as_ref()
            .map(|_| locate(remote, &of_fork))
            .transpose()?
            .flatten();
        let token = location.token(&config.forge)?;
        let mut client = Client::new(format!("Bearer {token}"));
        client.header = (location.kind == ForgeKind::GitHub).then_some(GITHUB_VERSION);
        Ok(Some(Self {
            kind: location.kind,
            bots: config.pull_request.bots.clone(),
            is_app: token.starts_with("ghs_"),
            service: Service::new("forge", client, git, config, control),
            api_url: location.api_url,
            repository: location.repository.into(),
            fork: fork.map(|fork| fork.repository),
        }))
    }

    /// Makes calls about the repository that has our branches.
    pub fn in_source<T>(&self, call: impl FnOnce() -> T) -> T {
        let Some(fork) = &self.fork else {
            return call();
        };
        let own = self.repository.replace(fork.clone());
        let answer = call();
        self.repository.replace(own);
        answer
    }

    pub fn repository(&self) -> String {
        self.repository.borrow().clone()
    }

    /// The address of `path` below the repository's resource.
    pub fn address(&self, path: &str) -> String {
        match self.kind {
            ForgeKind::GitLab => format!(
                "{}/projects/{}{path}",
                self.api_url,
                encode(&self.repository())
            ),
            _ => format!("{}/repos/{}{path}", self.api_url, self.repository()),
        }
    }

    pub fn send(&self, method: Method, path: &str, body: &Value) -> Result<()> {
        Ok(self.try_send(method, path, body)?.map(drop)?)
    }

    /// Sends a request for a caller that reads the answer, or has an answer to some refusals.
    pub fn try_send(&self, method: Method, path: &str, body: &Value) -> Answer {
        self.write(|| self.service.send(&method, &self.address(path), body))
    }

    /// Sends a request that must not be done twice if only its answer was lost.
    pub fn post_once(&self, path: &str, body: &Value) -> Answer {
        self.write(|| {
            self.service
                .post_once(&self.address(path), &Body::json(body))
        })
    }

    /// Asks for a merge. A refusal passes by itself if it is a conflict, or has one of the words in `passing`.
    pub fn merge(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        passing: &[&str],
    ) -> Result<Merging> {
        let Err(refusal) = self.try_send(method, path, body)? else {
            return Ok(Merging::Merged);
        };
        if refusal.status == StatusCode::CONFLICT
            || passing.iter().any(|words| refusal.body.contains(words))
        {
            return Ok(Merging::NotYet);
        }
        Ok(Merging::Refused(refusal.words()))
    }

    /// Sends `file` as the `field` of a form, and returns the answer.
    pub fn upload(&self, path: &str, field: &str, file: &Upload) -> Result<Value> {
        self.service
            .post_once(&self.address(path), &Body::form(field, file))??
            .read()
    }

    fn write(&self, call: impl Fn() -> Answer) -> Answer {
        let mut answer = call()?;
        // That is how a renamed repository answers. Only a GET is led on to the new name.
        let may_be_renamed = |refusal: &Refusal| {
            refusal.status.is_redirection()
                || (self.kind == ForgeKind::GitLab && refusal.status == 405)
        };
        if answer.as_ref().is_err_and(may_be_renamed) && self.follow_rename()? {
            answer = call()?;
        }
        let remedy =
            "check the token, its right to write pull requests, and that the base branch is pushed";
        Ok(answer.map_err(|refusal| Refusal {
            error: refusal.error.remedy(remedy),
            ..refusal
        }))
    }

    fn follow_rename(&self) -> Result<bool> {
        #[derive(Deserialize)]
        struct Named {
            #[serde(alias = "path_with_namespace")]
            full_name: Option<String>,
        }
        let name = self.get::<Named>("")?.full_name;
        Ok(name.is_some_and(|name| self.repository.replace(name.clone()) != name))
    }

    /// One operation of `github.graphql`.
    pub fn graphql<T: DeserializeOwned>(
        &self,
        operation: &str,
        variables: &Value,
    ) -> Result<Result<T, String>> {
        let url = format!("{}/graphql", self.api_url.trim_end_matches("/v3"));
        let document = crate::manifests::text("graphql/github.graphql")?;
        self.service.graphql(&url, document, operation, variables)
    }

    fn read(&self, path: &str) -> Answer {
        self.service.get(&self.address(path))
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(path)??.read()
    }

    pub fn status_of(&self, path: &str) -> Result<StatusCode> {
        Ok(self
            .read(path)?
            .map_or_else(|refusal| refusal.status, |reply| reply.status))
    }

    /// `None` if it is not there, or not for this token to see.
    pub fn get_if_visible<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let reply = if_visible(self.read(path)?)?;
        reply.map(|reply| reply.read()).transpose()
    }

    /// A job's log, if it can be had.
    pub fn log(&self, path: &str) -> Option<String> {
        Some(self.read(path).ok()?.ok()?.body)
    }

    /// Only the first page of a list.
    pub fn first_page<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(self.get_if_visible(path)?.map_or(Vec::new(), Page::items))
    }

    pub fn has_any(&self, path: &str) -> Result<bool> {
        Ok(!self.first_page::<IgnoredAny>(path)?.is_empty())
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(self.pages(path)??)
    }

    pub fn list_if_visible<T: DeserializeOwned>(&self, path: &str) -> Result<Option<Vec<T>>> {
        if_visible(self.pages(path)?)
    }

    fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Result<Vec<T>, Refusal>> {
        let mut items = Vec::new();
        let mut page = path.to_owned();
        for _ in 0..MAX_PAGES {
            let reply = match self.read(&page)? {
                Ok(reply) => reply,
                Err(refusal) => return Ok(Err(refusal)),
            };
            items.extend(reply.read::<Page<T>>()?.items());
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
            "{} has more than {MAX_PAGES} pages",
            self.address(path)
        )))
    }
}

impl<T> Page<T> {
    fn items(self) -> Vec<T> {
        match self {
            Self::Bare(items) => items.unwrap_or_default(),
            Self::Wrapped { statuses } => statuses,
        }
    }
}
