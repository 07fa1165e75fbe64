//! What an agent says during one exchange, and the failures that it reports there in its own ways. A plain end of its
//! turn does not prove success.

use std::collections::HashMap;

use serde_json::Value;

use super::Acp;
use crate::agent::{Ending, Failure, Transcript, Usage, ending, string, sum};
use crate::text;

/// What has happened between our prompt and the agent's last word on it.
#[derive(Default)]
pub struct Exchange {
    /// The tool calls under way, by id. A request for permission need not repeat what is known of one.
    pub calls: HashMap<String, Value>,
    pub has_used_tools: bool,
    /// The latest piece of text. An agent's own errors come as one.
    pub last_chunk: String,
    /// Why the latest call was refused, until the agent has gone on.
    pub refusal: Option<String>,
    /// Codex's adapter has said that its thread has failed.
    pub has_system_error: bool,
}

impl Exchange {
    pub fn update(&mut self, update: &Value, transcript: &mut Transcript) {
        self.has_system_error |= update["_meta"]["codex"]["threadStatus"]
            .to_string()
            .contains("systemError");
        let id = string(&update["toolCallId"]);
        match string(&update["sessionUpdate"]) {
            "agent_message_chunk" => self.hear(update, transcript),
            "tool_call" => {
                // The final message is what it says after its last tool.
                let words = std::mem::take(&mut transcript.message);
                if !words.trim().is_empty() {
                    transcript.actions.push(words);
                }
                transcript.use_tool(&update["title"], &update["rawInput"]);
                self.calls.insert(id.to_owned(), update.clone());
                self.has_used_tools = true;
                self.last_chunk.clear();
                self.refusal = None;
            }
            "tool_call_update" if matches!(string(&update["status"]), "completed" | "failed") => {
                self.calls.remove(id);
            }
            "tool_call_update" => {
                if let (Some(Value::Object(call)), Some(news)) =
                    (self.calls.get_mut(id), update.as_object())
                {
                    call.extend(news.clone());
                }
            }
            // Its `used` is the size of the context, and not what was spent.
            "usage_update" if update["cost"]["currency"] == "USD" => {
                transcript.usage.cost_usd = update["cost"]["amount"].as_f64();
            }
            _ => {}
        }
    }

    fn hear(&mut self, chunk: &Value, transcript: &mut Transcript) {
        // Qwen Code counts each call of the model on an empty chunk.
        transcript.usage = transcript.usage + tokens(&chunk["_meta"]["usage"]);
        let words = string(&chunk["content"]["text"]);
        if words.is_empty() {
            return;
        }
        // Copilot CLI says so itself when a refusal has ended its turn.
        if !words.starts_with("Info: ") {
            self.refusal = None;
        }
        text::head(words, 2000).clone_into(&mut self.last_chunk);
        transcript.add_to_message(words);
    }

    /// Takes in the usage that ends a turn.
    pub fn count(&self, preset: Acp, usage: &Value, transcript: &mut Transcript) {
        let turn = tokens(usage);
        // Copilot CLI counts from the start of its process, and Qwen Code has counted already.
        if preset != Acp::Any && turn.tokens() > 0 {
            transcript.usage.input_tokens = 0;
            transcript.usage.output_tokens = 0;
        }
        transcript.usage = transcript.usage + turn;
    }
}

/// Agents differ on whether `inputTokens` holds the cached ones. The total always does.
fn tokens(usage: &Value) -> Usage {
    let output_tokens = sum(usage, &["outputTokens"]);
    let rest = sum(usage, &["totalTokens"]).saturating_sub(output_tokens);
    Usage {
        input_tokens: sum(usage, &["inputTokens"]).max(rest),
        output_tokens,
        cost_usd: None,
    }
}

const AUTHENTICATION_REQUIRED: i64 = -32000;

/// The failure in a JSON-RPC error.
pub fn of_error(error: &Value) -> Failure {
    let data = &error["data"];
    let details = [data, &data["details"], &data["message"]]
        .map(string)
        .join(" ");
    let text = format!("{} {}", string(&error["message"]), details.trim());
    let status = match error["code"].as_i64() {
        Some(AUTHENTICATION_REQUIRED) => Some(401),
        Some(code @ 400..=599) => Some(code.unsigned_abs()),
        _ => status_in(&text),
    };
    Failure::new(string(&data["errorKind"]), text).with_status(status)
}

/// Why a turn that was answered with `result` has failed, if it has.
pub fn of_turn(
    preset: Acp,
    result: &Value,
    turn: &Exchange,
    transcript: &Transcript,
) -> Option<Failure> {
    let plain = |text: String| Failure::new(Failure::PLAIN, text);
    match string(&result["stopReason"]) {
        "end_turn" => {}
        reason => return Some(plain(format!("its turn ended with `{reason}`"))),
    }
    let in_words = |words: &str| Failure::new("", words).with_status(status_in(words));
    if turn.has_system_error {
        return Some(in_words(text::tail(&transcript.message, 1000)));
    }
    let has_usage = result["usage"].is_object() || transcript.usage.tokens() > 0;
    let last = turn.last_chunk.trim_start();
    let is_error = last.starts_with("Error:") || last.starts_with("[API Error:");
    // A model may begin a line that way too, so it takes a second sign.
    let is_known_fault = || {
        !matches!(
            ending::classify(in_words(last), jiff::Timestamp::UNIX_EPOCH),
            Ending::Failed(_)
        )
    };
    let has_failed = match preset {
        Acp::Copilot | Acp::Qwen => is_error && (!has_usage || is_known_fault()),
        Acp::Any => {
            (is_error || last.contains("exceeded retry limit")) && !has_usage && is_known_fault()
        }
    };
    if has_failed {
        return Some(in_words(last));
    }
    let is_empty = transcript.message.trim().is_empty() && !turn.has_used_tools && !has_usage;
    is_empty.then(|| plain("it ended its turn with nothing said or done".to_owned()))
}

fn status_in(text: &str) -> Option<u64> {
    text::patterns! {
        STATUS = r"(?:^|[\s(\[])(40[1238]|429|50[0234]|529)(?:$|[\s).,:\]])";
    }
    STATUS.as_ref()?.captures(text)?[1].parse().ok()
}
