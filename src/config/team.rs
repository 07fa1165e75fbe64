//! The settings for working with others: pull requests, landing, and where tasks come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::yaml::{Text, or_empty};
use crate::error::Result;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PullRequests {
    /// false opens it ready for review, if it is verified.
    pub draft: bool,
    #[serde(deserialize_with = "or_empty")]
    pub labels: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub reviewers: Vec<String>,
    /// The logins of bots whose comments count, though they have no write access.
    #[serde(deserialize_with = "or_empty")]
    pub bots: Vec<String>,
}

/// Which tasks `watch` lands, from the fewest.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum LandWhen {
    #[default]
    Manual,
    /// Those that a person has approved.
    Approved,
    /// Those too that are demonstrated.
    Auto,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    #[default]
    Merge,
    Squash,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Landing {
    pub when: LandWhen,
    pub method: MergeMethod,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "manual, approved or auto; or a map such as {when: approved, method: squash}"
)]
pub enum LandLayer {
    When(LandWhen),
    Whole(Landing),
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IntakeLayer {
    /// Each open issue with this label becomes a task.
    pub label: Option<Text>,
    /// A program that prints one JSON object a line, each with id, title and body.
    pub command: Option<Vec<String>>,
}

#[derive(Debug, Clone)]
pub enum Intake {
    Label(String),
    Command(Vec<String>),
}

impl Default for PullRequests {
    fn default() -> Self {
        Self {
            draft: true,
            labels: Vec::new(),
            reviewers: Vec::new(),
            bots: Vec::new(),
        }
    }
}

impl From<LandLayer> for Landing {
    fn from(layer: LandLayer) -> Self {
        match layer {
            LandLayer::When(when) => Self {
                when,
                ..Self::default()
            },
            LandLayer::Whole(landing) => landing,
        }
    }
}

impl IntakeLayer {
    pub(super) fn resolve(&self) -> Result<Option<Intake>> {
        match (&self.label, &self.command) {
            (Some(label), Some(_)) => Err(label
                .error("`intake` has both a label and a command")
                .remedy("keep one")),
            (Some(label), None) if label.value.trim().is_empty() => {
                Err(label.error("the label is empty").remedy("name one"))
            }
            (Some(label), None) => Ok(Some(Intake::Label(label.value.trim().to_owned()))),
            (None, Some(command)) if !command.is_empty() => {
                Ok(Some(Intake::Command(command.clone())))
            }
            _ => Ok(None),
        }
    }
}
