//! Tokens and cost.

use std::fmt::{self, Display};
use std::ops::Add;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` when the backend reports no cost, which is not the same as free.
    pub cost_usd: Option<f64>,
}

impl Usage {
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
            cost_usd: [self.cost_usd, other.cost_usd].into_iter().flatten().reduce(f64::add),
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
