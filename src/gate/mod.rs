//! Runs gates and keeps their results under the content that they ran on.
//!
//! Every run of the gates is an `Evaluation`, and every result is in a `Store`. A result is only ever found again under
//! the definition of its gate and the content that it ran on, so nothing has to be invalidated when either changes.

mod artifacts;
mod baseline;
mod cases;
mod comparison;
mod disturbance;
mod evaluate;
mod extra;
pub mod hazards;
pub mod ignored;
mod inputs;
mod isolation;
mod launch;
pub mod markers;
pub mod protect;
mod result;
mod runner;
mod runners;
pub mod scratch;
pub mod setup;
pub mod shell;
mod store;

pub use baseline::Baselines;
#[cfg(test)]
pub use cases::CaseCounts;
pub use cases::Comparison;

pub use evaluate::{Content, Evaluation, Subject};
pub use extra::{ExtraRun, Variant};
pub use isolation::Isolation;
pub use launch::disk_is_full;
pub use result::{GateResult, GateStatus, Report};
pub use runner::MAX_PASSES;
pub use store::{Reuse, Store};
