//! Do the old tests still hold? A pass may not rest on an edit to a protected file, or on fewer tests, unless a person
//! has approved that.

use std::collections::BTreeSet;

use super::gates::machine_fault;
use crate::config::{Config, Gate};
use crate::error::Result;
use crate::gate::protect::{self, Touched};
use crate::gate::{Comparison, GateResult, GateStatus, Report};
use crate::git::{FileChange, Git, TreeId};
use crate::proof::evidence::Evidence;
use crate::proof::experiment::Experiment;
use crate::proof::test_ids::Origins;
use crate::proof::verdict::{Clearance, Depth, Effect, Finding, ProtectedFile, Verdict};
use crate::text;

/// The change's code under the branch point's tests and settings.
pub const REPLAY: &str = "Replay";

/// What nobody has approved, and what the replay says of it.
pub struct OldTests<'a> {
    evidence: Evidence<'a>,
    /// The edits that a replay can speak for.
    edits: Vec<&'a Touched>,
    /// The new test files, which the old tests are judged without.
    new_tests: Vec<&'a FileChange>,
    lost: Vec<&'a String>,
    replay: Option<&'a Report>,
}

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let old = OldTests::of(evidence);
    if verdict.is_accepted
        && let Some(experiment) = old.missing_experiment()
    {
        verdict.ask(experiment, Depth::Acceptance, false);
    }
    if !old.edits.is_empty() {
        verdict.findings.extend(old.replay.and_then(machine_fault));
    }
    let (failures, lost) = (old.failures(), old.open_lost());
    let is_replayed = old.replay.is_some_and(|it| !it.has(GateStatus::Error));
    let (mut workflows, mut failing) = (Vec::new(), Vec::new());
    let touched = evidence
        .change
        .touched
        .iter()
        .map(|it| (&it.change, it.needs_approval));
    let is_blamed = |_: &_| !failures.is_empty() && old.edits.is_empty();
    let new_tests = old
        .new_tests
        .iter()
        .map(|file| (*file, false))
        .filter(is_blamed);
    for (file, is_workflow) in touched.chain(new_tests) {
        let clearance = match is_replayed {
            _ if evidence.approvals.has_file(file) => Clearance::Approved,
            _ if is_workflow || !failures.is_empty() => Clearance::NeedsApproval,
            true => Clearance::Harmless,
            false => Clearance::Unchecked,
        };
        if clearance == Clearance::NeedsApproval {
            verdict.unapproved.changes.push(file.clone());
            if is_workflow {
                &mut workflows
            } else {
                &mut failing
            }
            .push(file.path.clone());
        }
        verdict.protected.push(ProtectedFile {
            path: file.path.clone(),
            kind: file.kind,
            verdict: clearance,
        });
    }
    // A changed CI workflow would run with the project's secrets once it is pushed.
    let hold = |is_test| Effect::Holds {
        is_mendable: is_test,
        may_be_pushed: is_test,
    };
    if !workflows.is_empty() {
        let message = "changes to CI workflows and to trellis's configuration always need a person";
        verdict.find(Finding::new(hold(false), message).about(workflows));
    }
    if !failures.is_empty() {
        let finding = Finding::new(hold(true), old.describe(&failures));
        verdict.find(finding.about(failing).failed_in(REPLAY, &failures));
    }
    if !lost.is_empty() {
        let (count, names) = (text::count(lost.len(), "test"), text::list(&lost, 5));
        let message = format!("it loses {count} that ran on the branch point: {names}");
        let tests = lost.iter().copied().cloned().collect();
        verdict.find(Finding {
            tests,
            ..Finding::new(hold(true), message)
        });
    }
    // Whoever accepts a failed replay accepts all that it left out, so that it need not be made again.
    if !failures.is_empty() || !lost.is_empty() {
        verdict.unapproved.new_tests = old.new_tests.into_iter().cloned().collect();
    }
    verdict.unapproved.lost = evidence.results.lost_digest();
    for (clearance, message) in [
        (
            Clearance::Approved,
            "the commits record an approval of these protected files",
        ),
        (
            Clearance::Harmless,
            "the gates also pass without the edits to these protected files",
        ),
    ] {
        let files = verdict
            .protected
            .iter()
            .filter(|file| file.verdict == clearance);
        let files: Vec<String> = files.map(|file| file.path.clone()).collect();
        if !files.is_empty() {
            verdict.find(Finding::new(Effect::Notes, message).about(files));
        }
    }
}

impl<'a> OldTests<'a> {
    pub fn of(evidence: &Evidence<'a>) -> Self {
        let Evidence {
            change,
            approvals,
            results,
            ..
        } = *evidence;
        let is_open = |it: &&Touched| !it.needs_approval && !approvals.has_file(&it.change);
        let mut lost = Vec::new();
        if results.lost_digest().is_some_and(|it| !approvals.has(&it)) {
            lost = without_released(evidence, results.lost());
        }
        Self {
            evidence: *evidence,
            edits: change.touched.iter().filter(is_open).collect(),
            new_tests: change
                .new_tests
                .iter()
                .filter(|it| !approvals.has_file(it))
                .collect(),
            lost,
            replay: evidence.report(REPLAY),
        }
    }

    fn gates(&self) -> Vec<&'a Gate> {
        let evidence = &self.evidence;
        if self.edits.is_empty() {
            // Only a gate that had tests before has old ones to judge.
            let had_tests = |gate: &&Gate| {
                let before = evidence.on_baseline(&gate.name);
                before.is_some_and(|it| it.passed() || it.tests.is_some())
            };
            return evidence
                .test_gates()
                .into_iter()
                .filter(had_tests)
                .collect();
        }
        // A linter would only find fault with the old tests' text, unless its own settings have changed.
        let steers_linters = self.edits.iter().any(|file| file.steers_linters);
        let gates = evidence.config.gates.iter();
        gates
            .filter(|gate| steers_linters || !protect::is_linter(gate))
            .collect()
    }

    fn missing_experiment(&self) -> Option<Experiment> {
        if self.replay.is_some() {
            let mut failures = self
                .all_failures()
                .into_iter()
                .filter(|_| self.edits.is_empty());
            return failures.find_map(|result| self.evidence.missing_control(&result.name));
        }
        let edited = self.edits.iter().map(|file| &file.change);
        let paths: Vec<String> = edited
            .chain(self.new_tests.iter().copied())
            .map(|it| it.path.clone())
            .collect();
        let gates = self.gates();
        let purpose =
            "replaying the gates with the tests and protected files as the branch point has them";
        (!(gates.is_empty() || paths.is_empty() && self.lost.is_empty())).then(|| Experiment {
            overlay: Some(put_back),
            label: "with the old tests".to_owned(),
            ..self.evidence.variant(REPLAY, purpose, &gates, paths)
        })
    }

    fn all_failures(&self) -> Vec<&'a GateResult> {
        let Some(replay) = self.replay else {
            return Vec::new();
        };
        let gates = self.gates();
        let has_old_settings = self.edits.iter().any(|file| !file.is_test);
        let counts = |result: &&GateResult| {
            // Without the new tests a gate may miss its coverage, or find nothing to run. That is no old test's doing.
            let do_tests_hold = result.tests.is_some_and(|tests| tests.failed == 0)
                && result.exit_code.is_some()
                && result.compared.iter().all(|it| it.missing.is_empty());
            gates.iter().any(|gate| gate.name == result.name)
                && (has_old_settings || !do_tests_hold)
        };
        self.evidence
            .failures(replay)
            .into_iter()
            .filter(counts)
            .collect()
    }

    /// The gates that speak against the change in the replay.
    pub fn failures(&self) -> Vec<&'a GateResult> {
        let mut failures = self.all_failures();
        // Adding a test is welcome, so it is not held up merely because nothing passes in a scratch worktree.
        failures.retain(|it| !self.edits.is_empty() || self.evidence.works_in_scratch(&it.name));
        failures
    }

    fn describe(&self, failures: &[&GateResult]) -> String {
        let line = |result: &&GateResult| match &result.failed_tests[..] {
            [] => result.failure(),
            tests => format!("{} in {}", result.failure(), text::list(tests, 3)),
        };
        let lines: Vec<String> = failures.iter().map(line).collect();
        let without = if self.edits.is_empty() {
            "the new test files"
        } else {
            "the edits to protected files"
        };
        format!("without {without}, {}", lines.join(", "))
    }

    /// The lost tests that a person has to accept. A test that passes in the replay may go with an edit to its own file,
    /// as in a rename. One that something else has silenced, such as an `it.only`, may not.
    pub fn open_lost(&self) -> Vec<&'a String> {
        let Some(replay) = self.replay else {
            return Vec::new();
        };
        let mut unproven = BTreeSet::new();
        for result in self.evidence.results.gates.with(GateStatus::Passed) {
            match replay.of(&result.name).and_then(|it| it.compared.as_ref()) {
                Some(it) => unproven.extend(
                    [&it.missing, &it.broken, &it.still_failing]
                        .into_iter()
                        .flatten(),
                ),
                None => unproven.extend(result.compared.iter().flat_map(Comparison::lost)),
            }
        }
        let origins = origins(&self.evidence);
        let is_open = |id: &&String| unproven.contains(id) || origins.of(id).is_empty();
        self.lost.iter().copied().filter(is_open).collect()
    }
}

/// The change with the experiment's files as its old tree has them.
pub(super) fn put_back(git: &Git, config: &Config, replay: &Experiment) -> Result<TreeId> {
    protect::replay_tree(git, config, &replay.old_tree, &replay.tree, &replay.paths)
}

fn origins<'a>(evidence: &Evidence<'a>) -> Origins<'a> {
    Origins::among(
        evidence
            .change
            .old_texts
            .iter()
            .map(|(path, (_, text))| (&**path, &**text)),
    )
}

/// Leaves out the tests whose own file is unprotected, or has an approved edit.
fn without_released<'a>(evidence: &Evidence, mut lost: Vec<&'a String>) -> Vec<&'a String> {
    let Evidence {
        config,
        change,
        approvals,
        ..
    } = *evidence;
    let is_released = |path: &&str| {
        approvals.has_file(&change.old_texts[*path].0)
            || config.unprotect.matches(path)
            || !config.protect_defaults
    };
    let origins = origins(evidence);
    lost.retain(|id| {
        let files = origins.of(id);
        files.is_empty() || !files.iter().all(is_released)
    });
    lost
}
