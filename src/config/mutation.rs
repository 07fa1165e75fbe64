//! The `mutation` key: whether small faults are put into the changed lines, how many, and for how long.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::Demand;
use super::yaml::At;
use crate::error::Result;

/// Each mutant is a run of some tests, and a stored result.
const MOST_MUTANTS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    pub mode: Demand,
    pub max: usize,
    /// Once the mutants' runs have taken this long, no other is begun.
    pub budget: Duration,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "report, require or off; or a map such as {mode: report, max: 12, budget: 2m}"
)]
pub enum MutationLayer {
    Mode(Mode),
    Whole(MutationKeys),
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MutationKeys {
    /// report, require or off.
    mode: Option<Mode>,
    /// Mutants for each change; default 12.
    max: Option<usize>,
    /// The time for all of them; default 2m.
    budget: Option<String>,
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
            max: 12,
            budget: Duration::from_mins(2),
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
            .map_or(Ok(self.budget), |it| written.with(it).duration())?;
        Ok(())
    }

    pub(super) fn weakenings(&self, later: &Self) -> Vec<String> {
        let is_lowered =
            later.mode < self.mode || later.max < self.max || later.budget < self.budget;
        Vec::from_iter(is_lowered.then(|| "`mutation` is lowered".to_owned()))
    }
}
