//! While agents are at work, a slow suite need not run whole on each version of the change. A *first look* runs the tests
//! that have failed before, the new and edited ones, and those that the baseline's map chooses. The others are taken to
//! end as they did on the base, and the other checks go on as if they had.
//!
//! That may delay a finding, and never gives a pass: the whole suite runs before the change is delivered. It does so on a
//! fresh checkout, so that a landing on the same base has nothing left to run.
//!
//! Tests may need each other. So a failure in a first look is believed only if it names tests, and those that are old
//! pass by themselves on the base.

use std::collections::BTreeSet;

use crate::config::{BaselinePolicy, Focus, Gate};
use crate::lab::{Experiment, GateResult, Order};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::selection::Selection;
use crate::proof::verdict::{Effect, Kind, Section};

/// Takes the place of the check of the gates while a first look is due, or has shown too little.
pub fn check(facts: &Facts) -> Option<Section> {
    let mut section = Section::default();
    section.ask(missing_run(facts)?, Depth::Gates, false);
    section.say(
        Kind::Gate,
        Effect::Fails,
        "the gates have no result for this code",
    );
    Some(section)
}

/// A change whose first look has passed is not delivered without the whole suite.
pub fn check_whole(facts: &Facts) -> Section {
    let mut section = Section::default();
    if let Some(order) = whole_run(facts).filter(|_| facts.is_accepted()) {
        section.ask(order, Depth::Delivery, false);
    }
    section
}

/// The run of all tests, if the gates have had only a first look. What fails is run where the agent can see it fail.
pub fn whole_run(facts: &Facts) -> Option<Order> {
    let gates = &facts.results.gates;
    gates
        .is_first_look()
        .then(|| match gates.passed() && facts.results.fresh().is_none() {
            true => facts.fresh_run("all tests have yet to run on this code".to_owned()),
            false => Order::in_checkout(facts.config),
        })
}

/// The first look, or a run that has to come before it or after it, before anything can be said of the gates.
pub fn missing_run(facts: &Facts) -> Option<Order> {
    if !facts.results.gates.is_complete() {
        return first_look(facts);
    }
    let mut looks = facts
        .results
        .gates
        .0
        .iter()
        .filter(|result| result.chosen.is_some());
    looks.find_map(|result| match is_believed(facts, result) {
        Ok(is_believed) => (!is_believed).then(|| Order::in_checkout(facts.config)),
        Err(order) => Some(*order),
    })
}

fn first_look(facts: &Facts) -> Option<Order> {
    let Facts { config, change, .. } = *facts;
    let failed_before = facts.circumstances.failed_before.as_ref()?;
    if config.baseline == BaselinePolicy::Off || config.gates.iter().any(|gate| !gate.cache) {
        return None;
    }
    let mut by_map = chosen_by_map(facts);
    let narrow = |gate: &Gate| {
        let on_base = facts
            .on_baseline(&gate.name)
            .filter(|result| result.is_slow() && facts.can_focus(gate))?;
        let mut tests = failed_before.clone();
        if let Some(chosen) = by_map.remove(&gate.name) {
            // With those that fail on the base, the gate ends as it would whole.
            tests.extend(
                chosen
                    .into_iter()
                    .chain(on_base.picks.edited.clone())
                    .chain(on_base.failed_tests.clone()),
            );
        }
        let is_few = (1..=on_base.tests?.passed / 2).contains(&tests.len());
        is_few.then(|| Focus {
            tests: tests.into_iter().collect(),
            edited: Some(change.impact.tests.clone()),
            ..Focus::default()
        })
    };
    let focuses = Vec::from_iter(config.gates.iter().map(narrow));
    let with_focus = |(gate, focus): (&Gate, Option<Focus>)| Gate {
        focus,
        ..gate.clone()
    };
    let gates = config.gates.iter().zip(focuses).map(with_focus).collect();
    Some(Order::on(&change.point, Experiment::FirstLook, gates)).filter(Order::is_narrow)
}

/// What the map chooses, if no other test can have changed either.
fn chosen_by_map(facts: &Facts) -> Selection {
    match facts.change.impact.has_all_tests {
        true => facts.chosen_by_map(),
        false => Selection::new(),
    }
}

/// Whether the work can go on from `result`, which is of a first look.
fn is_believed(facts: &Facts, result: &GateResult) -> Step<bool> {
    let (Some(tests), Some(compared)) = (result.tests, &result.compared) else {
        return Ok(false);
    };
    if facts.is_good(result) {
        // Without a map, it has only run what failed before.
        return Ok(chosen_by_map(facts).contains_key(&result.name));
    } else if tests.failed == 0 || compared.broken.is_empty() {
        return Ok(false);
    }
    let old = Selection::from([(
        result.name.clone(),
        BTreeSet::from_iter(compared.regressed.clone()),
    )]);
    let gates = facts.narrowed(&old, false);
    if gates.is_empty() {
        return Ok(true);
    }
    let on_base = Order {
        tree: facts.change.point.tree.clone(),
        ..facts.order(Experiment::Alone, &gates)
    };
    Ok(facts.have_passed_alone(&gates, facts.report(on_base)?))
}
