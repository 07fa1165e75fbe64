//! Why is each hunk there? It is taken back, and what then fails is its reason. If nothing does, nobody asked for it.
//!
//! A hunk first meets only the change's own tests, which are few and tell which criterion it serves. Those that they do
//! not need are *suspects*. The suspects are taken back together, against all that can matter, and then by halves. So a
//! change with nothing to hide costs no run of the whole suite.
//!
//! Hunks without which the code does not build may need only each other, so they are also taken back together.

use std::collections::{BTreeMap, BTreeSet};

use super::level::Proof;
use super::old_code;
use super::reach::{Probing, Runs};
use super::strength::Tried;
use super::trial::{Ending, Fate, Trial};
use crate::change::hunks::{self, Hunk, Nature};
use crate::config::{BaselinePolicy, Gate, ProofLevel};
use crate::lab::{Experiment, GateResult, Report};
use crate::proof::evidence::{CriterionRow, CriterionState, HunkRole, HunkRow, Reach};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::selection::Selection;
use crate::proof::verdict::Section;

/// Hunks that are taken back as one, by their places in the change.
type Unit = Vec<usize>;

/// The search for each hunk's reason, as far as the results go.
struct Search<'a> {
    facts: Facts<'a>,
    probing: &'a Probing<'a>,
    trial: Trial<'a>,
    /// Some criterion has tests.
    has_claims: bool,
}

/// What the hunks are looked into with.
pub struct Grounds<'a> {
    pub proof: &'a Proof,
    pub probing: &'a Probing<'a>,
    pub reach: Option<&'a Reach>,
    pub mutants: &'a Tried<'a>,
    pub rows: &'a [CriterionRow],
}

/// A row for each hunk, and what has come of taking it back. The hunks wait for the reach, and for the mutants.
pub fn check(
    facts: &Facts,
    grounds: &Grounds,
    are_mutants_due: bool,
) -> (Vec<HunkRow>, Vec<Ending>, Section) {
    let all = &facts.change.hunks;
    let mut section = Section::default();
    if !facts.is_accepted() || facts.config.baseline == BaselinePolicy::Off {
        return (Vec::new(), Vec::new(), section);
    }
    let mut search = Search {
        facts: *facts,
        probing: grounds.probing,
        trial: Trial::new(facts, all.len()),
        has_claims: grounds
            .rows
            .iter()
            .any(|row| !row.tests.is_empty() || !row.tries.is_empty()),
    };
    let is_pinned = |hunk: &Hunk| facts.is_refactoring() && grounds.pin(hunk);
    let open = (0..all.len()).filter(|place| {
        matches!(all[*place].nature, Nature::Code | Nature::Setting) && !is_pinned(&all[*place])
    });
    if grounds.reach.is_some()
        && !are_mutants_due
        && let Err(order) = search.run(open.collect(), grounds)
    {
        section.ask(*order, Depth::Review, !facts.are_criteria_required());
    }
    let row = |(hunk, ending): (&Hunk, &Ending)| {
        let criteria = grounds.served_by(hunk, ending);
        let role = match (&hunk.nature, ending.fate) {
            (Nature::Inert, _) => HunkRole::Inert,
            (Nature::Code, _) if is_pinned(hunk) => HunkRole::Pinned,
            _ if !criteria.is_empty() => HunkRole::Criterion,
            (Nature::Import { .. } | Nature::Moved, _) | (_, Fate::Caught | Fate::Unviable) => {
                HunkRole::Support
            }
            (Nature::Prose, _) => HunkRole::Inert,
            (_, Fate::Survived) => HunkRole::Unexplained,
            _ => HunkRole::Untried,
        };
        let why_untried = match hunk.nature {
            Nature::Dependency => Some(
                "it says what to install, and taking that back would take a new set-up".to_owned(),
            ),
            _ => search.trial.obstacle.clone(),
        };
        HunkRow {
            role,
            criteria,
            reason: facts.circumstances.claims.excuses.get(&hunk.key).cloned(),
            why_untried: why_untried.filter(|_| role == HunkRole::Untried),
            ..HunkRow::of(hunk)
        }
    };
    let rows = all.iter().zip(&search.trial.endings).map(row).collect();
    (rows, search.trial.endings, section)
}

/// Whether a test has loaded, and failed for want of an edit to old code. `endings` has one for each hunk.
pub fn is_any_noticed(facts: &Facts, endings: &[Ending]) -> bool {
    let mut hunks = facts.change.hunks.iter().zip(endings);
    hunks.any(|(hunk, ending)| {
        ending.fate == Fate::Caught && !ending.catchers.is_empty() && !hunk.adds_function
    })
}

impl Grounds<'_> {
    /// Whether tests run all of `hunk`, and notice every fault that was put into it.
    fn pin(&self, hunk: &Hunk) -> bool {
        let inside = self
            .mutants
            .iter()
            .filter(|(mutant, _)| hunk.span.holds(&mutant.file, mutant.line));
        let fates = Vec::from_iter(
            inside
                .map(|(_, ending)| ending.fate)
                .filter(|fate| *fate != Fate::Unviable),
        );
        let mut unrun = self.reach.iter().flat_map(|reach| &reach.unrun);
        !fates.is_empty()
            && fates.iter().all(|fate| *fate == Fate::Caught)
            && !unrun.any(|line| hunk.span.holds(&line.file, line.line))
    }

    /// The numbers of the criteria that cannot do without `hunk`. If nothing loads without it, those whose tests run it.
    fn served_by(&self, hunk: &Hunk, ending: &Ending) -> Vec<usize> {
        let needs_it = |tests: &[String]| match ending.fate {
            Fate::Unviable => self
                .probing
                .runner(tests)
                .is_ok_and(|runner| runner.runs_hunk(hunk) == Some(Runs::Yes)),
            _ => ending.is_noticed_by(tests),
        };
        let rows = self
            .rows
            .iter()
            .filter(|row| needs_it(&row.tests) || needs_it(&row.tries));
        rows.map(|row| row.id).collect()
    }
}

impl<'a> Search<'a> {
    fn run(&mut self, open: Vec<usize>, grounds: &Grounds) -> Step<()> {
        let (facts, all) = (self.facts, &self.facts.change.hunks);
        if facts.test_gates().is_empty() || self.is_known_from_old_code(&open, grounds)? {
            return Ok(());
        }
        let own = self.trial.reliable(&self.probing.own_tests);
        let runner = self
            .probing
            .runner(&Vec::from_iter(own.values().flatten().cloned()))?;
        let is_likely = |hunk: &Hunk| {
            hunk.nature == Nature::Code
                && grounds.proof.level == ProofLevel::Demonstrated
                && runner.runs_hunk(hunk) != Some(Runs::No)
        };
        let (likely, rest): (Vec<usize>, Vec<usize>) =
            open.iter().partition(|place| is_likely(&all[**place]));
        let mut suspects = Vec::from_iter(rest.into_iter().map(|place| vec![place]));
        let mut unbuilt: BTreeMap<&String, Unit> = BTreeMap::new();
        let faults = Vec::from_iter(likely.iter().map(|place| (*place, self.fault(&[*place]))));
        let mut warm = self.trial.try_warm(faults, &own, false)?;
        for place in likely {
            let fate = match warm.remove(&place) {
                Some(ending) => {
                    self.settle(&[place], &ending);
                    ending.fate
                }
                None => self.try_own(&[place], &own)?,
            };
            match fate {
                Fate::NotCaughtYet => suspects.push(vec![place]),
                Fate::Unviable => unbuilt
                    .entry(&all[place].span.file)
                    .or_default()
                    .push(place),
                _ => {}
            }
        }
        let of_all_files =
            Some(unbuilt.values().flatten().copied().collect()).filter(|_| unbuilt.len() > 1);
        for unit in of_all_files.into_iter().chain(unbuilt.into_values()) {
            let is_suspect = suspects.iter().any(|suspect| suspect.contains(&unit[0]));
            if (2..open.len()).contains(&unit.len())
                && !is_suspect
                && self.try_own(&unit, &own)? == Fate::NotCaughtYet
            {
                suspects.push(unit);
            }
        }
        // Prose matters only if a test reads it, as one may that has noticed nothing else.
        let prose =
            Vec::from_iter((0..all.len()).filter(|place| all[*place].nature == Nature::Prose));
        let is_idle = |row: &CriterionRow| {
            let mut of_mutants = grounds.mutants.iter().map(|(_, ending)| ending);
            row.state == CriterionState::Met
                && !self.trial.has_been_noticed_by(&row.tests)
                && !of_mutants.any(|ending| ending.is_noticed_by(&row.tests))
        };
        if !prose.is_empty() && grounds.rows.iter().any(is_idle) {
            self.try_own(&prose, &own)?;
        }
        self.trial.confirm(&own)?;
        suspects.sort();
        self.try_by_halves(&suspects)
    }

    /// The old code is the change with all hunks taken back. It tells enough if there is only one, or if all passes there.
    fn is_known_from_old_code(&mut self, open: &[usize], grounds: &Grounds) -> Step<bool> {
        let (change, level) = (self.facts.change, grounds.proof.level);
        let count = change
            .hunks
            .iter()
            .filter(|hunk| !matches!(hunk.nature, Nature::Inert | Nature::Import { .. }))
            .count();
        let is_unread =
            |hunk: &&Hunk| hunk.nature == Nature::Prose && change.impact.is_prose_unread;
        let has_same_tests = !change.roles.has_test_changes && change.touched.is_empty();
        // The old code has had the change's settings for its tests, and has met no other gate.
        let is_code = || {
            open.iter()
                .all(|place| change.hunks[*place].nature == Nature::Code)
        };
        let ending = match open {
            [] if count == 0 => return Ok(true),
            [only]
                if count == 1
                    && level == ProofLevel::Demonstrated
                    && change.hunks[*only].nature == Nature::Code =>
            {
                let fail = grounds
                    .rows
                    .iter()
                    .filter(|row| row.state == CriterionState::Met);
                Ending {
                    fate: Fate::Caught,
                    catchers: fail.flat_map(|row| row.tests.clone()).collect(),
                    is_cut_short: false,
                }
            }
            _ if count == open.len() + change.hunks.iter().filter(is_unread).count()
                && old_code::do_all_pass(&self.facts)
                && (has_same_tests || (is_code() && !self.do_other_gates_object(open)?)) =>
            {
                Ending {
                    fate: Fate::Survived,
                    ..Ending::default()
                }
            }
            _ => return Ok(false),
        };
        self.settle(open, &ending);
        Ok(true)
    }

    /// Whether a gate that runs no tests fails without the hunks at `places`.
    fn do_other_gates_object(&self, places: &[usize]) -> Step<bool> {
        let (facts, tests) = (self.facts, self.facts.test_gates());
        let is_other = |gate: &&Gate| tests.iter().all(|test| test.name != gate.name);
        let others = Vec::from_iter(facts.config.gates.iter().filter(is_other).cloned());
        facts.do_other_gates_object(self.fault(places), &others)
    }

    /// Gives the hunks at `places` an ending that needs no more control.
    fn settle(&mut self, places: &[usize], ending: &Ending) {
        for place in places {
            self.trial.endings[*place] = ending.clone();
        }
    }

    fn fault(&self, unit: &[usize]) -> Experiment {
        let change = self.facts.change;
        Experiment::Reverted {
            from: change.point.tree.clone(),
            spans: hunks::with_imports(&change.hunks, unit),
        }
    }

    /// Takes `unit` back under the change's `own` tests, or under all if those cannot be chosen. It is not caught yet if they pass.
    fn try_own(&mut self, unit: &[usize], own: &Selection) -> Step<Fate> {
        let facts = self.facts;
        let gates = facts.narrowed(own, false);
        let control = if gates.is_empty() || self.trial.is_over() {
            None
        } else {
            self.trial.control_of(own)?
        };
        if self.trial.is_over() {
            return Ok(Fate::Untried);
        }
        let (ending, _) = match control {
            Some(control) => self.trial.run(self.fault(unit), gates, control)?,
            None => self.trial.run_on_suite(self.fault(unit), false)?,
        };
        if !ending.accuses() {
            return Ok(if ending.fate == Fate::Untried {
                Fate::Untried
            } else {
                Fate::NotCaughtYet
            });
        }
        for place in unit {
            self.trial.record(*place, ending.clone());
        }
        if !facts.seals_faults() {
            self.trial.confirm(own)?;
        }
        Ok(ending.fate)
    }

    /// Takes all `units` back at once. If anything then fails, each half of them is tried in the same way.
    fn try_by_halves(&mut self, units: &[Unit]) -> Step<()> {
        if units.is_empty() {
            return Ok(());
        }
        let places = units.concat();
        self.settle(&places, &Ending::default());
        if self.trial.is_over() {
            return Ok(());
        }
        // Only of one unit is it asked whose tests fail, and only if a criterion has any.
        let stops_early = (units.len() > 1 || !self.has_claims) && self.trial.may_stop_early();
        let (ending, report) = self.try_all(&places, stops_early)?;
        if ending.accuses() && units.len() > 1 {
            let (first, second) = units.split_at(units.len() / 2);
            self.try_by_halves(first)?;
            return self.try_by_halves(second);
        }
        let is_of_tests = self
            .facts
            .test_gates()
            .iter()
            .any(|gate| !report.of(&gate.name).is_some_and(GateResult::passed));
        if !ending.accuses() || !is_of_tests || self.trial.stands(&self.trial.failed_in(report))? {
            self.settle(&places, &ending);
        }
        Ok(())
    }

    /// Takes the hunks at `places` back under the tests that can matter. If those pass, the other gates have their say.
    fn try_all(&mut self, places: &[usize], stops_early: bool) -> Step<(Ending, &'a Report)> {
        let (facts, fault) = (self.facts, self.fault(places));
        let gates = facts.test_gates();
        let has_setting = places
            .iter()
            .any(|place| facts.change.hunks[*place].nature == Nature::Setting);
        let chosen = self
            .probing
            .tests_that_can_matter()
            .filter(|_| !has_setting)
            .map(|tests| self.trial.reliable(&tests));
        let mut outcome = None;
        if let Some(tests) = chosen.filter(|tests| {
            tests.len() == gates.len()
                && facts.can_narrow_to_all(tests)
                && tests.values().all(|ids| !ids.is_empty())
        }) {
            let (ending, report) = self.trial.run_on_all_of(
                fault.clone(),
                &tests,
                stops_early,
                &facts.results.gates,
            )?;
            // They may only need the other tests.
            let is_sound = ending.fate == Fate::Survived
                || facts
                    .control_of(&self.trial.failed_in(report), &BTreeSet::new())?
                    .is_some()
                || self.trial.control_of(&tests)?.is_some();
            outcome = is_sound.then_some((ending, report));
        }
        let (mut ending, report) = match outcome {
            Some(outcome) => outcome,
            None => self.trial.run_on_suite(fault, stops_early)?,
        };
        if ending.fate == Fate::Survived && self.do_other_gates_object(places)? {
            ending.fate = Fate::Unviable;
        }
        Ok((ending, report))
    }
}
