//! node:test, Vitest, Jest and Mocha, through one preload. Each has its own file in `manifests/node`.

use std::path::Path;

use super::command::Command;
use crate::process::Job;

pub fn prepare(command: &Command, scripts: &Path, job: &mut Job) {
    let mut options = job.variable("NODE_OPTIONS").unwrap_or_default();
    // Under its permission model, Node may refuse to read the preload.
    let is_confined = ["--permission", "--experimental-permission"]
        .iter()
        .any(|flag| command.contains(flag) || options.to_string_lossy().contains(flag));
    let preload = scripts.join("node_modules/preload.cjs");
    // Not every program that passes NODE_OPTIONS on knows its escapes.
    let preload = preload.to_str().filter(|path| !path.contains(['"', '\\']));
    if let Some(preload) = preload.filter(|_| !is_confined) {
        if !options.is_empty() {
            options.push(" ");
        }
        options.push(format!("--require \"{preload}\""));
        job.set("NODE_OPTIONS", options);
    }
}
