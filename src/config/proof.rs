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

/// How much a pass proves, from the least.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProofLevel {
    /// There are no gates, or the level could not be established.
    #[default]
    Unverified,
    /// The gates pass whatever the changed source files hold.
    Unexercised,
    /// They pass with and without the change, but do load the changed code.
    Exercised,
    /// Something fails without the change and passes with it.
    Demonstrated,
}

#[derive(Debug, Clone, Copy)]
pub struct ProofPolicy {
    pub min_proof: Option<ProofLevel>,
    pub baseline: BaselinePolicy,
    pub clean_verify: CleanVerify,
}

impl ProofPolicy {
    pub(super) fn of(layer: &Layer) -> Result<Self> {
        let mut policy = Self {
            min_proof: None,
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
        if let Some(choice) = &layer.min_proof {
            let choices = [
                ("demonstrated", Some(ProofLevel::Demonstrated)),
                ("exercised", Some(ProofLevel::Exercised)),
                ("none", None),
            ];
            policy.min_proof = choice.choose("level of proof", &choices)?;
            if policy.min_proof.is_some() && policy.baseline == BaselinePolicy::Off {
                return Err(choice
                    .error("`min_proof` cannot be met with `baseline: off`")
                    .remedy("remove one of the two"));
            }
        }
        Ok(policy)
    }
}

impl std::fmt::Display for ProofLevel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Unverified => "unverified",
            Self::Unexercised => "unexercised",
            Self::Exercised => "exercised",
            Self::Demonstrated => "demonstrated",
        })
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
