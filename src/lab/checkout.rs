//! Runs the gates that have no result yet in one checkout, again and again if they rewrite its files.

use std::collections::BTreeSet;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::SystemTime;

use rayon::prelude::*;

use super::isolation::Isolation;
use super::launch::{Launch, TURN_VARIABLE};
use super::result::{GateResult, GateStatus, Report};
use super::runners::Command;
use super::store::{Key, ResultStore, Reuse};
use super::unseen;
use crate::change::artifacts::is_dependency_folder;
use crate::config::{Defaults, Gate};
use crate::error::{Error, Result};
use crate::git::{Git, Scan, Workspace};
use crate::process::Control;
use crate::project::Project;
use crate::project::ledger::Ledger;
use crate::sandbox::Sandbox;
use crate::{files, text};

/// Gates that still rewrite files in this many passes never will stop.
pub const MAX_PASSES: usize = 3;

/// One run of some gates in one checkout. A gate that has a result in `store` for these very files is not run again.
pub(super) struct CheckoutRun<'a> {
    pub project: &'a Project,
    pub workspace: &'a Workspace,
    pub store: ResultStore<'a>,
    pub isolation: Isolation,
    /// What the gates said of this content before, if `store` cannot know.
    pub earlier: Report,
    /// The file that the probes in the code write to, if it has any. The gates then run one at a time.
    pub trace: Option<&'a Path>,
    /// The baseline, if some of the gates take only a first look.
    pub baseline: Report,
    pub jobs: usize,
    pub control: &'a Control,
}

impl CheckoutRun<'_> {
    /// Gets a result for every gate, unless they keep rewriting files. Returns the content that those are about.
    pub fn until_files_rest(&self, mut scan: Scan) -> Result<(Report, Scan)> {
        let Self {
            workspace, store, ..
        } = self;
        let mut keys = store.workspace_keys(workspace, &scan.tree)?;
        let mut report = store.report(&keys);
        if report.is_complete() {
            return Ok((report, scan));
        }
        // The record of by-products is for one run of gates at a time.
        let _lock = files::lock(&workspace.evidence.join("lock"))?;
        let mut lookout = Lookout::new(workspace);
        let mut why_again = None;
        for _ in 0..MAX_PASSES {
            if let Some(why) = why_again
                .replace("the gates rewrote files, so they run again on the result".to_owned())
            {
                self.control.note(why);
            }
            let before = scan.clone();
            unseen::remove_stale_bytecode(workspace, &scan)?;
            lookout.begin()?;
            scan = workspace
                .with_by_products(|| self.pass(&keys, &mut report))?
                .1;
            scan = with_new_snapshots(workspace, scan)?;
            // Nobody else is at work in a scratch worktree or in CI, where nothing is reused.
            if store.reuse != Reuse::Nothing
                && let [first, ..] = &lookout.end(&before, &scan)?[..]
            {
                let first = text::one_line(first, 200);
                why_again = Some(format!(
                    "{first} was written while the gates ran, so they run again"
                ));
                report = Report::pending(store.gates);
            }
            let ran_on = std::mem::replace(&mut keys, store.workspace_keys(workspace, &scan.tree)?);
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
        let mut turn = None;
        let needs_turn = gates.iter().map(|gate| self.needs_turn(gate));
        let needs_turn: Vec<bool> = needs_turn.collect::<Result<_>>()?;
        std::thread::scope(|scope| {
            loop {
                for (index, gate) in gates.iter().enumerate() {
                    let is_pending =
                        |name: &String| report.status_of(name) == Some(GateStatus::Pending);
                    let waits = gate.needs.iter().chain(&gate.after).any(is_pending);
                    let is_due = is_pending(&gate.name) && !running.contains(&index) && !waits;
                    if is_due && running.len() < self.jobs.max(1) {
                        let has_turn = needs_turn[index];
                        if has_turn && turn.is_none() {
                            turn = self.wait_for_turn()?;
                        }
                        running.push(index);
                        let sender = sender.clone();
                        let run = move || self.run(gate, &keys[index], has_turn);
                        scope.spawn(move || {
                            sender
                                .send((index, unless_it_panics(&gate.name, run)))
                                .is_ok()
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
                if running.iter().all(|other| !needs_turn[*other]) {
                    turn = None;
                }
                report.0[index] = result?;
                report.skip_blocked(gates);
            }
        })
    }

    fn sandbox<'a>(&'a self, gate: &'a Gate) -> Result<Sandbox<'a>> {
        Sandbox::around(
            &gate.sandbox,
            self.project,
            &self.workspace.git,
            self.control,
        )
    }

    fn needs_turn(&self, gate: &Gate) -> Result<bool> {
        static WARNING: std::sync::Once = std::sync::Once::new();
        if !gate.has_network && !self.sandbox(gate)?.can_cut_network() {
            WARNING.call_once(|| {
                self.control
                    .warn("`network: false` has no effect without a sandbox, or with Landlock")
            });
        }
        let has_own_ports = !gate.has_network && self.sandbox(gate)?.has_private_ports();
        let has_own_servers =
            !gate.services.is_empty() && !starts_web_server(gate, &self.workspace.git)?;
        Ok(!gate.parallel && !has_own_ports && !has_own_servers && !gate.sandbox.is_sealed)
    }

    /// Gates may share ports, databases and folders outside the checkout, so those of two tasks don't overlap.
    fn wait_for_turn(&self) -> Result<Option<File>> {
        let git = &self.workspace.git;
        if std::env::var_os(TURN_VARIABLE).is_some_and(|held| held == git.common_dir) {
            return Ok(None);
        }
        self.control
            .wait_for_lock(
                &git.lock_file("gates"),
                "waiting for another task's gate to end",
            )
            .map(Some)
    }

    fn run(&self, gate: &Gate, key: &Key, has_turn: bool) -> Result<GateResult> {
        let launch = Launch {
            ledger: Ledger(self.project),
            sandbox: self.sandbox(gate)?,
            has_turn,
            gate,
            workspace: self.workspace,
            isolation: &self.isolation,
            log: &self.store.log(key),
            trace: self.trace,
            on_base: self.baseline.of(&gate.name),
            control: self.control,
        };
        let earlier = self.store.earlier(key);
        launch.run(earlier.as_ref().or(self.earlier.of(&gate.name)))
    }
}

/// Whether Playwright may start a server for `gate`, which is not declared and has a fixed port.
fn starts_web_server(gate: &Gate, git: &Git) -> Result<bool> {
    if !Command::of(&gate.run, &git.dir()).contains("playwright") {
        return Ok(false);
    }
    let search = [
        "grep",
        "--untracked",
        "-q",
        "webServer",
        "--",
        ":(glob)**/playwright*.config.*",
    ];
    Ok(git.query(&search)?.is_some())
}

/// A test that finds no snapshot writes one and passes. That file is all that it asserts, so it has to be delivered.
fn with_new_snapshots(workspace: &Workspace, scan: Scan) -> Result<Scan> {
    let mut written = scan.left_out();
    if written.is_empty() {
        return Ok(scan);
    }
    let snapshots = &Defaults::get()?.snapshots;
    written.retain(|path| {
        let mut folders = std::path::Path::new(path).ancestors();
        snapshots.matches(path)
            && !folders.any(|folder| is_dependency_folder(&workspace.git.top.join(folder)))
    });
    if written.is_empty() {
        return Ok(scan);
    }
    workspace.take_in(&written)
}

/// A thread that panicked would send no result, and the others would wait for one for ever.
fn unless_it_panics(gate: &str, run: impl FnOnce() -> Result<GateResult>) -> Result<GateResult> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
        let error = Error::environment(format!("trellis failed while it ran gate `{gate}`"));
        Err(error.remedy("please report this as a fault of trellis, with the lines above"))
    })
}

/// Git writes these when it swaps files, which also shows a deletion that was undone for a while.
const GIT_FILES: [&str; 2] = ["HEAD", "ORIG_HEAD"];

/// Notices a file that somebody edits and puts back while the gates run. The tree is then the same before and after, and
/// yet the gates may have tested something else. Some gates rewrite files with the same content themselves. They do so
/// in every run, which tells them from a person.
struct Lookout<'a> {
    workspace: &'a Workspace,
    started: SystemTime,
    /// What the run before this one has rewritten.
    suspects: BTreeSet<String>,
}

impl<'a> Lookout<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            started: SystemTime::now(),
            suspects: BTreeSet::new(),
        }
    }

    pub fn begin(&mut self) -> Result<()> {
        self.started = files::touch(&self.workspace.evidence.join("gates-started"))?;
        Ok(())
    }

    /// The files that are as they were in `before`, and that something other than the gates has written meanwhile.
    pub fn end(&mut self, before: &Scan, after: &Scan) -> Result<Vec<String>> {
        let git = &self.workspace.git;
        let is_new = |path: PathBuf| {
            path.symlink_metadata()
                .is_ok_and(|file| !file.is_dir() && files::changed_at(&file) > self.started)
        };
        let files = git.trees().files(&after.tree)?;
        let paths = files.into_par_iter().map(|(path, _)| path);
        let mut written: BTreeSet<String> = paths
            .filter(|path| !self.workspace.is_held(path.as_bytes()) && is_new(git.top.join(path)))
            .collect();
        for name in GIT_FILES
            .into_iter()
            .filter(|name| is_new(git.git_dir.join(name)))
        {
            written.insert(format!(".git/{name}"));
        }
        if written.is_empty() {
            return Ok(Vec::new());
        }
        // One record for all of the repository's checkouts.
        let record = self
            .workspace
            .evidence
            .with_file_name("rewritten-by-gates.json");
        let mut known: BTreeSet<String> = files::read_cache(&record).unwrap_or_default();
        let count = known.len();
        known.extend(written.intersection(&self.suspects).cloned());
        if known.len() > count {
            files::write_cache(&record, &known)?;
        }
        known.extend(
            git.trees()
                .changes(&before.tree, &after.tree)?
                .into_iter()
                .map(|change| change.path),
        );
        let strange = written.difference(&known).cloned().collect();
        self.suspects = written;
        Ok(strange)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_in_a_gates_thread_is_an_error() {
        let error = super::unless_it_panics("test", || panic!("on purpose")).unwrap_err();
        assert!(error.message.contains("gate `test`"));
    }
}
