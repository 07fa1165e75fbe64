//! How much does the pass prove, and is that what `min_proof` asks for? Where in doubt, the lower level is claimed.
//!
//! A change is `demonstrated` if something fails without it and passes with it. The baseline may show that for free, and
//! otherwise its tests are run on the old code. If nothing fails there, it is `exercised` if the probes hear a test
//! run a changed line. Failing that, its source files are made unreadable: it is `unexercised` if no test then fails.

use std::collections::BTreeSet;

use super::gates::machine_fault;
use super::old_code::{self, Scope, is_telling};
use super::old_tests::OldTests;
use crate::config::{BaselinePolicy, Gate, ProofLevel};
use crate::git::TreeId;
use crate::lab::{Comparison, Experiment, GateResult, GateStatus};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::verdict::{Effect, Kind, Section};
use crate::text;

const ONLY_LOADED: &str = "the tests pass with the change and only failed to load without it, which is weaker evidence \
                           than a failing assertion";

const LOADED: &str = "the gates load the changed code, but none was seen to fail without it";

/// What a pass proves, and by which tests.
#[derive(Debug, Clone, Default)]
pub struct Proof {
    pub level: ProofLevel,
    pub why: String,
    /// They fail without the change and pass with it.
    pub fixed: Vec<String>,
    /// They pass with the change, and could not be loaded without it.
    pub only_loaded: Vec<String>,
    /// It rests on nothing but a failure to load.
    pub is_weak: bool,
    /// A run is lacking, so all of this may still change.
    pub is_pending: bool,
}

/// One gate without the change and with it.
struct Pair<'a> {
    before: &'a GateResult,
    after: &'a GateResult,
    compared: Option<&'a Comparison>,
}

/// The level, and what there is to say of it. `is_heard` says whether the probes hear a test run a changed line.
pub fn check(facts: &Facts, is_heard: &dyn Fn() -> Step<bool>) -> (Proof, Section) {
    let Facts { config, change, .. } = *facts;
    let mut section = Section::default();
    let proof = level(facts, is_heard).unwrap_or_else(|order| {
        // Probes and mutants meet the tests that show the change, so they wait for this too.
        let are_mutants_required = facts.are_faults_required()
            && (change.has_probed_lines() || !change.mutants.is_empty());
        section.ask(
            *order,
            Depth::Review,
            config.min_proof.is_none() && !are_mutants_required,
        );
        Proof {
            is_pending: true,
            ..plain(ProofLevel::Unverified, "it has not been established yet")
        }
    });
    let (level, sources) = (proof.level, &change.roles.sources);
    if let Some(wanted) = config
        .min_proof
        .filter(|wanted| level < *wanted && facts.is_accepted() && !change.is_empty())
    {
        section
            .findings
            .extend(facts.results.all(|_| true).find_map(machine_fault));
        let message = format!(
            "`min_proof` asks for {wanted}, and the change is {level}: {}",
            proof.why
        );
        section.say(Kind::LevelOfProof, Effect::Fails, message);
    }
    // Tests that pass whatever the changed source holds may be testing some other copy of it.
    if level == ProofLevel::Unexercised && !sources.is_empty() {
        let sources = text::list(sources, 5);
        let message = format!(
            "the change is unexercised: no test loads {sources}. It is untested, or the gates test some other copy"
        );
        section.say(Kind::LevelOfProof, Effect::Warns, message);
    }
    (proof, section)
}

fn plain(level: ProofLevel, why: impl Into<String>) -> Proof {
    Proof {
        level,
        why: why.into(),
        ..Proof::default()
    }
}

fn level(facts: &Facts, is_heard: &dyn Fn() -> Step<bool>) -> Step<Proof> {
    for (holds, why) in [
        (facts.results.gates.0.is_empty(), "there are no gates"),
        (
            !facts.is_accepted(),
            "the gates have not passed on this code",
        ),
        (
            facts.config.baseline == BaselinePolicy::Off,
            "with `baseline: off`, nothing runs without the change",
        ),
        (
            !OldTests::of(facts).open_lost().is_empty(),
            "tests that ran on the branch point are lost",
        ),
        (facts.change.is_empty(), "nothing has changed"),
    ] {
        if holds {
            return Ok(plain(ProofLevel::Unverified, why));
        }
    }
    if let Some(baseline) = facts.missing_baseline() {
        return Err(baseline.into());
    }
    let tests = facts.test_gates();
    if let Some(proof) = shown_by_baseline(facts, &tests) {
        return Ok(proof);
    }
    // A run on the old code says something new only if both code and tests have changed, or a gate has no baseline.
    let roles = &facts.change.roles;
    let is_mixed = roles.has_changes_under_test
        && (roles.has_test_changes || facts.touched().next().is_some());
    if (is_mixed
        || tests
            .iter()
            .any(|gate| facts.on_baseline(&gate.name).is_none()))
        && let Some(proof) = shown_since(facts, None)?
    {
        return Ok(proof);
    }
    match shown_by_baseline(facts, &facts.config.gates) {
        Some(proof) => Ok(proof),
        None => shown_by_loading(facts, is_heard),
    }
}

fn shown_by_baseline(facts: &Facts, gates: &[Gate]) -> Option<Proof> {
    // A gate that passes only since its tests were edited has not been mended by the code.
    let is_approved = facts
        .touched()
        .any(|file| facts.circumstances.approvals.has_file(&file.change));
    if is_approved || !OldTests::of(facts).failures().is_empty() {
        return None;
    }
    let pair = |gate: &Gate| {
        let before = facts
            .on_baseline(&gate.name)
            .filter(|before| !before.lacks_program)?;
        let after = facts.steady(&gate.name)?;
        Some(Pair {
            before,
            after,
            compared: after.compared.as_ref(),
        })
    };
    demonstration(&Vec::from_iter(gates.iter().filter_map(pair)))
}

/// What the change's tests show on the code of `since`, or else on that of the branch point.
pub(super) fn shown_since(facts: &Facts, since: Option<&TreeId>) -> Step<Option<Proof>> {
    for scope in [Scope::NewTests, Scope::ChangedTests, Scope::All] {
        let mut pairs = Vec::new();
        for before in old_code::results(facts, scope, since)? {
            let compared = before.compared.as_ref();
            pairs.extend(facts.steady(&before.name).map(|after| Pair {
                before,
                after,
                compared,
            }));
        }
        if let Some(proof) = demonstration(&pairs).and_then(|proof| without_old_tests(facts, proof))
        {
            return Ok(Some(proof));
        }
    }
    Ok(None)
}

/// When a new test keeps a whole suite from loading, the old tests in it did not fail for want of the change.
/// With no new test, a failure to load shows only that something was renamed.
fn without_old_tests(facts: &Facts, mut proof: Proof) -> Option<Proof> {
    let by_gate = facts.new_tests();
    let new: BTreeSet<&String> = by_gate.values().flatten().collect();
    if by_gate.is_empty() {
        // With no baseline to compare with, it is not known which tests are new.
        return Some(proof);
    }
    proof.only_loaded.retain(|id| new.contains(id));
    (!proof.is_weak || !new.is_empty()).then_some(proof)
}

fn shown_by_loading(facts: &Facts, is_heard: &dyn Fn() -> Step<bool>) -> Step<Proof> {
    let unexercised = |why| Ok(plain(ProofLevel::Unexercised, why));
    let (roles, gates) = (&facts.change.roles, facts.thorough_test_gates());
    if roles.sources.is_empty() && roles.has_new_dependencies && !gates.is_empty() {
        return Ok(plain(
            ProofLevel::Exercised,
            "the tests pass with the changed dependencies",
        ));
    } else if roles.sources.is_empty() {
        return unexercised("no source file is added or changed for the gates to load");
    } else if gates.is_empty() {
        return unexercised("no gate runs tests");
    } else if is_heard()? {
        return Ok(plain(ProofLevel::Exercised, LOADED));
    }
    // One test that loads them is enough.
    let narrow = facts.narrowed(&facts.loaders_by_map(&roles.sources), false);
    if !narrow.is_empty() {
        let proof = shown_by_spoiling(facts, &roles.sources, narrow)?;
        if proof.level == ProofLevel::Exercised {
            return Ok(proof);
        }
    }
    shown_by_spoiling(facts, &roles.sources, gates)
}

/// Whether `gates` load any of `sources`, going by a run in which those cannot be loaded.
pub(super) fn shown_by_spoiling(
    facts: &Facts,
    sources: &[String],
    mut gates: Vec<Gate>,
) -> Step<Proof> {
    for gate in &mut gates {
        if let Some(focus) = &mut gate.focus {
            // A failure that is tolerated may come first, and shows nothing.
            focus.stops_early = facts.on_change(&gate.name).is_some_and(GateResult::passed);
        }
    }
    let report = facts.report(facts.among_faults(Experiment::Spoilt(sources.to_vec()), &gates))?;
    let mut doubt = None;
    for result in gates
        .iter()
        .filter_map(|gate| report.of(&gate.name))
        .filter(|result| !facts.is_good(result))
    {
        let name = &result.name;
        doubt = Some(
            if result.status == GateStatus::Error && !result.setup_failed {
                format!(
                    "the changed files were not made unreadable, since {}",
                    result.ending
                )
            } else if !is_telling(result) {
                format!(
                    "the run with unreadable changed files showed nothing: {}",
                    result.failure()
                )
            } else if facts.steady(name).is_none() {
                format!("gate `{name}` does not always pass on this code")
            } else if let Some(why) = facts.why_it_fails_among_faults(result)? {
                why
            } else {
                return Ok(plain(ProofLevel::Exercised, LOADED));
            },
        );
    }
    match doubt {
        Some(doubt) => Ok(plain(ProofLevel::Unverified, doubt)),
        None => Ok(plain(
            ProofLevel::Unexercised,
            "the gates pass even with the changed source files made unreadable",
        )),
    }
}

/// The best that `pairs` show: single tests that are fixed, else a whole gate, else tests that now load.
fn demonstration(pairs: &[Pair]) -> Option<Proof> {
    let mut proof = plain(ProofLevel::Demonstrated, "");
    let mut whole_gate = None;
    let mut has_loaded = false;
    for pair in pairs.iter().filter(|pair| is_telling(pair.before)) {
        let has_failing_tests = pair.before.tests.is_some_and(|tests| tests.failed > 0);
        match pair.compared {
            Some(compared) if has_failing_tests => {
                proof.fixed.extend_from_slice(&compared.fixed);
                if compared.had_trouble_loading && !compared.added.is_empty() {
                    proof.only_loaded.extend_from_slice(&compared.added);
                    has_loaded = true;
                }
            }
            // The gate has tests, and none of them said why it failed.
            _ if pair.before.tests.is_none() && pair.after.tests.is_some() => {
                has_loaded |= pair.after.passed()
            }
            _ if pair.after.passed() && !has_failing_tests => whole_gate = Some(&pair.after.name),
            _ => {}
        }
    }
    proof.why = if !proof.fixed.is_empty() {
        let tests = text::count(proof.fixed.len(), "test");
        format!("{tests} failed without the change and passed with it")
    } else if let Some(gate) = whole_gate {
        format!("gate `{gate}` fails without the change and passes with it")
    } else if has_loaded {
        proof.is_weak = true;
        ONLY_LOADED.to_owned()
    } else {
        return None;
    };
    Some(proof)
}
