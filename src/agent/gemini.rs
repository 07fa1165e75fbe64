//! Gemini CLI, with the prompt piped in.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Access, Cli, Failure, Request, Transcript, http_status, string, tokens_in};
use crate::error::Result;
use crate::process::Job;
use crate::sandbox::folder_of;
use crate::{files, manifests, text};

const NO_KEY: i32 = 41;
/// It exits with the HTTP status modulo 256, and the stream does not carry the status.
const STATUSES: [u64; 8] = [401, 402, 403, 429, 500, 502, 503, 504];
const MESSAGE_BYTES: usize = 1 << 20;

pub struct Gemini;

fn users_policies(job: &Job) -> Vec<PathBuf> {
    let Some(home) = folder_of(job, "GEMINI_CLI_HOME", "") else {
        return Vec::new();
    };
    let settings: Value =
        files::read_cache(&home.join(".gemini/settings.json")).unwrap_or_default();
    let named = settings["policyPaths"]
        .as_array()
        .into_iter()
        .flatten()
        .map(string);
    let mut paths: Vec<PathBuf> = named
        .map(|path| match path.strip_prefix("~/") {
            Some(rest) => home.join(rest),
            None => job.dir.join(path),
        })
        .collect();
    if paths.is_empty() {
        paths.push(home.join(".gemini/policies"));
    }
    paths.retain(|path| path.exists());
    paths
}

impl Cli for Gemini {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        let policy = request.run_dir.join("policy.toml");
        let tools = request.tools;
        let values = json!({
            "works": request.access == Access::Work,
            "reads": request.access == Access::Read,
            "tools": tools,
        });
        files::write(
            &policy,
            manifests::render("agents/gemini-policy.toml", &values)?,
        )?;
        job.add(["-o", "stream-json"]);
        // Naming a policy drops the user's own, unless those are named too.
        for path in users_policies(job).into_iter().chain([policy]) {
            job.add(["--policy"]).add([path]);
        }
        // The policy grants the shell, so there is no need for `yolo`.
        if request.access != Access::Read && !request.sets(&["--approval-mode", "--yolo", "-y"]) {
            job.add(["--approval-mode", "auto_edit"]);
        }
        job.add(request.resume_with("--resume"))
            .add(request.model_and_args("-m"));
        // `--skip-trust` would silently drop the project's settings.
        job.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
        job.set("GEMINI_NON_INTERACTIVE", "1");
        Ok(())
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        match string(&event["type"]) {
            "init" => transcript.set_conversation(&event["session_id"]),
            "message"
                if event["role"] == "assistant" && transcript.message.len() < MESSAGE_BYTES =>
            {
                transcript.retries.clear();
                transcript.message.push_str(string(&event["content"]));
            }
            "tool_use" => transcript.use_tool(&event["tool_name"], &event["parameters"]),
            // The final message is what it says after its last tool.
            "tool_result" => transcript.message.clear(),
            "error" => {
                let message = string(&event["message"]);
                // These two warnings end the run, which then reports success.
                if event["severity"] == "error"
                    || message.contains("Loop detected")
                    || message.contains("execution blocked")
                {
                    transcript.fail(message);
                }
            }
            "result" => {
                transcript.usage = tokens_in(&event["stats"], &["input_tokens"]);
                transcript.completed = event["status"] == "success";
                if let Some(message) = event["error"]["message"].as_str() {
                    transcript.fail(message);
                }
            }
            _ => {}
        }
    }

    fn read_stderr(&self, line: &str, transcript: &mut Transcript) {
        if line.starts_with("Attempt ") && line.contains(" failed") {
            transcript.retry(line, http_status(line));
        }
    }

    /// It makes ten over four minutes, and only the user's own settings file can change that.
    fn most_retries(&self) -> usize {
        1
    }

    fn exited(&self, code: i32, stderr: &str, transcript: &mut Transcript) {
        if code == NO_KEY {
            let failure = Failure::new("", text::tail(stderr, 300));
            transcript.failure = Some(failure.with_status(Some(401)));
        } else if let Some(failure) = &mut transcript.failure {
            failure.status = STATUSES
                .into_iter()
                .find(|status| status % 256 == u64::from(code.unsigned_abs()))
                .or(failure.status);
        }
    }

    fn login_remedy(&self) -> &'static str {
        "Run `gemini` and sign in, or check GEMINI_API_KEY"
    }
}
