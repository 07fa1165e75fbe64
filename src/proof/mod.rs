//! What the gates' results prove about a change. The loop, `verify`, `land` and the stop hook all ask here.
//!
//! ```text
//! judge(Policy, &Change, &Results, &Approvals) -> Verdict   pure: findings, the level, and the experiments that it needs
//! Runner::run(&Experiment)                     -> Report    I/O, stored
//! ```
//!
//! Each kind of evidence is one file in `checks/`. This module relies on `gate` to run commands and keep their results,
//! and knows nothing of tasks, agents or phases.

mod approvals;
mod change;
mod checks;
mod claims;
mod evidence;
mod experiment;
mod judge;
mod mutants;
mod runner;
mod standing;
mod test_ids;
#[cfg(test)]
pub mod tests;
pub mod trailers;
mod verdict;

pub use approvals::{Approvals, Unapproved};
pub use change::{BranchPoint, Change, FirstTests};
pub use checks::gates::{cannot_start, machine_fault};
pub use checks::old_tests::REPLAY;
pub use claims::{Claims, Reply};
pub use evidence::FRESH;
pub use evidence::{Policy, Results};
pub use experiment::{BASELINE, CHANGE, Experiment, Site};
pub use judge::judge;
pub use mutants::{Strength, Survivor};
pub use runner::Runner;
pub use standing::{CriterionState, Standing};
pub use verdict::{Depth, Effect, Finding, Need, ProtectedFile, Tests, Verdict};
