//! Any agent that speaks version 1 of the Agent Client Protocol, and presets for two whose endings are their own.
//!
//! The protocol is JSON-RPC on the agent's standard streams. `client` sends our requests, `updates` reads what comes
//! back, and `permission` answers when the agent asks whether it may use a tool.

mod client;
mod permission;
mod updates;

use std::path::Path;

use serde_json::json;

use super::{Cli, Listener, Request, Usage};
use crate::error::Result;
use crate::files;
use crate::process::{Input, Job, Outbox};
use client::Client;

/// An agent that speaks the protocol, with what is known of its ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Acp {
    Any,
    Copilot,
    Qwen,
}

/// Names the settings that lie beneath all of the user's. A machine's own are left in force.
const QWEN_DEFAULTS: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";
const QWEN_MACHINE_DEFAULTS: [&str; 2] = [
    "/etc/qwen-code/system-defaults.json",
    "/Library/Application Support/QwenCode/system-defaults.json",
];

impl Cli for Acp {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        if *self == Self::Any {
            job.add(&request.agent.args);
            return Ok(());
        }
        if job.argv.iter().all(|word| word != "--acp") {
            job.add(["--acp"]);
        }
        job.add(request.model_and_args("--model"));
        if *self == Self::Qwen
            && job.variable(QWEN_DEFAULTS).is_none()
            && !QWEN_MACHINE_DEFAULTS
                .iter()
                .any(|path| Path::new(path).exists())
        {
            // It would retry a rate limit for most of an hour, and say nothing of it.
            let defaults = request.run_dir.join("qwen-defaults.json");
            let settings = json!({"$version": 4, "model": {"generationConfig": {"maxRetries": 0}}});
            files::write_json(&defaults, &settings)?;
            job.set(QWEN_DEFAULTS, defaults);
        }
        Ok(())
    }

    fn listener<'a>(&'a self, request: &'a Request, job: &mut Job) -> Listener<'a> {
        let outbox = Outbox::default();
        job.input = Input::Live(outbox.clone());
        let mut client = Client::start(*self, request, outbox);
        Box::new(move |lines, transcript| client.read_lines(lines, transcript))
    }

    fn attach(&self, id: &str) -> Option<Vec<String>> {
        (*self != Self::Any).then(|| vec![format!("--resume={id}")])
    }

    fn login_remedy(&self) -> &'static str {
        match self {
            Self::Any => "Log in with the agent's own command, or check its API key",
            Self::Copilot => {
                "Run `copilot login`, or set COPILOT_GITHUB_TOKEN; a sandbox hides GH_TOKEN and gh's login"
            }
            Self::Qwen => "Run `qwen` and sign in, or check the provider's API key",
        }
    }

    /// Cost runs on across resumes; tokens do not.
    fn usage_of_run(&self, reported: Usage, before: Usage) -> Usage {
        reported.without_cost_of(before)
    }
}
