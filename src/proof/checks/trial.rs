//! Runs tests on code that has a fault put in, and says whether they noticed it. Mutants are such faults, and so are
//! hunks that are taken back.
//!
//! A failure is put down to a fault only once the unaltered code has passed after it. Faults that are sealed in can
//! share one such control. The others need one each, since any of them may have left a row that fails all later runs.
//!
//! A trial is played from its start each time `judge` is asked. It stops at the first run that has no result yet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::config::Gate;
use crate::lab::{CaseStatus, Experiment, GateResult, GateStatus, Order, Report, test_of};
use crate::proof::facts::{Facts, Step};
use crate::proof::selection::Selection;

/// This many of the tests that have caught a fault are run again on the unaltered code.
const MOST_CATCHERS: usize = 20;
/// A run hangs if it takes this many times as long as the change does, and `GRACE` more.
const SLOWER: f64 = 3.0;
const GRACE: f64 = 10.0;

/// What has become of one fault.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Fate {
    #[default]
    Untried,
    Caught,
    /// The code does not compile or load with it.
    Unviable,
    /// No test failed, but not all have run. It has survived once they have.
    NotCaughtYet,
    Survived,
}

/// A fault's fate, and the tests that have failed on it, without their parameters.
#[derive(Debug, Clone, Default)]
pub struct Ending {
    pub fate: Fate,
    pub catchers: BTreeSet<String>,
    /// Some tests never had their turn, as when a panic ends a Go package, or a test hangs.
    pub is_cut_short: bool,
}

/// The fault at `place`, on which the `failed` tests have failed among the `chosen` ones.
pub struct Accused {
    pub place: usize,
    pub ending: Ending,
    pub failed: Selection,
    pub chosen: Selection,
}

/// A series of runs on faults, which share a budget and their controls.
pub struct Trial<'a> {
    pub(super) facts: Facts<'a>,
    /// The tests that fail without any fault, or have both failed and passed. They catch nothing.
    pub(super) unreliable: BTreeSet<&'a String>,
    /// The seconds that the runs have taken.
    spent: f64,
    /// The keys of the orders since the last control.
    runs: BTreeSet<String>,
    /// The faults whose runs have failed since the last control, by their places, each with its ending if the next one passes.
    accused: Vec<(usize, Ending)>,
    /// What has become of each fault.
    pub endings: Vec<Ending>,
    /// Why no more can be tried.
    pub obstacle: Option<String>,
}

impl Ending {
    /// Whether it counts only after a control.
    pub fn accuses(&self) -> bool {
        matches!(self.fate, Fate::Caught | Fate::Unviable)
    }

    /// Whether one of `tests` has failed on the fault.
    pub fn is_noticed_by(&self, tests: &[String]) -> bool {
        self.fate == Fate::Caught
            && tests
                .iter()
                .any(|test| self.catchers.contains(test_of(test)))
    }
}

impl<'a> Trial<'a> {
    /// A trial of `count` faults, each of which is known by its place.
    pub fn new(facts: &Facts<'a>, count: usize) -> Self {
        let results = facts.results;
        let elsewhere = results
            .all(|_| true)
            .chain(&results.baseline)
            .flat_map(|report| &report.0);
        let unreliable = elsewhere
            .filter(|result| result.flaky)
            .chain(&results.gates.0);
        Self {
            facts: *facts,
            unreliable: unreliable.flat_map(|result| &result.failed_tests).collect(),
            spent: 0.0,
            runs: BTreeSet::new(),
            accused: Vec::new(),
            endings: vec![Ending::default(); count],
            obstacle: None,
        }
    }

    pub fn is_over(&self) -> bool {
        self.obstacle.is_some() || self.spent >= self.facts.config.mutation.budget.as_secs_f64()
    }

    /// Those of `tests` whose failure would say something.
    pub fn reliable(&self, tests: &Selection) -> Selection {
        let mut tests = tests.clone();
        tests
            .values_mut()
            .for_each(|ids| ids.retain(|id| !self.unreliable.contains(id)));
        tests
    }

    /// Whether the first test that fails is sure to be one of those.
    pub fn may_stop_early(&self) -> bool {
        self.unreliable.is_empty()
    }

    /// The run of `tests` by themselves on the unaltered code, if they pass so.
    pub fn control_of(&mut self, tests: &Selection) -> Step<Option<&'a Report>> {
        let control = self.facts.control_of(tests, &BTreeSet::new())?;
        if control.is_none() {
            // They may only need the other tests.
            self.suite_passes(&BTreeSet::new())?;
        }
        Ok(control)
    }

    /// The order for `gates` on the change with `fault` in it. `usual` is the same run without, or one of more tests.
    pub fn order(&self, fault: Experiment, mut gates: Vec<Gate>, usual: &Report) -> Order {
        let facts = self.facts;
        let is_compiled = fault.needs_compiler();
        for gate in &mut gates {
            let seconds =
                |report: &Report| report.of(&gate.name).map_or(0.0, |result| result.seconds);
            // The change's own run has compiled what this one has to.
            let compiling = if is_compiled {
                seconds(&facts.results.gates)
            } else {
                0.0
            };
            // Rounded, since the results are stored under it.
            let limit = (SLOWER * seconds(usual).max(compiling) + GRACE) as u64;
            gate.timeout = gate
                .timeout
                .min(Duration::from_secs(limit.next_power_of_two()));
            // A failure counts only if it comes twice.
            gate.retries = 1;
            gate.focus
                .iter_mut()
                .for_each(|focus| focus.tries_twice = true);
        }
        facts.among_faults(fault, &gates)
    }

    /// The results of `order`, which counts against the budget and is one that the next control has to follow.
    pub(super) fn report(&mut self, order: Order) -> Step<&'a Report> {
        self.runs.insert(order.key());
        let report = self.facts.report(order)?;
        let seconds = report
            .0
            .iter()
            .map(|result| result.seconds + result.other_seconds);
        self.spent += seconds.sum::<f64>();
        Ok(report)
    }

    /// What has come of the order for `fault`.
    pub fn run(
        &mut self,
        fault: Experiment,
        gates: Vec<Gate>,
        usual: &Report,
    ) -> Step<(Ending, &'a Report)> {
        let is_compiled = fault.needs_compiler();
        // How many tests pass in each gate if the fault does nothing.
        let expected = BTreeMap::from_iter(gates.iter().filter_map(|gate| {
            let all = usual.of(&gate.name)?.tests?.passed;
            let chosen = gate.focus.as_ref().map_or(0, |focus| focus.tests.len());
            Some((
                gate.name.clone(),
                if chosen > 0 { chosen.min(all) } else { all },
            ))
        }));
        let order = self.order(fault, gates, usual);
        let report = self.report(order)?;
        // The machine has failed it, or cannot seal it in.
        let mut errors = report
            .with(GateStatus::Error)
            .filter(|result| !result.setup_failed);
        self.obstacle = errors.next().map(|result| result.ending.clone());
        let catchers = report.0.iter().flat_map(|result| self.catchers(result));
        let counts = report.0.iter().filter_map(|result| result.tests);
        let ended: usize = counts.map(|counts| counts.passed + counts.failed).sum();
        let ending = Ending {
            is_cut_short: ended < expected.values().sum(),
            fate: self.fate(report, &expected, is_compiled),
            catchers: catchers.map(|id| test_of(id).to_owned()).collect(),
        };
        Ok((ending, report))
    }

    /// The same for `tests` that are all which the fault can matter to. If each of them passes, it has survived.
    pub fn run_on_all_of(
        &mut self,
        fault: Experiment,
        tests: &Selection,
        stops_early: bool,
        usual: &Report,
    ) -> Step<(Ending, &'a Report)> {
        let (mut ending, report) =
            self.run(fault, self.facts.narrowed(tests, stops_early), usual)?;
        if ending.fate == Fate::NotCaughtYet && has_passed_all(tests, report) {
            ending.fate = Fate::Survived;
        }
        Ok((ending, report))
    }

    /// The same for the whole suite, with which a fault that is not caught has survived.
    pub fn run_on_suite(
        &mut self,
        fault: Experiment,
        stops_early: bool,
    ) -> Step<(Ending, &'a Report)> {
        let (facts, mut gates) = (self.facts, self.facts.thorough_test_gates());
        for focus in gates.iter_mut().flat_map(|gate| &mut gate.focus) {
            focus.stops_early = stops_early;
        }
        let (mut ending, report) = self.run(fault, gates, &facts.results.gates)?;
        if ending.fate == Fate::NotCaughtYet {
            // Fewer tests have passed than on the change. That is the fault's doing only if all pass without it.
            let is_sound = !facts.seals_faults() || self.suite_passes(&BTreeSet::new())?;
            ending.fate = if is_sound {
                Fate::Survived
            } else {
                Fate::Untried
            };
        }
        Ok((ending, report))
    }

    /// Takes note of how the fault at `place` has ended. Returns whether that has to wait for `confirm`.
    pub fn record(&mut self, place: usize, ending: Ending) -> bool {
        let is_accused = ending.accuses();
        if is_accused {
            self.accused.push((place, ending));
        } else {
            self.endings[place] = ending;
        }
        is_accused
    }

    /// Gives the accused faults their endings, if `tests` still pass on the unaltered code.
    pub fn confirm(&mut self, tests: &Selection) -> Step<()> {
        let accused = std::mem::take(&mut self.accused);
        if !accused.is_empty() && self.stands(tests)? {
            for (place, ending) in accused {
                self.endings[place] = ending;
            }
        }
        Ok(())
    }

    /// Whether one of `tests` has failed on any fault, also on one that is only accused.
    pub fn has_been_noticed_by(&self, tests: &[String]) -> bool {
        let accused = self.accused.iter().map(|(_, ending)| ending);
        accused
            .chain(&self.endings)
            .any(|ending| ending.is_noticed_by(tests))
    }

    /// Whether `tests`, or else all tests, still pass on the unaltered code after the runs since the last control.
    pub fn stands(&mut self, tests: &Selection) -> Step<bool> {
        let runs = std::mem::take(&mut self.runs);
        Ok(self.facts.control_of(tests, &runs)?.is_some() || self.suite_passes(&runs)?)
    }

    /// Gives each of the `accused` faults its ending, if the tests that have failed on it pass on the unaltered code.
    /// They ran among some chosen tests alone, and may only have missed the others.
    pub fn confirm_alone(&mut self, accused: Vec<Accused>) -> Step<()> {
        if accused.is_empty() {
            return Ok(());
        }
        let (facts, runs) = (self.facts, std::mem::take(&mut self.runs));
        let mut all = Selection::new();
        for (gate, ids) in accused.iter().flat_map(|one| one.failed.clone()) {
            all.entry(gate).or_default().extend(ids);
        }
        let do_all_pass = facts.control_of(&all, &runs)?.is_some();
        for Accused {
            place,
            ending,
            failed,
            chosen,
        } in accused
        {
            let has_failed_test = failed.values().any(|ids| !ids.is_empty());
            if (do_all_pass && has_failed_test)
                || facts.control_of(&failed, &runs)?.is_some()
                || facts.control_of(&chosen, &runs)?.is_some()
            {
                self.endings[place] = ending;
            }
        }
        Ok(())
    }

    /// Whether the whole suite passes on the unaltered code. If not, no more faults are tried.
    fn suite_passes(&mut self, after: &BTreeSet<String>) -> Step<bool> {
        if self.obstacle.is_none() {
            self.obstacle = self.facts.why_suite_fails_among_faults(after)?;
        }
        Ok(self.obstacle.is_none())
    }

    /// The first of the tests that have failed or not loaded in `report`, for a control to run.
    pub fn failed_in(&self, report: &Report) -> Selection {
        let catchers = |result| {
            let failed = self
                .catchers(result)
                .chain(self.facts.test_that_did_not_load(result));
            failed.take(MOST_CATCHERS).cloned().collect()
        };
        report
            .0
            .iter()
            .map(|result| (result.name.clone(), catchers(result)))
            .collect()
    }

    fn catchers<'r>(&self, result: &'r GateResult) -> impl Iterator<Item = &'r String> {
        // A result names only its first failures, and those of the tests that are claimed.
        let claimed = result
            .named
            .tests
            .values()
            .flatten()
            .filter(|(_, status)| *status == CaseStatus::Failed);
        let failed = result.failed_tests.iter().chain(claimed.map(|(id, _)| id));
        failed.filter(|id| !self.unreliable.contains(id))
    }

    /// What `report` says of the fault that was in it. Without that, the `expected` tests would have passed in each gate.
    fn fate(&self, report: &Report, expected: &BTreeMap<String, usize>, is_compiled: bool) -> Fate {
        let test_gates = self.facts.test_gates();
        let passed = |result: Option<&GateResult>| Some(result?.tests?.passed);
        let fate_of = |result: &GateResult| {
            let expected = expected.get(&result.name).copied();
            let has_loaded = result
                .tests
                .is_some_and(|tests| tests.failed <= result.failed_tests.len());
            match result.status {
                _ if result.setup_failed => Fate::Unviable,
                GateStatus::Passed => Fate::NotCaughtYet,
                GateStatus::Failed if !test_gates.iter().any(|gate| gate.name == result.name) => {
                    Fate::Unviable
                }
                GateStatus::Failed if result.flaky || result.lacks_program => Fate::Untried,
                GateStatus::Failed if result.exit_code.is_none() => Fate::Caught,
                // With no single tests, nothing tells a catch from a compiler's complaint.
                GateStatus::Failed if expected.is_none() && is_compiled => Fate::Untried,
                GateStatus::Failed if expected.is_none() => Fate::Caught,
                GateStatus::Failed if self.catchers(result).next().is_some() => Fate::Caught,
                GateStatus::Failed if !has_loaded => Fate::Unviable,
                // Only its coverage falls short, or what failed anyway.
                GateStatus::Failed if passed(Some(result)) >= expected => Fate::NotCaughtYet,
                GateStatus::Failed if result.failed_tests.is_empty() => Fate::Caught,
                _ => Fate::Untried,
            }
        };
        let fates: Vec<Fate> = report.0.iter().map(fate_of).collect();
        let has_run_all = |gate: &Gate| {
            let own = report.of(&gate.name);
            own.is_some() && passed(own) >= passed(self.facts.on_change(&gate.name))
        };
        let otherwise = if test_gates.iter().all(has_run_all) {
            Fate::Survived
        } else {
            Fate::NotCaughtYet
        };
        [Fate::Unviable, Fate::Caught, Fate::Untried]
            .into_iter()
            .find(|fate| fates.contains(fate))
            .unwrap_or(otherwise)
    }
}

/// Whether every one of `tests` has passed in `report`. One that skips itself for want of a server could have failed.
pub fn has_passed_all(tests: &Selection, report: &Report) -> bool {
    tests.iter().all(|(gate, ids)| {
        let counts = report.of(gate).and_then(|result| result.tests);
        counts.map_or(0, |counts| counts.passed) >= ids.len()
    })
}
