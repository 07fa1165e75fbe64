//! The few calls that we make to the API server, retried while it is away.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use ureq::http::{Method, Request};

use crate::config::{Backoff, Config};
use crate::error::{Error, Result};
use crate::process::Control;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Kind {
    Job,
    ConfigMap,
    Claim,
    Pod,
    Event,
}

pub struct Cluster<'a> {
    client: kube::Client,
    runtime: tokio::runtime::Runtime,
    namespace: String,
    backoff: Backoff,
    retries: u32,
    control: &'a Control,
}

impl<'a> Cluster<'a> {
    /// Uses the user's kubeconfig, or the account of the pod that we run in.
    pub fn connect(config: &Config, control: &'a Control) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::environment)?;
        let client = runtime
            .block_on(kube::Client::try_default())
            .map_err(|error| {
                Error::environment(format!("there is no cluster to reach: {error}"))
                    .remedy("set KUBECONFIG, or check `kubectl get jobs`")
            })?;
        let namespace = config
            .kubernetes
            .namespace
            .as_ref()
            .map_or(client.default_namespace(), |name| &name.value)
            .to_owned();
        Ok(Self {
            client,
            runtime,
            namespace,
            backoff: config.backoff,
            retries: config.limits.retries,
            control,
        })
    }

    fn path(&self, kind: Kind) -> String {
        let (group, plural) = match kind {
            Kind::Job => ("apis/batch", "jobs"),
            Kind::ConfigMap => ("api", "configmaps"),
            Kind::Claim => ("api", "persistentvolumeclaims"),
            Kind::Pod => ("api", "pods"),
            Kind::Event => ("api", "events"),
        };
        format!("/{group}/v1/namespaces/{}/{plural}", self.namespace)
    }

    pub fn get(&self, kind: Kind, name: &str) -> Result<Option<Value>> {
        self.call(
            Method::GET,
            &format!("{}/{name}", self.path(kind)),
            &Value::Null,
            &[404],
        )
    }

    pub fn list(&self, kind: Kind, query: &str) -> Result<Vec<Value>> {
        let list = self
            .call(
                Method::GET,
                &format!("{}?{query}", self.path(kind)),
                &Value::Null,
                &[],
            )?
            .unwrap_or_default();
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }

    /// False if it exists already.
    pub fn create(&self, kind: Kind, object: &Value) -> Result<bool> {
        Ok(self
            .call(
                Method::POST,
                &format!("{}?fieldValidation=Strict", self.path(kind)),
                object,
                &[409],
            )?
            .is_some())
    }

    pub fn replace(&self, kind: Kind, name: &str, object: &Value) -> Result<()> {
        self.call(
            Method::PUT,
            &format!("{}/{name}", self.path(kind)),
            object,
            &[],
        )
        .map(drop)
    }

    /// In the foreground: a Job keeps its name until its pods are gone, so its successor cannot overlap them.
    pub fn delete(&self, kind: Kind, name: &str, only: Option<&Value>) -> Result<()> {
        let options = json!({"propagationPolicy": "Foreground", "preconditions": only.map(|object| json!({"uid": object["metadata"]["uid"]}))});
        self.call(
            Method::DELETE,
            &format!("{}/{name}", self.path(kind)),
            &options,
            &[404, 409],
        )
        .map(drop)
    }

    /// `None` if its node does not answer; the result does not depend on it.
    pub fn log(&self, pod: &Value, since: Option<Timestamp>) -> Option<String> {
        let since = since
            .map(|time| format!("&sinceTime={time:.0}"))
            .unwrap_or_default();
        let path = format!(
            "{}/{}/log?container={}{since}",
            self.path(Kind::Pod),
            pod["metadata"]["name"].as_str()?,
            super::objects::CONTAINER
        );
        self.attempt(&Method::GET, &path, &Value::Null).ok()
    }

    /// `None` for one of the `expected` statuses.
    fn call(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        expected: &[u16],
    ) -> Result<Option<Value>> {
        let mut faults = 0;
        loop {
            let (status, problem) = match self.attempt(&method, path, body) {
                Ok(text) => return serde_json::from_str(&text).map_err(Error::environment),
                Err((Some(status), _)) if expected.contains(&status) => return Ok(None),
                Err(fault) => fault,
            };
            faults += 1;
            // An API server that has just started refuses everyone until it has read its roles.
            let may_pass = status.is_none_or(|status| {
                status == 429 || status >= 500 || (status == 403 && faults > 1)
            });
            if !may_pass || faults > self.retries {
                return Err(Error::environment(format!(
                    "the cluster refused {method} {path}: {problem}"
                ))
                .remedy("mend that, then run the same command"));
            }
            let pause = self
                .backoff
                .delay(faults, Some(fastrand::u64(..)))
                .max(super::TICK);
            self.control.wait(
                Timestamp::now()
                    .checked_add(pause)
                    .unwrap_or(Timestamp::MAX),
                format!("the cluster: {problem}"),
            )?;
        }
    }

    fn attempt(
        &self,
        method: &Method,
        path: &str,
        body: &Value,
    ) -> Result<String, (Option<u16>, String)> {
        let content = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("Content-Type", "application/json")
            .body(content);
        let request = request.map_err(|error| (Some(400), error.to_string()))?;
        match self.runtime.block_on(async {
            tokio::time::timeout(TIMEOUT, self.client.request_text(request)).await
        }) {
            Ok(Ok(text)) => Ok(text),
            Ok(Err(kube::Error::Api(status))) => Err((Some(status.code), status.message)),
            Ok(Err(error)) => Err((None, error.to_string())),
            Err(_) => Err((None, "no answer".to_owned())),
        }
    }
}
