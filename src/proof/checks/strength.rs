//! How firmly do the tests pin the change? Each mutant that no test notices is a line that could be wrong.
//!
//! A mutant first meets only the change's own tests, which catch nearly all. It then meets the other tests that run its
//! line, or the whole suite where those are not known. A line that no test runs needs no mutant.
//!
//! Where a compiler has to see them, the mutants first share one build, in which each is switched on in turn. That can
//! only catch them: a test may start the code with no variables, so no mutant survives without a build of its own. The
//! same holds where they share one start of a warm runner.

use super::reach::{Probing, Runs};
use super::trial::{Accused, Ending, Fate, Trial, has_passed_all};
use crate::change::mutants::Mutant;
use crate::config::{BaselinePolicy, Demand, Gate};
use crate::lab::{Experiment, GateStatus, Report};
use crate::outcome::Reason;
use crate::proof::evidence::{CriterionRow, Reach, Strength, Survivor};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::selection::{Selection, among};
use crate::proof::verdict::{Effect, Kind, Section};
use crate::text;

/// The tests of a criterion meet at least this many mutants, if the lines that they run have any.
const LEAST_FOR_CRITERION: usize = 2;

/// Fewer mutants than this gain nothing from a shared build.
const LEAST_SWITCHED: usize = 3;

/// The mutants that were chosen, each with what has become of it.
pub type Tried<'a> = Vec<(&'a Mutant, Ending)>;

/// The trial of all mutants, as far as the results go. A mutant is known by its place in `chosen`.
struct Mutants<'a> {
    facts: Facts<'a>,
    trial: Trial<'a>,
    chosen: Vec<&'a Mutant>,
}

/// What has become of the mutants, and what there is to say of that. They wait for the `reach`.
pub fn check<'a>(
    facts: &Facts<'a>,
    probing: &Probing,
    reach: Option<&Reach>,
    rows: &[CriterionRow],
) -> (Strength, Tried<'a>, Section) {
    let Facts {
        config,
        change,
        circumstances,
        ..
    } = *facts;
    let mut section = Section::default();
    if change.mutants.is_empty() || !facts.is_accepted() || config.baseline == BaselinePolicy::Off {
        return (Strength::default(), Vec::new(), section);
    }
    let is_required = config.mutation.mode == Demand::Require;
    let is_needed =
        |mutant: &&Mutant| reach.is_none_or(|reach| !reach.leaves_out(&mutant.file, mutant.line));
    let mut needed = change.mutants.iter().filter(is_needed);
    let chosen = Vec::from_iter(needed.by_ref().take(config.mutation.max));
    let mut mutants = Mutants {
        facts: *facts,
        trial: Trial::new(facts, chosen.len()),
        chosen,
    };
    if reach.is_some()
        && let Err(order) = mutants
            .add_for(rows, needed.collect(), probing)
            .and_then(|()| mutants.run(probing, rows))
            .and_then(|()| mutants.give_turns(probing, rows))
    {
        section.ask(*order, Depth::Review, !facts.are_faults_required());
    }
    let claims = &circumstances.claims;
    let survivor = |index: usize| {
        let survivor = Survivor::of(mutants.chosen[index]);
        Survivor {
            excuse: claims.excuses.get(&survivor.key()).cloned(),
            settled: claims.excuses.contains_key(&survivor.key())
                && claims.challenge.agreed.contains(&survivor.key()),
            ..survivor
        }
    };
    let mut strength = Strength {
        caught: mutants.with(&[Fate::Caught]).len(),
        unviable: mutants.with(&[Fate::Unviable]).len(),
        untried: mutants.open().len(),
        survived: mutants
            .with(&[Fate::Survived])
            .into_iter()
            .map(survivor)
            .collect(),
        why_untried: mutants.trial.obstacle,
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
            _ if facts.fails_in_any_scratch() => {
                "give a fresh worktree what the tests need, with `post_create` and `copy`"
            }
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
    let tried = mutants.chosen.into_iter().zip(mutants.trial.endings);
    (strength, tried.collect(), section)
}

fn is_within(some: &Selection, all: &Selection) -> bool {
    let mut gates = some.iter().filter(|(_, ids)| !ids.is_empty());
    gates.all(|(gate, ids)| all.get(gate).is_some_and(|all| ids.is_subset(all)))
}

impl<'a> Mutants<'a> {
    /// Adds some of the `spare` mutants for each criterion whose tests run the lines of too few.
    fn add_for(
        &mut self,
        rows: &[CriterionRow],
        mut spare: Vec<&'a Mutant>,
        probing: &Probing,
    ) -> Step<()> {
        let lists = rows.iter().flat_map(|row| [&row.tests, &row.tries]);
        for tests in lists.filter(|tests| !tests.is_empty()) {
            if spare.is_empty() {
                break;
            }
            let runner = probing.runner(tests)?;
            let is_run = |mutant: &Mutant| runner.runs(&mutant.file, mutant.probe) == Runs::Yes;
            let count = self.chosen.iter().filter(|mutant| is_run(mutant)).count();
            let more = spare
                .extract_if(.., |mutant| is_run(mutant))
                .take(LEAST_FOR_CRITERION.saturating_sub(count));
            self.chosen.extend(more);
            self.trial
                .endings
                .resize(self.chosen.len(), Ending::default());
        }
        Ok(())
    }

    fn run(&mut self, probing: &Probing, rows: &[CriterionRow]) -> Step<()> {
        if self.facts.test_gates().is_empty() {
            return Ok(());
        }
        let mut reached = Vec::new();
        for index in self.open() {
            reached.extend(
                probing
                    .may_near_tests_reach(self.chosen[index])?
                    .then_some(index),
            );
        }
        // It has to be known of each criterion's tests whether they notice the fault.
        let stops_early = rows
            .iter()
            .all(|row| row.tests.is_empty() && row.tries.is_empty());
        let own = self.trial.reliable(&probing.near_tests);
        let bails = stops_early && self.trial.may_stop_early();
        let gates = self.facts.narrowed(&own, bails);
        let mut missed = Vec::new();
        if !gates.is_empty() {
            let faults = Vec::from_iter(reached.iter().map(|index| (*index, self.fault(*index))));
            for (index, ending) in self.trial.try_warm(faults, &own, bails)? {
                self.trial.endings[index] = ending;
                reached.retain(|other| *other != index);
            }
            let can_share =
                |index: &usize| self.chosen[*index].has_switch && self.facts.seals_faults();
            let switched = self.try_switched(
                &own,
                &gates,
                &Vec::from_iter(reached.iter().copied().filter(can_share)),
            )?;
            reached.retain(|index| !switched.contains(index));
            if !reached.is_empty()
                && !self.trial.is_over()
                && let Some(control) = self.trial.control_of(&own)?
            {
                let faults =
                    Vec::from_iter(reached.iter().map(|index| (*index, self.fault(*index))));
                missed = self.try_each(&own, &gates, faults, control)?;
            }
            self.trial.confirm(&own)?;
        }
        // The tests of a criterion have had their turn, unless these are the first to run the line.
        let may_stop_early =
            |index: usize| stops_early || missed.contains(&index) || !reached.contains(&index);
        let mut accused = Vec::new();
        for index in self.open() {
            if self.trial.is_over() {
                break;
            }
            match probing.tests_reaching(self.chosen[index])? {
                Some((tests, _))
                    if missed.contains(&index) && is_within(&tests, &probing.near_tests) =>
                {
                    self.trial.endings[index].fate = Fate::Survived;
                }
                Some((tests, usual)) if self.facts.can_narrow_to_all(&tests) => accused
                    .extend(self.try_on_reaching(index, &tests, usual, may_stop_early(index))?),
                _ => {}
            }
            if !self.facts.seals_faults() {
                self.trial.confirm_alone(std::mem::take(&mut accused))?;
            }
        }
        self.trial.confirm_alone(accused)?;
        self.try_each_on_suite(may_stop_early)
    }

    /// Tries one mutant against all `tests` that run its line, as they have in `usual`. They need a control only if one of them fails.
    fn try_on_reaching(
        &mut self,
        index: usize,
        tests: &Selection,
        usual: &Report,
        stops_early: bool,
    ) -> Step<Option<Accused>> {
        let (facts, tests) = (self.facts, self.trial.reliable(tests));
        if facts.narrowed(&tests, false).is_empty() {
            return Ok(None);
        }
        let stops_early = stops_early && self.trial.may_stop_early();
        let (ending, report) =
            self.trial
                .run_on_all_of(self.fault(index), &tests, stops_early, usual)?;
        if !ending.accuses() {
            self.trial.endings[index] = ending;
            return Ok(None);
        }
        Ok(Some(Accused {
            place: index,
            ending,
            failed: self.trial.failed_in(report),
            chosen: tests,
        }))
    }

    /// The tests of a criterion that have noticed nothing meet those mutants alone whose runs were cut short.
    fn give_turns(&mut self, probing: &Probing, rows: &[CriterionRow]) -> Step<()> {
        let lists = rows.iter().flat_map(|row| [&row.tests, &row.tries]);
        for tests in lists.filter(|tests| !tests.is_empty()) {
            let own = self.trial.reliable(&among(&probing.own_tests, tests));
            let gates = self.facts.narrowed(&own, false);
            for index in self.with(&[Fate::Caught]) {
                if self.trial.has_been_noticed_by(tests) || gates.is_empty() || self.trial.is_over()
                {
                    break;
                }
                let (mutant, ending) = (self.chosen[index], &self.trial.endings[index]);
                if ending.is_cut_short
                    && probing.runner(tests)?.runs(&mutant.file, mutant.probe) != Runs::No
                    && let Some(control) = self.trial.control_of(&own)?
                {
                    let (alone, _) = self.trial.run(self.fault(index), gates.clone(), control)?;
                    if alone.fate == Fate::Caught && self.trial.stands(&own)? {
                        self.trial.endings[index].catchers.extend(alone.catchers);
                    }
                }
            }
        }
        Ok(())
    }

    /// The mutants that have one of `fates`.
    fn with(&self, fates: &[Fate]) -> Vec<usize> {
        (0..self.chosen.len())
            .filter(|index| fates.contains(&self.trial.endings[*index].fate))
            .collect()
    }

    /// The mutants that are still to be tried.
    fn open(&self) -> Vec<usize> {
        self.with(&[Fate::Untried, Fate::NotCaughtYet])
    }

    fn fault(&self, index: usize) -> Experiment {
        Experiment::Mutant(self.chosen[index].clone())
    }

    /// Tries the mutants at `indices` in one build, against the `tests` that `gates` run. One that does not compile spoils
    /// that build, so each half then gets its own. Returns those that have had their turn.
    fn try_switched(
        &mut self,
        tests: &Selection,
        gates: &[Gate],
        indices: &[usize],
    ) -> Step<Vec<usize>> {
        if indices.len() < LEAST_SWITCHED || self.trial.is_over() {
            return Ok(Vec::new());
        }
        let (facts, mutants) = (
            self.facts,
            Vec::from_iter(indices.iter().map(|index| self.chosen[*index].clone())),
        );
        let with = |on| Experiment::Switched {
            mutants: mutants.clone(),
            on,
        };
        let control = facts.report(facts.among_faults(with(None), gates))?;
        if facts.have_passed_alone(gates, control) {
            let faults = indices
                .iter()
                .enumerate()
                .map(|(on, index)| (*index, with(Some(on))));
            self.try_each(tests, gates, faults.collect(), control)?;
            return Ok(indices.to_vec());
        }
        let mut tried = Vec::new();
        if control
            .0
            .iter()
            .all(|result| result.failed_tests.is_empty() && result.status != GateStatus::Error)
        {
            for half in indices.chunks(indices.len().div_ceil(2)) {
                tried.extend(self.try_switched(tests, gates, half)?);
            }
        }
        Ok(tried)
    }

    /// Tries `faults`, each with its mutant's place, against the `tests` that `gates` run and that have passed in `control`.
    /// Returns those that have passed every one of them.
    fn try_each(
        &mut self,
        tests: &Selection,
        gates: &[Gate],
        faults: Vec<(usize, Experiment)>,
        control: &Report,
    ) -> Step<Vec<usize>> {
        let (mut missed, mut faults) = (Vec::new(), faults.into_iter());
        while let Some((index, fault)) = faults.next().filter(|_| !self.trial.is_over()) {
            let (ending, report) = match self.trial.run(fault, gates.to_vec(), control) {
                Err(mut order) if self.facts.seals_faults() => {
                    order.next.extend(
                        faults.map(|(_, fault)| self.trial.order(fault, gates.to_vec(), control)),
                    );
                    return Err(order);
                }
                outcome => outcome?,
            };
            missed.extend(
                (ending.fate == Fate::NotCaughtYet && has_passed_all(tests, report))
                    .then_some(index),
            );
            if self.trial.record(index, ending) && !self.facts.seals_faults() {
                self.trial.confirm(tests)?;
            }
        }
        Ok(missed)
    }

    /// `may_stop_early` says of a mutant whether the first test that fails on it tells enough.
    fn try_each_on_suite(&mut self, may_stop_early: impl Fn(usize) -> bool) -> Step<()> {
        let mut has_control = false;
        let mut failed = Selection::new();
        for index in self.open() {
            if self.trial.is_over() {
                break;
            }
            let stops_early = self.trial.may_stop_early() && may_stop_early(index);
            let (ending, report) = self.trial.run_on_suite(self.fault(index), stops_early)?;
            if self.trial.record(index, ending) {
                failed = self.trial.failed_in(report);
                // The first failure is checked at once, since the suite may not pass here at all.
                if !has_control || !self.facts.seals_faults() {
                    self.trial.confirm(&failed)?;
                    has_control = true;
                }
            }
        }
        self.trial.confirm(&failed)
    }
}
