//! The real binary on real repositories, a module for each behaviour.

#[path = "../support/mod.rs"]
mod support;

mod approvals;
mod baseline;
mod commands;
mod configuration;
mod context;
mod delivery;
mod docs;
mod drift;
mod endings;
mod evidence;
mod feedback;
mod flaky;
mod hooks;
mod init;
mod isolation;
mod layers;
mod limits;
mod lost_tests;
mod machine;
mod markers;
mod merges;
mod names;
mod planning;
mod prompts;
mod proof;
mod protected_parts;
mod protection;
mod recovery;
mod repositories;
mod rounds;
mod saved_files;
mod setup;
mod shell;
mod steering;
mod suite;
mod tasks;
mod test_results;
mod transcripts;
mod verify;
mod watch;
mod weakening;
mod workspace;
