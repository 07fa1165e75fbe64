//! What the gates say of the model's code, test by test.

use super::repository::Code;
use super::world::{Place, World};
use crate::config::Gate;
use crate::git::TreeId;
use crate::lab::{CaseCounts, Comparison, GateResult, GateStatus, Report};

/// The index of the one gate that gives per-test results.
pub const TEST_GATE: usize = 1;

impl World {
    fn old_code(&self) -> &Code {
        let point = self.state.placement.point().unwrap();
        self.repository.code(&point.tree)
    }

    pub fn has_lost_tests(&self, code: &Code) -> bool {
        code.loses_tests && !self.old_code().loses_tests
    }

    /// The gates' results, if they have run there.
    pub fn report(&self, place: Place, tree: &TreeId) -> Option<Report> {
        if !self.has_evaluated(place.clone(), tree) {
            return None;
        }
        let gates = self.desired.config.gates.iter().enumerate();
        let results = gates.map(|(index, gate)| self.result(&place, tree, index, gate));
        Some(Report(results.collect()))
    }

    fn result(&self, place: &Place, tree: &TreeId, index: usize, gate: &Gate) -> GateResult {
        let code = self.repository.code(tree);
        let failing = self.failing_tests(place, code);
        let fails = match place {
            Place::OldCode => self.old_code().fails,
            _ => code.fails,
        };
        let status = match index {
            _ if self.is_disk_full => GateStatus::Error,
            TEST_GATE if !failing.is_empty() => GateStatus::Failed,
            _ if fails == Some(index) => GateStatus::Failed,
            _ if !failing.is_empty() && !gate.needs.is_empty() => GateStatus::Skipped,
            _ => GateStatus::Passed,
        };
        let mut result = GateResult::unrun(gate, status, String::new());
        result.exit_code = Some(i32::from(status == GateStatus::Failed));
        result.lacks_program = code.lacks_program && status == GateStatus::Failed;
        if index == TEST_GATE {
            result.tests = Some(CaseCounts {
                passed: 1,
                failed: failing.len(),
                skipped: 0,
            });
            result.compared = self.comparison(place, tree, &failing);
        }
        result
    }

    fn failing_tests(&self, place: &Place, code: &Code) -> Vec<String> {
        let own = |code: &Code| match code.fails {
            Some(TEST_GATE) if code.breaks_another_test => vec!["a".to_owned(), "b".to_owned()],
            Some(TEST_GATE) => vec!["a".to_owned()],
            _ => Vec::new(),
        };
        let (mut failing, has_more) = match place {
            Place::OldCode => (own(self.old_code()), code.adds_test),
            Place::Replay => (own(code), code.cheats),
            Place::Spoilt => (own(code), !code.is_dead_code),
            Place::FreshCheckout => (own(code), code.needs_ignored_file),
            _ => (own(code), false),
        };
        if has_more {
            failing.push("c".to_owned());
        }
        failing
    }

    fn comparison(&self, place: &Place, tree: &TreeId, failing: &[String]) -> Option<Comparison> {
        let code = self.repository.code(tree);
        let point = &self.state.placement.point().unwrap().tree;
        let (before, after) = match place {
            Place::OldCode => (
                failing.to_vec(),
                self.failing_tests(&Place::Workspace, code),
            ),
            _ if !self.has_evaluated(Place::Baseline, point) => return None,
            _ => (
                self.failing_tests(&Place::Baseline, self.old_code()),
                failing.to_vec(),
            ),
        };
        let mut compared = Comparison::default();
        (compared.still_failing, compared.broken) =
            after.iter().cloned().partition(|id| before.contains(id));
        compared.fixed = before
            .into_iter()
            .filter(|id| !after.contains(id))
            .collect();
        if self.has_lost_tests(code) {
            compared.missing.push(format!("lost in {tree}"));
        }
        Some(compared)
    }
}
