//! OpenCode, through `opencode run`, and its fork Kilo.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Access, Cli, Failure, Request, Transcript, Usage, string, sum};
use crate::error::Result;
use crate::process::Job;

pub struct OpenCode {
    /// What its environment variables start with.
    prefix: &'static str,
    login_remedy: &'static str,
}

pub const OPENCODE: OpenCode = OpenCode {
    prefix: "OPENCODE",
    login_remedy: "Run `opencode auth login`, or check the provider's API key and quota",
};
pub const KILO: OpenCode = OpenCode {
    prefix: "KILO",
    login_remedy: "Run `kilo auth`, or check the provider's API key and quota",
};

/// What the role may not do, by tool. The last rule that matches wins.
fn denials(request: &Request, job: &Job) -> Result<Vec<(&'static str, Value)>> {
    let deny = || json!("deny");
    let mut rules = vec![("external_directory", deny())];
    match request.access {
        Access::Work => rules.push(("bash", history_commands())),
        Access::Plan if !user_denies_edits(request, job)? => {
            rules.push(("bash", deny()));
            rules.push(("edit", json!({"*": "deny", "*.trellis/tasks/*": "allow"})));
        }
        // Not its `plan` agent, which still writes through the shell.
        Access::Plan | Access::Read => rules.extend([("bash", deny()), ("edit", deny())]),
    }
    Ok(rules)
}

/// Each command of a line is matched by itself, and a last ` *` also matches nothing.
fn history_commands() -> Value {
    let mut rules = Map::new();
    for start in ["git", "*=* git", "*/git", "env git", "command git"] {
        for verb in ["commit", "push", "stash"] {
            for options in ["", " --no-pager", " -C *", " -c *", " --git-dir*"] {
                rules.insert(format!("{start}{options} {verb} *"), json!("deny"));
            }
        }
    }
    Value::Object(rules)
}

/// The planner's one allowance would lift that ban, so the CLI is asked for its merged settings.
fn user_denies_edits(request: &Request, run: &Job) -> Result<bool> {
    let argv = run.argv[..request.agent.command.len()].to_vec();
    let mut job = Job::new(argv, request.dir, Duration::from_secs(60));
    job.add(["debug", "config"]);
    job.env.clone_from(&run.env);
    super::homes::sandbox_for(request, &job)?.confine(&mut job)?;
    let settings: Value =
        serde_json::from_slice(&job.capture(request.control)?.stdout).unwrap_or_default();
    let permission = &settings["permission"];
    let rules = [
        &permission["edit"],
        &permission["edit"]["*"],
        &permission["*"],
        permission,
    ];
    Ok(rules.into_iter().find_map(Value::as_str) == Some("deny"))
}

impl Cli for OpenCode {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        // Without `--auto`, a question ends the run with exit 0. The denials below hold with it.
        // `--dir`, because an inherited $PWD beats the real working directory.
        job.add(["run", "--format", "json", "--auto", "--dir"])
            .add([request.dir]);
        // A title saves a model call; the log is the only sign of its retries.
        job.add(["--title", "trellis", "--print-logs", "--log-level", "ERROR"]);
        job.add(request.resume_with("--session"))
            .add(request.model_and_args("-m"));
        let variable = format!("{}_PERMISSION", self.prefix);
        let given = job.variable(&variable).unwrap_or_default();
        let mut permission: Map<String, Value> =
            serde_json::from_slice(given.as_encoded_bytes()).unwrap_or_default();
        for (tool, rule) in denials(request, job)? {
            if !request
                .tools
                .iter()
                .any(|granted| granted.eq_ignore_ascii_case(tool))
            {
                // Under the tool's plain name it would replace the user's rule. As a pattern it comes after that.
                permission.insert(format!("{tool}*"), rule);
            }
        }
        job.set(&variable, Value::Object(permission).to_string());
        job.set(&format!("{}_NON_INTERACTIVE", self.prefix), "1");
        // Kilo would hand the run to the user's daemon, which has neither these denials nor the sandbox.
        job.set(&format!("{}_NO_DAEMON", self.prefix), "1");
        // Kilo would also retry a rate limit without end.
        job.set(&format!("{}_SESSION_RETRY_LIMIT", self.prefix), "2");
        Ok(())
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        if transcript.conversation.is_none() {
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
                let name = string(&event["error"]["name"]);
                let code = format!("{name} {} {retryable}", string(&data["responseBody"]));
                transcript.failure = Some(Failure {
                    status: data["statusCode"].as_u64(),
                    retry_after,
                    ..Failure::new(&code, data["message"].as_str().unwrap_or(name))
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
