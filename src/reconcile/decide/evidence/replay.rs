//! Whether the old tests still hold: the replay, and the tests that are lost.

use std::collections::BTreeSet;

use super::Evidence;
use crate::config::Gate;
use crate::gate::hazards::Hazard;
use crate::gate::protect::{self, Touched};
use crate::gate::{Comparison, ExtraRun, GateResult, GateStatus, Variant};
use crate::git::Change;
use crate::reconcile::status::{ProtectedFile, Verdict};
use crate::text;

impl<'a> Evidence<'a> {
    /// The edits that a replay can speak for, and that nobody has approved.
    pub fn open_edits(&self) -> Vec<&'a Touched> {
        let is_open =
            |file: &&Touched| !file.needs_approval && !file.is_approved(&self.approvals.files);
        self.workspace.touched.iter().filter(is_open).collect()
    }

    /// The new test files that the old tests are judged without.
    pub fn open_new_tests(&self) -> Vec<&'a Change> {
        let is_open = |new: &&Change| self.approvals.files.get(&new.path) != Some(&new.id);
        self.workspace.new_tests.iter().filter(is_open).collect()
    }

    pub(super) fn replay_run(&self) -> Option<ExtraRun> {
        let edits = self.open_edits();
        let new_tests = self.open_new_tests();
        if edits.is_empty() && new_tests.is_empty() && self.unapproved_lost().is_empty() {
            return None;
        }
        let edited = edits.iter().map(|file| &file.change);
        let paths = edited.chain(new_tests).map(|change| change.path.clone());
        self.run_of(Variant::Replay, &self.replayed_gates(), paths.collect())
    }

    fn replayed_gates(&self) -> Vec<&'a Gate> {
        let edits = self.open_edits();
        if edits.is_empty() {
            // Only a gate that had tests before has old ones to judge.
            let had_tests = |gate: &&Gate| {
                self.on_baseline(&gate.name)
                    .is_some_and(|before| before.passed() || before.tests.is_some())
            };
            return self.test_gates().into_iter().filter(had_tests).collect();
        }
        // A linter would only find fault with the old tests' text, unless its own settings have changed.
        let steers_linters = edits.iter().any(|file| file.steers_linters);
        let gates = self.config.gates.iter();
        gates
            .filter(|gate| steers_linters || !protect::is_linter(gate))
            .collect()
    }

    /// The run that has to be made before the old tests can be judged.
    pub fn lacks_for_replay(&self) -> Option<ExtraRun> {
        let run = self.replay_run()?;
        if self.report(Variant::Replay).is_none() {
            return Some(run);
        }
        if !self.open_edits().is_empty() {
            return None;
        }
        let failures = self.failures_in_replay();
        failures
            .iter()
            .find_map(|result| self.lacks_control(&result.name))
    }

    fn failures_in_replay(&self) -> Vec<&'a GateResult> {
        let Some(replay) = self.report(Variant::Replay) else {
            return Vec::new();
        };
        let gates = self.replayed_gates();
        let has_old_settings = self.open_edits().iter().any(|file| !file.is_test);
        let counts = |result: &&GateResult| {
            // Without the new tests a gate may miss its coverage, or find nothing to run. That is no old test's doing.
            let do_tests_hold = result.tests.is_some_and(|tests| tests.failed == 0)
                && result.exit_code.is_some()
                && result
                    .compared
                    .as_ref()
                    .is_none_or(|compared| compared.missing.is_empty());
            gates.iter().any(|gate| gate.name == result.name)
                && (has_old_settings || !do_tests_hold)
        };
        self.failures(replay).into_iter().filter(counts).collect()
    }

    /// The gates that speak against the change in the replay.
    pub fn replay_failures(&self) -> Vec<&'a GateResult> {
        let mut failures = self.failures_in_replay();
        // Adding a test is welcome, so it is not held up merely because nothing passes in a scratch worktree.
        if self.open_edits().is_empty() {
            failures.retain(|result| self.works_in_scratch(&result.name));
        }
        failures
    }

    /// The same on one line.
    pub fn replay_failure(&self) -> Option<String> {
        let failures = self.replay_failures();
        let line = |result: &&GateResult| match &result.failed_tests[..] {
            [] => result.failure(),
            tests => format!("{} in {}", result.failure(), text::list(tests, 3)),
        };
        let lines: Vec<String> = failures.iter().map(line).collect();
        let without = if self.open_edits().is_empty() {
            "the new test files"
        } else {
            "the edits to protected files"
        };
        (!lines.is_empty()).then(|| format!("without {without}, {}", lines.join(", ")))
    }

    /// The tests that ran on the branch point, and are skipped, absent or failing in a gate that passes.
    pub fn lost(&self) -> Vec<&'a String> {
        let passed = self.workspace.gates.with(GateStatus::Passed);
        passed
            .filter_map(|result| result.compared.as_ref())
            .flat_map(Comparison::lost)
            .collect()
    }

    /// What an approval of the lost tests is recorded as.
    pub fn lost_digest(&self) -> Option<String> {
        let lost = self.lost();
        (!lost.is_empty()).then(|| text::digest(lost))
    }

    fn unapproved_lost(&self) -> Vec<&'a String> {
        if self.approvals.lost == self.lost_digest() {
            return Vec::new();
        }
        let mut lost = self.lost();
        lost.retain(|id| !self.workspace.released_tests.contains(*id));
        lost
    }

    /// The lost tests that a person has to accept, since they don't pass in the replay either.
    pub fn open_lost(&self) -> Vec<&'a String> {
        let Some(replay) = self.report(Variant::Replay) else {
            return Vec::new();
        };
        let mut unproven = BTreeSet::new();
        for result in self.workspace.gates.with(GateStatus::Passed) {
            let again = replay.of(&result.name);
            match again.and_then(|again| again.compared.as_ref()) {
                Some(again) => {
                    let lists = [&again.missing, &again.broken, &again.still_failing];
                    unproven.extend(lists.into_iter().flatten());
                }
                None => unproven.extend(result.compared.iter().flat_map(Comparison::lost)),
            }
        }
        let mut lost = self.unapproved_lost();
        lost.retain(|id| unproven.contains(id));
        lost
    }

    /// What is too large or makes sense only on this machine, and nobody has approved.
    pub fn open_hazards(&self) -> Vec<&'a Hazard> {
        let is_open = |hazard: &&Hazard| !self.approvals.hazards.contains(&hazard.digest);
        self.workspace.hazards.iter().filter(is_open).collect()
    }

    /// Where each edit to a protected file stands.
    pub fn verdicts(&self) -> Vec<ProtectedFile> {
        let is_replayed = self.replay_run().is_some()
            && self
                .report(Variant::Replay)
                .is_some_and(|replay| !replay.has(GateStatus::Error));
        let has_failed = !self.replay_failures().is_empty();
        let verdict = |file: &Touched| match is_replayed {
            _ if file.is_approved(&self.approvals.files) => Verdict::Approved,
            _ if file.needs_approval || has_failed => Verdict::NeedsApproval,
            true => Verdict::Harmless,
            false => Verdict::Unchecked,
        };
        let listed = |change: &Change, verdict| ProtectedFile {
            path: change.path.clone(),
            kind: change.kind,
            verdict,
        };
        let touched = self.workspace.touched.iter();
        let mut files: Vec<_> = touched
            .map(|file| listed(&file.change, verdict(file)))
            .collect();
        if has_failed && self.open_edits().is_empty() {
            let new_tests = self.open_new_tests().into_iter();
            files.extend(new_tests.map(|change| listed(change, Verdict::NeedsApproval)));
        }
        files
    }
}
