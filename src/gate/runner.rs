//! Runs the gates that have no result yet in one checkout, again and again if they rewrite its files.

use std::path::Path;
use std::sync::mpsc;

use super::result::{GateResult, GateStatus, Report};
use super::shell::Shape;
use super::store::{Key, Store};
use crate::config::Gate;
use crate::error::Result;
use crate::event::Event;
use crate::files;
use crate::git::{Scan, Workspace};
use crate::process::{Control, Exit, Job};

/// Gates that still rewrite files in this many passes never will stop.
pub const MAX_PASSES: usize = 3;
/// With less room than this, nothing can work.
const NO_ROOM: u64 = 256 << 10;
/// With less room than this, a job that says that the disk is full is believed. It may have cleaned up since.
const LITTLE_ROOM: u64 = 2 << 30;

pub(super) struct Runner<'a> {
    pub workspace: &'a Workspace,
    pub store: Store<'a>,
    pub jobs: usize,
    pub control: &'a Control,
}

impl Runner<'_> {
    /// Gets a result for every gate, unless they keep rewriting files. Returns the content that those are about.
    pub fn settle(&self, mut scan: Scan) -> Result<(Report, Scan)> {
        let Self {
            workspace, store, ..
        } = self;
        let mut keys = store.workspace_keys(&workspace.git, &scan.tree)?;
        let mut report = store.report(&keys);
        if report.is_complete() {
            return Ok((report, scan));
        }
        // The record of by-products is for one run of gates at a time.
        let _lock = files::lock(&workspace.evidence.join("lock"))?;
        for pass in 0..MAX_PASSES {
            if pass > 0 {
                self.control
                    .note("the gates rewrote files, so they run again on the result");
            }
            scan = workspace
                .with_by_products(&scan, || self.pass(&keys, &mut report))?
                .1;
            let ran_on =
                std::mem::replace(&mut keys, store.workspace_keys(&workspace.git, &scan.tree)?);
            let mut known = store.report(&keys);
            for (index, result) in report.0.into_iter().enumerate() {
                let has_run = !result.cached && !result.log.is_empty();
                // A result counts only if the gate's inputs were the same after the pass as before it.
                if has_run && ran_on[index] == keys[index] {
                    store.put(&keys[index], &result)?;
                    known.0[index] = result;
                }
            }
            known.skip_blocked(store.gates);
            report = known;
            store.prune()?;
            if report.is_complete() {
                break;
            }
        }
        Ok((report, scan))
    }

    /// Runs every pending gate whose needs pass, up to `jobs` at a time.
    fn pass(&self, keys: &[Key], report: &mut Report) -> Result<()> {
        let gates = self.store.gates;
        let (sender, ended) = mpsc::channel();
        let mut running: Vec<usize> = Vec::new();
        std::thread::scope(|scope| {
            loop {
                for (index, gate) in gates.iter().enumerate() {
                    let is_pending =
                        |name: &String| report.status_of(name) == Some(GateStatus::Pending);
                    let waits = gate.needs.iter().chain(&gate.after).any(is_pending);
                    let is_due = is_pending(&gate.name) && !running.contains(&index) && !waits;
                    if is_due && running.len() < self.jobs.max(1) {
                        running.push(index);
                        let sender = sender.clone();
                        scope.spawn(move || {
                            sender.send((index, self.run(gate, &keys[index]))).is_ok()
                        });
                    }
                }
                if running.is_empty() {
                    return Ok(());
                }
                let Ok((index, result)) = ended.recv() else {
                    return Ok(());
                };
                running.retain(|other| *other != index);
                report.0[index] = result?;
                report.skip_blocked(gates);
            }
        })
    }

    fn run(&self, gate: &Gate, key: &Key) -> Result<GateResult> {
        self.control.emit(Event::GateStarted {
            gate: gate.name.clone(),
        });
        let dir = self.workspace.git.dir();
        let log = self.store.log(key);
        let mut job = Job::shell(&gate.run, &dir, gate.timeout);
        job.stamp = Some(self.workspace.gate_stamp());
        let finished = job.run(&log, self.control)?;
        let mut result = GateResult::unrun(gate, GateStatus::Passed, finished.exit.to_string());
        result.seconds = finished.seconds;
        result.log = log.to_string_lossy().into_owned();
        if let Exit::Code(code) = finished.exit {
            result.exit_code = Some(code);
            result.lacks_program =
                matches!(code, 126 | 127) && Shape::of(&gate.run).relies_on_outside_program();
        }
        if !finished.exit.ok() {
            result.status = GateStatus::Failed;
            result.output = finished.output();
            if disk_is_full(&dir, &result.output) {
                result.status = GateStatus::Error;
                result.ending = "the disk is full".to_owned();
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
        });
        Ok(result)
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
