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

use std::ffi::OsString;
use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    // The binary is also each of the small programs that stand between it and a job.
    let helper: fn(&[OsString]) -> i32 = match args.get(1).and_then(|first| first.to_str()) {
        Some(process::supervisor::ARGUMENT) => process::supervisor::main,
        Some(process::services::ARGUMENT) => process::services::main,
        #[cfg(target_os = "linux")]
        Some(sandbox::landlock::ARGUMENT) => sandbox::landlock::main,
        _ => return ExitCode::from(cli::main(args)),
    };
    std::process::exit(helper(&args[2..]))
}
