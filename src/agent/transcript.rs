//! What a CLI's stream has said so far, in terms that all of them share.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::Usage;
use crate::text;

/// Markers and a why stand at the end, so that is the part of a long message to keep.
const MESSAGE_BYTES: usize = 512 << 10;

/// What a run has said so far. Each CLI's reader fills it in from that CLI's own stream.
#[derive(Default)]
pub struct Transcript {
    pub conversation: Option<String>,
    /// The agent's latest words.
    pub message: String,
    /// The stream says that the turn ended well. Exit 0 alone never does.
    pub completed: bool,
    /// Its exit code will be a failure's, although it has recovered.
    pub exits_badly: bool,
    /// There is no more to wait for, though the process lives on.
    pub is_over: bool,
    /// Claude Code: the latest message that was counted, and what it was counted as.
    pub counted: Option<(String, Usage)>,
    pub failure: Option<Failure>,
    pub usage: Usage,
    /// The faults that the CLI is retrying by itself, since it last got on with the work.
    pub retries: Vec<Failure>,
    /// Not yet reported.
    pub actions: Vec<String>,
}

/// A failure as a CLI reports it.
#[derive(Debug, Default)]
pub struct Failure {
    pub text: String,
    pub status: Option<u64>,
    /// The CLI's own word for the kind of error.
    pub code: String,
    pub retry_after: Option<Duration>,
    pub resets: Option<Timestamp>,
}

impl Failure {
    /// A `code` that makes it an ordinary failure, whatever the text says.
    pub const PLAIN: &str = "plain";
    /// A `code` that makes it a fault to wait out, whatever the text says.
    pub const TRY_LATER: &str = "try_later";
    /// A `code` that says that the agent cannot work here at all.
    pub const UNAVAILABLE: &str = "unavailable";

    /// `code` may be empty, which leaves it to the text.
    pub fn new(code: &str, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            code: code.to_owned(),
            ..Self::default()
        }
    }

    pub fn unavailable(text: String) -> Self {
        Self::new(Self::UNAVAILABLE, text)
    }

    pub fn with_status(self, status: Option<u64>) -> Self {
        Self { status, ..self }
    }
}

impl Transcript {
    pub fn say(&mut self, words: &str) {
        self.retries.clear();
        self.message = words.to_owned();
        self.actions.push(words.to_owned());
    }

    /// For a message that comes in pieces, and may never end.
    pub fn add_to_message(&mut self, mut piece: &str) {
        if self.message.len() + piece.len() > 2 * MESSAGE_BYTES {
            let room = MESSAGE_BYTES.saturating_sub(piece.len());
            self.message = text::tail(&self.message, room).to_owned();
            piece = text::tail(piece, MESSAGE_BYTES);
        }
        self.message.push_str(piece);
    }

    /// Notes a tool call by its name and the most telling of its arguments.
    pub fn use_tool(&mut self, name: &Value, input: &Value) {
        self.retries.clear();
        let keys = [
            "command",
            "file_path",
            "filePath",
            "path",
            "pattern",
            "description",
            "query",
            "url",
        ];
        let detail = keys
            .into_iter()
            .find_map(|key| input[key].as_str())
            .unwrap_or_default();
        self.actions
            .push(format!("{} {detail}", name.as_str().unwrap_or("tool")));
    }

    pub fn retry(&mut self, text: &str, status: Option<u64>) {
        self.actions.push(format!("retrying: {text}"));
        self.retries.truncate(100);
        // The code makes it transient, unless the text or the status shows worse.
        let fault = Failure::new("server_error", text::head(text, 1000));
        self.retries.push(fault.with_status(status));
    }

    pub fn fail(&mut self, text: &str) {
        self.failure = Some(Failure::new("", text).with_status(http_status(text)));
    }

    pub fn set_conversation(&mut self, id: &Value) {
        // The id goes back on a command line, where it must not read as a flag.
        if let Some(id) = id
            .as_str()
            .filter(|id| id.starts_with(|c: char| c.is_ascii_alphanumeric()))
        {
            self.conversation = Some(id.to_owned());
        }
    }
}

/// The number after the word "status" in an error message.
pub fn http_status(text: &str) -> Option<u64> {
    text::head(
        text.split_once("status")?.1.trim_start_matches([':', ' ']),
        3,
    )
    .parse()
    .ok()
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The usage in an object that has `output_tokens`, and its input in the counters named `inputs`.
pub fn tokens_in(counters: &Value, inputs: &[&str]) -> Usage {
    Usage {
        input_tokens: sum(counters, inputs),
        output_tokens: sum(counters, &["output_tokens"]),
        cost_usd: None,
    }
}

/// The sum of the named counters of an object.
pub fn sum(counters: &Value, names: &[&str]) -> u64 {
    names
        .iter()
        .filter_map(|name| counters[name].as_u64())
        .fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;
    use serde_json::Value;

    use super::Transcript;
    use crate::agent::{Ending, cli, ending};
    use crate::config::Backend::*;
    use crate::property::{check, json};

    const KINDS: &[&str] = &[
        "system",
        "assistant",
        "result",
        "rate_limit_event",
        "thread.started",
        "item.completed",
        "turn.completed",
        "turn.failed",
        "init",
        "message",
        "tool_use",
        "tool_call",
        "text",
        "step_finish",
        "error",
        "metadata",
        "runFinished",
        "runError",
    ];
    const FIELDS: &[&str] = &[
        "subtype",
        "init",
        "session_id",
        "thread_id",
        "sessionID",
        "--flag",
        "error",
        "message",
        "content",
        "item",
        "part",
        "data",
        "usage",
        "stats",
        "tokens",
        "input_tokens",
        "is_error",
        "status",
        "reason",
        "stop",
    ];

    #[test]
    fn any_stream_is_read_with_unknown_lines_ignored_and_a_failed_exit_is_no_success() {
        check(
            vec(
                (
                    select(KINDS),
                    vec((select(FIELDS), json(FIELDS)), 0..6),
                    "\\PC*",
                ),
                0..6,
            ),
            |events| {
                for backend in [Claude, Codex, OpenCode, Gemini, Cursor, Kilo, Kiro] {
                    let end = |is_noisy: bool, code: i32| {
                        let mut transcript = Transcript::default();
                        for (kind, fields, noise) in &events {
                            let mut event = Value::from_iter(fields.iter().cloned());
                            event["type"] = Value::from(*kind);
                            let noise = if is_noisy {
                                format!("{noise}\n{{\"type\": \"new\"}}\n")
                            } else {
                                String::new()
                            };
                            cli(backend).read_lines(&format!("{noise}{event}\n"), &mut transcript);
                        }
                        assert!(
                            !transcript
                                .conversation
                                .as_ref()
                                .is_some_and(|id| id.starts_with('-'))
                        );
                        ending::of(&mut transcript, code, "", jiff::Timestamp::UNIX_EPOCH)
                    };
                    assert_eq!(end(true, 0), end(false, 0));
                    assert!(!matches!(end(false, 1), Ending::Finished(_)));
                }
            },
        );
    }
}
