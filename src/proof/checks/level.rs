//! How much does the pass prove, and is that what `min_proof` asks for? Where in doubt, the lower level is claimed.

use std::collections::BTreeSet;

use super::faults::PROBE;
use super::gates::machine_fault;
use super::old_code::{self, Scope, is_telling};
use super::old_tests::OldTests;
use crate::config::{BaselinePolicy, Focus, Gate, ProofLevel};
use crate::gate::{Comparison, GateResult, GateStatus, protect};
use crate::git::TreeId;
use crate::proof::evidence::{Evidence, FRESH, Step};
use crate::proof::experiment::Experiment;
use crate::proof::verdict::{Depth, Effect, Finding, Proof, Verdict};
use crate::text;

const ONLY_LOADED: &str = "the tests pass with the change and only failed to load without it, which is weaker evidence \
                           than a failing assertion";

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let wanted = evidence.config.min_proof;
    verdict.proof = level(evidence).unwrap_or_else(|experiment| {
        verdict.ask(*experiment, Depth::Review, wanted.is_none());
        plain(ProofLevel::Unverified, "it has not been established yet")
    });
    let (level, sources) = (verdict.proof.level, &evidence.change.roles.sources);
    if let Some(wanted) = wanted.filter(|wanted| level < *wanted)
        && verdict.is_accepted
        && !evidence.change.is_empty()
    {
        verdict
            .findings
            .extend(evidence.results.others.values().find_map(machine_fault));
        let message = format!(
            "`min_proof` asks for {wanted}, and the change is {level}: {}",
            verdict.proof.why
        );
        verdict.find(Finding::new(Effect::Fails, message));
    }
    // Tests that pass whatever the changed source holds may be testing some other copy of it.
    if level == ProofLevel::Unexercised && !sources.is_empty() {
        let message = format!(
            "the change is unexercised: no test loads {}. It is untested, or the gates test some other copy",
            text::list(sources, 5)
        );
        verdict.find(Finding::new(Effect::Warns, message));
    }
}

fn plain(level: ProofLevel, why: impl Into<String>) -> Proof {
    Proof {
        level,
        why: why.into(),
        ..Proof::default()
    }
}

fn level(evidence: &Evidence) -> Step<Proof> {
    let unverified = |why| Ok(plain(ProofLevel::Unverified, why));
    if evidence.results.gates.0.is_empty() {
        return unverified("there are no gates");
    }
    if !evidence.accepts(&evidence.results.gates) {
        return unverified("the gates have not passed on this code");
    }
    if evidence.config.baseline == BaselinePolicy::Off {
        return unverified("with `baseline: off`, nothing runs without the change");
    }
    if !OldTests::of(evidence).open_lost().is_empty() {
        return unverified("tests that ran on the branch point are lost");
    }
    if evidence.change.is_empty() {
        return unverified("nothing has changed");
    }
    if let Some(baseline) = evidence.missing_baseline() {
        return Err(baseline.into());
    }
    let tests = evidence.test_gates();
    let all: Vec<&Gate> = evidence.config.gates.iter().collect();
    if let Some(proof) = shown_by_baseline(evidence, &tests) {
        return Ok(proof);
    }
    if let Some(proof) = shown_by_old_code(evidence, &tests)? {
        return Ok(proof);
    }
    match shown_by_baseline(evidence, &all) {
        Some(proof) => Ok(proof),
        None => shown_by_probe(evidence, &tests),
    }
}

/// The gate's result with the change, if another can be held against it.
pub(super) fn steady<'a>(evidence: &Evidence<'a>, gate: &str) -> Option<&'a GateResult> {
    let fresh = evidence.report(FRESH);
    let fails_fresh = fresh
        .and_then(|fresh| fresh.of(gate))
        .is_some_and(|result| !evidence.is_good(result));
    let result = evidence.results.gates.of(gate)?;
    (!result.flaky && !fails_fresh).then_some(result)
}

fn shown_by_baseline(evidence: &Evidence, gates: &[&Gate]) -> Option<Proof> {
    // A gate that passes only since its tests were edited has not been mended by the code.
    let mut touched = evidence.change.touched.iter();
    let is_approved = touched.any(|file| evidence.approvals.has_file(&file.change));
    if is_approved || !OldTests::of(evidence).failures().is_empty() {
        return None;
    }
    let mut pairs = Vec::new();
    for gate in gates {
        if let (Some(before), Some(after)) = (
            evidence.on_baseline(&gate.name),
            steady(evidence, &gate.name),
        ) && !before.lacks_program
        {
            pairs.push(Pair {
                before,
                after,
                compared: after.compared.as_ref(),
            });
        }
    }
    demonstration(&pairs)
}

fn shown_by_old_code(evidence: &Evidence, gates: &[&Gate]) -> Step<Option<Proof>> {
    let is_unknown = |gate: &&Gate| evidence.on_baseline(&gate.name).is_none();
    if !old_code::differs(evidence) && !gates.iter().any(is_unknown) {
        return Ok(None);
    }
    shown_since(evidence, None)
}

/// What the change's tests show on the code of `since`, or else on that of the branch point.
pub(super) fn shown_since(evidence: &Evidence, since: Option<&TreeId>) -> Step<Option<Proof>> {
    for scope in [Scope::NewTests, Scope::All] {
        let mut pairs = Vec::new();
        for before in old_code::results(evidence, scope, since)? {
            let compared = before.compared.as_ref();
            pairs.extend(steady(evidence, &before.name).map(|after| Pair {
                before,
                after,
                compared,
            }));
        }
        if let Some(proof) =
            demonstration(&pairs).and_then(|proof| without_old_tests(evidence, proof))
        {
            return Ok(Some(proof));
        }
    }
    Ok(None)
}

/// When a new test keeps a whole suite from loading, the old tests in it did not fail for want of the change.
/// With no new test, a failure to load shows only that something was renamed.
fn without_old_tests(evidence: &Evidence, mut proof: Proof) -> Option<Proof> {
    let new: BTreeSet<&String> = evidence
        .results
        .gates
        .0
        .iter()
        .filter_map(|result| result.compared.as_ref())
        .flat_map(|compared| &compared.added)
        .collect();
    let has_baseline = |result: &GateResult| result.compared.is_some();
    if evidence.results.gates.0.iter().any(has_baseline) {
        proof.only_loaded.retain(|id| new.contains(id));
        if proof.is_weak && new.is_empty() {
            return None;
        }
    }
    Some(proof)
}

fn shown_by_probe(evidence: &Evidence, gates: &[&Gate]) -> Step<Proof> {
    let unexercised = |why| Ok(plain(ProofLevel::Unexercised, why));
    if evidence.change.roles.sources.is_empty() {
        if evidence.change.roles.has_new_dependencies && !gates.is_empty() {
            return Ok(plain(
                ProofLevel::Exercised,
                "the tests pass with the changed dependencies",
            ));
        }
        return unexercised("no source file is added or changed for the gates to load");
    }
    if gates.is_empty() {
        return unexercised("no gate runs tests");
    }
    let purpose = "spoiling the changed source files, to see whether the tests load them";
    let hasty = |gate: &&Gate| {
        let focus = evidence.can_focus(gate).then(|| Focus {
            tests: Vec::new(),
            // A failure that is tolerated may come first, and shows nothing.
            stops_early: evidence
                .results
                .gates
                .of(&gate.name)
                .is_some_and(GateResult::passed),
        });
        Gate {
            focus,
            ..(*gate).clone()
        }
    };
    let hasty: Vec<Gate> = gates.iter().map(hasty).collect();
    let report = evidence.report(PROBE).ok_or_else(|| Experiment {
        label: "on spoilt files".to_owned(),
        overlay: Some(|git, _, it| protect::probe_tree(git, &it.tree, &it.paths)),
        ..evidence.among_faults(
            PROBE,
            purpose,
            &Vec::from_iter(&hasty),
            evidence.change.roles.sources.clone(),
        )
    })?;
    let mut doubt = None;
    for gate in gates {
        let Some(result) = report.of(&gate.name) else {
            continue;
        };
        if evidence.is_good(result) {
            continue;
        }
        let name = &gate.name;
        if result.status == GateStatus::Error && !result.setup_failed {
            doubt = Some(format!(
                "the changed files were not made unreadable, since {}",
                result.ending
            ));
        } else if !is_telling(result) {
            doubt = Some(format!(
                "the run with unreadable changed files showed nothing: {}",
                result.failure()
            ));
        } else if steady(evidence, &gate.name).is_none() {
            doubt = Some(format!("gate `{name}` does not always pass on this code"));
        } else if let Err(why) = evidence.passes_as_faults_run(name)? {
            doubt = Some(why);
        } else {
            let why = "the gates load the changed code, but none was seen to fail without it";
            return Ok(plain(ProofLevel::Exercised, why));
        }
    }
    match doubt {
        Some(doubt) => Ok(plain(ProofLevel::Unverified, doubt)),
        None => unexercised("the gates pass even with the changed source files made unreadable"),
    }
}

/// One gate without the change and with it.
struct Pair<'a> {
    before: &'a GateResult,
    after: &'a GateResult,
    compared: Option<&'a Comparison>,
}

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
                has_loaded |= pair.after.passed();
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
