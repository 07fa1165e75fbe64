//! The one place that says what a change's results mean. No I/O, clock or randomness.

use super::approvals::Approvals;
use super::change::Change;
use super::checks::{CHECKS, first_tests};
use super::evidence::{Evidence, Policy, Results};
use super::experiment::{BASELINE, Experiment, Site};
use super::verdict::Verdict;
use crate::gate::Report;

/// Where a result is lacking, the verdict names the experiment, and meanwhile says the less favourable thing.
pub fn judge(policy: Policy, change: &Change, results: &Results, approvals: &Approvals) -> Verdict {
    let Policy { config, depth } = policy;
    let evidence = Evidence {
        config,
        change,
        results,
        approvals,
    };
    let mut verdict = Verdict::default();
    if change.first_tests.is_due() {
        first_tests::check_proposed(&evidence, &mut verdict);
        return verdict;
    }
    for (_, check) in CHECKS.iter().filter(|(from, _)| *from <= depth) {
        check(&evidence, &mut verdict);
    }
    verdict.needs.retain(|need| need.depth <= depth);
    verdict
}

impl Results {
    /// Adds each result that `judge` asks for and `look_up` has, and returns the verdict on them all.
    pub fn fill(
        &mut self,
        policy: Policy,
        change: &Change,
        approvals: &Approvals,
        look_up: impl Fn(&Experiment, &Self) -> Option<Report>,
    ) -> Verdict {
        loop {
            let verdict = judge(policy, change, self, approvals);
            let count = self.others.len();
            for experiment in verdict.needs.iter().map(|need| &need.experiment) {
                if experiment.site == Site::Scratch
                    && experiment.name != BASELINE
                    && let Some(report) = look_up(experiment, self)
                {
                    self.others.insert(experiment.name.clone(), report);
                }
            }
            if self.others.len() == count {
                return verdict;
            }
        }
    }
}
