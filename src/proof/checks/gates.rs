//! Do the gates pass, in the task's checkout and where needed in a fresh one? If not, is that the fault of the change,
//! the base or the machine?

use crate::config::{BaselinePolicy, CleanVerify};
use crate::lab::{Experiment, GateResult, GateStatus, Order, Report, setup};
use crate::outcome::Reason;
use crate::proof::facts::{Depth, Facts};
use crate::proof::verdict::{Effect, Finding, Kind, Section};
use crate::text;

/// The gates on the change itself.
pub fn check(facts: &Facts) -> Section {
    let mut section = Section::default();
    let gates = &facts.results.gates;
    warn_if_flaky(gates, &mut section);
    if let Some(path) = &facts.circumstances.checkout.ignored_snapshot {
        let message = format!(
            "a test wrote the snapshot {path}, which git ignores, so it checks nothing in any other checkout"
        );
        section
            .say(Kind::FreshCheckout, Effect::Warns, message)
            .remedy = Some("take it out of .gitignore".to_owned());
    }
    if let Some(failure) = facts
        .results
        .baseline
        .as_ref()
        .and_then(Report::setup_failure)
    {
        section.say(
            Kind::Machine,
            Effect::Warns,
            format!("nothing is known of the base: {}", failure.failure()),
        );
    }
    if !gates.is_complete() {
        section.ask(Order::in_checkout(facts.config), Depth::Gates, false);
        section.say(
            Kind::Gate,
            Effect::Fails,
            "the gates have no result for this code",
        );
    } else if !facts.is_accepted() && !gates.0.is_empty() {
        blame(facts, &mut section);
    }
    section
}

/// Whether gates fail, and the change is at fault for nothing.
pub fn is_base_to_blame(facts: &Facts) -> bool {
    let gates = &facts.results.gates;
    let has_failed = gates.is_complete() && !gates.0.is_empty() && !facts.is_accepted();
    let is_of_machine = gates.setup_failure().is_none() && gates.has(GateStatus::Error);
    has_failed
        && !is_of_machine
        && facts.is_all_inherited(gates)
        && facts.change.forbidden.is_empty()
}

fn blame(facts: &Facts, section: &mut Section) {
    let (gates, policy) = (&facts.results.gates, facts.config.baseline);
    if gates.setup_failure().is_none()
        && let Some(fault) = machine_fault(gates)
    {
        return section.findings.push(fault);
    }
    for gate in &facts.config.gates {
        let Some(result) = gates.of(&gate.name).filter(|result| result.lacks_program) else {
            continue;
        };
        // A gate that finds no program is the machine's fault if it finds none on the branch point either.
        let alone = Order::on(
            &facts.change.point,
            Experiment::ProgramOnBase,
            vec![gate.alone()],
        );
        let on_baseline = facts
            .on_baseline(&gate.name)
            .filter(|before| before.exit_code.is_some());
        match facts
            .results
            .of(&alone)
            .and_then(|report| report.of(&gate.name))
            .or(on_baseline)
        {
            Some(before) if before.lacks_program => section.findings.push(cannot_start(result)),
            Some(_) => {}
            None => section.ask(alone, Depth::Blame, false),
        }
    }
    if let Some(baseline) = facts
        .missing_baseline()
        .filter(|_| policy != BaselinePolicy::Off)
    {
        section.ask(baseline, Depth::Blame, policy != BaselinePolicy::Tolerate);
    }
    section.findings.extend(fault_beside_setup(facts, gates));
    let failures = facts.failures(gates);
    let lines: Vec<String> = failures
        .iter()
        .map(|result| describe(facts, result))
        .collect();
    let message = if lines.is_empty() {
        gates.failure()
    } else {
        lines.join(", ")
    };
    section.say(Kind::Gate, Effect::Fails, message).gates = failures;
}

/// A gate's failure, with whether the branch point has it too.
fn describe(facts: &Facts, result: &GateResult) -> String {
    let base_failures = facts.results.base_failures();
    let failure = result.failure();
    let compared = result.compared.clone().unwrap_or_default();
    if base_failures.is_empty() {
        failure
    } else if !base_failures.iter().any(|old| old.name == result.name) {
        format!("{failure} only with the change")
    } else if !facts.is_inherited(result) {
        let tests = text::list(&compared.broken, 3);
        format!("{failure} in tests that the branch point does not fail: {tests}")
    } else if facts.config.baseline != BaselinePolicy::Tolerate {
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

/// A checkout holds more than is delivered. Where that may matter, the gates also have to pass on a fresh one.
pub fn check_fresh(facts: &Facts) -> Section {
    let (config, mut section) = (facts.config, Section::default());
    let Some(why) = why_fresh(facts).filter(|_| facts.is_accepted()) else {
        return section;
    };
    let Some(fresh) = facts.results.fresh() else {
        section.ask(facts.fresh_run(why), Depth::Delivery, false);
        return section;
    };
    warn_if_flaky(fresh, &mut section);
    let (is_auto, failure) = (config.clean_verify == CleanVerify::Auto, fresh.failure());
    if facts.accepts(fresh) {
        return section;
    } else if is_auto && facts.is_all_inherited(fresh) {
        let message = format!(
            "the pass may rest on files that are not delivered, since {why}. A fresh checkout cannot tell: there \
             {failure}, and the branch point does no better"
        );
        section.say(Kind::FreshCheckout, Effect::Warns, message);
        return section;
    }
    if let Some(baseline) = facts
        .missing_baseline()
        .filter(|_| is_auto || fresh.setup_failure().is_some())
    {
        section.ask(baseline, Depth::Blame, false);
    }
    section.findings.extend(fault_beside_setup(facts, fresh));
    let message = format!("on a fresh checkout, {failure}");
    section
        .say(Kind::FreshCheckout, Effect::Fails, message)
        .gates = facts.failures(fresh);
    section
}

/// Why the gates have to pass on a fresh checkout too, if they do.
fn why_fresh(facts: &Facts) -> Option<String> {
    let checkout = &facts.circumstances.checkout;
    let failed_elsewhere = || {
        has_failed_in_scratch(facts)
            .then(|| "the unaltered tests have failed in a scratch worktree".to_owned())
    };
    match facts.config.clean_verify {
        // The checkout of `verify` is mostly a fresh one itself, so only a failure is a reason to doubt it.
        _ if facts.circumstances.unattended.is_some() => failed_elsewhere(),
        CleanVerify::Always => Some("`clean_verify` is set".to_owned()),
        _ if checkout.is_sparse => Some("this one is sparse".to_owned()),
        _ if checkout.is_in_place => None,
        _ if checkout.has_failed_setup => Some("set-up failed when it was repeated".to_owned()),
        CleanVerify::Auto => checkout.unseen_change.clone().or_else(failed_elsewhere),
        CleanVerify::Never => None,
    }
}

/// Whether tests have failed on the change as it is. They may miss a server or the other tests, or else a file that is
/// not delivered.
fn has_failed_in_scratch(facts: &Facts) -> bool {
    let is_unaltered = |experiment: &Experiment| match experiment {
        // A mutant that was not sealed in may have spoilt what every later run needs.
        Experiment::Unaltered { after } => after.is_empty() || facts.seals_faults(),
        other => matches!(other, Experiment::InScratch | Experiment::Alone),
    };
    let mut failures = facts
        .results
        .all(is_unaltered)
        .flat_map(|report| facts.failures(report));
    failures.any(|result| result.tests.is_none_or(|tests| tests.failed > 0))
}

fn warn_if_flaky(report: &Report, section: &mut Section) {
    for result in report.0.iter().filter(|result| result.flaky) {
        section.say(Kind::Flaky, Effect::Warns, result.flakiness());
    }
}

/// What is said of a gate that finds no program, with the change or without it.
pub fn cannot_start(result: &GateResult) -> Finding {
    let message = format!(
        "gate `{}` cannot start, with or without the change ({}): {}",
        result.name,
        result.ending,
        text::one_line(text::tail(&result.output, 200), 200)
    );
    let remedy =
        "install its program, or add the install step to `post_create` in .trellis/worktree.yaml";
    Finding {
        remedy: Some(remedy.to_owned()),
        ..Finding::new(Kind::Machine, Effect::Blocks(Reason::GateError), message)
    }
}

/// The machine's fault in `report`. A set-up that works on the branch point has been broken by the change, and is none.
fn fault_beside_setup(facts: &Facts, report: &Report) -> Option<Finding> {
    let works_on_base = facts
        .results
        .baseline
        .as_ref()
        .is_some_and(|baseline| baseline.setup_failure().is_none());
    machine_fault(report).filter(|_| !(report.setup_failure().is_some() && works_on_base))
}

/// No edit can mend a full disk, or a set-up that cannot run.
pub fn machine_fault(report: &Report) -> Option<Finding> {
    if let Some(failure) = report.setup_failure() {
        return Some(Finding::new(
            Kind::Machine,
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
    Some(Finding {
        remedy: Some(format!("{remedy} and run the same command")),
        ..Finding::new(Kind::Machine, Effect::Blocks(Reason::GateError), message)
    })
}
