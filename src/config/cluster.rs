//! The `kubernetes:` section. It is read in every build, so that one file serves them all.

use serde::Deserialize;
use serde_json::Value;

use super::yaml::Text;
use crate::error::Result;

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kubernetes {
    /// Default: that of the kubeconfig's context, or of the watcher's pod.
    pub namespace: Option<Text>,
    /// It needs trellis, git, the agent and the gates' tools.
    pub image: Option<String>,
    /// The address that pods clone from, if it is not the remote's.
    pub repository: Option<String>,
    pub resources: Option<Value>,
    /// The Secrets whose keys become the pod's environment.
    pub secrets: Option<Vec<String>>,
    /// The size of each task's volume; default 10Gi.
    pub storage: Option<String>,
    pub storage_class: Option<String>,
    /// Goes over the pod: maps merge by key, and list items by name.
    pub pod_template: Option<Value>,
}

impl Kubernetes {
    pub(super) fn check(&self) -> Result<()> {
        let is_label = |name: &str| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-')
        };
        match self
            .namespace
            .as_ref()
            .filter(|name| !is_label(&name.value))
        {
            Some(name) => Err(name
                .error("this is no namespace's name")
                .remedy("use lower-case letters, digits and hyphens")),
            None => Ok(()),
        }
    }
}
