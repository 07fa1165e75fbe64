//! Codex CLI, through `codex exec`.

use serde_json::Value;

use super::{Access, Cli, Failure, Request, Transcript, Usage, http_status, string, tokens_in};
use crate::error::Result;
use crate::process::Job;
use crate::sandbox::folder_of;
use crate::{files, text};

/// How a command's output starts when Codex's own sandbox cannot start. The turn is still reported as completed.
const BROKEN_SANDBOX: [&str; 4] = [
    "bwrap: ",
    "error building bubblewrap command",
    "sandbox-exec: sandbox_apply",
    "codex-linux-sandbox",
];

pub struct Codex;

/// Its sandbox keeps git's metadata read-only and the network off, which rules out commit and push.
fn sandbox_mode(request: &Request, job: &Job) -> Option<&'static str> {
    let flags = [
        "-s",
        "--sandbox",
        "--dangerously-bypass-approvals-and-sandbox",
        "sandbox_mode",
    ];
    if request.sets(&flags) {
        return None;
    }
    // Its own cannot start in a pod, which denies user namespaces, nor inside ours unless that is bubblewrap.
    let is_enclosed = request.is_in_pod || !request.sandbox.allows_nesting();
    if request.access == Access::Read && !is_enclosed {
        return Some("read-only");
    }
    let configured = configured_mode(request, job);
    Some(match (configured.as_deref(), request.access) {
        (Some("read-only"), Access::Work | Access::Plan) => {
            request.control.warn(
                "your Codex settings say `sandbox_mode = \"read-only\"`, so it cannot edit; to let it, give the agent `args: [-s, workspace-write]`",
            );
            "read-only"
        }
        (None | Some("danger-full-access"), _) if is_enclosed => "danger-full-access",
        (_, Access::Read) => "read-only",
        _ => "workspace-write",
    })
}

/// What the project's settings say, or else the user's.
fn configured_mode(request: &Request, job: &Job) -> Option<String> {
    let folders = [
        Some(request.dir.join(".codex")),
        folder_of(job, "CODEX_HOME", ".codex"),
    ];
    let modes = folders.into_iter().flatten().filter_map(|folder| {
        let text = files::read_text(&folder.join("config.toml")).ok()??;
        let settings: toml::Table = text.parse().ok()?;
        let profile = settings.get("profile").and_then(toml::Value::as_str);
        let of_profile =
            profile.and_then(|name| settings.get("profiles")?.get(name)?.get("sandbox_mode"));
        Some(
            of_profile
                .or(settings.get("sandbox_mode"))?
                .as_str()?
                .to_owned(),
        )
    });
    // An agent can write the project's, so the stricter one counts.
    modes.min_by_key(|mode| {
        ["read-only", "workspace-write", mode]
            .iter()
            .position(|known| known == mode)
    })
}

fn notice_broken_sandbox(command: &Value, transcript: &mut Transcript) {
    let output = string(&command["aggregated_output"]).trim_start();
    let first_line = output.lines().next().unwrap_or_default();
    let is_own =
        |sign: &&str| first_line.contains(sign) && !string(&command["command"]).contains("bwrap");
    if command["exit_code"] == 0 {
        transcript
            .failure
            .take_if(|failure| failure.code == Failure::UNAVAILABLE);
    } else if BROKEN_SANDBOX.iter().any(is_own) {
        transcript.failure = Some(Failure::unavailable(format!(
            "its own sandbox cannot start here ({}). Allow user namespaces, or give the agent `args: [-s, danger-full-access]`",
            text::one_line(output, 200)
        )));
    }
}

impl Cli for Codex {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        job.add(["exec", "--json", "-c", "approval_policy=never"]);
        if let Some(mode) = sandbox_mode(request, job) {
            job.add(["-s", mode]);
        }
        // A login shell can reset PATH, and without the second it waits for a lost network for ever.
        job.add([
            "-c",
            "allow_login_shell=false",
            // Unlike `--disable`, this is no error in a version that lacks the feature.
            "-c",
            "features.unbounded_connection_retries=false",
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
        job.add(request.resume_with("resume")).add(["-"]);
        job.set("CODEX_NON_INTERACTIVE", "1");
        Ok(())
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        let item = &event["item"];
        match (string(&event["type"]), string(&item["type"])) {
            ("thread.started", _) => transcript.set_conversation(&event["thread_id"]),
            ("item.started", "command_execution") => transcript.use_tool(&"shell".into(), item),
            ("item.completed", "command_execution") => notice_broken_sandbox(item, transcript),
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
                transcript.usage = tokens_in(&event["usage"], &["input_tokens"]);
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
