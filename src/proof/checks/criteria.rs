//! Is each criterion shown by a test that passes with the change, and does not pass without it?
//!
//! Which test belongs to which criterion is an agent's claim. All else about that test is tried here: that it exists,
//! that it passes, and how it ends on the old code.

use std::collections::BTreeSet;

use super::level::{Proof, shown_since};
use super::old_code::{self, Scope, is_telling};
use crate::config::{BaselinePolicy, Demand, ProofLevel};
use crate::git::TreeId;
use crate::lab::{CaseStatus, GateResult, test_of};
use crate::project::criteria::{Criterion, Kind};
use crate::proof::claims::{Claim, readings};
use crate::proof::evidence::{CriterionRow, CriterionState as State};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::verdict::{self, Effect, Section};
use crate::text;

/// One test that a claim names.
struct Tie<'a> {
    /// As the claim has it.
    name: &'a str,
    /// Its id, without parameters.
    test: &'a str,
    gate: &'a str,
}

/// How a test ends without the change, from what shows the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Before {
    Unknown,
    Passes,
    DoesNotLoad,
    Fails,
}

/// A row for each criterion, and what there is to say of them.
pub fn check(facts: &Facts, proof: &Proof) -> (Vec<CriterionRow>, Section) {
    let (demand, criteria, claims) = (
        facts.config.criteria,
        &facts.circumstances.criteria,
        &facts.circumstances.claims,
    );
    let (mut rows, mut section) = (Vec::new(), Section::default());
    if demand == Demand::Off {
        return (rows, section);
    }
    for (criterion, row) in criteria.iter().zip(CriterionRow::untried(criteria)) {
        rows.push(
            judge_one(facts, proof, criterion, row.clone()).unwrap_or_else(|order| {
                section.ask(*order, Depth::Review, demand != Demand::Require);
                row.because("it has not been tried yet")
            }),
        );
    }
    if !claims.unknown.is_empty() {
        let message = format!(
            "a claim names criterion {}, and the last is {}",
            text::list(&claims.unknown, 5),
            criteria.len()
        );
        section.say(verdict::Kind::Criterion, Effect::Warns, message);
    }
    let fails = |row: &&CriterionRow| {
        matches!(claims.ties.get(&row.key), Some(Claim::Unmet(_)))
            || (demand == Demand::Require && !row.settled && row.state != State::Manual)
    };
    let mut lines: Vec<String> = rows
        .iter()
        .filter(fails)
        .map(CriterionRow::shortfall)
        .collect();
    if let more @ 1.. = lines.len().saturating_sub(3) {
        lines.splice(3.., [format!("and {more} more")]);
    }
    if !lines.is_empty() && facts.is_accepted() && !facts.change.is_empty() {
        section.say(verdict::Kind::Criterion, Effect::Fails, lines.join("; "));
    }
    (rows, section)
}

fn judge_one(
    facts: &Facts,
    proof: &Proof,
    criterion: &Criterion,
    row: CriterionRow,
) -> Step<CriterionRow> {
    let claims = &facts.circumstances.claims;
    let claim = claims.ties.get(&criterion.key);
    let since = claims
        .since
        .get(&criterion.key)
        .filter(|tree| **tree != facts.change.point.tree);
    let is_shown_as_a_whole =
        criterion.kind == Kind::Whole && proof.level == ProofLevel::Demonstrated;
    match claim {
        Some(Claim::Unmet(why)) => {
            return Ok(row.because(format!("the reviewing agent says: {why}")));
        }
        Some(Claim::Manual(why)) if !is_shown_as_a_whole => {
            let settled = claims.settled.contains(&criterion.key);
            return Ok(CriterionRow {
                state: State::Manual,
                settled,
                ..row.because(why)
            });
        }
        _ => {}
    }
    if !facts.is_accepted()
        || facts.change.is_empty()
        || facts.config.baseline == BaselinePolicy::Off
    {
        return Ok(row.because(&proof.why));
    }
    if let Some(baseline) = facts
        .missing_baseline()
        .filter(|_| claim.is_some() || criterion.kind != Kind::Listed)
    {
        return Err(baseline.into());
    }
    let has_results = facts
        .results
        .gates
        .0
        .iter()
        .any(|result| result.tests.is_some());
    match (criterion.kind, claim) {
        _ if is_shown_as_a_whole => Ok(shown(row, proof.clone())),
        (Kind::Whole, _) => Ok(row.because(&proof.why)),
        (Kind::FollowUp, _) if !claims.since.contains_key(&criterion.key) => {
            Ok(row.because("the code from before it is not known"))
        }
        (_, Some(Claim::Covers { tests, may_be_kept })) if has_results => tied(
            facts,
            row,
            tests,
            since,
            *may_be_kept || criterion.is_unchanged,
        ),
        (Kind::FollowUp, _) => follow_up(facts, criterion, row, since),
        _ if has_results => Ok(row.because("no claim names a test for it")),
        _ => Ok(row.because("the gates give no per-test results")),
    }
}

/// `row`, met by the tests of `proof`.
fn shown(row: CriterionRow, proof: Proof) -> CriterionRow {
    CriterionRow {
        state: State::Met,
        settled: true,
        only_loaded: proof.is_weak,
        tests: proof
            .fixed
            .into_iter()
            .chain(proof.only_loaded)
            .take(20)
            .collect(),
        ..row.because(proof.why)
    }
}

/// With no claim, a follow-up to finished work is met by a test that failed before it, and no longer did before the next one.
fn follow_up(
    facts: &Facts,
    criterion: &Criterion,
    row: CriterionRow,
    since: Option<&TreeId>,
) -> Step<CriterionRow> {
    let (circumstances, tree) = (facts.circumstances, &facts.change.tree);
    if since == Some(tree) {
        return Ok(row.because("nothing has changed since it was asked for"));
    }
    // A test that fails there may then be one of the earlier work.
    if circumstances.claims.early.contains(&criterion.key) {
        return Ok(row.because("no claim names a test for it"));
    }
    let row = row.because("no test fails on the code from before it");
    let Some(mut proof) = shown_since(facts, since)? else {
        return Ok(row);
    };
    let next = circumstances
        .criteria
        .iter()
        .skip_while(|other| other.key != criterion.key)
        .nth(1);
    if let Some(before_next) = next.and_then(|next| circumstances.claims.since.get(&next.key))
        && before_next != tree
        && let Some(later) = shown_since(facts, Some(before_next))?
    {
        proof.fixed.retain(|id| !later.fixed.contains(id));
        proof
            .only_loaded
            .retain(|id| !later.only_loaded.contains(id));
        if proof.fixed.is_empty() && proof.only_loaded.is_empty() {
            return Ok(row);
        }
    }
    Ok(shown(row, proof))
}

/// `row`, by the best of the tests whose names are `written` in its claim.
fn tied(
    facts: &Facts,
    mut row: CriterionRow,
    written: &[String],
    since: Option<&TreeId>,
    may_be_kept: bool,
) -> Step<CriterionRow> {
    let mut ties = Vec::new();
    for written in written {
        let has_run = |name: &&str| {
            facts
                .results
                .gates
                .0
                .iter()
                .any(|result| result.named.tests.contains_key(*name))
        };
        let readings = readings(written);
        // If none fits, the shortest says best which name is wrong.
        let names = readings
            .iter()
            .find(|names| names.iter().all(has_run))
            .or(readings.last());
        for name in names.into_iter().flatten() {
            match resolve(facts, name) {
                Ok(tie) => ties.push(tie),
                Err(why) => return Ok(row.because(why)),
            }
        }
    }
    row.tests = ties.iter().map(|tie| tie.test.to_owned()).collect();
    let mut best = Before::Unknown;
    for tie in &ties {
        if best != Before::Fails {
            best = best.max(before(facts, tie, since)?);
        }
    }
    let (state, why) = match best {
        Before::Fails => (State::Met, "it fails without the change and passes with it"),
        Before::DoesNotLoad => (
            State::Met,
            "it passes with the change, and only failed to load without it",
        ),
        Before::Passes if may_be_kept => (State::Kept, "it passes with and without the change"),
        Before::Passes => (State::Kept, "its test passes without the change too"),
        Before::Unknown if ties.is_empty() => (State::Open, "the claim names no test"),
        Before::Unknown => (
            State::Open,
            "its test did not run on the old code, so nothing shows that it fails there",
        ),
    };
    let settled = state == State::Met || (state == State::Kept && may_be_kept);
    Ok(CriterionRow {
        state,
        settled,
        only_loaded: best == Before::DoesNotLoad,
        ..row.because(why)
    })
}

/// The one test that `name` means, if it passes with the change. If not, why.
fn resolve<'a>(facts: &Facts<'a>, name: &'a str) -> Result<Tie<'a>, String> {
    let mut cases = Vec::new();
    for result in &facts.results.gates.0 {
        for (id, status) in result.named.tests.get(name).into_iter().flatten() {
            let test = if id == name { id } else { test_of(id) };
            cases.push((
                Tie {
                    name,
                    test,
                    gate: &result.name,
                },
                *status,
            ));
        }
    }
    if cases.iter().any(|(tie, _)| tie.test == name) {
        cases.retain(|(tie, _)| tie.test == name);
    }
    let tests: BTreeSet<&str> = cases.iter().map(|(tie, _)| tie.test).collect();
    let has_failed = cases
        .iter()
        .any(|(_, status)| !matches!(status, CaseStatus::Passed | CaseStatus::Skipped));
    let shown = text::one_line(name, 200);
    match cases
        .into_iter()
        .find(|(_, status)| *status == CaseStatus::Passed)
    {
        _ if tests.is_empty() => {
            let nearest = facts
                .results
                .gates
                .0
                .iter()
                .flat_map(|result| result.named.nearest.get(name))
                .flatten();
            Err(match text::list(nearest, 3) {
                ids if ids.is_empty() => format!("no such test ran: {shown}"),
                ids => format!("no such test ran: {shown}; the nearest ids are {ids}"),
            })
        }
        _ if tests.len() > 1 => Err(format!(
            "{shown} is ambiguous: it may be {}",
            text::list(tests, 3)
        )),
        _ if has_failed => Err(format!("{shown} fails")),
        None => Err(format!("{shown} is skipped")),
        Some((tie, _)) if facts.steady(tie.gate).is_none() => Err(format!(
            "gate `{}` does not always pass on this code",
            tie.gate
        )),
        Some((tie, _)) => Ok(tie),
    }
}

/// How the test ends without the change. The cheapest run that can tell is asked first.
fn before(facts: &Facts, tie: &Tie, since: Option<&TreeId>) -> Step<Before> {
    let roles = &facts.change.roles;
    let on_baseline = facts
        .on_baseline(tie.gate)
        .and_then(|result| ending(result, tie));
    let is_edited = facts.touched().next().is_some() || roles.tests.len() > roles.new_tests.len();
    match (since, on_baseline) {
        (Some(tree), _) if *tree == facts.change.tree => return Ok(Before::Passes),
        (None, Some(ending)) if !is_edited => return Ok(ending),
        _ => {}
    }
    let is_new = on_baseline.is_none()
        || facts
            .new_tests()
            .values()
            .flatten()
            .any(|id| test_of(id) == tie.test);
    let scopes = if is_new {
        &[Scope::NewTests, Scope::All][..]
    } else {
        &[Scope::All]
    };
    for scope in scopes {
        let results = old_code::results(facts, *scope, since)?;
        let Some(result) = results.into_iter().find(|result| result.name == tie.gate) else {
            continue;
        };
        if let Some(ending) = ending(result, tie) {
            return Ok(ending);
        }
        // One file that does not load keeps some runners from running any.
        let not_loaded = &result.named.not_loaded;
        let has_none_run = result
            .tests
            .is_none_or(|tests| tests.passed == 0 && tests.failed == not_loaded.len());
        if is_new
            && is_telling(result)
            && (has_none_run || not_loaded.iter().any(|file| tie.test.starts_with(file)))
        {
            return Ok(Before::DoesNotLoad);
        }
    }
    Ok(on_baseline
        .filter(|ending| *ending == Before::Passes)
        .unwrap_or(Before::Unknown))
}

/// How the test ended in `result`, if it ran there.
fn ending(result: &GateResult, tie: &Tie) -> Option<Before> {
    let cases = result.named.tests.get(tie.name)?.iter();
    let own = cases.filter(|(id, _)| id == tie.test || test_of(id) == tie.test);
    let ending = |(_, status): &(String, CaseStatus)| match status {
        CaseStatus::Passed => Before::Passes,
        CaseStatus::Failed if is_telling(result) => Before::Fails,
        _ => Before::Unknown,
    };
    own.map(ending).max()
}
