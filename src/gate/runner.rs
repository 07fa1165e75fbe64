//! Runs the gates that have no result yet, again and again if they rewrite the files.

use std::sync::mpsc;

use super::shell::Shape;
use super::{GateResult, GateStatus, Report, Store};
use crate::config::Gate;
use crate::error::Result;
use crate::event::Event;
use crate::files;
use crate::git::Scan;
use crate::process::{Control, Exit, Job};

/// Gates that still rewrite files in this many passes never will stop.
pub const MAX_PASSES: usize = 3;

pub struct Runner<'a> {
    pub store: Store<'a>,
    pub jobs: usize,
    pub control: &'a Control,
    /// Asked about a gate that could not find or start an outside program: is the change innocent of that?
    pub fails_regardless: &'a dyn Fn(&Gate) -> Result<bool>,
}

pub struct Settled {
    /// The content that `report` is about.
    pub scan: Scan,
    pub report: Report,
}

impl Settled {
    /// The gates kept rewriting files, so some have no result for the final content.
    pub fn is_unstable(&self) -> bool {
        !self.report.is_complete() && self.report.with(GateStatus::Error).next().is_none()
    }
}

impl Runner<'_> {
    /// Gets a result for every gate on the workspace, which `scan` shows.
    pub fn settle(&self, scan: Scan) -> Result<Settled> {
        let workspace = self.store.workspace;
        let mut keys = self.store.keys(&scan.tree)?;
        let mut settled = Settled {
            scan,
            report: self.store.report_for(&keys),
        };
        // The record of by-products is for one run of gates at a time.
        let _lock = settled
            .is_unstable()
            .then(|| files::lock(&workspace.evidence.join("lock")))
            .transpose()?;
        for pass in 0..MAX_PASSES {
            if !settled.is_unstable() {
                break;
            }
            if pass > 0 {
                self.control
                    .note("the gates rewrote files, so they run again on the result");
            }
            ((), settled.scan) = workspace
                .with_by_products(&settled.scan, || self.pass(&keys, &mut settled.report))?;
            let ran_on = std::mem::replace(&mut keys, self.store.keys(&settled.scan.tree)?);
            let mut known = self.store.report_for(&keys);
            for (index, mut result) in settled.report.0.into_iter().enumerate() {
                // A result counts only if the gate's inputs were the same after the pass as before it.
                if result.cached || result.log.is_empty() || ran_on[index] != keys[index] {
                    continue;
                }
                if self.could_not_start(&self.store.gates[index], &result)? {
                    result.status = GateStatus::Error;
                } else {
                    self.store.put(&keys[index], &result)?;
                }
                known.0[index] = result;
            }
            known.skip_blocked(self.store.gates);
            settled.report = known;
            self.store.prune()?;
        }
        Ok(settled)
    }

    fn could_not_start(&self, gate: &Gate, result: &GateResult) -> Result<bool> {
        Ok(matches!(result.exit_code, Some(126 | 127))
            && Shape::of(&gate.run).relies_on_outside_program()
            && (self.fails_regardless)(gate)?)
    }

    /// Runs every pending gate whose needs pass, up to `jobs` at a time.
    fn pass(&self, keys: &[String], report: &mut Report) -> Result<()> {
        let (store, control) = (&self.store, self.control);
        let (sender, ended) = mpsc::channel();
        let mut running: Vec<usize> = Vec::new();
        std::thread::scope(|scope| {
            loop {
                for (index, gate) in store.gates.iter().enumerate() {
                    let waits = gate
                        .needs
                        .iter()
                        .chain(&gate.after)
                        .any(|other| report.status_of(other) == Some(GateStatus::Pending));
                    let is_due = report.0[index].status == GateStatus::Pending
                        && !running.contains(&index)
                        && !waits;
                    if is_due && running.len() < self.jobs.max(1) {
                        running.push(index);
                        let sender = sender.clone();
                        scope.spawn(move || {
                            sender
                                .send((index, run(store, gate, &keys[index], control)))
                                .is_ok()
                        });
                    }
                }
                let Some((index, result)) =
                    (!running.is_empty()).then(|| ended.recv().ok()).flatten()
                else {
                    return Ok(());
                };
                running.retain(|other| *other != index);
                report.0[index] = result?;
                report.skip_blocked(store.gates);
            }
        })
    }
}

fn run(store: &Store, gate: &Gate, key: &str, control: &Control) -> Result<GateResult> {
    control.emit(Event::GateStarted {
        gate: gate.name.clone(),
    });
    let mut job = Job::shell(
        &gate.run,
        &store.workspace.git.dir(),
        gate.timeout,
        store.path(key, "log"),
    );
    job.stamp = Some(store.workspace.gate_stamp());
    let finished = job.run(control)?;
    let (ok, seconds) = (finished.exit.ok(), finished.seconds);
    let message = if ok {
        "passed".to_owned()
    } else {
        format!("failed, {}", finished.exit)
    };
    let output = if ok { String::new() } else { finished.output() };
    control.emit(Event::GateEnded {
        gate: gate.name.clone(),
        ok,
        message,
        seconds,
        output: output.clone(),
    });
    Ok(GateResult {
        exit_code: if let Exit::Code(code) = finished.exit {
            Some(code)
        } else {
            None
        },
        seconds,
        output,
        log: job.log.to_string_lossy().into_owned(),
        ..GateResult::unrun(
            gate,
            if ok {
                GateStatus::Passed
            } else {
                GateStatus::Failed
            },
            finished.exit.to_string(),
        )
    })
}
