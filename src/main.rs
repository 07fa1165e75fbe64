//! `trellis` drives a task directory to verified, reviewable code. See `docs/architecture.md` for the layers.

mod agent;
mod change;
mod cli;
mod config;
mod context;
mod doctor;
mod error;
mod event;
mod files;
mod forge;
mod git;
mod hook;
mod http;
mod init;
mod inquiry;
mod intake;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod lab;
mod manifests;
mod outcome;
mod planning;
mod process;
mod project;
mod proof;
#[cfg(test)]
mod property;
mod reconcile;
mod report;
mod sandbox;
mod text;
mod trailers;
mod ui;
mod verify;
mod watch;

use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    if args
        .get(1)
        .is_some_and(|first| first == process::supervisor::ARGUMENT)
    {
        std::process::exit(process::supervisor::main(&args[2..]));
    }
    #[cfg(target_os = "linux")]
    if args
        .get(1)
        .is_some_and(|arg| arg == sandbox::landlock::ARGUMENT)
    {
        std::process::exit(sandbox::landlock::main(&args[2..]));
    }
    ExitCode::from(cli::main(args))
}
