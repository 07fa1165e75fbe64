//! `cargo test`, from its output: the targets that it runs, and the crates that it cannot compile.

use std::collections::BTreeSet;
use std::path::Path;

use super::found::{Found, add_line};
use super::libtest::{Run, announced};
use super::{MOST_NAMED, Runner, Setting};
use crate::config::Focus;
use crate::lab::cases::CaseStatus;
use crate::process::Job;

/// How many runs may be open at once, each having exited early or started the next.
const MOST_OPEN: usize = 1000;

#[derive(Default)]
pub struct Cargo {
    /// What ids start with in the next run.
    target: String,
    /// The runs that have not ended, the latest last.
    open: Vec<Run>,
    ended: Vec<Found>,
    /// `cargo build` and `cargo clippy` fail to compile in the same words, and are no runs of tests.
    is_testing: bool,
    errors: String,
    not_loaded: Found,
}

impl Runner for Cargo {
    fn prepare(
        &mut self,
        &Setting {
            command,
            focus,
            scripts,
        }: &Setting,
        job: &mut Job,
    ) {
        let is_testing = ["test", "nextest", "t"]
            .iter()
            .any(|verb| command.has_words(&["cargo", verb]));
        let may_be_hidden = !command.has_words(&["cargo"]) && job.dir.join("Cargo.toml").exists();
        // Cargo names a target on one stream and its tests on the other. Only one pipe keeps them in order.
        if let Some(script) = job.argv.last_mut().filter(|_| is_testing || may_be_hidden) {
            let own = std::mem::replace(script, "exec 2>&1; ".into());
            script.push(own);
        }
        self.is_testing = is_testing;
        if let Some((focus, scripts)) = focus.zip(scripts) {
            // Several commands may test several packages, and one that lacks a target would refuse it.
            narrow(
                focus,
                scripts,
                !command.has_several(&["cargo", "test"]),
                job,
            );
        }
    }

    fn read(&mut self, line: &str) {
        if let Some(counts) = line.strip_prefix("test result: ")
            && self.end_run(counts)
        {
            return;
        }
        if let Some(run) = self.open.last_mut().filter(|run| run.is_in_details()) {
            run.read_details(line);
        } else if let Some(program) = line.strip_prefix("     Running ") {
            self.target = target(program);
        } else if line.starts_with("   Doc-tests ") {
            self.target.clear();
        } else if let Some(announced) = announced(line).filter(|_| self.open.len() < MOST_OPEN) {
            let target = std::mem::take(&mut self.target);
            self.open
                .push(Run::new(target, announced, self.ended.len()));
        } else if let Some(run) = self.open.last_mut() {
            run.read_result(line);
        } else if self.is_testing {
            self.read_error(line);
        }
    }

    fn finish(self: Box<Self>, _: &[&str]) -> Found {
        let mut runs = self.ended;
        runs.extend(self.open.into_iter().map(Run::cut_short));
        runs.push(self.not_loaded);
        Found::merge(runs)
    }
}

impl Cargo {
    fn read_error(&mut self, line: &str) {
        let name = line
            .strip_prefix("error: could not compile `")
            .and_then(|rest| rest.split('`').next());
        if let Some(name) = name {
            let errors = std::mem::take(&mut self.errors);
            if !self.not_loaded.cases.iter().any(|case| case.id == name) {
                self.not_loaded.push(name, CaseStatus::NotLoaded, &errors);
            }
        } else if line.starts_with("error") || !self.errors.is_empty() {
            add_line(&mut self.errors, line);
        }
    }

    /// Ends the run that these counts belong to. A test may have printed them.
    fn end_run(&mut self, counts: &str) -> bool {
        let count = |what: &str| -> usize {
            let before = counts.split_once(what).unwrap_or_default().0;
            let number = before.rsplit(' ').next().unwrap_or_default();
            number.parse::<u32>().unwrap_or(0) as usize
        };
        let [passed, failed, ignored, measured] =
            [" passed;", " failed;", " ignored;", " measured;"].map(count);
        let total = passed + failed + ignored + measured;
        let is_its_end = |run: &Run| run.ends_with(total, failed);
        let Some(index) = self.open.iter().rposition(is_its_end) else {
            return false;
        };
        if let Some(run) = self.open.drain(index..).next() {
            self.ended.truncate(run.mark);
            self.ended.push(run.end(passed + measured, failed > 0));
        }
        true
    }
}

/// Hands `focus` to `cargo test` and nextest. If it `may_choose_targets`, only the programs with those tests are built.
fn narrow(focus: &Focus, scripts: &Path, may_choose_targets: bool, job: &mut Job) {
    if !super::helpers::stand_in_for("cargo", scripts, job) {
        return;
    }
    let targets: Option<BTreeSet<String>> =
        focus.tests.iter().map(|id| flag_for_target(id)).collect();
    let targets = targets.filter(|_| may_choose_targets).unwrap_or_default();
    job.set("TRELLIS_CARGO_TARGETS", Vec::from_iter(targets).join(" "));
    // An id begins with its target, which the test's own name lacks, so only its last part is sure to be in that name.
    // A doctest's id ends with its item.
    let filter = |id: &'_ String| {
        let name = id.split_once(" - ").map_or(&**id, |halves| halves.1);
        let name = name.split(' ').next().unwrap_or_default();
        let last = name.rsplit("::").next().unwrap_or_default();
        last.trim_start_matches('-').to_owned()
    };
    let filters = Some(BTreeSet::from_iter(focus.tests.iter().map(filter)));
    let filters = filters
        .filter(|filters| filters.len() <= MOST_NAMED)
        .unwrap_or_default();
    job.set("TRELLIS_CARGO_FILTERS", Vec::from_iter(filters).join(" "));
    job.set(
        "TRELLIS_CARGO_FLAG",
        if focus.stops_early {
            ""
        } else {
            "--no-fail-fast"
        },
    );
}

/// The flag that has cargo build the program of the test with this `id`. Doctests cannot be asked for beside others.
fn flag_for_target(id: &str) -> Option<String> {
    let (target, _) = id.split_once("::").filter(|_| !id.contains(" - "))?;
    match target
        .strip_prefix("tests/")
        .and_then(|path| path.strip_suffix(".rs"))
    {
        Some(stem) => Some(stem.trim_end_matches("/main"))
            .filter(|name| !name.contains(['/', ' ']))
            .map(|name| format!("--test={name}")),
        None if target.contains("[src/main.rs]") || target.contains("[src/bin/") => {
            Some("--bins".to_owned())
        }
        None => (!target.contains(['/', '['])).then(|| "--lib".to_owned()),
    }
}

/// Reads `unittests src/lib.rs (target/debug/deps/name-hash)`, or under `--verbose` the program's command line.
fn target(line: &str) -> String {
    let (source, program) = line.split_once(" (").unwrap_or(("", line));
    let program = program.rsplit("/deps/").next().unwrap_or_default();
    let program = program.split([' ', ')', '`']).find(|word| !word.is_empty());
    let file = program.and_then(|program| program.rsplit('/').next());
    let name = file.and_then(|file| file.rsplit_once('-'));
    let name = name.unwrap_or_default().0;
    match source.strip_prefix("unittests ") {
        _ if line.starts_with('`') => format!("{name}::"),
        Some("src/lib.rs") => format!("{name}::"),
        Some(source) => format!("{name}[{source}]::"),
        None => format!("{source}::"),
    }
}
