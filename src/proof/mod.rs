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
mod kind;
mod review;
mod selection;
mod test_ids;
#[cfg(test)]
pub mod tests;
mod unfit_gates;
mod unproven;
mod verdict;
mod words;

use crate::change::SeparateTests;
use crate::lab::{Experiment, Order, Report};
pub use approvals::{Approvals, DIGEST_LENGTH, Unapproved};
pub use checks::gates::{cannot_start, machine_fault};
use checks::{
    challenge, criteria, earning, first_look, first_tests, gates, hunks, level, old_tests,
    pictures, reach, remarks, strength,
};
pub use claims::{Challenge, Claim, Claims, Reply};
pub use evidence::{
    CriterionRow, CriterionState, Entry, Evidence, Excusable, Gap, HunkRole, HunkRow, Reach,
    Strength, Survivor,
};
use facts::Facts;
pub use facts::{Checkout, Circumstances, Depth, Question, Results, Unattended};
pub use review::{Chapter, Topic};
pub use unfit_gates::UnfitGates;
pub use verdict::{Effect, Finding, Kind, Need, Ruling, Verdict};

/// The verdict on `question`, given `results`. The checks speak in the order below, and the first failure is the one
/// that an agent is told of.
pub fn judge(question: Question, results: &Results) -> Verdict {
    let facts = &Facts::of(question, results);
    let mut verdict = Verdict::new(facts);
    verdict.whole_run = first_look::whole_run(facts);
    if let SeparateTests::Due { .. } = facts.circumstances.first_tests {
        verdict.is_accepted = false;
        verdict.add(first_tests::check_proposed(facts));
        return verdict;
    }
    if let SeparateTests::Due { .. } = facts.circumstances.challenge {
        let (ruling, section) = challenge::check_proposed(facts);
        verdict.challenge = ruling;
        verdict.add(section);
        return verdict;
    }
    let goes_to = |depth| question.depth >= depth;
    if let Some(section) = first_look::check(facts) {
        verdict.add(section);
    } else {
        verdict.add(gates::check(facts));
    }
    verdict.add(remarks::forbidden_lines(facts));
    if goes_to(Depth::Delivery) {
        verdict.add(first_look::check_whole(facts));
        verdict.add(gates::check_fresh(facts));
    }
    if goes_to(Depth::Review) {
        let is_heard = || reach::Probing::of(facts, &[]).hears_a_test();
        let (proof, section) = level::check(facts, &is_heard);
        verdict.add(section);
        let (tied, section) = criteria::check(facts, &proof);
        verdict.add(section);
        let rows = Vec::from_iter(tied.iter().map(|tied| tied.row.clone()));
        let mut probing = reach::Probing::of(facts, &proof.fixed);
        let (reach, section) = reach::check(&probing, &proof);
        verdict.add(section);
        probing.is_deaf = reach.iter().any(|reach| reach.why_unknown.is_some());
        let (mutants, tried, section) = strength::check(facts, &probing, reach.as_ref(), &rows);
        let are_mutants_due = !section.needs.is_empty();
        verdict.add(section);
        let grounds = &hunks::Grounds {
            proof: &proof,
            probing: &probing,
            reach: reach.as_ref(),
            mutants: &tried,
            rows: &rows,
        };
        let (hunks, reverts, section) = hunks::check(facts, grounds, are_mutants_due);
        let is_pending = reach.is_none() || are_mutants_due || !section.needs.is_empty();
        verdict.add(section);
        let (mut rows, section) = earning::check(
            facts,
            tied,
            &earning::Faults {
                grounds,
                reverts: &reverts,
                is_pending,
            },
        );
        verdict.add(section);
        if !is_pending {
            verdict.add(pictures::check(facts, &probing.own_tests, &mut rows));
        }
        if goes_to(Depth::Acceptance) {
            verdict.add(old_tests::check(facts));
            verdict.add(old_tests::check_scripts(facts));
            for tests in [
                &facts.circumstances.first_tests,
                &facts.circumstances.challenge,
            ] {
                verdict.add(first_tests::check_unaltered(facts, tests));
            }
            verdict.add(remarks::hazards(facts));
        }
        let (tests, inherited, section) = remarks::single_tests(facts, &proof);
        verdict.add(section);
        verdict.add(remarks::tests_that_did_not_run(facts));
        verdict.add(remarks::dropped_tests(facts));
        let evidence = &mut verdict.evidence;
        (evidence.proof, evidence.proof_reason) = (proof.level, proof.why.clone());
        (evidence.criteria, evidence.mutants, evidence.hunks) = (rows, mutants, hunks);
        evidence.reach = reach.unwrap_or_default();
        (evidence.tests, evidence.inherited) = (tests, inherited);
        let has_caught = evidence.mutants.caught > 0 || hunks::is_any_noticed(facts, &reverts);
        let context = unproven::Context {
            is_weak: proof.is_weak,
            has_caught,
            is_pending: is_pending || facts.results.gates.is_first_look(),
        };
        evidence.entries = unproven::of(facts, evidence, &context);
        evidence.unproven = evidence
            .open_entries()
            .map(|entry| entry.text.clone())
            .collect();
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
            let orders = verdict.needs.iter().map(|need| &need.order);
            for order in orders.flat_map(|order| [order].into_iter().chain(&order.next)) {
                // The change's own run and the baseline have their own places.
                if !matches!(
                    order.experiment,
                    Experiment::Change | Experiment::FirstLook | Experiment::Base { .. }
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
