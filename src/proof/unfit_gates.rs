//! Which guessed gates are left out of a verdict, and whether a change can pass without them.
//!
//! In a repository with no configuration of ours, `verify` guesses the gates. Nobody has looked at those, and one may
//! need what this machine lacks. A gate that gets nowhere with or without the change says nothing about it, so it is
//! left out, as long as another runs tests. The change still fails if no gate that is left loads its code.

use super::evidence::{Evidence, HunkRole, HunkRow};
use crate::change::is_linter;
use crate::change::syntax::Language;
use crate::config::{Gate, ProofLevel};
use crate::lab::{GateResult, Report};
use crate::text;

/// The guessed gates that are of no use on this machine.
#[derive(Default)]
pub struct UnfitGates {
    /// How each has ended on the base.
    on_base: Vec<GateResult>,
    /// One of them is no linter.
    may_run_code: bool,
}

fn passes_tests(result: &GateResult) -> bool {
    result.tests.is_some_and(|tests| tests.passed > 0)
}

fn gets_nowhere(result: &GateResult) -> bool {
    !result.passed() && !passes_tests(result)
}

impl UnfitGates {
    /// Whether there may be any, given the `results` of the change. If not, the base need not be run to find them.
    pub fn are_possible(results: &Report) -> bool {
        results.0.iter().any(gets_nowhere) && results.setup_failure().is_none()
    }

    /// Finds them among `gates`, by the `results` of the change and the `baseline` of the base.
    pub fn find(gates: &[Gate], results: &Report, baseline: &Report) -> Option<Self> {
        let is_unfit = |before: &&GateResult| {
            gets_nowhere(before) && results.of(&before.name).is_some_and(gets_nowhere)
        };
        let on_base = Vec::from_iter(baseline.0.iter().filter(is_unfit).cloned());
        if on_base.is_empty() || !baseline.0.iter().any(passes_tests) {
            return None;
        }
        let may_run_code = gates
            .iter()
            .filter(|gate| on_base.iter().any(|result| result.name == gate.name))
            .any(|gate| !is_linter(gate) && !gate.name.contains("lint"));
        Some(Self {
            on_base,
            may_run_code,
        })
    }

    /// Takes them out of `gates`, and their results out of `reports`.
    pub fn take_out_of(&self, gates: &mut Vec<Gate>, reports: [&mut Report; 2]) {
        let stays = |name: &String| self.on_base.iter().all(|result| result.name != *name);
        gates.retain(|gate| stays(&gate.name));
        for gate in gates {
            gate.after.retain(stays);
        }
        for report in reports {
            report.0.retain(|result| stays(&result.name));
        }
    }

    /// Whether one of them may be the only gate that would have run the changed code. `evidence` is that of the others.
    pub fn may_leave_code_unseen(&self, evidence: &Evidence) -> bool {
        let is_code =
            |hunk: &HunkRow| hunk.role != HunkRole::Inert && Language::of(&hunk.file).is_some();
        self.may_run_code
            && evidence.proof == ProofLevel::Unexercised
            && evidence.hunks.iter().any(is_code)
    }

    /// A sentence for each.
    pub fn sentences(&self) -> Vec<String> {
        let sentence = |result: &GateResult| {
            let last = result.output.lines().rfind(|line| !line.trim().is_empty());
            format!(
                "gate {} is left out, since it fails on the base too ({}: {})",
                result.name,
                result.ending,
                text::one_line(last.unwrap_or_default(), 120)
            )
        };
        self.on_base.iter().map(sentence).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::{CaseCounts, GateStatus};

    fn gates() -> Vec<Gate> {
        let keys = "gates: [{name: unit, run: pytest}, {name: e2e, run: ./e2e}, \
            {name: types, run: mypy .}, {name: lint-and-test, run: ./check}]";
        crate::proof::tests::config(keys).gates
    }

    /// A letter for each gate: it passes its `T`ests, `P`asses with no tests, fails with `S`ome tests passing, `F`ails
    /// with none passing, or is `U`nable to be set up.
    fn report(letters: &str) -> Report {
        let result = |(name, letter): (&str, char)| GateResult {
            name: name.to_owned(),
            status: match letter {
                'T' | 'P' => GateStatus::Passed,
                _ => GateStatus::Failed,
            },
            tests: (letter != 'P').then(|| CaseCounts {
                passed: "TS".contains(letter).into(),
                ..CaseCounts::default()
            }),
            setup_failed: letter == 'U',
            ending: "exit 1".to_owned(),
            output: "starting\nno browser\n\n".to_owned(),
            ..GateResult::default()
        };
        let names = ["unit", "e2e", "types", "lint-and-test"].into_iter();
        Report(names.zip(letters.chars()).map(result).collect())
    }

    fn unfit(change: &str, base: &str) -> UnfitGates {
        let results = report(change);
        UnfitGates::are_possible(&results)
            .then(|| UnfitGates::find(&gates(), &results, &report(base)))
            .flatten()
            .unwrap_or_default()
    }

    #[test]
    fn a_gate_is_left_out_if_it_gets_nowhere_on_both_sides_and_another_runs_tests() {
        for (change, base, left_out) in [
            ("TPPP", "TFFF", ""),
            ("TFPP", "TFPP", "e2e"),
            ("TFFP", "SFFP", "e2e types"),
            ("FFPP", "TFPP", "e2e"),
            ("TFPP", "TPPP", ""),
            ("TFPP", "TSPP", ""),
            ("TSPP", "TFPP", ""),
            ("TFPP", "PFPP", ""),
            ("UFPP", "TFPP", ""),
        ] {
            let names = unfit(change, base).on_base.into_iter();
            let names = Vec::from_iter(names.map(|result| result.name));
            assert_eq!(names.join(" "), left_out, "{change} on {base}");
        }
    }

    #[test]
    fn code_is_unseen_if_no_gate_loads_it_and_one_that_might_is_left_out() {
        use HunkRole::{Inert, Untried};
        use ProofLevel::{Exercised, Unexercised};
        for (results, proof, file, role, is_unseen) in [
            ("TFPP", Unexercised, "app.py", Untried, true),
            ("TFPP", Exercised, "app.py", Untried, false),
            ("TFPP", Unexercised, "app.py", Inert, false),
            ("TFPP", Unexercised, "data.csv", Untried, false),
            ("TPFP", Unexercised, "app.py", Untried, false),
            ("TPPF", Unexercised, "app.py", Untried, false),
            ("TPPP", Unexercised, "app.py", Untried, false),
        ] {
            let hunk = HunkRow {
                file: file.to_owned(),
                role,
                ..HunkRow::default()
            };
            let evidence = Evidence {
                proof,
                hunks: vec![hunk],
                ..Evidence::default()
            };
            let found = unfit(results, results).may_leave_code_unseen(&evidence);
            assert_eq!(found, is_unseen, "{results} {proof:?} {file} {role:?}");
        }
    }

    #[test]
    fn only_a_sentence_remains_of_a_gate_that_is_left_out() {
        let (mut gates, mut results, mut baseline) = (gates(), report("TFPP"), report("TFPP"));
        for gate in &mut gates {
            gate.after = vec!["e2e".to_owned()];
        }
        let unfit = unfit("TFPP", "TFPP");
        unfit.take_out_of(&mut gates, [&mut results, &mut baseline]);
        assert_eq!([gates.len(), results.0.len(), baseline.0.len()], [3; 3]);
        assert!(
            gates
                .iter()
                .all(|gate| gate.name != "e2e" && gate.after.is_empty())
        );
        assert_eq!(
            unfit.sentences(),
            ["gate e2e is left out, since it fails on the base too (exit 1: no browser)"]
        );
    }
}
