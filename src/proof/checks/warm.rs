//! Tries many faults in one start of a runner that stays warm. Starting one often takes longer than its chosen tests.
//!
//! The runner writes each fault into the files in turn, and last of all runs the unaltered code, which is their control.
//! Such a run can only catch a fault. One that passes may never have been loaded, as when a script builds the code first.

use std::collections::BTreeMap;
use std::time::Duration;

use super::trial::{Ending, Fate, Trial};
use crate::config::{Gate, Warm};
use crate::lab::{Experiment, Rerun, test_of};
use crate::proof::facts::Step;
use crate::proof::selection::Selection;

/// A fault, with its place in the trial.
type Placed = (usize, Experiment);

impl Trial<'_> {
    /// The endings that `tests` give to `faults` in a warm runner, by their places. They need no further control. A fault
    /// that is left out needs a start of its own.
    pub fn try_warm(
        &mut self,
        mut faults: Vec<Placed>,
        tests: &Selection,
        stops_early: bool,
    ) -> Step<BTreeMap<usize, Ending>> {
        let (facts, mut endings) = (self.facts, BTreeMap::new());
        faults.retain(|(_, fault)| fault.suits_warm_runner());
        if let [gate] = &mut facts.narrowed(tests, stops_early)[..]
            && facts.seals_faults()
            && facts.can_narrow_to_all(tests)
            && facts
                .on_change(&gate.name)
                .is_some_and(|result| result.can_stay_warm)
        {
            let seconds = facts.config.mutation.budget.as_secs();
            gate.timeout = gate.timeout.saturating_add(Duration::from_secs(seconds));
            gate.retries = 0;
            if let Some(focus) = &mut gate.focus {
                focus.tries_twice = true;
                focus.warm = Some(Warm {
                    seconds,
                    ..Warm::default()
                });
            }
            // A fault that hangs ends the runner before the control. The faults on either side of it get one more start.
            if let Some(last) = self.start_warm(gate, &faults, &mut endings)? {
                self.start_warm(gate, &faults[..last], &mut endings)?;
                self.start_warm(gate, &faults[last + 1..], &mut endings)?;
            }
        }
        if endings.values().all(|ending| !ending.accuses()) {
            endings.clear();
        }
        Ok(endings)
    }

    /// Adds what one start of `gate` shows of `faults` to `endings`. Returns the index of the one that has ended it early.
    fn start_warm(
        &mut self,
        gate: &Gate,
        faults: &[Placed],
        endings: &mut BTreeMap<usize, Ending>,
    ) -> Step<Option<usize>> {
        if faults.is_empty() || self.is_over() {
            return Ok(None);
        }
        let experiment = Experiment::Warm(faults.iter().map(|(_, fault)| fault.clone()).collect());
        let order = self
            .facts
            .among_faults(experiment, std::slice::from_ref(gate));
        let result = self.report(order)?.of(&gate.name);
        let Some((last, reruns)) = result.and_then(|result| result.reruns.split_last()) else {
            return Ok(None);
        };
        if last.place < faults.len() {
            return Ok(Some(last.place));
        }
        let chosen = gate.focus.as_ref().map_or(0, |focus| focus.tests.len());
        if !self.ending_of(last, chosen).accuses() && last.passed >= chosen {
            for rerun in reruns {
                endings.extend(
                    faults
                        .get(rerun.place)
                        .map(|(place, _)| (*place, self.ending_of(rerun, last.passed))),
                );
            }
        }
        Ok(None)
    }

    /// Without its fault, the `expected` tests would have passed in `rerun`.
    fn ending_of(&self, rerun: &Rerun, expected: usize) -> Ending {
        let catchers = rerun
            .failed
            .iter()
            .filter(|id| !self.unreliable.contains(id));
        let mut ending = Ending {
            fate: Fate::NotCaughtYet,
            catchers: catchers.map(|id| test_of(id).to_owned()).collect(),
            is_cut_short: rerun.passed + rerun.failed.len() < expected,
        };
        if !ending.catchers.is_empty() {
            ending.fate = Fate::Caught;
        } else if rerun.is_unloaded {
            ending.fate = Fate::Unviable;
        }
        ending
    }
}
