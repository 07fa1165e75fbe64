//! The real binary on real repositories, a module for each behaviour.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod configuration;
mod context;
mod delivery;
mod docs;
mod drift;
mod endings;
mod evidence;
mod feedback;
mod hooks;
mod init;
mod layers;
mod limits;
mod machine;
mod markers;
mod merges;
mod names;
mod planning;
mod protection;
mod recovery;
mod repositories;
mod rounds;
mod saved_files;
mod shell;
mod steering;
mod tasks;
mod transcripts;
mod verify;
mod watch;
mod workspace;
