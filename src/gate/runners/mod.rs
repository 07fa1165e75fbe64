//! Gets the results of single tests out of a gate's command, whichever runners it starts.
//!
//! Cargo, nextest and Go are read from the output as it passes, since the log is capped. pytest and the JavaScript
//! runners get a helper that writes the results down. Maven, and a gate with `report`, leave JUnit XML.

mod cargo;
mod command;
mod feedback;
mod found;
mod go;
mod helpers;
mod junit;
mod libtest;
mod maven;
mod nextest;
mod node;
mod pytest;
mod reports;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::SystemTime;

use super::cases::Case;
use crate::config::Gate;
use crate::git::Git;
use crate::process::secrets::Redactor;
use crate::process::{Channel, Job};
use command::Command;
pub use feedback::Feedback;
use found::Found;
use helpers::Helpers;

/// The runners that are read from the output.
#[derive(Default)]
struct Console {
    cargo: cargo::Cargo,
    nextest: nextest::Nextest,
    go: go::Go,
    maven: maven::Maven,
    pytest: pytest::Pytest,
}

/// Follows one run of a gate.
pub struct Collector<'a> {
    gate: &'a Gate,
    dir: PathBuf,
    redactor: Redactor,
    /// Reports that are older than this are an earlier run's.
    started: Option<SystemTime>,
    helpers: Option<Helpers>,
    console: Console,
    feedback: Feedback,
}

impl Console {
    fn read(&mut self, line: &str) {
        self.nextest.read(line);
        // What nextest shows of a test looks like a run of `cargo test`.
        if !self.nextest.is_running() {
            self.cargo.read(line);
        }
        self.go.read(line);
        self.maven.read(line);
        self.pytest.read(line);
    }

    fn finish(self) -> Vec<Found> {
        vec![
            self.cargo.finish(),
            self.nextest.finish(),
            self.go.finish(),
            self.maven.finish(),
            self.pytest.finish(),
        ]
    }
}

impl<'a> Collector<'a> {
    /// Sets up `job`, which has its other variables by now. What cannot be set up gives no results, and no error.
    pub fn prepare(gate: &'a Gate, git: &Git, job: &mut Job) -> Self {
        let dir = job.dir.clone();
        let command = Command::of(&gate.run, &dir);
        let mut console = Console::default();
        let mut helpers = None;
        // A gate that this one runs inside must not get its reports.
        job.env.push((helpers::REPORTS_VARIABLE.to_owned(), None));
        if gate.report.is_none() {
            console.cargo = cargo::Cargo::prepare(&command, job);
            console.maven = maven::Maven::prepare(&command);
            nextest::prepare(job);
            go::prepare(job, gate.focus.as_ref());
            helpers = Helpers::prepare(git, job);
        }
        if let Some(helpers) = &helpers {
            pytest::prepare(&command, &helpers.scripts, job);
            node::prepare(&command, &helpers.scripts, job);
            if let Some(focus) = &gate.focus {
                helpers.tell(focus);
                cargo::narrow(focus, &helpers.scripts, job);
            }
        }
        let may_leave_reports =
            gate.report.is_some() || console.maven.is_used() || dir.join("pom.xml").exists();
        Self {
            gate,
            redactor: Redactor::with(&job.env),
            started: reports::now(&git.git_dir, may_leave_reports),
            dir,
            helpers,
            console,
            feedback: Feedback::default(),
        }
    }

    /// Where the job writes its results.
    pub fn reports_folder(&self) -> Option<&std::path::Path> {
        self.helpers.as_ref().map(|helpers| helpers.reports.path())
    }

    /// Takes in whole lines of the output.
    pub fn read(&mut self, channel: Channel, lines: &str) {
        for line in lines.lines() {
            let line = if line.contains('\x1b') {
                console::strip_ansi_codes(line)
            } else {
                line.into()
            };
            if self.gate.report.is_none() {
                self.console.read(&line);
            }
            self.feedback.read(channel, &line);
        }
    }

    /// The cases in the order in which they were printed, or `None` if no runner reported.
    pub fn finish(mut self) -> (Option<Vec<Case>>, Feedback) {
        let written = self.helpers.map(|helpers| helpers.read(&self.redactor));
        let written = written.unwrap_or_default();
        if written.iter().any(|(runner, _)| runner == pytest::NAME) {
            self.console.pytest = pytest::Pytest::default();
        }
        let files = match (&self.gate.report, self.started) {
            (Some(globs), Some(started)) => reports::matching(&self.dir, globs, started),
            (None, Some(started)) if self.console.maven.is_used() => {
                reports::written_below(&self.dir, &self.dir, started, maven::is_report)
            }
            _ => Vec::new(),
        };
        let mut all = Found::default();
        for (path, at) in files {
            if junit::read_file(&path, &self.redactor, &mut all) {
                all.started = all.started.min(Some(at));
            }
        }
        let mut parts = vec![all];
        parts.extend(written.into_iter().map(|(_, found)| found));
        parts.extend(self.console.finish());
        (Found::merge(parts).into_cases(&self.dir), self.feedback)
    }
}
