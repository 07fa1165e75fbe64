//! Says what the results of the gates prove about a change. All of it is pure: no I/O, no clock and no randomness.
//!
//! [`judge`] takes a [`Question`], which is a change with its circumstances, and the [`Results`] of the runs so far. It
//! answers with a [`Verdict`]: what there is to say, and which runs it still lacks. The caller has the lab make one of
//! those, and asks again. While a run is lacking that is not optional, the verdict is provisional: it claims the
//! lower level of proof, and no caller delivers, lands or passes the change.
//!
//! Each file in `checks/` asks one thing, such as "do the old tests still hold?". It reads the [`Facts`], and returns
//! its own [`Section`] of the verdict. Only `judge` sees more than one section.
//!
//! What people are shown is the verdict's [`Evidence`], and `words` is the one place that puts that into sentences.
//!
//! Nothing here reads a task's state or starts an agent. `tests.txt` has a row for each rule.

mod approvals;
mod checks;
mod claims;
mod evidence;
mod facts;
mod test_ids;
#[cfg(test)]
pub mod tests;
mod verdict;
mod words;

use crate::change::FirstTests;
use crate::lab::{Experiment, Order, Report};
pub use approvals::{Approvals, DIGEST_LENGTH, Unapproved};
pub use checks::gates::{cannot_start, machine_fault};
use checks::{criteria, first_tests, gates, level, old_tests, reach, remarks, strength};
pub use claims::{Claim, Claims, Reply};
pub use evidence::{
    CriterionRow, CriterionState, Evidence, Excusable, Gap, Reach, Strength, Survivor,
};
use facts::Facts;
pub use facts::{Checkout, Circumstances, Depth, Question, Results, Unattended};
pub use verdict::{Effect, Finding, Kind, Need, Verdict};

/// The verdict on `question`, given `results`. The checks speak in the order below, and the first failure is the one
/// that an agent is told of.
pub fn judge(question: Question, results: &Results) -> Verdict {
    let facts = &Facts::of(question, results);
    let mut verdict = Verdict::new(facts);
    if let FirstTests::Due { .. } = facts.circumstances.first_tests {
        verdict.is_accepted = false;
        verdict.add(first_tests::check_proposed(facts));
        return verdict;
    }
    let goes_to = |depth| question.depth >= depth;
    verdict.add(gates::check(facts));
    verdict.add(remarks::forbidden_lines(facts));
    if goes_to(Depth::Delivery) {
        verdict.add(gates::check_fresh(facts));
    }
    if goes_to(Depth::Review) {
        let (proof, section) = level::check(facts);
        verdict.add(section);
        let (rows, section) = criteria::check(facts, &proof);
        verdict.add(section);
        let probing = reach::Probing::of(facts, &proof);
        let (reach, section) = reach::check(&probing, &proof);
        verdict.add(section);
        let (mutants, section) = strength::check(facts, &probing, reach.as_ref());
        verdict.add(section);
        if goes_to(Depth::Acceptance) {
            verdict.add(old_tests::check(facts));
            verdict.add(old_tests::check_scripts(facts));
            verdict.add(first_tests::check_unaltered(facts));
            verdict.add(remarks::hazards(facts));
        }
        let (tests, inherited, section) = remarks::single_tests(facts, &proof);
        verdict.add(section);
        verdict.add(remarks::tests_that_did_not_run(facts));
        let evidence = &mut verdict.evidence;
        (evidence.proof, evidence.proof_reason) = (proof.level, proof.why.clone());
        (evidence.criteria, evidence.mutants) = (rows, mutants);
        evidence.reach = reach.unwrap_or_default();
        (evidence.tests, evidence.inherited) = (tests, inherited);
        evidence.unproven = words::unproven(evidence, proof.is_weak);
    }
    verdict.add(remarks::unattended(facts, &verdict.evidence.criteria));
    verdict.is_base_to_blame = gates::is_base_to_blame(facts);
    verdict.needs.retain(|need| goes_to(need.depth));
    verdict
}

impl Results {
    /// Adds each result that `judge` asks for and `look_up` has, and returns the verdict on them all.
    pub fn fill(
        &mut self,
        question: Question,
        look_up: impl Fn(&Order, &Self) -> Option<Report>,
    ) -> Verdict {
        loop {
            let verdict = judge(question, self);
            let count = self.others.len();
            for Need { order, .. } in &verdict.needs {
                // The change's own run and the baseline have their own places.
                if !matches!(
                    order.experiment,
                    Experiment::Change | Experiment::Base { .. }
                ) && self.of(order).is_none()
                    && let Some(report) = look_up(order, self)
                {
                    self.add(order, report);
                }
            }
            if self.others.len() == count {
                return verdict;
            }
        }
    }
}
