//! Do the old tests still hold? A pass may not rest on an edit to a protected file, or on fewer tests, unless a person
//! has approved that.
//!
//! The *replay* answers it: the change's code, with the tests and settings put back as the branch point has them. If
//! the gates pass there too, the edits were harmless.
//!
//! Where the baseline's map can tell, only the old tests that reach the changed source are replayed, since the others
//! end as they did on the base. The map can miss a test, so the change also must have no means of steering one: no
//! edit to a shared helper, and nothing that runs as a file of tests is loaded. That is only a way to a pass: whatever else it shows, the whole replay is made.

use std::collections::BTreeSet;

use super::gates::machine_fault;
use crate::change::{IndirectScript, Touched, is_linter};
use crate::config::Gate;
use crate::git::FileChange;
use crate::lab::{Comparison, Experiment, GateResult, GateStatus, Order, Replayed, Report};
use crate::proof::evidence::Clearance;
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::test_ids::Origins;
use crate::proof::verdict::{Effect, Kind, Section};
use crate::text;

/// What nobody has approved, and what the replay says of it.
pub struct OldTests<'a> {
    facts: Facts<'a>,
    /// The edits that a replay can speak for.
    edits: Vec<&'a Touched>,
    /// The new test files, which the old tests are judged without.
    new_tests: Vec<&'a FileChange>,
    lost: Vec<&'a String>,
    replay: Option<&'a Report>,
    /// The replay has only the tests that the map has chosen, and they pass.
    is_narrow: bool,
    /// The replay that is still to be made.
    due: Option<Order>,
}

/// Clears or holds each protected file, and holds the change for tests that are lost.
pub fn check(facts: &Facts) -> Section {
    let old = OldTests::of(facts);
    let mut section = Section::default();
    if let Some(order) = old.missing_run().filter(|_| facts.is_accepted()) {
        section.ask(order, Depth::Acceptance, false);
    }
    section.findings.extend(
        old.replay
            .filter(|_| !old.edits.is_empty())
            .and_then(machine_fault),
    );
    let (failures, lost) = (old.failures(), old.open_lost());
    let is_replayed = old
        .replay
        .is_some_and(|replay| !replay.has(GateStatus::Error));
    let (mut workflows, mut failing) = (Vec::new(), Vec::new());
    // With no edit to blame, it is a new test file that has steered the old tests.
    let blamed = old
        .new_tests
        .iter()
        .filter(|_| !failures.is_empty() && old.edits.is_empty());
    let touched = facts
        .touched()
        .map(|file| (&file.change, file.needs_approval));
    for (file, is_workflow) in touched.chain(blamed.map(|file| (*file, false))) {
        let clearance = match is_replayed {
            _ if facts.circumstances.approvals.has_file(file) => Clearance::Approved,
            _ if is_workflow || !failures.is_empty() => Clearance::NeedsApproval,
            true => Clearance::Harmless,
            false => Clearance::Unchecked,
        };
        match clearance {
            Clearance::NeedsApproval if is_workflow => workflows.push(file.path.clone()),
            Clearance::NeedsApproval => failing.push(file.path.clone()),
            _ => {}
        }
        section.files.push((file.clone(), clearance));
    }
    // Whoever accepts a failed replay accepts all that it left out, so that it need not be made again.
    if !failures.is_empty() || !lost.is_empty() {
        section.new_tests = old.new_tests.iter().copied().cloned().collect();
    }
    if !workflows.is_empty() {
        // A changed CI workflow would run with the project's secrets once it is pushed.
        let effect = Effect::Holds {
            is_mendable: false,
            may_be_pushed: false,
        };
        let message = "changes to CI workflows and to trellis's configuration always need a person";
        section.say(Kind::ProtectedFile, effect, message).files = workflows;
    }
    if !failures.is_empty() {
        let without = if old.edits.is_empty() {
            "the new test files"
        } else {
            "the edits to protected files"
        };
        let lines = Vec::from_iter(failures.iter().map(GateResult::failure_with_tests)).join(", ");
        let finding = section.say(
            Kind::Replay,
            Effect::HOLDS_TESTS,
            format!("without {without}, {lines}"),
        );
        (finding.files, finding.gates) = (failing, failures);
    }
    if !lost.is_empty() {
        let (count, names) = (text::count(lost.len(), "test"), text::list(&lost, 5));
        let message = format!("it loses {count} that ran on the branch point: {names}");
        section.say(Kind::Tests, Effect::HOLDS_TESTS, message).tests =
            lost.into_iter().cloned().collect();
    }
    for (wanted, message) in [
        (
            Clearance::Approved,
            "the edits to these protected files are approved",
        ),
        (
            Clearance::Harmless,
            "the gates also pass without the edits to these protected files",
        ),
    ] {
        let files = section
            .files
            .iter()
            .filter(|(_, clearance)| *clearance == wanted);
        let paths = Vec::from_iter(files.map(|(file, _)| file.path.clone()));
        if !paths.is_empty() {
            section
                .say(Kind::ProtectedFile, Effect::Notes, message)
                .files = paths;
        }
    }
    section
}

/// Does the pass rest on an edit to a script that a gate's own script runs? The replay keeps such a script as it is
/// now, since it may be the code under test. Here it goes back too.
pub fn check_scripts(facts: &Facts) -> Section {
    let mut scripts = Vec::from_iter(&facts.change.scripts);
    scripts.retain(|script| !facts.circumstances.approvals.has_file(&script.change));
    if !facts.is_accepted() || !OldTests::of(facts).failures().is_empty() {
        return Section::default();
    }
    // The tooling goes back by itself first. If the script under test went back with it, the two would pass as they did before.
    let tooling = Vec::from_iter(scripts.iter().copied().filter(|script| script.is_tooling));
    let section = replay_scripts(facts, &tooling);
    // Where single tests are known, a script cannot leave one out or hide its failure unnoticed.
    let is_blind = facts
        .results
        .gates
        .0
        .iter()
        .all(|result| result.tests.is_none());
    if is_blind
        && tooling.len() < scripts.len()
        && section.needs.is_empty()
        && section.findings.is_empty()
    {
        return replay_scripts(facts, &scripts);
    }
    section
}

/// Holds the change if the gates fail once these `scripts` are put back.
fn replay_scripts(facts: &Facts, scripts: &[&IndirectScript]) -> Section {
    let Facts { config, change, .. } = *facts;
    let mut section = Section::default();
    if scripts.is_empty() {
        return section;
    }
    let files = || scripts.iter().map(|script| &script.change);
    // An approved test may need the new script, so all the tests go back.
    let restored = facts
        .touched()
        .map(|file| &file.change)
        .chain(&change.roles.new_tests)
        .chain(files());
    let report = match facts.report(replay_of(
        facts,
        Replayed::OldScripts,
        restored,
        &config.gates,
    )) {
        Ok(report) => report,
        Err(order) => {
            section.ask(*order, Depth::Acceptance, false);
            return section;
        }
    };
    section.findings.extend(machine_fault(report));
    // If the base fails too, the edit may be the very fix. With no single tests to show that, tooling is not believed.
    let is_tooling = scripts.iter().any(|script| script.is_tooling);
    let mut failures = facts.failures(report);
    failures.retain(|result| {
        let has_tests = facts
            .on_change(&result.name)
            .is_some_and(|own| own.tests.is_some());
        (is_tooling && !has_tests)
            || (!facts.is_inherited(result) && facts.has_worked_in_scratch(&result.name))
    });
    if !failures.is_empty() {
        let paths = text::list(files().map(|file| &file.path), 3);
        section.hold_for(
            files(),
            format!("without the edits to {paths}, {}", report.failure()),
            failures,
        );
    }
    section
}

/// The run of `gates` with `files` as the branch point has them.
fn replay_of<'a>(
    facts: &Facts,
    of: Replayed,
    files: impl Iterator<Item = &'a FileChange>,
    gates: &[Gate],
) -> Order {
    let (from, paths) = (
        facts.change.point.tree.clone(),
        files.map(|file| file.path.clone()).collect(),
    );
    facts.order(Experiment::Replay { of, from, paths }, gates)
}

impl<'a> OldTests<'a> {
    pub fn of(facts: &Facts<'a>) -> Self {
        let (approvals, results) = (&facts.circumstances.approvals, facts.results);
        let are_lost_approved = results
            .lost_digest()
            .is_none_or(|digest| approvals.has(&digest));
        let mut old = Self {
            facts: *facts,
            edits: facts
                .touched()
                .filter(|file| !file.needs_approval && !approvals.has_file(&file.change))
                .collect(),
            new_tests: facts
                .change
                .roles
                .new_tests
                .iter()
                .filter(|file| !approvals.has_file(file))
                .collect(),
            lost: if are_lost_approved {
                Vec::new()
            } else {
                without_released(facts, results.lost())
            },
            replay: None,
            is_narrow: false,
            due: None,
        };
        if let Err(order) = old.find_replay() {
            old.due = Some(*order);
        }
        old
    }

    fn find_replay(&mut self) -> Step<()> {
        let (facts, gates) = (self.facts, self.gates());
        if gates.is_empty()
            || (self.edits.is_empty() && self.new_tests.is_empty() && self.lost.is_empty())
        {
            return Ok(());
        }
        let edits = self.edits.iter().map(|file| &file.change);
        let files = Vec::from_iter(edits.chain(self.new_tests.iter().copied()));
        let replay = |gates: &[Gate]| {
            facts.report(replay_of(
                &facts,
                Replayed::OldTests,
                files.iter().copied(),
                gates,
            ))
        };
        // An approved edit stays in the replay, and may matter to any test.
        let is_put_back = |path: &String| files.iter().any(|file| file.path == *path);
        let mut tests = facts.chosen_by_map();
        if !tests.is_empty()
            && facts.change.impact.has_all_tests
            && self.edits.iter().all(|file| file.is_test)
            && facts.touched().all(|file| is_put_back(&file.change.path))
            && facts.change.roles.tests.iter().all(is_put_back)
        {
            for (gate, ids) in &mut tests {
                // Whatever the map says, the tests that the change has edited or lost run as they were.
                let edited = facts
                    .on_baseline(gate)
                    .into_iter()
                    .flat_map(|result| &result.picks.edited);
                let compared = facts
                    .on_change(gate)
                    .and_then(|result| result.compared.as_ref());
                ids.extend(
                    edited
                        .chain(compared.into_iter().flat_map(Comparison::lost))
                        .cloned(),
                );
            }
            let narrow = facts.narrowed_where_possible(gates.clone(), &tests);
            let report = replay(&narrow)?;
            let holds = |gate: &Gate| {
                report
                    .of(&gate.name)
                    .is_some_and(|result| match &gate.focus {
                        Some(focus) => {
                            let mut missing = result
                                .compared
                                .iter()
                                .flat_map(|compared| &compared.missing);
                            facts.have_passed_alone(std::slice::from_ref(gate), report)
                                && !missing.any(|id| focus.tests.binary_search(id).is_ok())
                        }
                        None => result.passed(),
                    })
            };
            if narrow.iter().all(holds) {
                (self.replay, self.is_narrow) = (Some(report), true);
                return Ok(());
            }
        }
        self.replay = Some(replay(&gates)?);
        Ok(())
    }

    /// The gates that the replay runs.
    fn gates(&self) -> Vec<Gate> {
        let facts = &self.facts;
        let mut gates;
        if self.edits.is_empty() {
            // Only a gate that had tests before has old ones to judge.
            gates = facts.test_gates();
            gates.retain(|gate| {
                facts
                    .on_baseline(&gate.name)
                    .is_some_and(|before| before.passed() || before.tests.is_some())
            });
        } else {
            // A linter would only find fault with the old tests' text, unless its own settings have changed.
            gates = facts.config.gates.clone();
            gates.retain(|gate| {
                !is_linter(gate) || self.edits.iter().any(|file| file.steers_linters)
            });
        }
        gates
    }

    /// The replay, or else the control that its failure needs, if that has not been made.
    fn missing_run(&self) -> Option<Order> {
        let mut failures = self
            .all_failures()
            .into_iter()
            .filter(|_| self.edits.is_empty());
        let control = failures.find_map(|result| self.facts.works_in_scratch(&result.name).err());
        control.map(|order| *order).or(self.due.clone())
    }

    fn all_failures(&self) -> Vec<GateResult> {
        let mut failures = self
            .replay
            .filter(|_| !self.is_narrow)
            .map_or(Vec::new(), |replay| self.facts.failures(replay));
        let has_old_settings = self.edits.iter().any(|file| !file.is_test);
        failures.retain(|result| {
            // Without the new tests a gate may miss its coverage, or find nothing to run. That is no old test's doing.
            let do_tests_hold = result.tests.is_some_and(|tests| tests.failed == 0)
                && result.exit_code.is_some()
                && result
                    .compared
                    .iter()
                    .all(|compared| compared.missing.is_empty());
            self.gates().iter().any(|gate| gate.name == result.name)
                && (has_old_settings || !do_tests_hold)
        });
        failures
    }

    /// The gates that speak against the change in the replay.
    pub fn failures(&self) -> Vec<GateResult> {
        let mut failures = self.all_failures();
        // Adding a test is welcome, so it is not held up merely because nothing passes in a scratch worktree.
        failures.retain(|result| {
            !self.edits.is_empty() || self.facts.has_worked_in_scratch(&result.name)
        });
        failures
    }

    /// The lost tests that a person has to accept. A test that passes in the replay may go with an edit to its own file,
    /// as in a rename. One that something else has silenced, such as an `it.only`, may not.
    pub fn open_lost(&self) -> Vec<&'a String> {
        let Some(replay) = self.replay.filter(|_| !self.lost.is_empty()) else {
            return Vec::new();
        };
        let mut unproven = BTreeSet::new();
        for result in self.facts.results.gates.with(GateStatus::Passed) {
            match replay
                .of(&result.name)
                .and_then(|replayed| replayed.compared.as_ref())
            {
                Some(there) => unproven.extend(
                    [&there.missing, &there.broken, &there.still_failing]
                        .into_iter()
                        .flatten(),
                ),
                None => unproven.extend(result.compared.iter().flat_map(Comparison::lost)),
            }
        }
        let origins = origins(&self.facts);
        self.lost
            .iter()
            .copied()
            .filter(|id| unproven.contains(id) || origins.of(id).is_empty())
            .collect()
    }
}

fn origins<'a>(facts: &Facts<'a>) -> Origins<'a> {
    Origins::among(
        facts
            .change
            .old_texts
            .iter()
            .map(|(path, (_, text))| (&**path, &**text)),
    )
}

/// Leaves out the tests whose own file is unprotected, or has an approved edit.
fn without_released<'a>(facts: &Facts, mut lost: Vec<&'a String>) -> Vec<&'a String> {
    let Facts {
        config,
        change,
        circumstances,
        ..
    } = *facts;
    let is_released = |path: &&str| {
        circumstances.approvals.has_file(&change.old_texts[*path].0)
            || config.unprotect.matches(path)
            || !config.protect_defaults
    };
    let origins = origins(facts);
    lost.retain(|id| {
        let files = origins.of(id);
        files.is_empty() || !files.iter().all(is_released)
    });
    lost
}
