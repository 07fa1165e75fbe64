//! Issues, and what they are told, in one form for all trackers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::{Config, States};
use crate::error::Error;
use crate::forge::types::User;
use crate::text;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrackerKind {
    #[default]
    Forge,
    Linear,
    Jira,
}

impl TrackerKind {
    /// The one that `intake` names, and the label under which its issues are taken in.
    pub fn configured(config: &Config) -> (Self, Option<&str>) {
        let intake = &config.intake;
        let (kind, label) = match (&intake.linear, &intake.jira) {
            (Some(linear), _) => (Self::Linear, &linear.label),
            (_, Some(jira)) => (Self::Jira, &jira.label),
            _ => (Self::Forge, &intake.label),
        };
        (kind, label.as_ref().map(|label| &*label.value))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "`id` is neither text nor a number")]
pub enum IssueId {
    Number(u64),
    /// Such as `ENG-12`.
    Key(String),
}

impl std::fmt::Display for IssueId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Key(key) => key.fmt(f),
        }
    }
}

impl std::str::FromStr for IssueId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().trim_start_matches('#');
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match (text.parse(), text.rsplit_once('-')) {
            (Ok(number), _) => Ok(Self::Number(number)),
            (_, Some((team, number))) if is_word(team) && number.parse::<u64>().is_ok() => {
                Ok(Self::Key(text.to_uppercase()))
            }
            _ => Err("write a number such as 17, or a key such as ENG-12"),
        }
    }
}

impl IssueId {
    pub(super) fn unknown(&self) -> Error {
        Error::input(format!("there is no issue {self}"))
            .remedy("check it, and that the token may read issues")
    }
}

/// It is also one line of `intake.command`.
#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    pub id: IssueId,
    pub title: String,
    /// In Markdown.
    pub body: Option<String>,
    pub url: Option<String>,
    /// The open issues that block it.
    #[serde(default)]
    pub blocked_by: Vec<IssueId>,
    /// Who wrote it, and when it was last touched, where outsiders can write issues.
    #[serde(skip)]
    pub(super) origin: Option<(User, Option<Timestamp>)>,
}

/// News of a task.
#[derive(Default)]
pub struct Milestone {
    /// Tells it from all others, so that it is told once.
    pub key: String,
    /// Where it moves the issue.
    pub stage: Option<Stage>,
    pub pull_request: Option<String>,
    /// Our own sentence. Without one there is no comment.
    pub headline: Option<String>,
    /// Other people's words.
    pub quotation: String,
    /// The number, text, state and evidence of each criterion.
    pub criteria: Vec<[String; 4]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Started,
    Delivered,
    Merged,
}

pub(super) const COLUMNS: [&str; 4] = ["#", "Criterion", "State", "Evidence"];

impl Milestone {
    /// The name of the state that it moves the issue to.
    pub(super) fn state<'a>(&self, states: &'a States) -> Option<&'a str> {
        let name = match self.stage? {
            Stage::Started => &states.started,
            Stage::Delivered => &states.delivered,
            Stage::Merged => &states.merged,
        };
        Some(name.trim()).filter(|name| !name.is_empty())
    }

    pub(super) fn markdown(&self) -> Option<String> {
        let mut parts = vec![self.headline.clone()?];
        if !self.quotation.is_empty() {
            parts.push(crate::forge::quote(&self.quotation));
        }
        if !self.criteria.is_empty() {
            let row = |cells: &[String; 4]| {
                format!(
                    "\n| {} |",
                    cells
                        .each_ref()
                        .map(|cell| text::code_span(cell))
                        .join(" | ")
                )
            };
            let rows = String::from_iter(self.criteria.iter().map(row));
            parts.push(format!(
                "| {} |\n|---|---|---|---|{rows}",
                COLUMNS.join(" | ")
            ));
        }
        Some(parts.join("\n\n"))
    }
}

pub(super) fn no_such_state(name: &str) -> String {
    format!(
        "it cannot be moved to `{name}`; name another state, or '' for none, under `states` in `intake`"
    )
}
