//! All that a pod is told: where to clone from, the task directory and the configuration.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::{Layers, PROJECT_FILES};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::process::secrets;
use crate::project::{MIRRORED_FIELDS, Project};
use crate::reconcile::{Desired, RemoteOrder};
use crate::{files, text};

/// Its name in the ConfigMap.
pub const KEY: &str = "bundle.json";
/// Watcher and image may be of different releases.
pub const VERSION: u32 = 1;

/// All that a pod needs to work on one task.
#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub version: u32,
    pub url: String,
    /// What the watcher's checkout calls that remote.
    #[serde(default)]
    pub remote: Option<String>,
    /// Where the project lies in the repository.
    pub prefix: String,
    pub task: String,
    pub agent: Option<String>,
    /// The name and address to commit as.
    pub author: (String, String),
    /// By path from the project's root.
    pub files: BTreeMap<String, String>,
    pub steering: Vec<RemoteOrder>,
}

impl Bundle {
    pub fn gather(
        project: &Project,
        git: &Git,
        layers: &Layers,
        desired: &Desired,
    ) -> Result<Self> {
        let Desired { task, config, .. } = desired;
        let is_secret = |name: &&String| secrets::is_secret(&name.to_uppercase());
        let of_agents = config.agents.values().flat_map(|agent| agent.env.keys());
        let of_gates = config.gates.iter().flat_map(|gate| gate.env.keys());
        if let Some(name) = of_agents.chain(of_gates).find(is_secret) {
            return Err(Error::input(format!(
                "the `env` of an agent or a gate sets {name}, which would travel in a ConfigMap"
            ))
            .remedy("put it in a Secret, and name that under `kubernetes.secrets`"));
        }
        let mut url = config.kubernetes.repository.clone();
        if url.is_none()
            && config.push
            && let Some(remote) = git.remotes().chosen()?
        {
            url = git.remotes().urls(&remote)?.into_iter().next();
        }
        let url = url.ok_or_else(|| {
            Error::input("a pod needs a remote to clone from and push to")
                .remedy("add one with `git remote add origin URL`, and leave `push` on")
        })?;
        let of_task = walkdir::WalkDir::new(&task.dir)
            .into_iter()
            .flatten()
            .map(|entry| entry.path().to_owned());
        let paths = of_task
            .chain(PROJECT_FILES.map(|name| project.root.join(name)))
            .chain(files::list(&project.path("prompts")));
        let is_wanted = |path: &std::path::PathBuf| {
            path.is_file() && !project.leads_outside(path) && !files::name(path).starts_with('.')
        };
        let read = |path: std::path::PathBuf| {
            let text = files::read_text(&path).map_err(|error| {
                error.remedy("only text can travel to a pod; commit other files outside the task")
            })?;
            let text = secrets::redact_values(&text.unwrap_or_default());
            Ok((project.show(&path), text))
        };
        let name = git.query(&["config", "user.name"])?;
        let email = git.query(&["config", "user.email"])?;
        Ok(Self {
            version: VERSION,
            url: without_login(&url),
            remote: git.remotes().chosen()?,
            prefix: git.prefix.clone(),
            task: task.name.clone(),
            agent: layers.agent_flag().map(str::to_owned),
            author: (
                name.unwrap_or("trellis".to_owned()),
                email.unwrap_or("trellis@localhost".to_owned()),
            ),
            files: paths.filter(is_wanted).map(read).collect::<Result<_>>()?,
            steering: Vec::new(),
        })
    }

    /// A digest of what is asked for. What we mirror into `task.json`, and who asks, don't count.
    pub fn digest(&self) -> String {
        let essence = |(path, text): (&String, &String)| match serde_json::from_str::<
            BTreeMap<String, Value>,
        >(text)
        {
            Ok(mut fields) if path.ends_with("/task.json") => {
                fields.retain(|key, _| !MIRRORED_FIELDS.contains(&key.as_str()));
                json!(fields).to_string()
            }
            _ => format!("{path}\n{text}"),
        };
        let orders = format!("{:?} {}", self.agent, json!(self.steering));
        text::digest(self.files.iter().map(essence).chain([orders]))
    }
}

fn without_login(address: &str) -> String {
    match url::Url::parse(address) {
        Ok(mut url) if url.scheme().starts_with("http") => {
            let _ = url.set_username("").and(url.set_password(None));
            url.into()
        }
        _ => address.to_owned(),
    }
}
