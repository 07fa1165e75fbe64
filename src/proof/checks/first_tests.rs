//! Tests first: are the tests that one agent wrote only tests, do they fail, and has the next agent left them alone?

use std::collections::BTreeSet;

use super::gates::machine_fault;
use super::old_code::is_telling;
use crate::change::SeparateTests;
use crate::lab::{CaseStatus, Experiment, Replayed, Report};
use crate::proof::claims::{Claim, readings};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::verdict::{Effect, Kind, Section};
use crate::text;

/// While the tests are being written, this is the only check.
pub fn check_proposed(facts: &Facts) -> Section {
    let mut section = Section::default();
    match objection(facts, &mut section) {
        Ok(Some(message)) => drop(section.say(Kind::FirstTests, Effect::Fails, message)),
        Ok(None) => {}
        Err(order) => section.ask(*order, Depth::Review, false),
    }
    section
}

/// What is wrong with the tests that are being written. A fault of the machine goes straight into `section`.
fn objection(facts: &Facts, section: &mut Section) -> Step<Option<String>> {
    let circumstances = facts.circumstances;
    let SeparateTests::Due {
        tests,
        code,
        is_first,
    } = &circumstances.first_tests
    else {
        return Ok(None);
    };
    if !code.is_empty() {
        return Ok(Some(format!(
            "only tests may be written now, and these are code: {}",
            text::list(code, 8)
        )));
    }
    let (mut kept, mut claimed, mut needs_failure) = (Vec::new(), Vec::new(), false);
    for criterion in &circumstances.criteria {
        match circumstances.claims.ties.get(&criterion.key) {
            Some(Claim::Manual(_)) => {}
            Some(Claim::Covers {
                tests, may_be_kept, ..
            }) if *may_be_kept || criterion.is_unchanged => kept.extend(tests),
            Some(Claim::Covers { tests, .. }) => {
                claimed.extend(tests);
                needs_failure = true;
            }
            _ => needs_failure = true,
        }
    }
    let gates = facts.thorough_test_gates();
    if tests.is_empty() || gates.is_empty() {
        return Ok((tests.is_empty() && needs_failure).then(|| "no test was written".to_owned()));
    }
    let report = facts.report(facts.order(Experiment::FirstTests, &gates))?;
    section.findings.extend(machine_fault(report));
    let comparisons = report.0.iter().flat_map(|result| &result.compared);
    let mut passing: BTreeSet<&String> = comparisons.flat_map(|compared| &compared.added).collect();
    passing.extend(passing_among(report, &claimed));
    let wrong = &passing - &passing_among(report, &kept);
    let fails_anew =
        |result| is_telling(result) && !(facts.is_inherited(result) && result.tests.is_some());
    // In a later generation, the tests of the earlier ones are new to the branch point too.
    Ok(if *is_first && !wrong.is_empty() {
        Some(format!(
            "these tests pass on the old code, so they show nothing: {}",
            text::list(wrong, 8)
        ))
    } else {
        (needs_failure && !report.0.iter().any(fails_anew))
            .then(|| "no gate runs a new test that fails on the old code".to_owned())
    })
}

/// The ids of the tests that the `written` names mean, and that pass in `report`.
fn passing_among<'r>(report: &'r Report, written: &[&String]) -> BTreeSet<&'r String> {
    let names = Vec::from_iter(written.iter().flat_map(|name| readings(name).concat()));
    let named = report.0.iter().flat_map(|result| &result.named.tests);
    let passing = named.filter(|(name, cases)| {
        names.contains(&name.as_str())
            && cases
                .iter()
                .all(|(_, status)| *status == CaseStatus::Passed)
    });
    passing
        .flat_map(|(_, cases)| cases)
        .map(|(id, _)| id)
        .collect()
}

/// Once they are accepted, a pass may not rest on an edit to them, or to a setting that steers them.
/// That goes for the tests of the challenge too.
pub fn check_unaltered(facts: &Facts, tests: &SeparateTests) -> Section {
    let mut section = Section::default();
    let SeparateTests::Accepted {
        tree,
        files,
        altered,
    } = tests
    else {
        return section;
    };
    let altered = Vec::from_iter(
        altered
            .iter()
            .filter(|file| !facts.circumstances.approvals.has_file(file)),
    );
    if altered.is_empty() || !facts.is_accepted() {
        return section;
    }
    let paths = altered.iter().map(|file| file.path.clone()).collect();
    let replay = Experiment::Replay {
        of: Replayed::FirstTests,
        from: tree.clone(),
        paths,
    };
    let report = match facts.report(facts.order(replay, &facts.test_gates())) {
        Ok(report) => report,
        Err(order) => {
            section.ask(*order, Depth::Acceptance, false);
            return section;
        }
    };
    section.findings.extend(machine_fault(report));
    // A first test may go with an edit to its own file, as in a rename. Nothing else may silence it.
    let mut silenced = Vec::new();
    if !altered.iter().any(|file| files.contains(&file.path)) {
        let running = facts.new_tests();
        for result in &report.0 {
            let written = result.compared.iter().flat_map(|compared| &compared.added);
            silenced.extend(written.filter(|id| {
                running
                    .get(&result.name)
                    .is_none_or(|ids| !ids.contains(*id))
            }));
        }
    }
    let failures = facts.failures(report);
    let message = if !failures.is_empty() {
        format!(
            "with the tests as they were first written, {}",
            report.failure()
        )
    } else if !silenced.is_empty() {
        format!(
            "these tests of another agent no longer run: {}",
            text::list(silenced, 5)
        )
    } else {
        return section;
    };
    section.hold_for(altered.into_iter(), message, failures);
    section
}
