//! Finds the failures that agents report in their own ways. `end_turn` does not prove success.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::Acp;
use super::updates::Turn;
use crate::agent::{Ending, Failure, Transcript, ending, string};
use crate::text;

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
    Failure {
        text,
        status,
        code: string(&data["errorKind"]).to_owned(),
        ..Failure::default()
    }
}

/// Why a turn that was answered with `result` has failed, if it has.
pub fn of_turn(
    preset: Acp,
    result: &Value,
    turn: &Turn,
    transcript: &Transcript,
) -> Option<Failure> {
    let plain = |text: String| Failure {
        text,
        code: Failure::PLAIN.to_owned(),
        ..Failure::default()
    };
    match string(&result["stopReason"]) {
        "end_turn" => {}
        reason => return Some(plain(format!("its turn ended with `{reason}`"))),
    }
    let in_words = |words: &str| Failure {
        text: words.to_owned(),
        status: status_in(words),
        ..Failure::default()
    };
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
    static STATUS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?:^|[\s(\[])(40[1238]|429|50[0234]|529)(?:$|[\s).,:\]])").ok()
    });
    STATUS.as_ref()?.captures(text)?[1].parse().ok()
}
