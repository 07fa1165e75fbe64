//! The `kubernetes:` section. It is read in every build, so that one file serves them all.

use serde::Deserialize;
use serde_json::Value;

use super::layer::Text;
use crate::error::Result;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kubernetes {
    /// `None` is the namespace of the kubeconfig's context, or of the pod that we run in.
    pub namespace: Option<Text>,
    pub image: Option<String>,
    /// The address that pods clone from, if it is not the remote's.
    pub repository: Option<String>,
    pub resources: Option<Value>,
    /// The Secrets whose keys become the pod's environment.
    pub secrets: Option<Vec<String>>,
    pub storage: Option<String>,
    pub storage_class: Option<String>,
    pub pod_template: Option<Value>,
}

impl Kubernetes {
    pub(super) fn check(&self) -> Result<()> {
        let is_label = |name: &str| {
            !name.is_empty() && name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-')
        };
        match self.namespace.as_ref().filter(|name| !is_label(&name.value)) {
            Some(name) => {
                Err(name.error("this is no namespace's name").remedy("use lower-case letters, digits and hyphens"))
            }
            None => Ok(()),
        }
    }
}
