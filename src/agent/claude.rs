//! Claude Code, through `claude -p`.

use serde_json::Value;

use super::{Access, Cli, Failure, Request, Transcript, Usage, string, sum, tokens_in};
use crate::error::Result;
use crate::process::Job;

/// The counters of input: fresh, written to the cache, and read from it.
const INPUTS: [&str; 3] = [
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
];

pub struct Claude;

impl Cli for Claude {
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()> {
        job.add(["-p", "--output-format", "stream-json", "--verbose"]);
        if request.access == Access::Work {
            if !request.sets(&["--permission-mode", "--dangerously-skip-permissions"]) {
                job.add(["--permission-mode", "acceptEdits"]);
            }
            job.add(["--allowedTools", "Bash"]).add(request.tools);
            job.add([
                "--disallowedTools",
                "Bash(git commit *)",
                "Bash(git push *)",
                "Bash(git stash *)",
            ]);
        } else {
            // Not `plan` mode, which hands shell commands to a check on the server.
            let plans = request.access == Access::Plan;
            job.add([
                "--permission-mode",
                "dontAsk",
                "--tools",
                "Read",
                "Grep",
                "Glob",
            ])
            .add(request.tools);
            job.add(if plans { &["Write", "Edit"][..] } else { &[] });
            job.add(["--allowedTools", "Read(./**)"])
                .add(request.tools)
                .add(plans.then_some("Edit(.trellis/tasks/**)"));
        }
        // The user's settings may have it confine each command, which cannot be done inside our own sandbox.
        if !request.sandbox.allows_nesting() && !request.sets(&["--settings"]) {
            job.add(["--settings", r#"{"sandbox":{"enabled":false}}"#]);
        }
        match (request.resume, request.budget_usd) {
            (Some(conversation), _) => job.add(["--resume", &conversation.id]),
            (None, Some(budget)) => {
                job.add(["--max-budget-usd", &format!("{:.4}", budget.max(0.0001))])
            }
            (None, None) => job,
        }
        .add(request.model_and_args("--model"));
        // Its own ten retries take three minutes and are hidden from our caps.
        job.set_default("CLAUDE_CODE_MAX_RETRIES", "2");
        // A subagent in the background would outlive the first result.
        job.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        job.set("CLAUDE_NON_INTERACTIVE", "1");
        Ok(())
    }

    fn read(&self, event: &Value, transcript: &mut Transcript) {
        match string(&event["type"]) {
            "system" if event["subtype"] == "init" => {
                transcript.set_conversation(&event["session_id"])
            }
            "system" if event["subtype"] == "api_retry" => {
                transcript.retry(string(&event["error"]), event["error_status"].as_u64());
            }
            "assistant" if event["error"].is_string() && event["parent_tool_use_id"].is_null() => {
                transcript.failure.get_or_insert_default().code =
                    string(&event["error"]).to_owned();
            }
            "assistant" => {
                count(&event["message"], transcript);
                for block in event["message"]["content"].as_array().into_iter().flatten() {
                    match string(&block["type"]) {
                        "tool_use" => transcript.use_tool(&block["name"], &block["input"]),
                        "text" => transcript.say(string(&block["text"])),
                        _ => {}
                    }
                }
            }
            // With overage, the call goes through although the plan's limit is reached.
            "rate_limit_event"
                if event["rate_limit_info"]["status"] == "rejected"
                    && event["rate_limit_info"]["isUsingOverage"] != true =>
            {
                let resets = event["rate_limit_info"]["resetsAt"].as_i64();
                transcript.failure.get_or_insert_default().resets =
                    resets.and_then(|at| jiff::Timestamp::from_second(at).ok());
            }
            "result" => read_result(event, transcript),
            _ => {}
        }
    }

    fn login_remedy(&self) -> &'static str {
        "Run `claude` and log in, or check ANTHROPIC_API_KEY and the account's credit"
    }

    /// Cost runs on across resumes; tokens do not.
    fn usage_of_run(&self, reported: Usage, before: Usage) -> Usage {
        reported.without_cost_of(before)
    }
}

/// Counts a message, in case that the run never gets to its result. Each of its blocks comes with the same id.
fn count(message: &Value, transcript: &mut Transcript) {
    let usage = &message["usage"];
    if transcript.completed || !usage.is_object() {
        return;
    }
    let id = string(&message["id"]);
    if let Some((_, earlier)) = transcript.counted.take().filter(|(other, _)| other != id) {
        transcript.usage = transcript.usage + earlier;
    }
    let [fresh, written, read] = INPUTS.map(|name| sum(usage, &[name]));
    let mut usage = tokens_in(usage, &INPUTS);
    // The stream has no price before its result, so this is an estimate: list prices for a million tokens of input.
    let price = match string(&message["model"]) {
        model if model.contains("haiku") => 1.0,
        model if model.contains("sonnet") => 3.0,
        _ => 5.0,
    };
    let weighted =
        fresh as f64 + 1.25 * written as f64 + 0.1 * read as f64 + 5.0 * usage.output_tokens as f64;
    usage.cost_usd = Some(price * weighted / 1e6);
    transcript.counted = Some((id.to_owned(), usage));
}

fn read_result(event: &Value, transcript: &mut Transcript) {
    if transcript.counted.take().is_some() {
        transcript.usage = Usage::default();
    }
    transcript.usage = transcript.usage + tokens_in(&event["usage"], &INPUTS);
    transcript.usage.cost_usd = event["total_cost_usd"].as_f64();
    let earlier = transcript.failure.take().unwrap_or_default();
    // `subtype` says "success" for failed calls too.
    if event["is_error"] == true {
        let errors = event["errors"].as_array().into_iter().flatten().map(string);
        let said = [string(&event["result"])].into_iter().chain(errors);
        transcript.failure = Some(Failure {
            text: Vec::from_iter(said).join(" "),
            status: event["api_error_status"].as_u64(),
            code: format!("{} {}", earlier.code, string(&event["terminal_reason"])),
            ..earlier
        });
    } else if event["num_turns"] == 0 {
        transcript.failure = Some(Failure::new("", "a hook blocked the prompt"));
    } else {
        transcript.completed = true;
        transcript.message = string(&event["result"]).to_owned();
    }
}
