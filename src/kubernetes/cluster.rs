//! The few calls that we make to the API server, retried while it is away.

use std::fmt::Debug;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{DeleteParams, ListParams, LogParams, PostParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::objects::CONTAINER;
use crate::config::{Backoff, Config};
use crate::error::{Error, Result};
use crate::process::Control;
use crate::process::retry::{Try, retry};

const TIMEOUT: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const FORBIDDEN: u16 = 403;
const NOT_FOUND: u16 = 404;
const CONFLICT: u16 = 409;

/// A kind of object that lives in a namespace.
pub trait Kind:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug
{
}

impl<K> Kind for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + DeserializeOwned
        + Debug
{
}

/// The calls that we make to one namespace of a cluster.
pub struct Cluster {
    client: kube::Client,
    runtime: tokio::runtime::Runtime,
    namespace: String,
    backoff: Backoff,
    retries: u32,
    control: Control,
}

impl Cluster {
    /// Uses the user's kubeconfig, or the account of the pod that we run in.
    pub fn connect(config: &Config, control: &Control) -> Result<Self> {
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
        let configured = config.kubernetes.namespace.as_ref();
        let namespace = configured
            .map_or(client.default_namespace(), String::as_str)
            .to_owned();
        Ok(Self {
            client,
            runtime,
            namespace,
            backoff: config.backoff,
            retries: config.limits.retries,
            control: control.clone(),
        })
    }

    fn api<K: Kind>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub fn get<K: Kind>(&self, name: &str) -> Result<Option<K>> {
        self.call::<K, _>("get", &[NOT_FOUND], async || self.api().get(name).await)
    }

    fn list<K: Kind>(&self, selection: &ListParams) -> Result<Vec<K>> {
        let list = self.call::<K, _>("list", &[], async || self.api().list(selection).await)?;
        Ok(list.map(|list| list.items).unwrap_or_default())
    }

    /// False if it exists already.
    ///
    /// The object is JSON because it holds the user's `pod_template`, whose misspelt fields a typed one would drop in
    /// silence. The server refuses them instead.
    pub fn create<K: Kind>(&self, object: &Value) -> Result<bool> {
        let path = K::url_path(&(), Some(&self.namespace));
        let request = ureq::http::Request::post(format!("{path}?fieldValidation=Strict"))
            .header("Content-Type", "application/json")
            .body(object.to_string().into_bytes())
            .map_err(Error::environment)?;
        let created = self.call::<K, _>("create", &[CONFLICT], async || {
            self.client.request::<K>(request.clone()).await
        })?;
        Ok(created.is_some())
    }

    pub fn replace<K: Kind + serde::Serialize>(&self, name: &str, object: &Value) -> Result<()> {
        let object: K = serde_json::from_value(object.clone()).map_err(Error::environment)?;
        let options = PostParams::default();
        self.call::<K, _>("replace", &[], async || {
            self.api().replace(name, &options, &object).await
        })
        .map(drop)
    }

    /// In the foreground: a Job keeps its name until its pods are gone, so its successor cannot overlap them.
    pub fn delete<K: Kind>(&self, name: &str, only_uid: Option<String>) -> Result<()> {
        let options = DeleteParams::foreground().preconditions(Preconditions {
            uid: only_uid,
            resource_version: None,
        });
        let delete = async || self.api::<K>().delete(name, &options).await;
        self.call::<K, _>("delete", &[NOT_FOUND, CONFLICT], delete)
            .map(drop)
    }

    pub fn latest_pod(&self, job: &Job) -> Result<Option<Pod>> {
        let uid = job.uid().unwrap_or_default();
        let owner = format!("batch.kubernetes.io/controller-uid={uid}");
        let pods: Vec<Pod> = self.list(&ListParams::default().labels(&owner))?;
        Ok(pods.into_iter().max_by_key(ResourceExt::creation_timestamp))
    }

    /// What the cluster last said of why `job` has no pod, such as a quota.
    pub fn refusal_to_create_pod(&self, job: &Job) -> Result<Option<String>> {
        let uid = job.uid().unwrap_or_default();
        let about = format!("involvedObject.uid={uid},reason=FailedCreate");
        let mut events: Vec<Event> = self.list(&ListParams::default().fields(&about))?;
        Ok(events.pop().and_then(|event| event.message))
    }

    /// `None` if it has not started or its node does not answer; the result does not depend on it.
    pub fn log(&self, pod: &Pod, since: Option<Timestamp>) -> Option<String> {
        if pod.status.as_ref()?.phase.as_deref() == Some("Pending") {
            return None;
        }
        // The server counts in whole seconds, and must not round past a line.
        let since_time =
            since.and_then(|time| k8s_openapi::jiff::Timestamp::from_second(time.as_second()).ok());
        let options = LogParams {
            container: Some(CONTAINER.to_owned()),
            since_time,
            ..LogParams::default()
        };
        self.attempt(async || self.api::<Pod>().logs(&pod.name_any(), &options).await)?
            .ok()
    }

    /// `None` if the server answers with one of the `expected` statuses.
    fn call<K: Kind, T>(
        &self,
        verb: &str,
        expected: &[u16],
        request: impl AsyncFn() -> kube::Result<T>,
    ) -> Result<Option<T>> {
        let try_once = |faults| {
            let (status, problem) = match self.attempt(&request) {
                Some(Ok(answer)) => return Ok(Try::Done(Some(answer))),
                Some(Err(kube::Error::Api(refusal))) if expected.contains(&refusal.code) => {
                    return Ok(Try::Done(None));
                }
                Some(Err(kube::Error::Api(refusal))) => (Some(refusal.code), refusal.message),
                Some(Err(error)) => (None, error.to_string()),
                None => (None, "no answer".to_owned()),
            };
            let error = Error::environment(format!(
                "the cluster refused to {verb} {}: {problem}",
                K::plural(&())
            ))
            .remedy("mend that, then run the same command");
            let after = SHORTEST_PAUSE;
            match status {
                None | Some(429 | 500..) => Ok(Try::Again { error, after }),
                // An API server that has just started refuses everyone until it has read its roles.
                Some(FORBIDDEN) if faults > 0 => Ok(Try::Again { error, after }),
                Some(_) => Err(error),
            }
        };
        // After a stop there is one try, so that the Job of a suspended task is still removed.
        if self.control.check().is_err() {
            return retry(&self.control.unstoppable(), self.backoff, 0, try_once);
        }
        retry(&self.control, self.backoff, self.retries, try_once)
    }

    /// `None` if there is no answer in time.
    fn attempt<T>(&self, request: impl AsyncFn() -> T) -> Option<T> {
        self.runtime
            .block_on(async { tokio::time::timeout(TIMEOUT, request()).await })
            .ok()
    }
}
