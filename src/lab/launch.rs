//! Runs one gate, as often as it takes to believe its result.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::Path;

use super::cases::{self, Case, CaseStatus};
use super::isolation::{self, Isolation};
use super::result::{GateResult, GateStatus, Rerun};
use super::runners::{Collected, Collector};
use super::trace;
use crate::change::shell::Shape;
use crate::config::{Ecosystem, Focus, Gate};
use crate::error::{Doing, Result};
use crate::event::Event;
use crate::files;
use crate::git::{Git, Workspace};
use crate::process::services::{Heard, Need};
use crate::process::{Control, Exit, Footprint, Job};
use crate::project::ledger::Ledger;
use crate::sandbox::Sandbox;

/// Set for a gate that runs in its turn, so that a `trellis verify` inside it does not wait for that turn to end.
pub const TURN_VARIABLE: &str = "TRELLIS_GATE_TURN";
/// Tells the helpers of the runners to say which test is running.
const PROBED_VARIABLE: &str = "TRELLIS_PROBED";
/// How many failing tests a result names.
const KEPT_FAILURES: usize = 100;
/// So many tests take longer than a start of their runner.
const MANY_TESTS: usize = 50;
/// With less room than this, nothing can work.
const NO_ROOM: u64 = 256 << 10;
/// With less room than this, a job that says that the disk is full is believed. It may have cleaned up since.
const LITTLE_ROOM: u64 = 2 << 30;

/// One gate, about to run in one checkout.
pub(super) struct Launch<'a> {
    pub gate: &'a Gate,
    pub workspace: &'a Workspace,
    pub isolation: &'a Isolation,
    pub ledger: Ledger<'a>,
    pub sandbox: Sandbox<'a>,
    /// No gate of another task that needs a turn runs meanwhile.
    pub has_turn: bool,
    pub log: &'a Path,
    /// The file that the probes in the code write to, if it has any.
    pub trace: Option<&'a Path>,
    /// For a first look: the gate on the base, which speaks for the tests that are left out.
    pub on_base: Option<&'a GateResult>,
    pub control: &'a Control,
}

impl Launch<'_> {
    /// A failure is tried again `retries` times. After any failure on this content, it takes two passes in a row.
    pub fn run(&self, earlier: Option<&GateResult>) -> Result<GateResult> {
        let mut has_failed = earlier.is_some_and(|earlier| earlier.flaky || earlier.blames_code());
        let mut has_passed = earlier.is_some_and(|earlier| earlier.flaky || earlier.passed());
        let mut has_just_passed = false;
        let mut retries = self.gate.retries;
        let mut failed_tests = earlier.map_or(Vec::new(), |earlier| earlier.failed_tests.clone());
        loop {
            let (mut result, is_final) = self.run_once()?;
            add_failed_tests(&mut failed_tests, &result);
            result.failed_tests.clone_from(&failed_tests);
            has_failed |= result.blames_code();
            has_passed |= result.passed();
            result.flaky = has_failed && has_passed;
            result.earlier_failures = earlier
                .filter(|earlier| !earlier.passed())
                .map_or(0, |earlier| earlier.earlier_failures + 1);
            let why = if result.passed() && has_failed && !has_just_passed {
                "has also failed on this code, so it needs a second pass"
            } else if result.blames_code()
                && retries > 0
                && !is_final
                && !self.fails_again_alone(&result)?
            {
                retries -= 1;
                "is tried again before its failure counts"
            } else {
                return Ok(result);
            };
            has_just_passed = result.passed();
            self.control.note(format!("gate {} {why}", self.gate.name));
        }
    }

    /// Whether the first test that has failed on a fault does so again by itself. That spares a second run of many.
    fn fails_again_alone(&self, result: &GateResult) -> Result<bool> {
        let focus = self
            .gate
            .focus
            .as_ref()
            .filter(|focus| focus.tries_twice && focus.stops_early);
        let has_many = result
            .tests
            .is_some_and(|tests| tests.passed + tests.failed > MANY_TESTS);

        let (Some(focus), Some(test), true) = (focus, result.failed_tests.first(), has_many) else {
            return Ok(false);
        };
        let focus = Some(Focus {
            tests: vec![test.clone()],
            ..focus.clone()
        });
        let alone = Launch {
            gate: &Gate {
                focus,
                ..self.gate.clone()
            },
            log: &self.log.with_extension("again.log"),
            sandbox: self.sandbox.clone(),
            ledger: Ledger(self.ledger.0),
            ..*self
        };
        let cases = alone.run_once()?.0.cases().unwrap_or_default();
        Ok(cases
            .iter()
            .any(|case| case.id == *test && case.status == CaseStatus::Failed))
    }

    /// Also returns whether a failure needs no second try.
    fn run_once(&self) -> Result<(GateResult, bool)> {
        let gate = self.gate;
        self.control.emit(Event::GateStarted {
            gate: gate.name.clone(),
            is_detail: false,
        });
        let dir = self.workspace.git.dir();
        let mut job = Job::shell(
            &isolation::keeping_our_python_path(&gate.run),
            &dir,
            gate.timeout,
        );
        job.bounds = Some(gate.bounds);
        self.isolation.apply_for(gate, &mut job);
        if self.has_turn {
            job.set(TURN_VARIABLE, &self.workspace.git.common_dir);
        }
        job.stamp = Some(self.workspace.gate_stamp());
        files::remove(&cases::file_beside(self.log))?;
        let mut collector = Collector::prepare(gate, &self.workspace.git, &mut job);
        demand_a_real_run(&self.workspace.git, &mut job)?;

        let mut sandbox = self.sandbox.clone();
        if let Some(reports) = collector.reports_folder() {
            sandbox.open(reports);
        }
        if let Some(trace) = self.trace {
            std::fs::write(trace, "").doing("write", trace)?;
            sandbox.open(trace.parent().unwrap_or(trace));
            job.set(PROBED_VARIABLE, "1");
        }
        if !gate.has_network {
            sandbox.cut_network();
        }
        sandbox.serve(&mut job, &gate.services, Need::Strict, self.control)?;
        sandbox.confine(&mut job)?;
        let mut refused = None;
        let mut services = Heard::default();
        let mut finished = job.stream(self.log, self.control, &mut |channel, lines| {
            if refused.is_none() {
                refused = sandbox.refused_write(lines);
            }
            if !gate.services.is_empty() {
                services.read(lines);
            }
            collector.read(channel, lines);
            ControlFlow::Continue(())
        })?;
        // A figure for the report is no reason to lose a result.
        let _ = self.ledger.add_gate_run(finished.seconds);
        // Nobody wants to see what broken code looks like.
        let is_shown = !gate.sandbox.is_sealed && self.trace.is_none();
        let Collected {
            cases,
            feedback,
            attachments,
            browser_files,
            withheld_exit,
            has_failed_twice,
            can_stay_warm,
            reruns,
        } = collector.finish(is_shown.then_some(self.ledger.0));
        if let Some(code) = withheld_exit.filter(|_| finished.exit.ok()) {
            finished.exit = Exit::Code(code);
        }
        let mut result = GateResult::unrun(gate, GateStatus::Passed, finished.exit.to_string());
        result.seconds = finished.seconds;
        result.peak = finished.peak;
        result.can_stay_warm = can_stay_warm;
        if let Some(focus) = &gate.focus
            && let Some(warm) = &focus.warm
        {
            // A runner that was killed has left its last fault in the files.
            let paths = warm
                .faults
                .iter()
                .flat_map(BTreeMap::keys)
                .filter_map(|path| path.to_str());
            let command = ["checkout-index", "--force", "--"]
                .into_iter()
                .chain(BTreeSet::from_iter(paths));
            self.workspace.git.run(&Vec::from_iter(command))?;
            result.reruns = reruns
                .into_iter()
                .map(|(place, cases)| rerun_of(place, cases, focus))
                .collect();
        }
        (result.attachments, result.browser_files) = (attachments, browser_files);
        result.at = Some(jiff::Timestamp::now());
        let skipped = cases
            .iter()
            .flatten()
            .filter(|case| case.status == CaseStatus::Skipped);
        result.skipped_tests = skipped
            .take(KEPT_FAILURES)
            .map(|case| case.id.clone())
            .collect();
        result.confined = sandbox.is_active();
        result.log = self.log.to_string_lossy().into_owned();
        // They only add to the verdict, so it stands even if the disk has no room for them.
        result.tests = cases
            .as_ref()
            .and_then(|cases| cases::save(self.log, cases).ok());
        let tests = cases.as_deref().unwrap_or_default();
        let has_failed_test = tests.iter().any(|case| case.status == CaseStatus::Failed);
        if let Some(focus) = gate.focus.as_ref().filter(|focus| focus.edited.is_some()) {
            result.chosen = Some(tests.len());
            let rest = self
                .on_base
                .and_then(GateResult::cases)
                .filter(|_| result.tests.is_some());
            result.tests = rest.and_then(|rest| {
                cases::save(self.log, &cases::with_the_rest(tests, &focus.tests, rest)).ok()
            });
        }
        result.is_probed = self.trace.is_some();
        if let Some(written) = self.trace {
            trace::save(written, self.log, tests, &dir)?;
        }
        if let Exit::Code(code) = finished.exit {
            result.exit_code = Some(code);
            result.lacks_program = matches!(code, 126 | 127)
                && (services.failure.is_some() || Shape::of(&gate.run).relies_on_outside_program());
        }
        if !finished.exit.ok() {
            result.status = GateStatus::Failed;
            result.output = finished.output();
            result.cause = self.isolation.explain(gate, &result.output);
            if matches!(finished.exit, Exit::TimedOut(_)) && !gate.env.contains_key("CI") {
                let advice = "some runners wait for changes unless CI is set; give it `env: {CI: 'true'}`, or a longer `timeout`";
                result.cause = Some(advice.to_owned());
            }
            if result.output.contains("set reuseExistingServer:true") {
                let advice = "trellis never lets Playwright reuse a server, which may have other code; stop that one, or make it a service";
                result.output += &format!("\n{advice}");
                result.cause = Some(advice.to_owned());
            }
            if disk_is_full(&dir, &result.output) {
                result.status = GateStatus::Error;
                result.ending = "the disk is full".to_owned();
            } else if let Some((name, ending)) = services.failure {
                result.ending = format!("service `{name}` did not start: {ending}");
                result.cause = Some(format!("\n{}", services.logs.trim_end()))
                    .filter(|_| !services.logs.is_empty());
                result.failed_service = Some(name);
            } else if let Some(output) = cases.and_then(|cases| feedback.render(&cases)) {
                result.output = format!("{output}\n{}", services.logs)
                    .trim_end_matches('\n')
                    .to_owned();
            }
            if let Some(refused) = refused {
                self.control.warn(format!("gate {}: {refused}", gate.name));
                result.output += &format!("\n{refused}");
                result.cause = Some(refused);
            }
        }
        self.control.emit(Event::GateEnded {
            gate: gate.name.clone(),
            ok: result.passed(),
            message: if result.passed() {
                "passed".to_owned()
            } else {
                format!("failed, {}", result.ending)
            },
            seconds: result.seconds,
            output: result.output.clone(),
            is_detail: false,
        });
        // Code that was broken on purpose and does not load will not load the next time either.

        let is_unloaded =
            result.leads_with_tests() && !has_failed_test && gate.bounds != Footprint::UNBOUNDED;
        Ok((
            result,
            has_failed_twice || is_unloaded || matches!(finished.exit, Exit::Outgrew(_)),
        ))
    }
}

/// Turns off the caches in which tools keep the results of tests. None of them knows all that a test depends on.
fn demand_a_real_run(git: &Git, job: &mut Job) -> Result<()> {
    for ecosystem in Ecosystem::all()? {
        for (name, template) in &ecosystem.reruns.env {
            let theirs = job.variable(name).unwrap_or_default();
            let value = template.replace("$RANDOM", &fastrand::u64(..).to_string());
            let value = value.replace("$0", &theirs.to_string_lossy());
            job.set(name, value.trim_start_matches([',', ' ']));
        }
        if ecosystem
            .signs
            .iter()
            .any(|sign| job.dir.join(sign).exists())
        {
            for glob in &ecosystem.reruns.remove {
                for path in git.index().untracked_matching(glob)? {
                    files::remove(&git.top.join(path))?;
                }
            }
        }
    }
    Ok(())
}

fn rerun_of(place: usize, cases: Vec<Case>, focus: &Focus) -> Rerun {
    let mut rerun = Rerun {
        place,
        ..Rerun::default()
    };
    for Case { id, status, .. } in cases {
        match status {
            CaseStatus::Passed => rerun.passed += 1,
            CaseStatus::NotLoaded => rerun.is_unloaded = true,
            CaseStatus::Failed
                if rerun.failed.len() < KEPT_FAILURES || focus.tests.binary_search(&id).is_ok() =>
            {
                rerun.failed.push(id)
            }
            _ => {}
        }
    }
    rerun
}

fn add_failed_tests(known: &mut Vec<String>, result: &GateResult) {
    if result.passed() {
        return;
    }
    for case in result.cases().unwrap_or_default() {
        let is_new = known.len() < KEPT_FAILURES && !known.contains(&case.id);
        if case.status == CaseStatus::Failed && is_new {
            known.push(case.id);
        }
    }
}

/// Whether a job in `dir` that failed with `output` had run out of disk, there or in the temporary folder.
pub fn disk_is_full(dir: &Path, output: &str) -> bool {
    let output = output.to_lowercase();
    let says_so = ["no space left on device", "enospc", "disk quota exceeded"]
        .iter()
        .any(|sign| output.contains(sign));
    let is_full = |dir: &Path| {
        let Ok(disk) = rustix::fs::statvfs(dir) else {
            return false;
        };
        let room = disk.f_bavail.saturating_mul(disk.f_frsize);
        // A file system that does not count blocks or files reports none of them.
        let lacks_room = disk.f_blocks > 0 && room < if says_so { LITTLE_ROOM } else { NO_ROOM };
        lacks_room || (disk.f_files > 0 && disk.f_favail == 0)
    };
    is_full(dir) || (says_so && is_full(&std::env::temp_dir()))
}
