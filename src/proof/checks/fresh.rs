//! A workspace holds more than is delivered. Where that may matter, the gates also have to pass on a fresh checkout.

use super::gates::{fault_beside_setup, warn_if_flaky};
use crate::config::CleanVerify;
use crate::proof::evidence::{Evidence, FRESH};
use crate::proof::experiment::Experiment;
use crate::proof::verdict::{Depth, Effect, Finding, Verdict};

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let Evidence { config, change, .. } = *evidence;
    let Some(why) = reason(evidence).filter(|_| verdict.is_accepted) else {
        return;
    };
    let Some(fresh) = evidence.report(FRESH) else {
        let experiment = Experiment {
            purpose: format!("running the gates on a fresh checkout, since {why}"),
            label: "on a fresh checkout".to_owned(),
            tree: change.tree.clone(),
            parent: change.head.clone(),
            ..Experiment::on(FRESH, config.gates.clone(), &change.point)
        };
        return verdict.ask(experiment, Depth::Delivery, false);
    };
    warn_if_flaky(fresh, verdict);
    if evidence.accepts(fresh) {
        return;
    }
    let is_auto = config.clean_verify == CleanVerify::Auto;
    let failure = fresh.failure();
    if is_auto && evidence.is_all_inherited(fresh) {
        let message = format!(
            "the pass may rest on files that are not delivered, since {why}. A fresh checkout cannot tell: there \
             {failure}, and the branch point does no better"
        );
        return verdict.find(Finding::new(Effect::Warns, message));
    }
    if let Some(baseline) = evidence.missing_baseline()
        && (is_auto || fresh.setup_failure().is_some())
    {
        verdict.ask(baseline, Depth::Blame, false);
    }
    verdict.findings.extend(fault_beside_setup(evidence, fresh));
    let finding = Finding::new(Effect::Fails, format!("on a fresh checkout, {failure}"));
    verdict.find(finding.failed_in(FRESH, &evidence.failures(fresh)));
}

/// Why the gates have to pass on a fresh checkout too, if they do.
fn reason(evidence: &Evidence) -> Option<String> {
    let change = evidence.change;
    match evidence.config.clean_verify {
        CleanVerify::Always => Some("`clean_verify` is set".to_owned()),
        _ if change.is_sparse => Some("this one is sparse".to_owned()),
        _ if change.is_in_place => None,
        _ if change.has_failed_setup => Some("set-up failed when it was repeated".to_owned()),
        CleanVerify::Auto => change.unseen_change.clone(),
        CleanVerify::Never => None,
    }
}
