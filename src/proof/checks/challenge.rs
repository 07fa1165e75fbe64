//! The challenge: are the tests that finish has just written fit to be kept, whether they pass or fail?
//!
//! Finish tries to break each criterion, and only a test that fails counts as a finding. Such a test sends the code back,
//! so it must not fail for any reason of its own. It has to load, to end in the same way twice, and to leave the other
//! tests and gates as they were. Nothing that is wrong with it is ever held against the code.

use std::collections::{BTreeMap, BTreeSet};

use super::criteria::resolve_all;
use super::gates::machine_fault;
use crate::change::SeparateTests;
use crate::lab::{CaseStatus, Experiment, GateResult, GateStatus, Order, test_of};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::selection::Selection;
use crate::proof::test_ids::Origins;
use crate::proof::verdict::{Ruling, Section};
use crate::text;

/// While those tests have yet to be kept or dropped, this is the only check.
pub fn check_proposed(facts: &Facts) -> (Ruling, Section) {
    let mut section = Section::default();
    let ruling = rule(facts, &mut section).unwrap_or_else(|order| {
        section.ask(*order, Depth::Review, false);
        Ruling::default()
    });
    (ruling, section)
}

/// A fault of the machine goes straight into `section`.
fn rule(facts: &Facts, section: &mut Section) -> Step<Ruling> {
    let (circumstances, gates) = (facts.circumstances, &facts.results.gates);
    let mut ruling = Ruling::default();
    let SeparateTests::Due { tests: files, .. } = &circumstances.challenge else {
        return Ok(ruling);
    };
    let proposed = &circumstances.claims.proposed;
    ruling.kept.agreed.clone_from(&proposed.agreed);
    if files.is_empty() && proposed.tries.is_empty() {
        return Ok(with_objections(facts, ruling));
    }
    if let Some(order) = super::first_look::missing_run(facts) {
        return Err(order.into());
    } else if !gates.is_complete() {
        return Err(Order::in_checkout(facts.config).into());
    }
    section
        .findings
        .extend(machine_fault(gates).filter(|_| gates.setup_failure().is_none()));
    let mut own = Selection::new();
    for (key, written) in &proposed.tries {
        for name in written {
            match resolve_all(facts, std::slice::from_ref(name), true) {
                Ok(ties)
                    if ties
                        .iter()
                        .all(|tie| !is_old(facts, tie.gate, tie.name, tie.test)) =>
                {
                    for tie in ties {
                        ruling
                            .kept
                            .tries
                            .entry(key.clone())
                            .or_default()
                            .push(tie.test.to_owned());
                        own.entry(tie.gate.to_owned())
                            .or_default()
                            .extend(tie.cases(facts).map(|(id, _)| id.clone()));
                    }
                }
                Ok(_) => ruling.faults.push(format!(
                    "{} was there before, so it is no test of your own",
                    text::one_line(name, 200)
                )),
                Err(why) => ruling.faults.push(why),
            }
        }
    }
    let (mut spoilt, mut is_unexplained) = (Vec::new(), false);
    for result in gates
        .0
        .iter()
        .filter(|result| result.status != GateStatus::Skipped && !facts.is_good(result))
    {
        let is_own = |id: &&String| {
            own.get(&result.name).is_some_and(|own| {
                own.iter()
                    .any(|own| own == *id || id.starts_with(&format!("{own}/")))
            })
        };
        let known = result
            .compared
            .iter()
            .flat_map(|compared| &compared.still_failing);
        let known = BTreeSet::from_iter(known);
        let (failing, strays): (Vec<&String>, Vec<&String>) = result
            .failed_tests
            .iter()
            .filter(|id| !known.contains(id))
            .partition(is_own);
        ruling.failing.extend(failing.iter().copied().cloned());
        let not_loaded = &result.named.not_loaded;
        let fault = if !not_loaded.is_empty() {
            format!("{} does not load", text::list(not_loaded, 5))
        } else if !strays.is_empty() {
            format!(
                "{} fails, and is no new test that a `TRIES` line names",
                text::list(&strays, 5)
            )
        } else if failing.is_empty() || result.exit_code.is_none() {
            result.failure()
        } else {
            continue;
        };
        ruling.faults.push(fault);
        is_unexplained |= not_loaded.is_empty() && strays.is_empty();
        spoilt.extend(not_loaded.iter().chain(strays).cloned());
    }
    if spoilt.is_empty() && !is_unexplained {
        spoilt = flaky(facts, &own)?;
        ruling.faults.extend(
            (!spoilt.is_empty())
                .then(|| format!("{} has both failed and passed", text::list(&spoilt, 5))),
        );
    }
    if !spoilt.is_empty() || is_unexplained {
        ruling.spoilt = Some(
            files_of(facts, files, &spoilt)
                .filter(|_| !is_unexplained)
                .unwrap_or_default(),
        );
    }
    Ok(with_objections(facts, ruling))
}

/// A criterion that finish calls unmet with no test that fails is not confirmed, and a person is shown why.
fn with_objections(facts: &Facts, mut ruling: Ruling) -> Ruling {
    for (key, why) in &facts.circumstances.claims.proposed.objections {
        let mut tests = ruling.kept.tries.get(key).into_iter().flatten();
        if !tests.any(|test| ruling.failing.iter().any(|id| test_of(id) == test)) {
            ruling.kept.tries.remove(key);
            ruling.kept.doubts.insert(
                key.clone(),
                format!("finish calls it unmet, and has no test that fails: {why}"),
            );
            ruling.kept.objections.insert(key.clone(), why.clone());
        }
    }
    ruling
}

/// Whether the test with the id `test`, which `name` means, was there before finish began.
fn is_old(facts: &Facts, gate: &str, name: &str, test: &str) -> bool {
    let on_baseline = facts
        .on_baseline(gate)
        .and_then(|result| result.named.tests.get(name));
    facts
        .circumstances
        .claims
        .earlier_tests
        .contains(test_of(test))
        || on_baseline
            .into_iter()
            .flatten()
            .any(|(id, _)| test_of(id) == test_of(test))
}

/// Those of the `own` tests that end in another way when they run a second time.
fn flaky(facts: &Facts, own: &Selection) -> Step<Vec<String>> {
    let mut gates = facts.thorough_test_gates();
    gates.retain(|gate| own.contains_key(&gate.name) && facts.has_worked_in_scratch(&gate.name));
    if gates.is_empty() {
        return Ok(Vec::new());
    }
    let again = facts.report(facts.order(
        Experiment::Challenge,
        &facts.narrowed_where_possible(gates, own),
    ))?;
    let endings = |result: &GateResult| {
        let cases = result.named.tests.values().flatten();
        BTreeMap::from_iter(cases.map(|(id, status)| (id.clone(), *status == CaseStatus::Passed)))
    };
    let mut flaky = Vec::new();
    for (gate, ids) in own {
        let (Some(first), Some(second)) = (
            facts.on_change(gate),
            again
                .of(gate)
                .filter(|result| result.status != GateStatus::Error),
        ) else {
            continue;
        };
        let wavers = |id: &String| {
            [first, second]
                .iter()
                .any(|result| result.flaky && result.failed_tests.contains(id))
        };
        let (before, after) = (endings(first), endings(second));
        flaky.extend(
            ids.iter()
                .filter(|id| before.get(*id) != after.get(*id) || wavers(id))
                .cloned(),
        );
    }
    Ok(flaky)
}

/// Those of finish's `files` that hold the tests with these `ids`, if that is known of each.
fn files_of(facts: &Facts, files: &[String], ids: &[String]) -> Option<Vec<String>> {
    let text = |path: &String| {
        facts
            .change
            .new_suites
            .iter()
            .find(|(local, _)| path.ends_with(*local))
            .map_or("", |(_, text)| &**text)
    };
    let origins = Origins::among(files.iter().map(|path| (&**path, text(path))));
    let mut found = BTreeSet::new();
    for id in ids {
        let named = files
            .iter()
            .filter(|path| std::path::Path::new(path).ends_with(id))
            .map(String::as_str);
        let own = Vec::from_iter(origins.of(id).into_iter().chain(named));
        if own.is_empty() {
            return None;
        }
        found.extend(own.into_iter().map(str::to_owned));
    }
    Some(found.into_iter().collect())
}
