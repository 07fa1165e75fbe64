//! OpenCode, through `opencode run`, and its fork Kilo. Kilo is written from its documentation and was not run.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Access, Cli, Failure, Request, Transcript, Usage, string, sum};
use crate::error::Result;
use crate::process::Job;

pub struct OpenCode {
    /// What its environment variables start with.
    prefix: &'static str,
    login_remedy: &'static str,
    /// Kilo documents only `--continue`, which takes the latest conversation rather than ours.
    is_fork: bool,
}

pub const OPENCODE: OpenCode = OpenCode {
    prefix: "OPENCODE",
    login_remedy: "Run `opencode auth login`, or check the provider's API key and quota",
    is_fork: false,
};
pub const KILO: OpenCode = OpenCode {
    prefix: "KILO",
    login_remedy: "Run `kilo auth`, or check the provider's API key and quota",
    is_fork: true,
};

impl Cli for OpenCode {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        // Without `--auto`, a question ends the run with exit 0. The denials below hold with it.
        // `--dir`, because an inherited $PWD beats the real working directory.
        job.add(["run", "--format", "json", "--auto", "--dir"])
            .add([request.dir]);
        if !self.is_fork {
            // A title saves a model call; the log is the only sign of its retries.
            job.add(["--title", "trellis", "--print-logs", "--log-level", "ERROR"]);
        }
        job.add(
            request
                .resume
                .iter()
                .flat_map(|conversation| ["-s", &conversation.id]),
        )
        .add(request.model_and_args("-m"));
        let denied = ["commit", "push", "stash"]
            .iter()
            .flat_map(|verb| [format!("*git {verb}*"), format!("*git * {verb}*")]);
        let mut permission = match request.access {
            Access::Work => {
                let rules: serde_json::Map<_, _> =
                    denied.map(|pattern| (pattern, json!("deny"))).collect();
                json!({"bash": rules})
            }
            Access::Plan => {
                json!({"bash": "deny", "edit": {"*": "deny", "*.trellis/tasks/*": "allow"}})
            }
            // Not its `plan` agent, which still writes through the shell.
            Access::Read => json!({"bash": "deny", "edit": "deny"}),
        };
        permission["external_directory"] = json!("deny");
        for tool in request.tools {
            permission[tool.to_lowercase()] = json!("allow");
        }
        job.set(
            &format!("{}_PERMISSION", self.prefix),
            permission.to_string(),
        );
        job.set(&format!("{}_NON_INTERACTIVE", self.prefix), "1");
        Ok(())
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        if !self.is_fork && transcript.conversation.is_none() {
            transcript.set_conversation(&event["sessionID"]);
        }
        let part = &event["part"];
        match string(&event["type"]) {
            "step_start" => transcript.retries.clear(),
            "tool_use" => transcript.use_tool(&part["tool"], &part["state"]["input"]),
            "text" => transcript.say(string(&part["text"])),
            "step_finish" => {
                let tokens = &part["tokens"];
                let input_tokens = sum(tokens, &["input"])
                    .saturating_add(sum(&tokens["cache"], &["read", "write"]));
                let step = Usage {
                    input_tokens,
                    output_tokens: sum(tokens, &["output", "reasoning"]),
                    cost_usd: part["cost"].as_f64(),
                };
                transcript.usage = transcript.usage + step;
                transcript.completed = part["reason"] == "stop";
                // After an overflow it compacts and finishes, and still exits 1.
                if transcript.completed
                    && transcript
                        .failure
                        .as_ref()
                        .is_some_and(|failure| failure.code.contains("ContextOverflow"))
                {
                    transcript.failure = None;
                    transcript.exits_badly = true;
                }
            }
            "error" => {
                let data = &event["error"]["data"];
                let retry_after = string(&data["responseHeaders"]["retry-after"])
                    .parse()
                    .ok()
                    .map(Duration::from_secs);
                let retryable = if data["isRetryable"] == true {
                    "server_error"
                } else {
                    ""
                };
                transcript.failure = Some(Failure {
                    text: data["message"]
                        .as_str()
                        .or(event["error"]["name"].as_str())
                        .unwrap_or_default()
                        .to_owned(),
                    status: data["statusCode"].as_u64(),
                    code: format!(
                        "{} {} {retryable}",
                        string(&event["error"]["name"]),
                        string(&data["responseBody"])
                    ),
                    retry_after,
                    resets: None,
                });
            }
            _ => {}
        }
    }

    fn read_stderr(&self, line: &str, transcript: &mut Transcript) {
        if line.contains(r#"message="stream error""#)
            && let Some((_, error)) = line.split_once(" error.error=")
        {
            transcript.retry(error.trim_matches('"'), None);
        }
    }

    fn attach(&self, id: &str) -> Option<Vec<String>> {
        Some(vec!["--session".to_owned(), id.to_owned()])
    }

    fn login_remedy(&self) -> &'static str {
        self.login_remedy
    }
}
