//! Codex CLI, through `codex exec`.

use serde_json::Value;

use super::{Access, Cli, Request, Transcript, Usage, http_status, string, sum};
use crate::error::Result;
use crate::process::Job;

pub struct Codex;

impl Cli for Codex {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        job.add(["exec", "--json", "-c", "approval_policy=never"]);
        // Its sandbox keeps git's metadata read-only and the network off, which rules out commit and push.
        if !request.sets(&[
            "-s",
            "--sandbox",
            "--dangerously-bypass-approvals-and-sandbox",
        ]) {
            job.add([
                "-s",
                if request.access == Access::Read {
                    "read-only"
                } else {
                    "workspace-write"
                },
            ]);
        }
        // A login shell can reset PATH, and without the second it waits for a lost network for ever.
        job.add([
            "-c",
            "allow_login_shell=false",
            "--disable",
            "unbounded_connection_retries",
        ]);
        if request
            .tools
            .iter()
            .any(|tool| tool.to_lowercase().replace('_', "") == "websearch")
        {
            job.add(["-c", "web_search=live"]);
        }
        job.add(["-C"])
            .add([request.dir])
            .add(request.model_and_args("-m"));
        job.add(
            request
                .resume
                .iter()
                .flat_map(|conversation| ["resume", &conversation.id]),
        )
        .add(["-"]);
        job.set("CODEX_NON_INTERACTIVE", "1");
        Ok(())
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        let item = &event["item"];
        match (string(&event["type"]), string(&item["type"])) {
            ("thread.started", _) => transcript.set_conversation(&event["thread_id"]),
            ("item.started", "command_execution") => transcript.use_tool(&"shell".into(), item),
            ("item.completed", "file_change") => {
                transcript.use_tool(&"edit".into(), &item["changes"][0])
            }
            ("item.completed", "agent_message") => transcript.say(string(&item["text"])),
            // Only `turn.failed` is a failure.
            ("error", _) => transcript.retry(
                string(&event["message"]),
                http_status(string(&event["message"])),
            ),
            ("turn.failed", _) => transcript.fail(string(&event["error"]["message"])),
            ("turn.completed", _) => {
                let input_tokens = sum(&event["usage"], &["input_tokens"]);
                let output_tokens = sum(&event["usage"], &["output_tokens"]);
                transcript.usage = Usage {
                    input_tokens,
                    output_tokens,
                    cost_usd: None,
                };
                // A hook that drops the prompt leaves a completed turn with nothing in it.
                transcript.completed =
                    transcript.usage.tokens() > 0 || !transcript.message.is_empty();
            }
            _ => {}
        }
    }

    fn attach(&self, id: &str) -> Option<Vec<String>> {
        Some(vec!["resume".to_owned(), id.to_owned()])
    }

    fn login_remedy(&self) -> &'static str {
        "Run `codex login`, or check the provider's API key and quota"
    }

    /// Tokens run on across resumes.
    fn usage_of_run(&self, reported: Usage, before: Usage) -> Usage {
        Usage {
            input_tokens: reported.input_tokens.saturating_sub(before.input_tokens),
            output_tokens: reported.output_tokens.saturating_sub(before.output_tokens),
            cost_usd: None,
        }
    }
}
