//! Agents: the known CLIs, and the project's own definitions on top of them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::declare::overlay;
use super::yaml::{Text, or_empty};
use crate::error::Result;

/// The program that an agent is built on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Claude,
    Codex,
    OpenCode,
    Gemini,
    Cursor,
    Kilo,
    Kiro,
    Copilot,
    Qwen,
    /// Any program that speaks the Agent Client Protocol.
    Acp,
    /// Any program that follows the protocol in `docs/agents.md`.
    Command,
}

/// Each known CLI's name and program, in the order in which they are looked for.
const KNOWN: [(Backend, &str, &str); 9] = [
    (Backend::Claude, "claude", "claude"),
    (Backend::Codex, "codex", "codex"),
    (Backend::OpenCode, "opencode", "opencode"),
    (Backend::Gemini, "gemini", "gemini"),
    (Backend::Cursor, "cursor", "cursor-agent"),
    (Backend::Kilo, "kilo", "kilo"),
    (Backend::Kiro, "kiro", "kiro-cli"),
    (Backend::Copilot, "copilot", "copilot"),
    (Backend::Qwen, "qwen", "qwen"),
];

/// One entry of `agents`, with all that it extends filled in.
#[derive(Debug, Clone)]
pub struct Agent {
    pub name: String,
    pub backend: Backend,
    /// The program and its first arguments; never empty.
    pub command: Vec<String>,
    pub model: Option<String>,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
    pub fallback: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLayer {
    /// claude, codex, opencode, gemini, cursor, kilo, kiro, copilot, qwen, or one of your own.
    pub extends: Option<Text>,
    /// The program and its first arguments.
    pub command: Option<Vec<String>>,
    /// In place of command: a program that speaks the Agent Client Protocol, and its arguments.
    pub acp: Option<Vec<String>>,
    /// By the program's own name for it.
    pub model: Option<String>,
    /// More arguments.
    pub args: Option<Vec<String>>,
    /// Variables for the program.
    #[serde(deserialize_with = "or_empty")]
    pub env: IndexMap<String, String>,
    /// The agent that takes over under a usage limit.
    pub fallback: Option<Text>,
}

impl AgentLayer {
    fn merge(&mut self, later: Self) {
        overlay!(self, later; Self { extends, command, acp, model, args, fallback; env });
    }
}

/// Agents merge by name, and their definitions by key.
pub fn merge(
    agents: &mut IndexMap<Text, AgentLayer>,
    later: IndexMap<Text, AgentLayer>,
) -> Result<()> {
    for (name, agent) in later {
        agents.entry(name).or_default().merge(agent);
    }
    Ok(())
}

impl Backend {
    pub fn name(self) -> &'static str {
        let otherwise = if self == Self::Acp { "acp" } else { "command" };
        KNOWN
            .iter()
            .find(|known| known.0 == self)
            .map_or(otherwise, |known| known.1)
    }

    fn is_acp_preset(self) -> bool {
        matches!(self, Self::Copilot | Self::Qwen)
    }

    pub fn first_installed() -> Option<Self> {
        KNOWN
            .iter()
            .find(|(_, _, program)| which::which(program).is_ok())
            .map(|known| known.0)
    }
}

pub fn resolve(written: &IndexMap<Text, AgentLayer>) -> Result<IndexMap<String, Agent>> {
    let built_in = KNOWN.map(|(_, name, _)| Text::new(name.to_owned(), "built-in"));
    let mut layers = IndexMap::from(built_in.map(|name| (name, AgentLayer::default())));
    layers.extend(written.clone());
    let mut agents = IndexMap::new();
    for name in layers.keys() {
        let (backend, layer) = flatten(name, &layers)?;
        let program = KNOWN
            .iter()
            .find(|known| known.0 == backend)
            .map(|known| vec![known.2.to_owned()]);
        let command = layer
            .acp
            .or(layer.command)
            .or(program)
            .filter(|command| !command.is_empty())
            .ok_or_else(|| {
                name.error(format!("the agent `{}` has nothing to run", name.value))
                    .remedy("give it `command: [program, ...]`, `acp: [program, ...]`, or `extends: claude`")
            })?;
        // A fallback is not inherited: the agent that extends this one is often that fallback.
        let fallback = layers[name]
            .fallback
            .as_ref()
            .map(|name| find(name, &layers))
            .transpose()?;
        let agent = Agent {
            name: name.value.clone(),
            backend,
            command,
            model: layer.model,
            args: layer.args.unwrap_or_default(),
            env: layer.env,
            fallback: fallback.map(|name| name.value.clone()),
        };
        agents.insert(name.value.clone(), agent);
    }
    Ok(agents)
}

/// An agent's definition with all that it extends beneath it.
fn flatten(name: &Text, layers: &IndexMap<Text, AgentLayer>) -> Result<(Backend, AgentLayer)> {
    let mut chain = vec![name];
    let mut last = name;
    while let Some(parent) = layers[last]
        .extends
        .as_ref()
        .filter(|parent| *parent != last)
    {
        last = find(parent, layers)?;
        if chain.contains(&last) {
            return Err(parent
                .error(format!("`{}` extends itself in the end", last.value))
                .remedy("remove one `extends`"));
        }
        chain.push(last);
    }
    let mut flat = AgentLayer::default();
    for name in chain.iter().rev() {
        let layer = &layers[*name];
        if layer.acp.is_some() && layer.command.is_some() {
            return Err(name
                .error(format!(
                    "the agent `{}` has both `acp` and `command`",
                    name.value
                ))
                .remedy("keep one"));
        }
        flat.merge(layer.clone());
        // An agent that extends one of these may name another program for it.
        if flat.acp.is_some() && layer.command.is_some() {
            flat.acp.clone_from(&layer.command);
        }
    }
    Ok((backend_of(last, &flat), flat))
}

/// `name` is the agent that `flat` extends in the end.
fn backend_of(name: &Text, flat: &AgentLayer) -> Backend {
    let named = |name: &str| {
        KNOWN
            .iter()
            .find(|known| known.1 == name)
            .map(|known| known.0)
    };
    let known = named(&name.value);
    if let Some(command) = &flat.acp {
        let program = command
            .first()
            .and_then(|path| named(&crate::files::name(path.as_ref())));
        let mut presets = [program, known].into_iter().flatten();
        return presets
            .find(|backend| backend.is_acp_preset())
            .unwrap_or(Backend::Acp);
    }
    known.unwrap_or(Backend::Command)
}

fn find<'a>(name: &Text, layers: &'a IndexMap<Text, AgentLayer>) -> Result<&'a Text> {
    name.choose_among("agent", layers.keys(), |key| &key.value)
}

/// The name of the agent that `name` refers to.
pub fn known(name: &Text, agents: &IndexMap<String, Agent>) -> Result<String> {
    name.choose_among("agent", agents.keys(), |key| key)
        .cloned()
}
