//! The `sandbox` key: whether agents and gates are confined, and what they get beyond the usual.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guard::{falls, gains};
use super::yaml::{At, or_empty};
use crate::error::Result;
use crate::text;

/// Each entry is a mount, which takes time at every start.
const MOST_ENTRIES: usize = 100;

/// From the weakest.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    Off,
    /// Where no sandbox can start, no agent does. Gates that a person runs go on with a warning.
    #[default]
    Auto,
    /// Run nothing unconfined.
    Required,
}

#[derive(Debug, Clone, JsonSchema)]
#[serde(untagged)]
pub enum SandboxLayer {
    Mode(ModeKey),
    Whole(SandboxKeys),
}

impl<'de> Deserialize<'de> for SandboxLayer {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "off, auto or required; or a map such as {mode: auto, write: [~/.cache/tool], pass: [GH_TOKEN]}";
        super::yaml::word_or_map(deserializer, expected, Self::Mode, Self::Whole)
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxKeys {
    /// Default: as an earlier file has it, or else auto.
    mode: Option<ModeKey>,
    /// More paths that may be written: absolute, below ~/, or from the project's root.
    #[serde(deserialize_with = "or_empty")]
    write: Vec<String>,
    /// Variables and paths that are hidden as credentials, and are to be visible.
    #[serde(deserialize_with = "or_empty")]
    pass: Vec<String>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ModeKey {
    Mode(SandboxMode),
    /// YAML may take `off` for a truth value.
    Switch(bool),
}

/// What a confined job may write and see beside its worktree.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxPolicy {
    pub mode: SandboxMode,
    pub write: BTreeSet<String>,
    pub pass: BTreeSet<String>,
    /// The variable that `forge.token_env` names.
    pub forge_token: Option<String>,
    /// The job runs code that was broken on purpose, so it must reach nothing that outlasts it. No file can say this.
    #[serde(skip)]
    pub is_sealed: bool,
    /// A forge's token is hidden even if the sandbox is off. No file can say this.
    #[serde(skip)]
    pub guards_token: bool,
    /// A file has the key.
    #[serde(skip)]
    is_written: bool,
}

impl SandboxPolicy {
    /// The lists add up across files, and the latest mode wins.
    pub(super) fn merge(&mut self, written: At<SandboxLayer>) -> Result<()> {
        self.is_written = true;
        let mode = match &written.value {
            SandboxLayer::Mode(mode) => Some(*mode),
            SandboxLayer::Whole(keys) => {
                self.write.extend(checked(&written, &keys.write)?);
                self.pass.extend(checked(&written, &keys.pass)?);
                keys.mode
            }
        };
        self.mode = match mode {
            Some(ModeKey::Mode(mode)) => mode,
            Some(ModeKey::Switch(false)) => SandboxMode::Off,
            Some(ModeKey::Switch(true)) => SandboxMode::Auto,
            None => self.mode,
        };
        Ok(())
    }

    /// For a stranger's code, while this process holds a token that may write.
    pub fn guard_token(&mut self) {
        self.guards_token = true;
        let token = self.forge_token.clone();
        self.pass
            .retain(|name| !name.ends_with("_TOKEN") && Some(name) != token.as_ref());
        // Any process of the user's can read the variables of this one, unless it is confined.
        if self.mode == SandboxMode::Auto {
            self.mode = SandboxMode::Required;
        }
    }

    pub fn is_on(&self) -> bool {
        self.mode != SandboxMode::Off || self.is_sealed
    }

    /// A digest of all that the files say in it which can change how a command ends. `None` if it is off.
    pub fn digest(&self) -> Option<String> {
        (self.is_on() && self.is_written)
            .then(|| text::digest([serde_json::json!(self).to_string()]))
    }

    /// Each way in which `later` allows what this does not, in words.
    pub(super) fn weakenings(&self, later: &Self) -> Vec<String> {
        let mut found = falls("`sandbox` is lowered")(&self.mode, &later.mode);
        if self.is_on() {
            found.extend(gains("`sandbox.write` gains {}")(&self.write, &later.write));
            found.extend(gains("`sandbox.pass` gains {}")(&self.pass, &later.pass));
        }
        found
    }
}

fn checked(written: &At<SandboxLayer>, entries: &[String]) -> Result<Vec<String>> {
    if entries.len() > MOST_ENTRIES {
        return Err(written
            .error(format!(
                "a list of `sandbox` may have {MOST_ENTRIES} entries"
            ))
            .remedy("name a folder that holds several of them"));
    }
    for entry in entries {
        if entry.trim().is_empty() || entry.contains(['\0', '*', '$']) {
            return Err(written
                .error(format!("{entry:?} is neither a path nor a variable's name"))
                .remedy(
                    "write it out, as in ~/.cache/tool; globs and variables are not expanded",
                ));
        }
    }
    Ok(entries.to_vec())
}
