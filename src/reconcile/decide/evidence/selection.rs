//! Which gates an extra run uses.

use super::Evidence;
use crate::config::Gate;
use crate::gate::protect;

impl<'a> Evidence<'a> {
    /// The gates that run tests. Where none is known to, those that are not known to run none.
    pub(super) fn test_gates(&self) -> Vec<&'a Gate> {
        let gave_results = |gate: &Gate| {
            let result = self.workspace.gates.of(&gate.name);
            let mut results = result.into_iter().chain(self.on_baseline(&gate.name));
            results.any(|result| result.tests.is_some())
        };
        let runs_tests = |gate: &Gate| {
            gave_results(gate) || (gate.name.contains("test") && !protect::is_linter(gate))
        };
        let gates = &self.config.gates;
        let is_any_known = gates.iter().any(runs_tests);
        // A task's own gate is its acceptance test, whatever it runs.
        let may_run_tests =
            |gate: &Gate| (gate.is_tasks_own || !is_any_known) && !protect::is_linter(gate);
        gates
            .iter()
            .filter(|gate| runs_tests(gate) || may_run_tests(gate))
            .collect()
    }

    /// `wanted` and what they need or follow, which may build something for them. None has to pass for another to run.
    pub(super) fn with_builds(&self, wanted: &[&Gate]) -> Vec<Gate> {
        let mut names: Vec<&String> = wanted.iter().map(|gate| &gate.name).collect();
        let mut gates = Vec::new();
        for gate in self.config.gates.iter().rev() {
            if !names.contains(&&gate.name) {
                continue;
            }
            names.extend(gate.needs.iter().chain(&gate.after));
            let is_wanted = wanted.iter().any(|wanted| wanted.name == gate.name);
            if is_wanted || !protect::is_linter(gate) {
                gates.push(gate.alone());
            }
        }
        gates.reverse();
        gates
    }
}
