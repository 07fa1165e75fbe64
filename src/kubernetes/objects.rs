//! A task's ConfigMap, volume claim and Job, from the templates in `manifests/kubernetes/task/`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::bundle::{self, Bundle};
use crate::config::{Kubernetes, Layers};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::Project;
use crate::reconcile::{Desired, Options};
use crate::{manifests, text};

pub const CONTAINER: &str = "trellis";
/// The annotation with a digest of all that a Job was made from.
pub const REQUEST: &str = "trellis/request";
const CONFIG_MAP_BYTES: usize = 1 << 20;

/// The three objects that run one task in a cluster.
pub struct Objects {
    pub config_map: Value,
    pub claim: Value,
    pub job: Value,
    pub request: String,
}

/// The same for one task of one repository wherever it is worked out, and a valid name whatever the task's is.
pub fn name(bundle: &Bundle) -> String {
    let lower = bundle.task.to_lowercase();
    let words: Vec<&str> = lower
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    // Without scheme, user or `.git`, the SSH and HTTPS addresses of a repository are the same.
    let address = bundle.url.rsplit('@').next().unwrap_or_default();
    let address = address.rsplit("://").next().unwrap_or_default();
    let address = address.replace(':', "/");
    let owner = text::digest([
        address.trim_end_matches('/').trim_end_matches(".git"),
        &bundle.prefix,
        &bundle.task,
    ]);
    format!(
        "{}-{}",
        text::head(&format!("trellis-{}", words.join("-")), 40).trim_end_matches('-'),
        &owner[..10]
    )
}

/// The objects that would be made for these tasks, as a `List`. No cluster is asked.
pub fn dry_run(project: &Project, layers: &Layers, dirs: &[PathBuf]) -> Result<Value> {
    let mut items = Vec::new();
    for dir in dirs {
        let desired = Desired::load(project, layers, dir, &Options::default())?;
        let git = Git::open(&project.root)?.with_remotes(&desired.config);
        let bundle = Bundle::gather(project, &git, layers, &desired)?;
        let objects = Objects::of(&bundle, &desired.config.kubernetes)?;
        items.extend([objects.config_map, objects.claim, objects.job]);
    }
    Ok(json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

impl Objects {
    pub fn of(bundle: &Bundle, settings: &Kubernetes) -> Result<Self> {
        let Some(image) = &settings.image else {
            let remedy = "name an image with trellis, git, the agent and the gates' tools \
                          in .trellis/reconcile.yaml";
            return Err(Error::input("`kubernetes.image` is not set").remedy(remedy));
        };
        let content = json!(bundle).to_string();
        if content.len() + bundle::KEY.len() > CONFIG_MAP_BYTES {
            let largest = bundle.files.iter().max_by_key(|(_, text)| text.len());
            let largest = largest.map_or("", |(path, _)| path);
            let problem = format!(
                "the task and its configuration take {} bytes, and a ConfigMap holds {CONFIG_MAP_BYTES}",
                content.len()
            );
            let remedy =
                format!("commit large files outside the task directory, starting with {largest}");
            return Err(Error::input(problem).remedy(remedy));
        }
        let name = name(bundle);
        let request = bundle.digest();
        let mut metadata = json!({
            "name": name,
            "labels": {"app.kubernetes.io/managed-by": "trellis"},
            "annotations": {"trellis/task": bundle.task, REQUEST: request},
        });
        if let Some(namespace) = &settings.namespace {
            metadata["namespace"] = json!(namespace);
        }
        let make = |template: &str, own: Value| -> Result<Value> {
            let text = manifests::text(&format!("kubernetes/task/{template}.json"))?;
            let mut object: Value = serde_json::from_str(text).map_err(Error::environment)?;
            overlay(&mut object, &json!({"metadata": metadata}));
            overlay(&mut object, &own);
            Ok(object)
        };
        let reference = |secret| json!({"secretRef": {"name": secret}});
        let secrets = Vec::from_iter(settings.secrets.iter().map(reference));
        let mut job = make(
            "job",
            json!({"spec": {"template": {"spec": {
                "containers": [{"name": CONTAINER, "image": image, "envFrom": secrets, "resources": settings.resources}],
                "volumes": [{"name": "manifest", "configMap": {"name": name}}, {"name": "work", "persistentVolumeClaim": {"claimName": name}}],
            }}}}),
        )?;
        if !settings.pod_template.is_null() {
            overlay(&mut job["spec"]["template"], &settings.pod_template);
        }
        let size = &settings.storage;
        let claim = make(
            "claim",
            json!({"spec": {"storageClassName": settings.storage_class, "resources": {"requests": {"storage": size}}}}),
        )?;
        let config_map = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata,
            "data": {bundle::KEY: content},
        });
        Ok(Self {
            config_map,
            claim,
            job,
            request,
        })
    }
}

/// Maps merge by key and `null` removes one. In a list, an item merges into the one of its name, or is added.
fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                if value.is_null() {
                    drop(base.shift_remove(key))
                } else {
                    overlay(base.entry(key).or_insert(Value::Null), value)
                }
            }
        }
        (Value::Array(base), Value::Array(over)) if over.iter().all(Value::is_object) => {
            for item in over {
                let has_name =
                    |old: &&mut Value| old["name"].is_string() && old["name"] == item["name"];
                match base.iter_mut().find(has_name) {
                    Some(old) => overlay(old, item),
                    None => base.push(item.clone()),
                }
            }
        }
        (base, over) => *base = over.clone(),
    }
}
