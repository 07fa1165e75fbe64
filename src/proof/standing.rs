//! How one criterion stands: a row of the table that the summary, the pull request and the page show.

use serde::{Deserialize, Serialize};

use crate::project::criteria::{Criterion, Kind};
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// Its number, from 1.
    pub id: usize,
    pub text: String,
    pub state: CriterionState,
    pub tests: Vec<String>,
    pub why: String,
    /// Nothing more is needed for it.
    pub settled: bool,
    /// Without the change its tests only failed to load.
    pub only_loaded: bool,
    pub kind: Kind,
    pub key: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CriterionState {
    /// Its test passes with the change, and does not without it.
    Met,
    /// Its test passes on both.
    Kept,
    /// Only a person can check it.
    Manual,
    #[default]
    Open,
}

impl Standing {
    pub fn open(id: usize, criterion: &Criterion) -> Self {
        let Criterion { key, text, kind } = criterion.clone();
        Self {
            id,
            text,
            kind,
            key,
            ..Self::default()
        }
    }

    /// `criteria` as rows of which nothing is known yet.
    pub fn untried(criteria: &[Criterion]) -> Vec<Self> {
        (1..)
            .zip(criteria)
            .map(|(id, it)| Self::open(id, it))
            .collect()
    }

    pub fn because(self, why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            ..self
        }
    }

    /// Names it, and says why it is not settled.
    pub fn shortfall(&self) -> String {
        format!(
            "criterion {} ({}) is {}: {}",
            self.id,
            text::one_line(&self.text, 60),
            self.state,
            self.why
        )
    }

    /// Whether it is a person's to look at. For a requirement with no list, the level of proof says that.
    pub fn needs_person(&self) -> bool {
        !self.settled && self.kind != Kind::Whole
    }

    /// `rows` as a table that a forge shows, in at most about 20 KB.
    pub fn markdown(rows: &[Self]) -> String {
        let width = (8000 / rows.len().max(1)).min(300);
        let cell = |text: &str| text::code_span(&text::one_line(text, width));
        let line = |row: &Self| {
            let state = if row.settled {
                row.state.to_string()
            } else {
                format!("**{}**", row.state)
            };
            format!(
                "| {} | {} | {state} | {} |\n",
                row.id,
                cell(&row.text),
                cell(&row.evidence())
            )
        };
        format!(
            "| | Criterion | State | Tests |\n|---|---|---|---|\n{}",
            String::from_iter(rows.iter().map(line))
        )
    }

    /// Its tests, and why it stands as it does unless those say it all.
    pub fn evidence(&self) -> String {
        let tests = text::list(&self.tests, 3);
        match self.state {
            CriterionState::Manual if self.settled => {
                format!("a person has approved it ({})", self.why)
            }
            _ if tests.is_empty() => self.why.clone(),
            _ if self.settled && !self.only_loaded => tests,
            _ if self.settled => format!("{tests} (only failed to load before)"),
            _ => format!("{tests} ({})", self.why),
        }
    }

    /// Whether `rows` say more than the level of proof does.
    pub fn are_worth_showing(rows: &[Self]) -> bool {
        rows.iter()
            .any(|row| row.kind != Kind::Whole || row.state == CriterionState::Manual)
    }
}

impl std::fmt::Display for CriterionState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
