//! The `mutation` key: whether small faults are put into the changed lines, how many, and what they may use.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::Demand;
use super::yaml::At;
use crate::error::Result;

/// Each mutant is a run of some tests, and a stored result.
const MOST_MUTANTS: usize = 100;
/// A smaller size has most likely lost its unit.
const LEAST_MEMORY: bytesize::ByteSize = bytesize::ByteSize::mib(16);

/// The settings for mutants, with their defaults filled in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    pub mode: Demand,
    pub max: usize,
    /// Once the mutants' runs have taken this long, no other is begun.
    pub budget: Duration,
    /// Mutants may reach all that their gates can, such as the user's database.
    #[serde(default)]
    pub shared: bool,
    /// The bytes that a mutant's run may use. With `None`, that follows from what the unaltered run needed.
    #[serde(default)]
    pub memory: Option<u64>,
}

#[derive(Debug, Clone, JsonSchema)]
#[serde(untagged)]
pub enum MutationLayer {
    Mode(Mode),
    Whole(MutationKeys),
}

impl<'de> Deserialize<'de> for MutationLayer {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "report, require or off; or a map such as {mode: report, max: 50, budget: 2m, shared: false, memory: auto}";
        super::yaml::word_or_map(deserializer, expected, Self::Mode, Self::Whole)
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MutationKeys {
    /// report, require or off.
    mode: Option<Mode>,
    /// Mutants for each change; default 50.
    max: Option<usize>,
    /// The time for all of them; default 2m.
    budget: Option<String>,
    /// true lets mutants reach what the gate can: servers, sockets and `sandbox.write`. Default false.
    shared: Option<bool>,
    /// The most that a mutant's run may use, such as 4GB. Default auto, which goes by the unaltered run.
    memory: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Mode {
    Word(Demand),
    /// YAML may take `off` for a truth value.
    Switch(bool),
}

impl Default for Mutation {
    fn default() -> Self {
        Self {
            mode: Demand::Report,
            max: 50,
            budget: Duration::from_mins(2),
            shared: false,
            memory: None,
        }
    }
}

impl Mutation {
    pub(super) fn merge(&mut self, written: At<MutationLayer>) -> Result<()> {
        let keys = match written.value.clone() {
            MutationLayer::Mode(mode) => MutationKeys {
                mode: Some(mode),
                ..MutationKeys::default()
            },
            MutationLayer::Whole(keys) => keys,
        };
        self.mode = match keys.mode {
            Some(Mode::Word(mode)) => mode,
            Some(Mode::Switch(false)) => Demand::Off,
            Some(Mode::Switch(true)) => Demand::Report,
            None => self.mode,
        };
        self.max = keys.max.unwrap_or(self.max);
        if !(1..=MOST_MUTANTS).contains(&self.max) {
            let error = written.error(format!("`mutation.max` has to be from 1 to {MOST_MUTANTS}"));
            return Err(error.remedy("`mutation: off` tries none"));
        }
        self.budget = keys
            .budget
            .map_or(Ok(self.budget), |budget| written.with(budget).duration())?;
        self.shared = keys.shared.unwrap_or(self.shared);
        self.memory = match keys.memory.as_deref() {
            None => self.memory,
            Some("auto") => None,
            Some(size) => match size.parse::<bytesize::ByteSize>() {
                Ok(size) if size >= LEAST_MEMORY => Some(size.0),
                _ => {
                    let error = written.error(format!("`mutation.memory` cannot be `{size}`"));
                    return Err(error.remedy(format!(
                        "write auto, or a size from {LEAST_MEMORY} up, such as 4GB"
                    )));
                }
            },
        };
        Ok(())
    }

    pub(super) fn weakenings(&self, later: &Self) -> Vec<String> {
        let is_lowered =
            later.mode < self.mode || later.max < self.max || later.budget < self.budget;
        let is_opened = later.shared && !self.shared;
        let lowered = is_lowered.then(|| "`mutation` is lowered".to_owned());
        let opened = is_opened.then(|| "`mutation.shared` is turned on".to_owned());
        lowered.into_iter().chain(opened).collect()
    }
}
