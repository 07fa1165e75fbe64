//! Do the gates pass? If not, is that the fault of the change, the base or the machine?

use crate::config::BaselinePolicy;
use crate::gate::{GateResult, GateStatus, Report, setup};
use crate::outcome::Reason;
use crate::proof::evidence::Evidence;
use crate::proof::experiment::{CHANGE, Experiment};
use crate::proof::verdict::{Depth, Effect, Finding, Verdict};
use crate::text;

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let gates = &evidence.results.gates;
    verdict.is_accepted = evidence.accepts(gates);
    let tolerated = gates.0.iter().filter(|it| evidence.is_tolerated(it));
    let known = tolerated
        .flat_map(|it| &it.compared)
        .flat_map(|it| &it.still_failing);
    verdict.known_failures = known.cloned().collect();
    warn_if_flaky(gates, verdict);
    if let Some(failure) = evidence
        .results
        .baseline
        .as_ref()
        .and_then(Report::setup_failure)
    {
        let message = format!("nothing is known of the base: {}", failure.failure());
        verdict.find(Finding::new(Effect::Warns, message));
    }
    if !gates.is_complete() {
        verdict.ask(
            Experiment::of_checkout(evidence.config),
            Depth::Gates,
            false,
        );
        verdict.find(
            Finding::new(Effect::Fails, "the gates have no result for this code")
                .failed_in(CHANGE, &[]),
        );
    } else if !verdict.is_accepted && !gates.0.is_empty() {
        blame(evidence, verdict);
    }
}

fn blame(evidence: &Evidence, verdict: &mut Verdict) {
    let (gates, policy) = (&evidence.results.gates, evidence.config.baseline);
    if gates.setup_failure().is_none()
        && let Some(fault) = machine_fault(gates)
    {
        return verdict.find(fault);
    }
    for gate in &evidence.config.gates {
        let Some(result) = gates.of(&gate.name).filter(|result| result.lacks_program) else {
            continue;
        };
        // A gate that finds no program is the machine's fault if it finds none on the branch point either.
        let name = format!("Without the change: {}", gate.name);
        let alone = evidence.report(&name).and_then(|it| it.of(&gate.name));
        match alone.or(evidence
            .on_baseline(&gate.name)
            .filter(|it| it.exit_code.is_some()))
        {
            Some(before) if before.lacks_program => verdict.find(cannot_start(result)),
            Some(_) => {}
            None => {
                let mut alone = Experiment::on(name, vec![gate.alone()], &evidence.change.point);
                let name = text::one_line(&gate.name, 60);
                alone.purpose =
                    format!("gate {name} could not start; trying it without the change");
                verdict.ask(alone, Depth::Blame, false);
            }
        }
    }
    if let Some(baseline) = evidence
        .missing_baseline()
        .filter(|_| policy != BaselinePolicy::Off)
    {
        verdict.ask(baseline, Depth::Blame, policy != BaselinePolicy::Tolerate);
    }
    verdict.findings.extend(fault_beside_setup(evidence, gates));
    verdict.is_base_to_blame = evidence.is_all_inherited(gates);
    let failures = evidence.failures(gates);
    let lines: Vec<String> = failures.iter().map(|it| describe(evidence, it)).collect();
    let message = if lines.is_empty() {
        gates.failure()
    } else {
        lines.join(", ")
    };
    verdict.find(Finding::new(Effect::Fails, message).failed_in(CHANGE, &failures));
}

/// A gate's failure, with whether the branch point has it too.
fn describe(evidence: &Evidence, result: &GateResult) -> String {
    let base_failures = evidence.results.base_failures();
    let failure = result.failure();
    let compared = result.compared.clone().unwrap_or_default();
    if base_failures.is_empty() {
        failure
    } else if !base_failures.iter().any(|old| old.name == result.name) {
        format!("{failure} only with the change")
    } else if !evidence.is_inherited(result) {
        let tests = text::list(&compared.broken, 3);
        format!("{failure} in tests that the branch point does not fail: {tests}")
    } else if evidence.config.baseline != BaselinePolicy::Tolerate {
        format!("{failure} as it does on the branch point")
    } else if compared.missing.is_empty() {
        let why = "and no per-test results show that it is only for the same tests";
        format!("{failure} as it does on the branch point, {why}")
    } else {
        format!(
            "{failure} without running {}",
            text::list(&compared.missing, 3)
        )
    }
}

pub fn warn_if_flaky(report: &Report, verdict: &mut Verdict) {
    for warning in report
        .0
        .iter()
        .filter(|it| it.flaky)
        .map(GateResult::flakiness)
    {
        if !verdict.findings.iter().any(|old| old.message == warning) {
            verdict.find(Finding::new(Effect::Warns, warning));
        }
    }
}

pub fn cannot_start(result: &GateResult) -> Finding {
    let message = format!(
        "gate `{}` cannot start, with or without the change ({}): {}",
        result.name,
        result.ending,
        text::one_line(text::tail(&result.output, 200), 200)
    );
    Finding::new(Effect::Blocks(Reason::GateError), message).remedy(
        "install its program, or add the install step to `post_create` in .trellis/worktree.yaml",
    )
}

/// The machine's fault in `report`. A set-up that works on the branch point has been broken by the change, and is none.
pub fn fault_beside_setup(evidence: &Evidence, report: &Report) -> Option<Finding> {
    let baseline = evidence.results.baseline.as_ref();
    let is_broken =
        report.setup_failure().is_some() && baseline.is_some_and(|it| it.setup_failure().is_none());
    machine_fault(report).filter(|_| !is_broken)
}

/// No edit can mend a full disk, or a set-up that cannot run.
pub fn machine_fault(report: &Report) -> Option<Finding> {
    if let Some(failure) = report.setup_failure() {
        return Some(Finding::new(
            Effect::Blocks(Reason::SetupFailed),
            setup::error(failure).to_string(),
        ));
    }
    let result = report.with(GateStatus::Error).next()?;
    let remedy = if result.log.is_empty() {
        "mend that"
    } else {
        "free some disk space"
    };
    let message = format!("gate `{}` could not run: {}", result.name, result.ending);
    Some(
        Finding::new(Effect::Blocks(Reason::GateError), message)
            .remedy(format!("{remedy} and run the same command")),
    )
}
