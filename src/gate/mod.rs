//! Runs gates and keeps their results under the content that they ran on.
//!
//! Every run of the gates is an `Evaluation`, and every result is in a `ResultStore`. A result is only ever found again under
//! the definition of its gate and the content that it ran on, so nothing has to be invalidated when either changes.
//!
//! It relies on `git` for trees and worktrees, and on `process` and `sandbox` to run commands.

mod artifacts;
pub mod cases;
mod comparison;
mod disturbance;
mod evaluate;
pub mod hazards;

mod inputs;
mod isolation;
mod launch;
pub mod markers;
pub mod named;
pub mod packages;
pub mod protect;
mod result;
mod runners;
pub mod scratch;
mod settle;
pub mod setup;
pub mod shell;
mod store;
pub mod unseen;

#[cfg(test)]
pub use cases::CaseCounts;
pub use cases::{Case, CaseStatus, Comparison};

pub use evaluate::{Content, Evaluation};
pub use isolation::Isolation;
pub use launch::disk_is_full;
pub use result::{GateResult, GateStatus, Report};
pub use settle::MAX_PASSES;
pub use store::{ResultStore, Reuse};
