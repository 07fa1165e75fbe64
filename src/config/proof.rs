//! The policies on what has to be proven, beside the gates' passing.

use serde::{Deserialize, Serialize};

use super::layer::Layer;
use crate::error::Result;

/// What a branch point whose gates fail means for a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BaselinePolicy {
    /// The gates are not run there.
    Off,
    /// The task goes on, and is told.
    Report,
    /// The task waits until the base is mended.
    Require,
    /// The tests that fail there may go on failing.
    Tolerate,
}

/// When the gates also run on a fresh checkout before delivery, from the least strict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CleanVerify {
    Never,
    /// If ignore rules or ignored files have changed.
    Auto,
    Always,
}

#[derive(Debug, Clone, Copy)]
pub struct ProofPolicy {
    pub baseline: BaselinePolicy,
    pub clean_verify: CleanVerify,
}

impl ProofPolicy {
    pub(super) fn of(layer: &Layer) -> Result<Self> {
        let mut policy = Self {
            baseline: BaselinePolicy::Report,
            clean_verify: CleanVerify::Auto,
        };
        if let Some(choice) = &layer.baseline {
            use BaselinePolicy::*;
            let choices = [
                ("report", Report),
                ("require", Require),
                ("tolerate", Tolerate),
                ("off", Off),
            ];
            policy.baseline = choice.choose("baseline policy", &choices)?;
        }
        if let Some(choice) = &layer.clean_verify {
            use CleanVerify::*;
            // 0.1.0 read this key as a boolean, in any of YAML's spellings.
            policy.clean_verify = match choice.value.trim().to_lowercase().as_str() {
                "yes" | "y" | "on" => Always,
                "no" | "n" | "off" => Never,
                _ => choice.choose(
                    "choice",
                    &[("auto", Auto), ("true", Always), ("false", Never)],
                )?,
            };
        }
        Ok(policy)
    }
}

impl BaselinePolicy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Report => "report",
            Self::Require => "require",
            Self::Tolerate => "tolerate",
        }
    }
}
