//! Kiro, through `kiro-cli chat`.

use serde_json::Value;

use super::{Access, Cli, Request, Transcript, string};
use crate::error::Result;
use crate::process::Job;

pub struct Kiro;

impl Cli for Kiro {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        job.add(["chat", "--no-interactive", "--output-format", "stream-json"]);
        // The tools' names below are those of this engine.
        if !request.sets(&["--v2", "--v3"]) {
            job.add(["--v2"]);
        }
        if !request.sets(&["--trust-tools", "--trust-all-tools"]) {
            let needed: &[&str] = match request.access {
                Access::Work => &["read", "grep", "glob", "write", "shell"],
                Access::Plan => &["read", "grep", "glob", "write"],
                Access::Read => &["read", "grep", "glob"],
            };
            let tools: Vec<&str> = needed
                .iter()
                .copied()
                .chain(request.tools.iter().map(String::as_str))
                .collect();
            job.add([format!("--trust-tools={}", tools.join(","))]);
        }
        job.add(request.resume_with("--resume-id"));
        job.add(request.model_and_args("--model"));
        job.set("KIRO_NON_INTERACTIVE", "1");
        Ok(())
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        let data = &event["data"];
        match string(&event["type"]) {
            "metadata" => transcript.set_conversation(&data["sessionId"]),
            "runFinished" => {
                transcript.say(string(&data["finalText"]));
                transcript.completed = true;
            }
            "runError" => transcript.fail(
                &data["message"]
                    .as_str()
                    .map_or_else(|| data.to_string(), str::to_owned),
            ),
            _ => {}
        }
    }

    fn attach(&self, id: &str) -> Option<Vec<String>> {
        Some(["chat", "--resume-id", id].map(str::to_owned).into())
    }

    fn login_remedy(&self) -> &'static str {
        "Run `kiro-cli login`, or check KIRO_API_KEY"
    }
}
