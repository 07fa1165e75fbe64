//! Tokens and cost.

use std::fmt::{self, Display};
use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::config::Limits;
use crate::project::ledger::AgentRow;

/// The tokens and the money that some runs have used, as far as their agents report those.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` when the backend reports no cost, which is not the same as free.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Which of the limits this has reached, if any.
    pub fn excess(self, limits: Limits) -> Option<String> {
        if let Some((cost, limit)) = self
            .cost_usd
            .zip(limits.cost_usd)
            .filter(|(cost, limit)| cost >= limit)
        {
            return Some(format!(
                "${cost:.4} is spent, and limits.cost_usd is {limit}"
            ));
        }
        let limit = limits.tokens.filter(|limit| self.tokens() >= *limit)?;
        Some(format!(
            "{} tokens are used, and limits.tokens is {limit}",
            self.tokens()
        ))
    }

    /// What is left of `limits.cost_usd`.
    pub fn dollars_left(self, limits: Limits) -> Option<f64> {
        limits
            .cost_usd
            .map(|limit| limit - self.cost_usd.unwrap_or(0.0))
    }
    /// For a CLI whose cost runs on from `before`. A lower one has started again.
    pub fn without_cost_of(self, before: Self) -> Self {
        let earlier = before.cost_usd.unwrap_or(0.0);
        let own = |total: f64| {
            if total >= earlier {
                total - earlier
            } else {
                total
            }
        };
        Self {
            cost_usd: self.cost_usd.map(own),
            ..self
        }
    }

    /// This usage as a row of the ledger.
    pub fn as_row(self, at: jiff::Timestamp, task: &str, run: Option<u32>) -> AgentRow {
        AgentRow {
            at,
            task: task.to_owned(),
            run,
            input_tokens: self.input_tokens,
            output_tokens: self.output_tokens,
            cost_usd: self.cost_usd,
        }
    }

    pub fn tokens(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: [self.cost_usd, other.cost_usd]
                .into_iter()
                .flatten()
                .reduce(f64::add),
        }
    }
}

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.tokens(), self.cost_usd) {
            (0, None) => f.write_str("no tokens or cost reported"),
            (tokens, None) => write!(f, "{tokens} tokens, no cost reported"),
            (tokens, Some(cost)) => write!(f, "{tokens} tokens, ${cost:.4}"),
        }
    }
}
