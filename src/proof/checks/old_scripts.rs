//! Does the pass rest on an edit to a script that a gate's own script runs?
//!
//! The replay of the old tests keeps such a script as it is now, since it may be the code under test. Here it goes back too.

use super::gates::machine_fault;
use super::old_tests::{OldTests, REPLAY, put_back};
use crate::gate::GateResult;
use crate::gate::protect::IndirectScript;
use crate::proof::evidence::Evidence;
use crate::proof::experiment::Experiment;
use crate::proof::verdict::{Depth, Verdict};
use crate::text;

const OLD_SCRIPTS: &str = "OldScripts";

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let Evidence {
        config,
        change,
        results,
        approvals,
    } = *evidence;
    // Where single tests are known, a script cannot leave one out or hide its failure unnoticed.
    let is_blind = results.gates.0.iter().all(|result| result.tests.is_none());
    let is_open = |script: &&IndirectScript| {
        (script.is_tooling || is_blind) && !approvals.has_file(&script.change)
    };
    let scripts = Vec::from_iter(change.scripts.iter().filter(is_open));
    let old_tests = OldTests::of(evidence);
    if scripts.is_empty() || !verdict.is_accepted || !old_tests.failures().is_empty() {
        return;
    }
    let paths = Vec::from_iter(scripts.iter().map(|script| script.change.path.clone()));
    let Some(report) = evidence.report(OLD_SCRIPTS) else {
        let purpose = format!("replaying the gates with the old {}", text::list(&paths, 3));
        // An approved test may need the new script, so all the tests go back.
        let tests = change
            .touched
            .iter()
            .map(|file| &file.change)
            .chain(&change.new_tests);
        let restored = tests.map(|file| file.path.clone()).chain(paths).collect();
        let experiment = Experiment {
            overlay: Some(put_back),
            label: "with the old scripts".to_owned(),
            ..evidence.variant(
                OLD_SCRIPTS,
                &purpose,
                &Vec::from_iter(&config.gates),
                restored,
            )
        };
        return verdict.ask(experiment, Depth::Acceptance, false);
    };
    verdict.findings.extend(machine_fault(report));
    // If the base fails too, the edit may be the very fix. With no single tests to show that, tooling is not believed.
    let is_tooling = scripts.iter().any(|script| script.is_tooling);
    let is_fix = |result: &&GateResult| {
        let has_tests = results
            .gates
            .of(&result.name)
            .is_some_and(|own| own.tests.is_some());
        let tells_nothing =
            evidence.is_inherited(result) || !evidence.works_in_scratch(&result.name);
        (has_tests || !is_tooling) && tells_nothing
    };
    let mut failures = evidence.failures(report);
    failures.retain(|result| !is_fix(result));
    if !failures.is_empty() {
        let message = format!(
            "without the edits to {}, {}",
            text::list(&paths, 3),
            report.failure()
        );
        let files = scripts.iter().map(|script| &script.change);
        verdict.hold_for(files, message, REPLAY, &failures);
    }
}
