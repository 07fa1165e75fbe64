//! node:test, Vitest, Jest and Mocha, through one preload. Each has its own file in `manifests/node`.

use super::{Runner, Setting};
use crate::process::Job;

pub struct Node;

impl Runner for Node {
    fn prepare(&mut self, setting: &Setting, job: &mut Job) {
        let options = job.variable("NODE_OPTIONS").unwrap_or_default();
        // Under its permission model, Node may refuse to read the preload.
        let is_confined = ["--permission", "--experimental-permission"]
            .iter()
            .any(|flag| setting.command.contains(flag) || options.to_string_lossy().contains(flag));
        let preload = setting
            .scripts
            .map(|it| it.join("node_modules/preload.cjs"));
        // Not every program that passes NODE_OPTIONS on knows its escapes.
        let preload = preload
            .as_ref()
            .and_then(|it| it.to_str())
            .filter(|path| !path.contains(['"', '\\']));
        if let Some(preload) = preload.filter(|_| !is_confined) {
            job.add_to("NODE_OPTIONS", &format!("--require \"{preload}\""));
        }
    }
}
