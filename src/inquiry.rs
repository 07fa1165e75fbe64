//! Brings the lab and the judge together: `judge` says which runs it lacks, and the lab finds or makes them.
//!
//! The loop makes one run in each of its turns, so it only asks what is known. `verify`, `land` and the stop hook have
//! no turns, and let [`conclude`] go on until there is a verdict.

use std::collections::BTreeSet;

use crate::change::{Change, SeparateTests};
use crate::config::Config;
use crate::error::Result;
use crate::git::Git;
use crate::lab::{Experiment, Lab, Order, Report};
use crate::project::criteria::Criterion;
use crate::proof::{Claims, Need, Question, Results, Verdict};

/// All stored results that bear on `question`, and the verdict on them. `gates` is the change's own run. Nothing is run.
pub fn so_far(lab: &Lab, question: Question, gates: Report) -> (Results, Verdict) {
    let baseline = lab.known(&question.baseline());
    let mut results = Results {
        gates,
        baseline,
        others: Vec::new(),
    };
    if let Some(baseline) = &mut results.baseline {
        results.gates.compare_with(baseline);
        baseline.look_up_traces(question.change);
        baseline.look_up_picks(question.change);
    }
    results.gates.look_up_picks(question.change);

    let names = question.circumstances.claims.names();
    if !names.is_empty() || matches!(question.circumstances.challenge, SeparateTests::Due { .. }) {
        for report in results.baseline.iter_mut().chain([&mut results.gates]) {
            report.look_up(&names);
        }
    }
    let verdict = add_known(lab, question, &mut results);
    (results, verdict)
}

/// Adds the stored results that `judge` asks for, and returns its verdict.
fn add_known(lab: &Lab, question: Question, results: &mut Results) -> Verdict {
    let names = question.circumstances.claims.names();
    let look_up = |order: &Order, results: &Results| {
        let mut report = lab.known(order)?;
        report.look_up_traces(question.change);
        if order.experiment.may_well_fail() {
            report.look_up(&names);
        }
        match (&order.experiment, &results.baseline) {
            (Experiment::OldCode { .. }, _) => report.compare_to_later(&results.gates),
            // It would only say that all other tests are missing.
            (experiment, _) if order.is_narrow() && experiment.may_well_fail() => {}
            (_, Some(baseline)) => report.compare_with(baseline),
            (_, None) => {}
        }
        Some(report)
    };
    results.fill(question, look_up)
}

/// The keys of those follow-ups among the `criteria` of `change` for which only tests were added.
pub fn only_tested(
    git: &Git,
    config: &Config,
    change: &Change,
    criteria: &[Criterion],
    claims: &Claims,
) -> Result<BTreeSet<String>> {
    let starts = Vec::from_iter(
        criteria
            .iter()
            .filter_map(|criterion| claims.since.get_key_value(&criterion.key)),
    );
    let ends = starts
        .iter()
        .skip(1)
        .map(|(_, tree)| *tree)
        .chain([&change.tree]);
    let mut keys = BTreeSet::new();
    for ((key, start), end) in starts.iter().zip(ends) {
        keys.extend(Change::adds_only_tests(git, config, start, end)?.then(|| (*key).clone()));
    }
    Ok(keys)
}

/// Makes the runs that `judge` needs and that are `wanted`, and returns its last verdict.
pub fn conclude(
    lab: &Lab,
    question: Question,
    gates: &Report,
    wanted: fn(&Need) -> bool,
) -> Result<Verdict> {
    let (mut results, mut verdict) = so_far(lab, question, gates.clone());
    loop {
        let needs = verdict.needs.iter();
        let needs = needs.filter(|need| wanted(need) && !need.order.experiment.is_in_checkout());
        // Broken code goes last, since its worktree is of no use to the others afterwards.
        let Some(Need { order, .. }) =
            needs.min_by_key(|need| need.order.experiment.is_among_faults())
        else {
            return Ok(verdict);
        };
        lab.run(order)?;
        if order.experiment.is_baseline() {
            (results, verdict) = so_far(lab, question, gates.clone());
        } else {
            verdict = add_known(lab, question, &mut results);
        }
    }
}
