//! Serves an interactive agent: the same context and the same gates as the loop, through its host's hooks.
//!
//! A hook must never break its host. A fault becomes a message to the user, and outside a project a hook prints
//! nothing.
//!
//! It relies on `context` for prompts, and on `proof` for the verdict.

mod host;
mod stop;
mod subagent;

use std::time::Duration;

use serde_json::Value;

use crate::config::Housekeeping;
use crate::context::session::Setting;
use crate::error::{Error, Result};
use crate::files;
use crate::process::secrets;
use crate::project::{ContextKey, Project};
pub use host::Host;
use host::Reply;

/// More than any host sends, and a bound on memory.
pub const LARGEST_INPUT: usize = 32 << 20;

/// A conversation that is older may be greeted again.
const GREETING_KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Event {
    SessionStart,
    UserPrompt,
    PreTool,
    SubagentStop,
}

/// One call from a host.
struct Call {
    host: Host,
    input: Value,
    project: Project,
    key: Option<ContextKey>,
}

/// What to print for `payload`. A fault becomes a message to the user, since a hook must never break its host.
pub fn serve(event: Event, host: Host, payload: &[u8]) -> String {
    let parsed = files::decode(payload, "the hook's input")
        .map(|text| serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text }));
    let input: Option<Value> = parsed.ok().and_then(Result::ok).filter(Value::is_object);
    let start = input.as_ref().and_then(|input| {
        input["cwd"]
            .as_str()
            .or(input["workspace_roots"][0].as_str())
    });
    let start = start.filter(|dir| std::path::Path::new(dir).is_dir());
    let key = ContextKey::find(input.as_ref().and_then(|input| host.key(input)));
    let project = Project::find_from_nested(start.unwrap_or(".").as_ref(), key.as_ref());
    let Some(project) = project.filter(|project| !host.is_silenced(project)) else {
        return String::new();
    };
    let call = Call {
        host,
        key,
        input: input.clone().unwrap_or_default(),
        project,
    };
    let reply = match input {
        Some(_) => call.answer(event),
        None if payload.len() > LARGEST_INPUT => Err(Error::input(format!(
            "the hook's input is over the limit of {} MiB",
            LARGEST_INPUT >> 20
        ))),
        None => Err(Error::input("the hook's input is not a JSON object")),
    };
    let reply = reply.unwrap_or_else(|error| Reply::Notice(format!("trellis: {error}")));
    let output = host.render(event, &call, reply);
    if std::env::var_os("TRELLIS_HOOK_DEBUG").is_some_and(|value| value != "0") {
        let entry = format!(
            "{} {event:?} {host:?}\n< {}\n> {output}\n",
            jiff::Timestamp::now(),
            String::from_utf8_lossy(payload).trim()
        );
        if let Ok(dir) = call.project.create_runtime() {
            let _ = files::append(&dir.join("hooks.log"), &secrets::redact(&entry));
        }
    }
    output
}

impl Call {
    fn answer(&self, event: Event) -> Result<Reply> {
        match event {
            Event::SessionStart | Event::UserPrompt if !self.text("agent_id").is_empty() => {
                Ok(Reply::Nothing)
            }
            Event::SessionStart => self.session_start(),
            Event::UserPrompt => self.user_prompt(),
            Event::PreTool => self.pre_tool(),
            Event::SubagentStop => self.subagent_stop(),
        }
    }

    fn text(&self, field: &str) -> &str {
        self.input[field].as_str().unwrap_or_default()
    }

    fn setting<'a>(&'a self, housekeeping: &'a Housekeeping) -> Setting<'a> {
        Setting {
            project: &self.project,
            housekeeping,
            platform: self.host.name(),
            current: self.project.current(self.key.as_ref()),
        }
    }

    fn session_start(&self) -> Result<Reply> {
        if self.host == Host::Claude
            && let Some(key) = &self.key
            && let Some(file) = std::env::var_os("CLAUDE_ENV_FILE")
        {
            let line = format!("export TRELLIS_CONTEXT_ID={}\n", key.as_str());
            files::append(file.as_ref(), &line)?;
        }
        let source = self.text("source");
        let folder = self.project.runtime().join("greeted");
        let greeted = self.key.as_ref().map(|key| folder.join(key.as_str()));
        let has_context = matches!(source, "resume" | "fork")
            || (!matches!(source, "compact" | "clear")
                && greeted.as_ref().is_some_and(|mark| mark.exists()));
        if has_context {
            return Ok(Reply::Nothing);
        }
        let housekeeping = Housekeeping::load(&self.project)?;
        let opening = self.setting(&housekeeping).opening(source != "compact")?;
        // In a checkout that cannot be written, being greeted twice is better than not at all.
        let _ = greeted.map(|mark| self.remember_greeting(&mark));
        Ok(Reply::Context(opening))
    }

    fn remember_greeting(&self, mark: &std::path::Path) -> Result<()> {
        let folder = self.project.create_runtime()?.join("greeted");
        files::create_dir(&folder)?;
        let is_old = |mark: &std::path::PathBuf| {
            mark.metadata()
                .and_then(|m| m.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > GREETING_KEPT))
        };
        for old in files::list(&folder).into_iter().filter(is_old) {
            files::remove(&old)?;
        }
        files::append(mark, "")
    }

    fn user_prompt(&self) -> Result<Reply> {
        let housekeeping = Housekeeping::load(&self.project)?;
        let keyword = housekeeping.skip_keyword().to_lowercase();
        let prompt = self.text("prompt").to_lowercase();
        let is_word = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let stands_alone = |(at, _)| {
            !prompt[..at].ends_with(is_word) && !prompt[at + keyword.len()..].starts_with(is_word)
        };
        if !keyword.is_empty() && prompt.match_indices(&keyword).any(stands_alone) {
            return Ok(Reply::Nothing);
        }
        self.setting(&housekeeping).breadcrumb().map(Reply::Context)
    }
}
