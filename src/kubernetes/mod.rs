//! Runs a task as a Kubernetes Job. The cluster schedules, restarts and isolates; the pod runs the same loop.
//!
//! This is only an executor. Whether the task may run, whether it is merged and what `task.json` says are settled by
//! the same `Session` as for a local task; what is here is how one Job is kept for one manifest.
//!
//! It relies on `reconcile`'s `Session`, and on the `kube` client.

mod bundle;
mod cluster;
mod executor;
mod job;
mod login;
mod objects;
pub mod pod;

pub use executor::reconcile;
pub use objects::dry_run;
