//! Runs agents, gates, set-up commands and git so that nothing of them outlives the run.
//!
//! Every job has a timeout, stops when its `Control` is cancelled, and runs under a supervisor that ends all its
//! descendants, even if the controller is killed.
//!
//! It relies on `files` for logs, and on this same binary as the supervisor.

mod capture;
mod control;
pub mod job;
mod meter;
pub mod retry;
pub mod secrets;
pub mod services;
pub mod supervisor;
pub mod sweep;

pub use capture::Excerpt;
pub use control::Control;
pub use job::{Captured, Channel, Enclosure, Exit, GIT_LOCATION_VARIABLES, Job};
pub use meter::Footprint;
pub use supervisor::{Input, Outbox};
