//! How firmly do the tests pin the change? Each mutant that no test notices is a line that could be wrong.
//!
//! A mutant first meets only the change's own tests, which catch nearly all. The rest are put into one tree, and the
//! whole suite runs once. If that fails, the tests that failed are the next to be tried on each.
//!
//! A failure is put down to a mutant only once the unaltered code has passed after it. Mutants that are sealed in
//! share one such control. The others get one each, since any of them may have left a row that fails all later runs.

use std::collections::BTreeSet;
use std::time::Duration;

use super::faults::MUTANT;
use crate::config::{BaselinePolicy, Demand, Focus, Gate};
use crate::gate::{GateResult, GateStatus, Report};
use crate::outcome::Reason;
use crate::proof::evidence::{Evidence, Selection, Step};
use crate::proof::experiment::Experiment;
use crate::proof::mutants::{self, Mutant, Strength, Survivor};
use crate::proof::verdict::{Depth, Effect, Finding, Verdict};
use crate::text;

/// After this many runs of the whole suite on several mutants, each is run by itself.
const MOST_ROUNDS: usize = 3;
/// This many of the tests that failed in one are tried on each mutant.
const MOST_CATCHERS: usize = 20;
/// A mutant hangs if it takes this many times as long as the change does, and `GRACE` more.
const SLOWER: f64 = 3.0;
const GRACE: f64 = 10.0;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Untried,
    Caught,
    Unviable,
    /// No test failed. It has survived once that holds of the whole suite.
    Passed,
    Survived,
}

struct Trial<'a> {
    evidence: Evidence<'a>,
    fates: Vec<Fate>,
    /// The tests that fail without any mutant, or have both failed and passed. They catch nothing.
    unreliable: BTreeSet<&'a String>,
    spent: f64,
    /// The mutants whose runs have failed since the last control, each with its fate if the next one passes.
    accused: Vec<(usize, Fate)>,
    /// The names of the experiments since then.
    runs: BTreeSet<String>,
    /// Why no more can be tried.
    obstacle: Option<String>,
}

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let Evidence {
        config,
        change,
        results,
        ..
    } = *evidence;
    if change.mutants.is_empty() || !verdict.is_accepted || config.baseline == BaselinePolicy::Off {
        return;
    }
    let is_required = config.mutation.mode == Demand::Require;
    let reports = results.others.values().chain(&results.baseline);
    let flaky = reports
        .flat_map(|it| &it.0)
        .filter(|it| it.flaky)
        .chain(&results.gates.0);
    let mut trial = Trial {
        evidence: *evidence,
        fates: vec![Fate::Untried; change.mutants.len()],
        unreliable: flaky.flat_map(|it| &it.failed_tests).collect(),
        spent: 0.0,
        accused: Vec::new(),
        runs: BTreeSet::new(),
        obstacle: None,
    };
    // Which tests are the change's own is known only once the level of proof is.
    let mut earlier = verdict
        .needs
        .iter_mut()
        .filter(|it| it.depth <= Depth::Review)
        .peekable();
    if earlier.peek().is_some() {
        earlier.for_each(|need| need.is_optional &= !is_required);
    } else if let Err(experiment) = trial.run(&verdict.proof.fixed) {
        verdict.ask(*experiment, Depth::Review, !is_required);
    }
    let count = |fates: &[Fate]| trial.fates.iter().filter(|it| fates.contains(it)).count();
    let survived = change
        .mutants
        .iter()
        .zip(&trial.fates)
        .filter(|it| *it.1 == Fate::Survived);
    let with_excuse = |it: Survivor| Survivor {
        excuse: change.claims.excuses.get(&it.key()).cloned(),
        ..it
    };
    let strength = Strength {
        caught: count(&[Fate::Caught]),
        unviable: count(&[Fate::Unviable]),
        untried: count(&[Fate::Untried, Fate::Passed]),
        why_untried: trial.obstacle.clone(),
        survived: survived.map(|it| with_excuse(it.0.survivor())).collect(),
    };
    let places = text::list(
        strength
            .survived
            .iter()
            .filter(|it| it.excuse.is_none())
            .map(Survivor::place),
        5,
    );
    if is_required && !places.is_empty() {
        verdict.find(Finding::new(
            Effect::Fails,
            format!("no test notices a fault in {places}"),
        ));
    }
    if let Some(why) = &strength.why_untried {
        let effect = match is_required {
            true => Effect::Blocks(Reason::GateError),
            false => Effect::Warns,
        };
        let count = text::count(strength.untried, "mutant");
        let remedy = match evidence.seals_faults() {
            true => {
                "if a fault in your code can harm nothing that the tests reach, such as a database, put `mutation: {shared: true}` in .trellis/reconcile.yaml"
            }
            false => {
                "have the tests set up all that they need and clean up after themselves, or put `mutation: off` in .trellis/reconcile.yaml"
            }
        };
        verdict.find(Finding::new(effect, format!("{count} untried: {why}")).remedy(remedy));
    }
    verdict.strength = Some(strength);
}

impl<'a> Trial<'a> {
    /// `fixed` are the tests that fail without the change.
    fn run(&mut self, fixed: &[String]) -> Step<()> {
        let evidence = self.evidence;
        let mut tests = evidence.new_tests();
        let old_fixed = fixed
            .iter()
            .filter(|id| !tests.values().any(|own| own.contains(*id)))
            .cloned()
            .collect::<Vec<_>>();
        if let [gate] = evidence.test_gates()[..] {
            tests
                .entry(gate.name.clone())
                .or_default()
                .extend(old_fixed);
        }
        if evidence.test_gates().is_empty() {
            return Ok(());
        }
        for _ in 0..MOST_ROUNDS {
            self.try_each_against(&tests)?;
            let Some((fate, report)) = self.try_together()? else {
                break;
            };
            let failed = self.failed_in(report);
            if fate != Fate::Caught
                || failed == tests
                || evidence.narrowed(&failed, true).is_empty()
            {
                break;
            }
            tests = failed;
        }
        let mut has_control = false;
        let mut failed = Selection::new();
        for index in self.open() {
            if self.is_spent() {
                break;
            }
            let (fate, report) = self.try_on_suite(&[index])?;
            if self.record(index, fate) {
                failed = self.failed_in(report);
                // The first failure is checked at once, since the suite may not pass here at all.
                if !has_control || !evidence.seals_faults() {
                    self.confirm(&failed)?;
                    has_control = true;
                }
            }
        }
        self.confirm(&failed)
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
        if self.evidence.control_of(tests, &runs)?.is_some() || self.suite_passes(&runs)? {
            for (index, fate) in accused {
                self.fates[index] = fate;
            }
        }
        Ok(())
    }

    /// Whether the whole suite passes on the unaltered code. If not, no more mutants are tried.
    fn suite_passes(&mut self, after: &BTreeSet<String>) -> Step<bool> {
        if self.obstacle.is_none() {
            self.obstacle = self.evidence.control_of_suite(after)?.err();
        }
        Ok(self.obstacle.is_none())
    }

    fn open(&self) -> Vec<usize> {
        (0..self.fates.len())
            .filter(|it| matches!(self.fates[*it], Fate::Untried | Fate::Passed))
            .collect()
    }

    /// Runs the whole suite on as many open mutants at once as cannot cancel out, until a run does not pass.
    fn try_together(&mut self) -> Step<Option<(Fate, &'a Report)>> {
        let mutants = &self.evidence.change.mutants;
        loop {
            let mut batch: Vec<usize> = Vec::new();
            for index in self.open() {
                if !batch.iter().any(|it| mutants[*it].governs(&mutants[index])) {
                    batch.push(index);
                }
            }
            if batch.len() < 2 || self.is_spent() {
                return Ok(None);
            }
            match self.try_on_suite(&batch)? {
                (Fate::Survived, _) => batch.iter().for_each(|it| self.fates[*it] = Fate::Survived),
                other => return Ok(Some(other)),
            }
        }
    }

    fn is_spent(&self) -> bool {
        self.obstacle.is_some() || self.spent >= self.evidence.config.mutation.budget.as_secs_f64()
    }

    fn try_each_against(&mut self, tests: &Selection) -> Step<()> {
        let evidence = self.evidence;
        let mut tests = tests.clone();
        tests
            .values_mut()
            .for_each(|ids| ids.retain(|id| !self.unreliable.contains(id)));
        let gates = evidence.narrowed(&tests, true);
        if gates.is_empty() || self.is_spent() {
            return Ok(());
        }
        let Some(control) = evidence.control_of(&tests, &BTreeSet::new())? else {
            // They may only need the other tests.
            return self.suite_passes(&BTreeSet::new()).map(drop);
        };
        for index in self.open() {
            if self.is_spent() {
                break;
            }
            let report = self.report(&[index], gates.clone(), control)?;
            if self.record(index, self.fate(&[index], report, control)) && !evidence.seals_faults()
            {
                self.confirm(&tests)?;
            }
        }
        self.confirm(&tests)
    }

    fn try_on_suite(&mut self, indices: &[usize]) -> Step<(Fate, &'a Report)> {
        let evidence = self.evidence;
        let mut gates = evidence.unstoppable_test_gates();
        for focus in gates.iter_mut().flat_map(|gate| &mut gate.focus) {
            *focus = Focus {
                tests: Vec::new(),
                stops_early: indices.len() == 1 && self.unreliable.is_empty(),
            };
        }
        let report = self.report(indices, gates, &evidence.results.gates)?;
        let mut fate = self.fate(indices, report, &evidence.results.gates);
        if fate == Fate::Passed {
            // Fewer tests have passed than on the change. That is the mutant's doing only if all pass without it.
            let is_sound = !evidence.seals_faults() || self.suite_passes(&BTreeSet::new())?;
            fate = if is_sound {
                Fate::Survived
            } else {
                Fate::Untried
            };
        }
        Ok((fate, report))
    }

    /// The run of `gates` on the change with these mutants in it. `usual` has how long they take without any.
    fn report(
        &mut self,
        indices: &[usize],
        mut gates: Vec<Gate>,
        usual: &Report,
    ) -> Step<&'a Report> {
        let Evidence {
            change, results, ..
        } = self.evidence;
        let mutants: Vec<Mutant> = indices
            .iter()
            .map(|it| change.mutants[*it].clone())
            .collect();
        let places: Vec<String> = mutants.iter().map(|it| it.survivor().place()).collect();
        for gate in &mut gates {
            let seconds = |report: &Report| report.of(&gate.name).map_or(0.0, |it| it.seconds);
            // The change's own run has compiled what a mutant's has to.
            let compiling = if mutants.iter().any(Mutant::is_compiled) {
                seconds(&results.gates)
            } else {
                0.0
            };
            // Rounded, since the results are stored under it.
            let limit = (SLOWER * seconds(usual).max(compiling) + GRACE) as u64;
            gate.timeout = gate
                .timeout
                .min(Duration::from_secs(limit.next_power_of_two()));
            // A failure counts only if it comes twice.
            gate.retries = u32::from(indices.len() == 1);
        }
        let faults = mutants
            .iter()
            .map(|it| format!("{} {}", it.line, it.survivor().key()));
        let memory = format!("{:?}", self.evidence.config.mutation.memory);
        let name = format!(
            "{MUTANT} {}",
            text::digest(faults.chain([Gate::digest_of(&gates), memory]))
        );
        let report = self.evidence.report(&name).ok_or_else(|| Experiment {
            overlay: Some(mutants::overlay),
            label: format!("with a fault in {}", text::list(&places, 1)),
            mutants,
            ..self
                .evidence
                .among_faults(&name, "", &Vec::from_iter(&gates), Vec::new())
        })?;
        self.spent += report
            .0
            .iter()
            .map(|it| it.seconds + it.other_seconds)
            .sum::<f64>();
        self.runs.insert(name);
        // The machine has failed it, or cannot seal it in.
        let mut errors = report
            .with(GateStatus::Error)
            .filter(|result| !result.setup_failed);
        self.obstacle = errors.next().map(|result| result.ending.clone());
        Ok(report)
    }

    fn failed_in(&self, report: &Report) -> Selection {
        let failed = |it: &GateResult| {
            (
                it.name.clone(),
                self.catchers(it).take(MOST_CATCHERS).cloned().collect(),
            )
        };
        report.0.iter().map(failed).collect()
    }

    fn catchers<'r>(&self, result: &'r GateResult) -> impl Iterator<Item = &'r String> {
        result
            .failed_tests
            .iter()
            .filter(|id| !self.unreliable.contains(id))
    }

    /// `usual` is the same run without a mutant.
    fn fate(&self, indices: &[usize], report: &Report, usual: &Report) -> Fate {
        let evidence = self.evidence;
        let is_compiled = indices
            .iter()
            .any(|index| evidence.change.mutants[*index].is_compiled());
        let test_gates = evidence.test_gates();
        let passed =
            |result: Option<&GateResult>| result.and_then(|it| it.tests).map(|it| it.passed);
        let fate_of = |result: &GateResult| {
            let expected = passed(usual.of(&result.name));
            let has_loaded = result
                .tests
                .is_some_and(|it| it.failed <= result.failed_tests.len());
            match result.status {
                _ if result.setup_failed => Fate::Unviable,
                GateStatus::Passed => Fate::Passed,
                GateStatus::Failed if !test_gates.iter().any(|it| it.name == result.name) => {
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
                GateStatus::Failed if passed(Some(result)) >= expected => Fate::Passed,
                GateStatus::Failed if result.failed_tests.is_empty() => Fate::Caught,
                _ => Fate::Untried,
            }
        };
        let fates: Vec<Fate> = report.0.iter().map(fate_of).collect();
        let has_run_all = |gate: &&Gate| {
            let (own, whole) = (report.of(&gate.name), evidence.results.gates.of(&gate.name));
            own.is_some() && passed(own) >= passed(whole)
        };
        let otherwise = if test_gates.iter().all(has_run_all) {
            Fate::Survived
        } else {
            Fate::Passed
        };
        [Fate::Unviable, Fate::Caught, Fate::Untried]
            .into_iter()
            .find(|it| fates.contains(it))
            .unwrap_or(otherwise)
    }
}
