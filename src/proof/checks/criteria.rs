//! Is each criterion shown by a test that passes with the change, and does not pass without it?
//!
//! Which test belongs to which criterion is an agent's claim. All else about that test is tried here.

use std::collections::BTreeSet;

use super::level::{shown_since, steady};
use super::old_code::{self, Scope, is_telling};
use crate::config::{BaselinePolicy, Demand, ProofLevel};
use crate::gate::named::test_of;
use crate::gate::{CaseStatus, GateResult};
use crate::git::TreeId;
use crate::project::criteria::{Criterion, Kind};
use crate::proof::claims::{Claim, parts_of};
use crate::proof::evidence::{Evidence, Step};
use crate::proof::standing::{CriterionState as State, Standing};
use crate::proof::verdict::{Depth, Effect, Finding, Proof, Verdict};
use crate::text;

/// One test that a claim names.
struct Tie<'a> {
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

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let Evidence { config, change, .. } = *evidence;
    if config.criteria == Demand::Off {
        return;
    }
    for (index, criterion) in change.criteria.iter().enumerate() {
        let row = Standing::open(index + 1, criterion);
        let row =
            judge_one(evidence, verdict, criterion, row.clone()).unwrap_or_else(|experiment| {
                verdict.ask(
                    *experiment,
                    Depth::Review,
                    config.criteria != Demand::Require,
                );
                row.because("it has not been tried yet")
            });
        verdict.criteria.push(row);
    }
    if !change.claims.unknown.is_empty() {
        let (numbers, count) = (text::list(&change.claims.unknown, 5), change.criteria.len());
        let message = format!("a claim names criterion {numbers}, and the last is {count}");
        verdict.find(Finding::new(Effect::Warns, message));
    }
    let is_unmet =
        |row: &Standing| matches!(change.claims.ties.get(&row.key), Some(Claim::Unmet(_)));
    let is_required = |row: &Standing| {
        config.criteria == Demand::Require && !row.settled && row.state != State::Manual
    };
    let failing = verdict
        .criteria
        .iter()
        .filter(|row| is_unmet(row) || is_required(row));
    let lines: Vec<String> = failing.map(Standing::shortfall).collect();
    if !lines.is_empty() && verdict.is_accepted && !change.is_empty() {
        let more = (lines.len() > 3).then(|| format!("and {} more", lines.len() - 3));
        let lines: Vec<String> = lines.into_iter().take(3).chain(more).collect();
        verdict.find(Finding::new(Effect::Fails, lines.join("; ")));
    }
}

fn judge_one(
    evidence: &Evidence,
    verdict: &Verdict,
    criterion: &Criterion,
    row: Standing,
) -> Step<Standing> {
    let claims = &evidence.change.claims;
    let claim = claims.ties.get(&criterion.key);
    let since = claims
        .since
        .get(&criterion.key)
        .filter(|tree| **tree != evidence.change.point.tree);
    match claim {
        Some(Claim::Unmet(why)) => {
            return Ok(row.because(format!("the reviewing agent says: {why}")));
        }
        Some(Claim::Manual(why))
            if criterion.kind != Kind::Whole || verdict.proof.level != ProofLevel::Demonstrated =>
        {
            let settled = claims.settled.contains(&criterion.key);
            return Ok(Standing {
                state: State::Manual,
                settled,
                ..row.because(why)
            });
        }
        _ => {}
    }
    if !verdict.is_accepted
        || evidence.change.is_empty()
        || evidence.config.baseline == BaselinePolicy::Off
    {
        return Ok(row.because(&verdict.proof.why));
    }
    let has_results = evidence.results.gates.0.iter().any(|it| it.tests.is_some());
    if let Some(baseline) = evidence
        .missing_baseline()
        .filter(|_| claim.is_some() || criterion.kind != Kind::Listed)
    {
        return Err(baseline.into());
    }
    match (criterion.kind, claim) {
        (Kind::Whole, _) if verdict.proof.level == ProofLevel::Demonstrated => {
            Ok(shown(row, verdict.proof.clone()))
        }
        (Kind::Whole, _) => Ok(row.because(&verdict.proof.why)),
        (Kind::FollowUp, _) if !claims.since.contains_key(&criterion.key) => {
            Ok(row.because("the code from before it is not known"))
        }
        (_, Some(Claim::Covers { tests, may_be_kept })) if has_results => tied(
            evidence,
            row,
            tests,
            since,
            *may_be_kept || criterion.is_unchanged(),
        ),
        (Kind::FollowUp, _) => follow_up(evidence, criterion, row, since),
        _ if has_results => Ok(row.because("no claim names a test for it")),
        _ => Ok(row.because("the gates give no per-test results")),
    }
}

fn shown(row: Standing, proof: Proof) -> Standing {
    let tests = proof
        .fixed
        .into_iter()
        .chain(proof.only_loaded)
        .take(20)
        .collect();
    Standing {
        state: State::Met,
        settled: true,
        only_loaded: proof.is_weak,
        tests,
        ..row.because(proof.why)
    }
}

/// With no claim, a follow-up is met by a test that failed before it, and no longer did before the next one.
fn follow_up(
    evidence: &Evidence,
    criterion: &Criterion,
    row: Standing,
    since: Option<&TreeId>,
) -> Step<Standing> {
    let change = evidence.change;
    let row = row.because("no test fails on the code from before it");
    let next = change
        .criteria
        .iter()
        .skip_while(|it| it.key != criterion.key)
        .nth(1);
    let next = next.and_then(|it| change.claims.since.get(&it.key));
    if since == Some(&change.tree) {
        return Ok(row.because("nothing has changed since it was asked for"));
    }
    let Some(mut proof) = shown_since(evidence, since)? else {
        return Ok(row);
    };
    if let Some(next) = next.filter(|next| **next != change.tree)
        && let Some(later) = shown_since(evidence, Some(next))?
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

fn tied(
    evidence: &Evidence,
    mut row: Standing,
    written: &[String],
    since: Option<&TreeId>,
    may_be_kept: bool,
) -> Step<Standing> {
    let mut ties = Vec::new();
    for written in written {
        let is_one = evidence
            .results
            .gates
            .0
            .iter()
            .any(|it| it.named.tests.contains_key(written));
        for name in if is_one {
            vec![&**written]
        } else {
            parts_of(written).collect()
        } {
            match resolve(evidence, name) {
                Ok(tie) => ties.push(tie),
                Err(why) => return Ok(row.because(why)),
            }
        }
    }
    row.tests = ties.iter().map(|tie| tie.test.to_owned()).collect();
    let mut best = Before::Unknown;
    for tie in &ties {
        if best != Before::Fails {
            best = best.max(before(evidence, tie, since)?);
        }
    }
    let (state, settled, why) = match best {
        Before::Fails => (
            State::Met,
            true,
            "it fails without the change and passes with it",
        ),
        Before::DoesNotLoad => (
            State::Met,
            true,
            "it passes with the change, and only failed to load without it",
        ),
        Before::Passes if may_be_kept => {
            (State::Kept, true, "it passes with and without the change")
        }
        Before::Passes => (State::Kept, false, "its test passes without the change too"),
        Before::Unknown if ties.is_empty() => (State::Open, false, "the claim names no test"),
        Before::Unknown => (
            State::Open,
            false,
            "its test did not run on the old code, so nothing shows that it fails there",
        ),
    };
    Ok(Standing {
        state,
        settled,
        only_loaded: best == Before::DoesNotLoad,
        ..row.because(why)
    })
}

/// The one test that `name` means, if it passes with the change. If not, why.
fn resolve<'a>(evidence: &Evidence<'a>, name: &'a str) -> Result<Tie<'a>, String> {
    let mut cases = Vec::new();
    for result in &evidence.results.gates.0 {
        let named = result.named.tests.get(name).into_iter().flatten();
        cases.extend(named.map(|(id, status)| {
            (
                &*result.name,
                if id == name { id } else { test_of(id) },
                *status,
            )
        }));
    }
    if cases.iter().any(|case| case.1 == name) {
        cases.retain(|case| case.1 == name);
    }
    let tests: BTreeSet<&str> = cases.iter().map(|case| case.1).collect();
    let passed = cases.iter().find(|case| case.2 == CaseStatus::Passed);
    let has_failed = cases
        .iter()
        .any(|case| !matches!(case.2, CaseStatus::Passed | CaseStatus::Skipped));
    let shown = text::one_line(name, 200);
    match passed {
        _ if tests.is_empty() => Err(format!("no such test ran: {shown}")),
        _ if tests.len() > 1 => Err(format!(
            "{shown} is ambiguous: it may be {}",
            text::list(tests, 3)
        )),
        _ if has_failed => Err(format!("{shown} fails")),
        None => Err(format!("{shown} is skipped")),
        Some((gate, ..)) if steady(evidence, gate).is_none() => {
            Err(format!("gate `{gate}` does not always pass on this code"))
        }
        Some(&(gate, test, _)) => Ok(Tie { name, test, gate }),
    }
}

/// The cheapest run that can tell is asked first.
fn before(evidence: &Evidence, tie: &Tie, since: Option<&TreeId>) -> Step<Before> {
    let change = evidence.change;
    let baseline = evidence.on_baseline(tie.gate);
    let on_baseline = baseline.and_then(|it| ending(it, tie));
    let is_edited =
        !change.touched.is_empty() || change.roles.tests.len() > change.roles.new_tests.len();
    match (since, on_baseline) {
        (Some(tree), _) if *tree == change.tree => return Ok(Before::Passes),
        (None, Some(ending)) if !is_edited => return Ok(ending),
        _ => {}
    }
    let is_new = on_baseline.is_none()
        || evidence
            .new_tests()
            .values()
            .flatten()
            .any(|id| test_of(id) == tie.test);
    for scope in [Scope::NewTests, Scope::All]
        .into_iter()
        .skip((!is_new).into())
    {
        let results = old_code::results(evidence, scope, since)?;
        let Some(result) = results.into_iter().find(|it| it.name == tie.gate) else {
            continue;
        };
        if let Some(ending) = ending(result, tie) {
            return Ok(ending);
        }
        // One file that does not load keeps some runners from running any.
        let is_its_file = result
            .named
            .not_loaded
            .iter()
            .any(|file| tie.test.starts_with(file));
        if is_new
            && is_telling(result)
            && (is_its_file
                || result
                    .tests
                    .is_none_or(|it| it.passed == 0 && it.failed == result.named.not_loaded.len()))
        {
            return Ok(Before::DoesNotLoad);
        }
    }
    Ok(on_baseline
        .filter(|it| *it == Before::Passes)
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
