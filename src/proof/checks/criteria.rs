//! Is each criterion shown by a test that passes with the change, and does not pass without it?
//!
//! Which test belongs to which criterion is an agent's claim. All else about that test is tried here: that it exists,
//! that it passes, and how it ends on the old code. The tests of the challenge are tried in the same way. What all of
//! them are worth is then for `earning` to say.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::level::{Proof, shown_since};
use super::old_code::{self, Scope, is_telling};
use crate::config::{BaselinePolicy, Demand, ProofLevel};
use crate::git::TreeId;
use crate::lab::{CaseStatus, GateResult, test_of};
use crate::project::criteria::{Criterion, Kind};
use crate::proof::claims::{Claim, readings};
use crate::proof::evidence::{CriterionRow, CriterionState as State};
use crate::proof::facts::{Circumstances, Depth, Facts, Step};
use crate::proof::selection::Selection;
use crate::proof::verdict::{self, Effect, Section};
use crate::text;

/// A criterion that has no claim is given this many of the tests that show the change.
const MOST_SHOWN: usize = 20;

/// One test that a claim names.
pub struct Tie<'a> {
    /// As the claim has it.
    pub name: &'a str,
    /// Its id, without parameters.
    pub test: &'a str,
    pub gate: &'a str,
}

/// A criterion as far as the change and the old code can tell.
pub struct Tied {
    pub row: CriterionRow,
    /// The same by the tests of its challenge, if it has any and they pass.
    pub challenge: Option<CriterionRow>,
}

impl<'a> Tie<'a> {
    /// How each of its cases has ended on the change.
    pub fn cases(&self, facts: &Facts<'a>) -> impl Iterator<Item = &'a (String, CaseStatus)> {
        let cases = facts
            .on_change(self.gate)
            .and_then(|result| result.named.tests.get(self.name));
        cases
            .into_iter()
            .flatten()
            .filter(|(id, _)| id == self.test || test_of(id) == self.test)
    }
}

/// How a test ends without the change, from what shows the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Before {
    Unknown,
    Passes,
    DoesNotLoad,
    Fails,
}

/// The tests that are named for any criterion or its challenge, and pass.
pub(super) fn claimed_tests(facts: &Facts) -> Selection {
    let Circumstances {
        criteria, claims, ..
    } = facts.circumstances;
    let mut claimed = Selection::new();
    for Criterion { key, .. } in criteria
        .iter()
        .filter(|_| facts.config.criteria != Demand::Off)
    {
        let covers = match claims.ties.get(key) {
            Some(Claim::Covers { tests, .. }) => Some(tests),
            _ => None,
        };
        let lists = covers.into_iter().chain(claims.challenge.tries.get(key));
        for tie in lists
            .flat_map(|names| resolve_all(facts, names, false))
            .flatten()
        {
            let passed = tie
                .cases(facts)
                .filter(|(_, status)| *status == CaseStatus::Passed);
            claimed
                .entry(tie.gate.to_owned())
                .or_default()
                .extend(passed.map(|(id, _)| id.clone()));
        }
    }
    claimed
}

/// Each criterion, and what there is to say of them so far.
pub fn check(facts: &Facts, proof: &Proof) -> (Vec<Tied>, Section) {
    let (demand, criteria, claims) = (
        facts.config.criteria,
        &facts.circumstances.criteria,
        &facts.circumstances.claims,
    );
    let (mut all, mut section) = (Vec::new(), Section::default());
    if demand == Demand::Off {
        return (all, section);
    }
    for (criterion, untried) in criteria.iter().zip(CriterionRow::untried(criteria)) {
        let mut or_ask = |step: Step<CriterionRow>| {
            step.unwrap_or_else(|order| {
                section.ask(*order, Depth::Review, demand != Demand::Require);
                CriterionRow {
                    is_undecided: true,
                    ..untried.clone().because("it has not been tried yet")
                }
            })
        };
        let mut row = or_ask(judge_one(facts, proof, criterion, untried.clone()));
        let manual = match claims.ties.get(&criterion.key) {
            Some(Claim::Covers { manual, .. }) => manual.clone(),
            _ => None,
        };
        (row.manual, row.doubt) = (manual, claims.challenge.doubts.get(&criterion.key).cloned());
        let tries = claims
            .challenge
            .tries
            .get(&criterion.key)
            .map_or(&[][..], Vec::as_slice);
        let mut challenge = None;
        if claims.challenge.objections.contains_key(&criterion.key) {
            row.why_unconfirmed = "finish has objected to it".to_owned();
        } else if tries.is_empty() {
            row.why_unconfirmed = "no other agent has written a test to break it".to_owned();
        } else if let Err(why) = resolve_all(facts, tries, false) {
            row.why_unconfirmed = format!("in its challenge, {why}");
        } else if has_skipped_case(facts, tries) {
            // The case that would have broken the change may be the very one that is marked as an expected failure.
            row.why_unconfirmed =
                "in its challenge, a case is skipped or expected to fail".to_owned();
        } else if can_be_tried(facts) {
            let own = or_ask(tied(
                facts,
                untried.clone(),
                tries,
                since(facts, criterion),
                may_be_kept(facts, criterion),
            ));
            row.tries.clone_from(&own.tests);
            row.why_unconfirmed.clone_from(&own.why);
            challenge = Some(own).filter(|own| own.state != State::Open);
        }
        all.push(Tied { row, challenge });
    }
    if !claims.unknown.is_empty() {
        let message = format!(
            "a claim names criterion {}, and the last is {}",
            text::list(&claims.unknown, 5),
            criteria.len()
        );
        section.say(verdict::Kind::Criterion, Effect::Warns, message);
    }
    // Where no further run can help, the change goes back without any.
    let is_lost =
        |tied: &&Tied| tied.challenge.is_none() && !claims.settled.contains(&tied.row.key);
    let rows = Vec::from_iter(all.iter().filter(is_lost).map(|tied| tied.row.clone()));
    section.findings.extend(shortfalls(facts, &rows).findings);
    (all, section)
}

/// Fails the change for those of `rows` that an agent says are not met, or that `criteria: require` does not allow.
pub(super) fn shortfalls(facts: &Facts, rows: &[CriterionRow]) -> Section {
    let mut section = Section::default();
    let fails = |row: &&CriterionRow| {
        let is_for_person =
            row.state == State::Manual || (row.manual.is_some() && row.state != State::Open);
        let is_unmet = matches!(
            facts.circumstances.claims.ties.get(&row.key),
            Some(Claim::Unmet(_))
        );
        !row.settled
            && (is_unmet || (facts.are_criteria_required() && !is_for_person && !row.is_undecided))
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
    section
}

fn can_be_tried(facts: &Facts) -> bool {
    facts.is_accepted() && !facts.change.is_empty() && facts.config.baseline != BaselinePolicy::Off
}

/// The code from before `criterion` was asked for, unless that is the branch point's.
fn since<'a>(facts: &Facts<'a>, criterion: &Criterion) -> Option<&'a TreeId> {
    let since = facts.circumstances.claims.since.get(&criterion.key);
    since.filter(|tree| **tree != facts.change.point.tree)
}

/// Whether a test that passes without the change too can settle `criterion`.
fn may_be_kept(facts: &Facts, criterion: &Criterion) -> bool {
    let Circumstances {
        claims,
        only_tested,
        ..
    } = facts.circumstances;
    criterion.is_unchanged
        || (only_tested.contains(&criterion.key) && !claims.early.contains(&criterion.key))
        || matches!(
            claims.ties.get(&criterion.key),
            Some(Claim::Covers {
                may_be_kept: true,
                ..
            })
        )
}

fn judge_one(
    facts: &Facts,
    proof: &Proof,
    criterion: &Criterion,
    row: CriterionRow,
) -> Step<CriterionRow> {
    let claims = &facts.circumstances.claims;
    let claim = claims.ties.get(&criterion.key);
    let (since, may_be_kept) = (since(facts, criterion), may_be_kept(facts, criterion));
    let is_shown_as_a_whole =
        criterion.kind == Kind::Whole && proof.level == ProofLevel::Demonstrated;
    match claim {
        Some(Claim::Unmet(why)) => {
            return Ok(row.because(format!("the reviewing agent says: {why}")));
        }
        Some(Claim::Manual(why)) if !is_shown_as_a_whole => {
            return Ok(CriterionRow {
                state: State::Manual,
                ..row.because(why)
            });
        }
        _ => {}
    }
    if !can_be_tried(facts) {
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
        (Kind::Whole, _) if may_be_kept && proof.level == ProofLevel::Exercised => {
            Ok(kept(row, &proof.why))
        }
        (Kind::Whole, _) => Ok(row.because(&proof.why)),
        (Kind::FollowUp, _) if !claims.since.contains_key(&criterion.key) => {
            Ok(row.because("the code from before it is not known"))
        }
        (_, Some(Claim::Covers { tests, .. })) if has_results => {
            tied(facts, row, tests, since, may_be_kept)
        }
        (Kind::FollowUp, _) if may_be_kept => {
            Ok(kept(row, "only tests were added for it, and they pass"))
        }
        (Kind::FollowUp, _) => follow_up(facts, criterion, row, since),
        _ if has_results => Ok(row.because("no claim names a test for it")),
        _ => Ok(row.because("the gates give no per-test results")),
    }
}

fn kept(row: CriterionRow, why: &str) -> CriterionRow {
    CriterionRow {
        state: State::Kept,
        settled: true,
        ..row.because(why)
    }
}

/// `row`, met by the tests of `proof`.
fn shown(row: CriterionRow, proof: Proof) -> CriterionRow {
    CriterionRow {
        state: State::Met,
        settled: true,
        only_loaded: proof.is_weak,
        tests: IndexSet::<&str>::from_iter(
            proof
                .fixed
                .iter()
                .chain(&proof.only_loaded)
                .map(|id| test_of(id)),
        )
        .into_iter()
        .take(MOST_SHOWN)
        .map(str::to_owned)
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
    let ties = match resolve_all(facts, written, false) {
        Ok(ties) => ties,
        Err(why) => return Ok(row.because(why)),
    };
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

/// The tests that the `written` names mean, if each has run on the change, and has passed unless it `may_fail`. If not, why.
pub(super) fn resolve_all<'a>(
    facts: &Facts<'a>,
    written: &'a [String],
    may_fail: bool,
) -> Result<Vec<Tie<'a>>, String> {
    let has_run = |name: &&str| {
        facts
            .results
            .gates
            .0
            .iter()
            .any(|result| result.named.tests.contains_key(*name))
    };
    let mut ties = Vec::new();
    for written in written {
        let readings = readings(written);
        // If none fits, the shortest says best which name is wrong.
        let names = readings
            .iter()
            .find(|names| names.iter().all(has_run))
            .or(readings.last());
        for name in names.into_iter().flatten() {
            ties.push(resolve(facts, name, may_fail)?);
        }
    }
    Ok(ties)
}

fn resolve<'a>(facts: &Facts<'a>, name: &'a str, may_fail: bool) -> Result<Tie<'a>, String> {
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
        .find(|(_, status)| *status != CaseStatus::Skipped)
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
        Some((tie, _)) if may_fail => Ok(tie),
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
    let is_edited = match facts.changed_tests() {
        Some(tests) => tests
            .values()
            .flatten()
            .any(|id| id == tie.test || test_of(id) == tie.test),
        None => facts.touched().next().is_some() || roles.tests.len() > roles.new_tests.len(),
    };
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
        &[Scope::NewTests, Scope::ChangedTests, Scope::All][..]
    } else {
        &[Scope::ChangedTests, Scope::All]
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

/// Whether one of the tests that are `written` has a case that did not run, or whose failure does not count.
fn has_skipped_case(facts: &Facts, written: &[String]) -> bool {
    let names = Vec::from_iter(
        written
            .iter()
            .flat_map(|written| readings(written))
            .flatten(),
    );
    let named = facts
        .results
        .gates
        .0
        .iter()
        .flat_map(|result| &result.named.tests);
    let mut cases = named
        .filter(|(name, _)| names.contains(&name.as_str()))
        .flat_map(|(_, cases)| cases);
    cases.any(|(_, status)| *status == CaseStatus::Skipped)
}
