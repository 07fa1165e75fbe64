//! How firmly do the tests pin the change? Each mutant that no test notices is a line that could be wrong.
//!
//! A mutant first meets only the change's own tests, which catch nearly all. It then meets the other tests that run its
//! line, or the whole suite where those are not known. A line that no test runs needs no mutant.
//!
//! A failure is put down to a mutant only once the unaltered code has passed after it. Mutants that are sealed in
//! share one such control. The others get one each, since any of them may have left a row that fails all later runs.
//!
//! The trial is played from its start each time `judge` is asked. It stops at the first run that has no result yet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::reach::Probing;
use crate::change::mutants::Mutant;
use crate::config::{BaselinePolicy, Demand, Gate};
use crate::lab::{Experiment, GateResult, GateStatus, Report};
use crate::outcome::Reason;
use crate::proof::evidence::{Reach, Strength, Survivor};
use crate::proof::facts::{Depth, Facts, Selection, Step};
use crate::proof::verdict::{Effect, Kind, Section};
use crate::text;

/// This many of the tests that have caught a mutant are run again on the unaltered code.
const MOST_CATCHERS: usize = 20;
/// A mutant hangs if it takes this many times as long as the change does, and `GRACE` more.
const SLOWER: f64 = 3.0;
const GRACE: f64 = 10.0;

/// What has become of one mutant.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Untried,
    Caught,
    Unviable,
    /// No test failed, but not all have run. It has survived once they have.
    NotCaughtYet,
    Survived,
}

/// The trial of all mutants, as far as the results go. A mutant is known by its place in `mutants`.
struct Trial<'a> {
    facts: Facts<'a>,
    mutants: Vec<&'a Mutant>,
    fates: Vec<Fate>,
    /// The tests that fail without any mutant, or have both failed and passed. They catch nothing.
    unreliable: BTreeSet<&'a String>,
    /// The seconds that the mutants' runs have taken.
    spent: f64,
    /// The mutants whose runs have failed since the last control, each with its fate if the next one passes.
    accused: Vec<(usize, Fate)>,
    /// The keys of the orders since then.
    runs: BTreeSet<String>,
    /// Why no more can be tried.
    obstacle: Option<String>,
}

/// What has become of the mutants, and what there is to say of that.
/// They wait for the `reach`.
pub fn check(facts: &Facts, probing: &Probing, reach: Option<&Reach>) -> (Strength, Section) {
    let Facts {
        config,
        change,
        circumstances,
        results,
    } = *facts;
    let mut section = Section::default();
    if change.mutants.is_empty() || !facts.is_accepted() || config.baseline == BaselinePolicy::Off {
        return (Strength::default(), section);
    }
    let is_required = config.mutation.mode == Demand::Require;
    let elsewhere = results
        .all(|_| true)
        .chain(&results.baseline)
        .flat_map(|report| &report.0);
    let unreliable = elsewhere
        .filter(|result| result.flaky)
        .chain(&results.gates.0);
    let is_needed =
        |mutant: &&Mutant| reach.is_none_or(|reach| !reach.leaves_out(&mutant.file, mutant.line));
    let mutants = Vec::from_iter(
        change
            .mutants
            .iter()
            .filter(is_needed)
            .take(config.mutation.max),
    );
    let mut trial = Trial {
        facts: *facts,
        fates: vec![Fate::Untried; mutants.len()],
        mutants,
        unreliable: unreliable.flat_map(|result| &result.failed_tests).collect(),
        spent: 0.0,
        accused: Vec::new(),
        runs: BTreeSet::new(),
        obstacle: None,
    };
    if reach.is_some()
        && let Err(order) = trial.run(probing)
    {
        section.ask(*order, Depth::Review, !is_required);
    }
    let survivor = |index: usize| {
        let survivor = Survivor::of(trial.mutants[index]);
        Survivor {
            excuse: circumstances.claims.excuses.get(&survivor.key()).cloned(),
            ..survivor
        }
    };
    let mut strength = Strength {
        caught: trial.with(&[Fate::Caught]).len(),
        unviable: trial.with(&[Fate::Unviable]).len(),
        untried: trial.open().len(),
        survived: trial
            .with(&[Fate::Survived])
            .into_iter()
            .map(survivor)
            .collect(),
        why_untried: trial.obstacle,
    };
    strength
        .survived
        .sort_by(|one, other| (&one.file, one.line).cmp(&(&other.file, other.line)));
    let unexcused = strength
        .survived
        .iter()
        .filter(|survivor| survivor.excuse.is_none());
    let places = text::list(unexcused.map(Survivor::place), 5);
    if is_required && !places.is_empty() {
        section.say(
            Kind::Mutant,
            Effect::Fails,
            format!("no test notices a fault in {places}"),
        );
    }
    // Those that the budget did not reach are only unproven, even under `require`. The user has set that budget too.
    if let Some(why) = &strength.why_untried {
        let effect = if is_required {
            Effect::Blocks(Reason::GateError)
        } else {
            Effect::Warns
        };
        let remedy = match facts.seals_faults() {
            true => {
                "if a fault in your code can harm nothing that the tests reach, such as a database, put `mutation: {shared: true}`"
            }
            false => {
                "have the tests set up all that they need and clean up after themselves, or put `mutation: off`"
            }
        };
        let message = format!("{} untried: {why}", text::count(strength.untried, "mutant"));
        section.say(Kind::Mutant, effect, message).remedy =
            Some(format!("{remedy} in .trellis/reconcile.yaml"));
    }
    (strength, section)
}

fn is_within(some: &Selection, all: &Selection) -> bool {
    let mut gates = some.iter().filter(|(_, ids)| !ids.is_empty());
    gates.all(|(gate, ids)| all.get(gate).is_some_and(|all| ids.is_subset(all)))
}

impl<'a> Trial<'a> {
    fn run(&mut self, probing: &Probing) -> Step<()> {
        if self.facts.test_gates().is_empty() {
            return Ok(());
        }
        let mut reached = Vec::new();
        for index in self.open() {
            reached.extend(
                probing
                    .may_own_tests_reach(self.mutants[index])?
                    .then_some(index),
            );
        }
        let missed = self.try_each_against(&probing.own_tests, &reached)?;
        // Mutants that the same tests reach share their controls.
        let mut groups: BTreeMap<Selection, Vec<usize>> = BTreeMap::new();
        for index in self.open() {
            if self.is_over() {
                break;
            }
            match probing.tests_reaching(self.mutants[index])? {
                Some(tests) if missed.contains(&index) && is_within(&tests, &probing.own_tests) => {
                    self.fates[index] = Fate::Survived;
                }
                Some(tests) if self.facts.can_narrow_to_all(&tests) => {
                    groups.entry(tests).or_default().push(index)
                }
                _ => {}
            }
        }
        for (tests, indices) in groups {
            for index in self.try_each_against(&tests, &indices)? {
                self.fates[index] = Fate::Survived;
            }
        }
        self.try_each_on_suite()
    }

    /// The mutants that have one of `fates`.
    fn with(&self, fates: &[Fate]) -> Vec<usize> {
        (0..self.fates.len())
            .filter(|index| fates.contains(&self.fates[*index]))
            .collect()
    }

    /// The mutants that are still to be tried.
    fn open(&self) -> Vec<usize> {
        self.with(&[Fate::Untried, Fate::NotCaughtYet])
    }

    fn is_over(&self) -> bool {
        self.obstacle.is_some() || self.spent >= self.facts.config.mutation.budget.as_secs_f64()
    }

    /// Tries each of the mutants at `indices` against `tests`. Returns those that have passed every one of them.
    fn try_each_against(&mut self, tests: &Selection, indices: &[usize]) -> Step<Vec<usize>> {
        let facts = self.facts;
        let mut tests = tests.clone();
        tests
            .values_mut()
            .for_each(|ids| ids.retain(|id| !self.unreliable.contains(id)));
        let gates = facts.narrowed(&tests, true);
        let mut missed = Vec::new();
        if gates.is_empty() || indices.is_empty() || self.is_over() {
            return Ok(missed);
        }
        let Some(control) = facts.control_of(&tests, &BTreeSet::new())? else {
            // They may only need the other tests.
            self.suite_passes(&BTreeSet::new())?;
            return Ok(missed);
        };
        for &index in indices {
            if self.is_over() {
                break;
            }
            let (fate, report) = self.try_with(index, gates.clone(), control)?;
            // One that skips itself for want of a server could have caught the fault.
            let has_run_all = tests.iter().all(|(gate, ids)| {
                let counts = report.of(gate).and_then(|result| result.tests);
                counts.map_or(0, |counts| counts.passed) >= ids.len()
            });
            missed.extend((fate == Fate::NotCaughtYet && has_run_all).then_some(index));
            if self.record(index, fate) && !facts.seals_faults() {
                self.confirm(&tests)?;
            }
        }
        self.confirm(&tests)?;
        Ok(missed)
    }

    fn try_each_on_suite(&mut self) -> Step<()> {
        let mut has_control = false;
        let mut failed = Selection::new();
        for index in self.open() {
            if self.is_over() {
                break;
            }
            let (fate, report) = self.try_on_suite(index)?;
            if self.record(index, fate) {
                failed = self.failed_in(report);
                // The first failure is checked at once, since the suite may not pass here at all.
                if !has_control || !self.facts.seals_faults() {
                    self.confirm(&failed)?;
                    has_control = true;
                }
            }
        }
        self.confirm(&failed)
    }

    fn try_on_suite(&mut self, index: usize) -> Step<(Fate, &'a Report)> {
        let facts = self.facts;
        let mut gates = facts.thorough_test_gates();
        for focus in gates.iter_mut().flat_map(|gate| &mut gate.focus) {
            focus.stops_early = self.unreliable.is_empty();
        }
        let (mut fate, report) = self.try_with(index, gates, &facts.results.gates)?;
        if fate == Fate::NotCaughtYet {
            // Fewer tests have passed than on the change. That is the mutant's doing only if all pass without it.
            let is_sound = !facts.seals_faults() || self.suite_passes(&BTreeSet::new())?;
            fate = if is_sound {
                Fate::Survived
            } else {
                Fate::Untried
            };
        }
        Ok((fate, report))
    }

    /// Runs `gates` on the change with one mutant in it. `usual` is the same run without.
    fn try_with(
        &mut self,
        index: usize,
        mut gates: Vec<Gate>,
        usual: &Report,
    ) -> Step<(Fate, &'a Report)> {
        let facts = self.facts;
        let mutant = self.mutants[index];
        let is_compiled = mutant.is_compiled();
        for gate in &mut gates {
            let seconds =
                |report: &Report| report.of(&gate.name).map_or(0.0, |result| result.seconds);
            // The change's own run has compiled what a mutant's has to.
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
        }
        let order = facts.among_faults(Experiment::Mutant(mutant.clone()), &gates);
        self.runs.insert(order.key());
        let report = facts.report(order)?;
        self.spent += report
            .0
            .iter()
            .map(|result| result.seconds + result.other_seconds)
            .sum::<f64>();
        // The machine has failed it, or cannot seal it in.
        let mut errors = report
            .with(GateStatus::Error)
            .filter(|result| !result.setup_failed);
        self.obstacle = errors.next().map(|result| result.ending.clone());
        Ok((self.fate(report, usual, is_compiled), report))
    }

    /// Takes note of how a mutant's run has ended. Returns whether that has to be confirmed by a control.
    fn record(&mut self, index: usize, fate: Fate) -> bool {
        let is_accused = matches!(fate, Fate::Caught | Fate::Unviable);
        if is_accused {
            self.accused.push((index, fate));
        } else {
            self.fates[index] = fate;
        }
        is_accused
    }

    /// Gives the accused mutants their fates, if `tests`, or else all tests, still pass on the unaltered code.
    fn confirm(&mut self, tests: &Selection) -> Step<()> {
        if self.accused.is_empty() {
            return Ok(());
        }
        let (accused, runs) = (
            std::mem::take(&mut self.accused),
            std::mem::take(&mut self.runs),
        );
        if self.facts.control_of(tests, &runs)?.is_some() || self.suite_passes(&runs)? {
            for (index, fate) in accused {
                self.fates[index] = fate;
            }
        }
        Ok(())
    }

    /// Whether the whole suite passes on the unaltered code. If not, no more mutants are tried.
    fn suite_passes(&mut self, after: &BTreeSet<String>) -> Step<bool> {
        if self.obstacle.is_none() {
            self.obstacle = self.facts.why_suite_fails_among_faults(after)?;
        }
        Ok(self.obstacle.is_none())
    }

    fn failed_in(&self, report: &Report) -> Selection {
        let catchers = |result| self.catchers(result).take(MOST_CATCHERS).cloned().collect();
        report
            .0
            .iter()
            .map(|result| (result.name.clone(), catchers(result)))
            .collect()
    }

    fn catchers<'r>(&self, result: &'r GateResult) -> impl Iterator<Item = &'r String> {
        result
            .failed_tests
            .iter()
            .filter(|id| !self.unreliable.contains(id))
    }

    /// What `report` says of the mutant that was in it. `usual` is the same run without.
    fn fate(&self, report: &Report, usual: &Report, is_compiled: bool) -> Fate {
        let test_gates = self.facts.test_gates();
        let passed = |result: Option<&GateResult>| Some(result?.tests?.passed);
        let fate_of = |result: &GateResult| {
            let expected = passed(usual.of(&result.name));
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
