//! What an agent says during a turn.

use std::collections::HashMap;

use serde_json::Value;

use super::Acp;
use crate::agent::{Transcript, Usage, string, sum};
use crate::text;

#[derive(Default)]
pub struct Turn {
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

impl Turn {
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
