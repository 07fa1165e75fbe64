//! Which tests does a run need, and how is a gate told to run only those? Most experiments need few of them.
//!
//! Tests may need each other. So the failure of some says nothing until they have been seen to pass by themselves.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::{Facts, Step};
use crate::change::probes::LOADED;
use crate::config::{Focus, Gate};
use crate::lab::{Experiment, GateResult, Report, test_of};

/// More tests than this are not named to a runner one by one.
const MOST_FOCUSED: usize = 10_000;

/// With fewer files of tests, one of them is not much quicker than all.
const LEAST_SAMPLED: usize = 4;
/// More tests than this take longer than the start that a warm runner saves.
const MOST_WARM: usize = 500;

/// Some tests, by the name of the gate that runs them.
pub(super) type Selection = BTreeMap<String, BTreeSet<String>>;

/// Those of `all` that are one of `tests`, with any parameters.
pub(super) fn among(all: &Selection, tests: &[String]) -> Selection {
    let is_listed = |id: &&String| tests.iter().any(|test| test_of(test) == test_of(id));
    let of_gate = |(gate, ids): (&String, &BTreeSet<String>)| {
        (
            gate.clone(),
            ids.iter().filter(is_listed).cloned().collect(),
        )
    };
    all.iter().map(of_gate).collect()
}

impl<'a> Facts<'a> {
    /// Whether `gate` has given per-test results through a runner that can be told what to run.
    pub fn can_focus(&self, gate: &Gate) -> bool {
        gate.report.is_none() && self.has_given_single_tests(gate)
    }

    /// The tests that pass with the change, and that the branch point does not have.
    pub fn new_tests(&self) -> Selection {
        let added = |result: &GateResult| {
            let ids = result.compared.as_ref()?.added.iter().cloned();
            Some((result.name.clone(), ids.collect()))
        };
        self.results.gates.0.iter().filter_map(added).collect()
    }

    /// Those, and the old ones that it edits. It is `None` unless all other tests are sure to be as they were.
    pub fn changed_tests(&self) -> Option<Selection> {
        let mut tests = self.new_tests();
        for gate in self.test_gates() {
            let result = self
                .on_change(&gate.name)
                .filter(|result| result.compared.is_some())?;
            tests
                .entry(gate.name)
                .or_default()
                .extend(result.picks.edited.iter().cloned());
        }
        self.change.impact.has_all_tests.then_some(tests)
    }

    /// The gates that can run just their share of `tests`, each told to.
    pub fn narrowed(&self, tests: &Selection, stops_early: bool) -> Vec<Gate> {
        let narrow = |gate: &Gate| {
            let tests = Vec::from_iter(tests.get(&gate.name)?.iter().cloned());
            let count = BTreeSet::from_iter(tests.iter().map(|id| test_of(id))).len();
            let can_narrow = self.can_focus(gate) && (1..=MOST_FOCUSED).contains(&count);
            can_narrow.then(|| Gate {
                focus: Some(Focus {
                    tests,
                    stops_early,
                    ..Focus::default()
                }),
                ..gate.clone()
            })
        };
        self.config.gates.iter().filter_map(narrow).collect()
    }

    /// Whether `narrowed` leaves out none of `tests`.
    pub fn can_narrow_to_all(&self, tests: &Selection) -> bool {
        self.narrowed(tests, false).len() == tests.values().filter(|ids| !ids.is_empty()).count()
    }

    /// `gates`, of which those that can run just their share of `tests` are told to.
    pub fn narrowed_where_possible(&self, mut gates: Vec<Gate>, tests: &Selection) -> Vec<Gate> {
        for narrow in self.narrowed(tests, false) {
            if let Some(gate) = gates.iter_mut().find(|gate| gate.name == narrow.name) {
                *gate = narrow;
            }
        }
        gates
    }

    /// Whether the tests pass that `gates` were narrowed to. With only some tests, a gate itself may miss its coverage.
    /// A runner that takes whole files may also run tests whose failure is tolerated.
    pub fn have_passed_alone(&self, gates: &[Gate], report: &Report) -> bool {
        gates.iter().all(|gate| {
            let Some(result) = report
                .of(&gate.name)
                .filter(|result| result.exit_code.is_some() && !result.flaky)
            else {
                return false;
            };
            let usual = self
                .on_change(&gate.name)
                .filter(|usual| self.is_tolerated(usual));
            let is_tolerated =
                |id: &&String| usual.is_some_and(|usual| usual.failed_tests.contains(id));
            let tolerated = result.failed_tests.iter().filter(is_tolerated).count();
            result
                .tests
                .is_some_and(|tests| tests.failed == tolerated && tests.passed > 0)
        })
    }

    /// The run of `tests` by themselves on the change, if they pass so. Only then does their failure elsewhere count.
    pub fn pass_alone(&self, tests: &Selection) -> Step<Option<&'a Report>> {
        let gates = self.narrowed(tests, false);
        if gates.is_empty() {
            return Ok(None);
        }
        let report = self.report(self.order(Experiment::Alone, &gates))?;
        Ok(self.have_passed_alone(&gates, report).then_some(report))
    }

    /// The old tests that the changed source can matter to: those that ran an edited function on the base, or one nearby.
    /// Those that fail there are left out. If none is left, it is some test, since no tests would mean all to a runner.
    ///
    /// A gate is left out if the map cannot choose for it. That is so if more than functions has changed, or one that has
    /// changed ran outside any test.
    pub fn chosen_by_map(&self) -> Selection {
        let choose = |result: &GateResult| {
            let (code, mut tests) = (self.change.impact.code.as_ref()?, BTreeSet::new());
            // A file may hold only types, and so have no probe to be heard by.
            for (path, edited) in code.edited.iter().filter(|(_, edited)| !edited.is_empty()) {
                let map = result.trace.as_ref()?;
                if !map.probes_run(path).contains(&LOADED) || map.has_unknown_runner(path, edited) {
                    return None;
                }
                tests.append(&mut map.tests_of(path, code.nearby.get(path)?));
            }
            tests.retain(|id| !result.failed_tests.contains(id));
            tests.extend(result.unmapped_tests.iter().cloned());
            if tests.is_empty() {
                tests.insert(
                    result
                        .picks
                        .firsts
                        .first()
                        .filter(|_| result.is_probed)?
                        .clone(),
                );
            }
            Some((result.name.clone(), tests))
        };
        let results = self.results.baseline.iter().flat_map(|report| &report.0);
        results.filter_map(choose).collect()
    }

    /// One test of each gate that the map has heard in any of the files at `paths`.
    pub fn loaders_by_map(&self, paths: &[String]) -> Selection {
        let loader = |result: &GateResult| {
            let map = result.trace.as_ref()?;
            let mut tests = paths
                .iter()
                .flat_map(|path| map.tests_of(path, &map.probes_run(path)));
            let test = tests.find(|id| !result.failed_tests.contains(id))?;
            Some((result.name.clone(), [test].into()))
        };
        let results = self.results.baseline.iter().flat_map(|report| &report.0);
        results.filter_map(loader).collect()
    }

    /// The old tests that can go first for a change that has none. If the map chooses most files of a slow gate, that is
    /// the file with the most of them. If it chooses few tests for a runner that stays warm, it is all of those.
    pub fn sample_by_map(&self) -> Selection {
        let sample = |(gate, ids): (String, BTreeSet<String>)| {
            let mut files: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
            for id in &ids {
                files
                    .entry(id.split_once("::")?.0)
                    .or_default()
                    .insert(id.clone());
            }
            let base = self.on_baseline(&gate)?;
            if base.can_stay_warm && files.len() < LEAST_SAMPLED && ids.len() <= MOST_WARM {
                return Some((gate, ids));
            }
            let is_wide = base.is_slow()
                && files.len() >= LEAST_SAMPLED
                && 2 * files.len() > base.picks.firsts.len();
            let most = files
                .into_values()
                .max_by_key(BTreeSet::len)
                .filter(|_| is_wide)?;
            Some((gate, most))
        };
        self.chosen_by_map()
            .into_iter()
            .filter_map(sample)
            .collect()
    }
}
