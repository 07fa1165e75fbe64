//! What differs between hosts: how they name a conversation, and how they want to be answered.

use serde_json::{Value, json};

use super::{Call, Event};
use crate::project::{ContextKey, Project};
use crate::text;

/// OpenCode and Kilo reach us through our plugin, which speaks as Claude Code does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Host {
    Claude,
    Codex,
    OpenCode,
    Gemini,
    Cursor,
    Kilo,
    Kiro,
}

/// What a hook answers, before it is put into the form of one host.
pub(super) enum Reply {
    Nothing,
    /// Text for the model.
    Context(String),
    /// The tool's whole input, changed.
    Rewrite(Value),
    /// The subagent may not stop yet.
    Block(String),
    /// Text for the user.
    Notice(String),
}

impl Host {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Kilo => "kilo",
            Self::Kiro => "kiro",
        }
    }

    pub(super) fn is_silenced(self, project: &Project) -> bool {
        let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|set| set == value);
        // Cursor can run Claude Code's hooks as well as its own.
        let cursor_has_its_own = || {
            std::fs::read_to_string(project.here.join(".cursor/hooks.json"))
                .is_ok_and(|hooks| hooks.contains("trellis hook"))
        };
        let own_switch = format!("{}_NON_INTERACTIVE", self.name().to_uppercase());
        is("TRELLIS_HOOKS", "0")
            || is("TRELLIS_DISABLE_HOOKS", "1")
            || is(&own_switch, "1")
            || (self == Self::Claude
                && std::env::var_os("CURSOR_VERSION").is_some()
                && cursor_has_its_own())
    }

    pub(super) fn key(self, input: &Value) -> Option<ContextKey> {
        let field = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| input[name].as_str().filter(|id| !id.is_empty()))
        };
        let id = field(&[
            "session_id",
            "sessionId",
            "sessionID",
            "conversation_id",
            "conversationId",
            "conversationID",
        ]);
        match id {
            Some(id) => Some(ContextKey::of(self.name(), id)),
            None => field(&["transcript_path", "transcriptPath"])
                .map(|path| ContextKey::of_transcript(self.name(), path)),
        }
    }

    pub(super) fn render(self, event: Event, call: &Call, reply: Reply) -> String {
        let name = match (call.input["hook_event_name"].as_str(), event) {
            (Some(name), _) => name,
            (_, Event::SessionStart) => "SessionStart",
            (_, Event::UserPrompt) if self == Self::Gemini => "BeforeAgent",
            (_, Event::UserPrompt) => "UserPromptSubmit",
            (_, Event::PreTool) => "PreToolUse",
            (_, Event::SubagentStop) => "SubagentStop",
        };
        let answer = match (self, reply) {
            (_, Reply::Nothing) => return String::new(),
            (Self::Kiro, Reply::Context(words) | Reply::Notice(words)) => return words,
            (Self::Cursor, Reply::Context(context)) if event == Event::SessionStart => {
                let key = call.key.as_ref().map_or("", ContextKey::as_str);
                json!({"additional_context": context, "env": {"TRELLIS_CONTEXT_ID": key}})
            }
            (Self::Cursor, Reply::Context(context)) => {
                json!({"continue": true, "additional_context": context})
            }
            (Self::Cursor, Reply::Rewrite(input)) => {
                json!({"permission": "allow", "updated_input": input})
            }
            (Self::Cursor, Reply::Notice(message)) => json!({"user_message": message}),
            (Self::Gemini, Reply::Rewrite(input)) => {
                json!({"hookSpecificOutput": {"tool_input": input}})
            }
            (_, Reply::Context(context)) => {
                json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}})
            }
            // With no `permissionDecision`, so that the user's own rules still decide.
            (_, Reply::Rewrite(input)) => {
                json!({"hookSpecificOutput": {"hookEventName": name, "updatedInput": input}})
            }
            (_, Reply::Block(reason)) => json!({"decision": "block", "reason": reason}),
            (_, Reply::Notice(message)) => json!({"systemMessage": text::printable(&message)}),
        };
        answer.to_string()
    }
}
