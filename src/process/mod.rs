//! Runs agents, gates, set-up commands and git so that nothing of them outlives the run.
//!
//! Every job has a timeout, stops when its `Control` is cancelled, and runs under a supervisor that ends all its
//! descendants, even if the controller is killed.
//!
//! It relies on `files` for logs, and on this same binary as the supervisor.

mod capture;
mod control;
mod enclosure;
mod exit;
mod input;
pub mod job;
mod meter;
pub mod retry;
pub mod secrets;
pub mod services;
pub mod supervisor;
pub mod sweep;

pub use capture::Excerpt;
pub use control::Control;
pub use enclosure::Enclosure;
pub use exit::{Captured, Exit};
pub use input::{Input, Outbox};
pub use job::{Channel, GIT_LOCATION_VARIABLES, Job};
pub use meter::Footprint;
