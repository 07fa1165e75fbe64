//! The loop: observe, decide, act and apply, until a task converges, stalls or must wait.
//!
//! ```text
//! observe(disk, git)                       -> Observed   plain data
//! decide(&Desired, &State, &Observed, now) -> Action     pure
//! act(Action)                              -> Fact       I/O only
//! State::apply(Fact)                                     pure; the only writer of State
//! ```
//!
//! Every rule is in `decide/` (what to do next), `apply/` (what a fact means for the state) or `proof::judge` (what
//! the gates' results mean). `session` turns the loop.
//!
//! Beside the words of `docs/glossary.md`, the code has a few of its own. A *turn* is one pass through the four steps. The
//! *workspace* is the checkout that a task's agents work in, and its *fingerprint* is its tree. To *acknowledge* a tree is
//! to save it as a *snapshot* and record it as seen; until then it is *drift*. A *generation* is one version of the task's
//! documents. The *ladder* is what a failing gate is sent up: check rounds, debug rounds, a stall.
//!
//! It relies on `agent`, `context`, `forge` and `proof` for the work itself.

mod act;
mod action;
mod apply;
pub mod attach;
mod children;
mod decide;
pub mod dependencies;
mod describe;
mod desired;
mod expire;
mod fact;
mod family;
mod inbox;
mod inspect;
pub mod landing;
mod locks;
mod message;
mod milestones;
mod mirror;
pub mod notify;
mod observe;
mod observed;
pub mod prompts;
mod run;
mod session;
#[cfg(test)]
mod simulation;
pub mod standalone;
mod state;
mod status;
pub mod steer;
mod store;
mod tidy;

pub use crate::outcome::{Outcome, Reason, TaskState};
pub use decide::wake::{Awaits, Wake};
pub use desired::{Caller, Desired, Options, Venue};
pub use expire::{expire, forget};
#[cfg(feature = "kubernetes")]
pub use fact::{ClusterFact, Fact};
pub use family::{put_away, reconcile_all};
pub use inspect::{changed_files, code_change, failed, inspect, overview, preview};
pub use observe::{branch_point_here, workspace_here};
#[cfg(feature = "kubernetes")]
pub use run::execute;
pub use run::{Execute, notice_merge, reconcile};
#[cfg(feature = "kubernetes")]
pub use session::Session;
#[cfg(feature = "kubernetes")]
pub use state::{ClusterTask, Order, RemoteOrder};
pub use status::{CheckState, Entrant, PartStatus, Queued, Status};
pub use store::TaskStore;
pub use tidy::{Tidied, tidy, tidy_deleted};
