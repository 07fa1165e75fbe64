//! When the attempts of a race are made and compared, and which of them wins.

use std::cmp::Reverse;

use super::family::merge_of;
use super::turn::{Step, Turn, stop};
use crate::git::CommitId;
use crate::outcome::{Reason, TaskState};
use crate::proof::{CriterionRow, CriterionState};
use crate::reconcile::action::Action;
use crate::reconcile::observed::Child;
use crate::reconcile::status::Entrant;
use crate::text;

/// The evidence on an attempt that has converged, in the order in which it counts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Merits {
    /// Its own challenge confirms them, and they pass those of all other attempts.
    pub confirmed: usize,
    pub criteria_met: usize,
    /// Of the tests of all attempts.
    pub tests_passed: usize,
    /// The lines that no test runs, those with a surviving mutant, and the hunks that nothing explains.
    pub survivors: usize,
    pub changed_lines: usize,
}

impl Merits {
    fn rank(self) -> impl Ord {
        (
            Reverse((self.confirmed, self.criteria_met, self.tests_passed)),
            self.survivors,
            self.changed_lines,
        )
    }

    /// How this compares with `other`, by the first thing in which they differ.
    fn against(self, other: Self, name: &str, tests: usize) -> String {
        let (words, theirs) = if self.confirmed != other.confirmed {
            let words = format!("the challenge confirms {} of the criteria", self.confirmed);
            (words, other.confirmed)
        } else if self.criteria_met != other.criteria_met {
            let words = format!("it meets {} of the criteria", self.criteria_met);
            (words, other.criteria_met)
        } else if self.tests_passed != other.tests_passed {
            let passed = self.tests_passed;
            let words = format!("it passes {passed} of the {tests} tests of all attempts");
            (words, other.tests_passed)
        } else if self.survivors != other.survivors {
            let places = text::count(self.survivors, "unproven place");
            (format!("it leaves {places}"), other.survivors)
        } else if self.changed_lines != other.changed_lines {
            let lines = text::count(self.changed_lines, "line");
            (format!("it changes {lines}"), other.changed_lines)
        } else {
            return format!(
                "the evidence is the same as for {name}, so the order of `race` decides"
            );
        };
        format!("{words}, against {theirs} for {name}")
    }
}

/// The place of the best of `attempts`, and for each the reason. `tests` is how many they have written together.
pub fn choose(attempts: &[(&str, Merits)], tests: usize) -> Option<(usize, Vec<String>)> {
    let mut order = Vec::from_iter(0..attempts.len());
    order.sort_by_key(|&place| attempts[place].1.rank());
    let best = *order.first()?;
    // The best is compared with the second, and every other with the best.
    let rival_of = |place| order.get(usize::from(place == best));
    let why = |place: usize| match rival_of(place).map(|&rival| attempts[rival]) {
        Some((name, merits)) => attempts[place].1.against(merits, name, tests),
        None => "it is the only one that has converged".to_owned(),
    };
    Some((best, (0..attempts.len()).map(why).collect()))
}

/// The row of an attempt whose race is still open.
pub fn entrant(child: &Child) -> Entrant {
    let state = match child.rest() {
        _ if child.is_over() => TaskState::Stalled,
        Some(rest) => rest.reason.state(),
        None if child.is_running => TaskState::Reconciling,
        None => TaskState::Pending,
    };
    let commit = child.state.delivery.commit().cloned();
    Entrant {
        agent: child.slug.clone(),
        task: child.name.clone(),
        state,
        chosen: false,
        why: child.words(),
        commit: commit.filter(|_| state == TaskState::Converged),
        cost_usd: child.state.total_usage().cost_usd,
    }
}

impl Turn<'_> {
    /// Lets the task go on once the workspace holds the winner's work.
    pub(super) fn run_race(&self) -> Step {
        let family = &self.state.family;
        if let Some(winner) = family.winner() {
            self.drop_children(|_| true)?;
            return match self.picked(&family.race) {
                Some(place) if !family.race[place].chosen => {
                    self.crown(family.race.clone(), place, winner.commit.clone())
                }
                _ => Ok(()),
            };
        }
        let attempts = self.enter()?;
        let mut race = Vec::from_iter(attempts.iter().map(|attempt| entrant(attempt)));
        if let Some(place) = self.picked(&race) {
            return self.crown(race, place, None);
        }
        // One that is held up has not lost, unless only a person could help it.
        let has_ended = |child: &&Child| match child.rest().map(|rest| rest.reason) {
            _ if child.is_over() => true,
            None | Some(Reason::Suspended | Reason::DailyBudget | Reason::Locked) => false,
            Some(reason) => {
                child.state.seen.documents == self.desired.documents_digest
                    || reason.state() == TaskState::Blocked
            }
        };
        let have_all_ended = attempts.iter().all(has_ended);
        let converged = Vec::from_iter(
            (0..race.len()).filter_map(|place| Some((place, race[place].commit.clone()?))),
        );
        if !have_all_ended || converged.is_empty() {
            let line = |entrant: &Entrant| format!("{} ({})", entrant.agent, entrant.why);
            let words = text::list(race.iter().map(line), 8);
            let has_stalled = |entrant: &Entrant| entrant.state == TaskState::Stalled;
            if have_all_ended && race.iter().all(has_stalled) {
                let message = format!("no attempt has converged: {words}");
                return stop(Reason::IterationsExhausted, message);
            }
            let message = format!("it waits for its attempts: {words}");
            return stop(Reason::Dependency, message);
        }
        let is_scored = |(_, commit): &(usize, CommitId)| family.scores.contains_key(commit);
        if converged.len() > 1 && !converged.iter().all(is_scored) {
            let names = converged.iter().map(|(place, _)| race[*place].task.clone());
            return Err(Action::Compare(names.collect()));
        }
        let merits = Vec::from_iter(converged.iter().map(|(place, commit)| {
            let attempt = attempts[*place];
            (&*attempt.slug, self.merits(attempt, commit))
        }));
        let tests = family.scores.values().next().map_or(0, |score| score.1);
        let (best, reasons) = choose(&merits, tests).unwrap_or_default();
        for ((place, _), why) in converged.iter().zip(reasons) {
            race[*place].why = why;
        }
        self.crown(race, converged[best].0, None)
    }

    /// The attempt of each agent, once all have been made and have the task's documents.
    fn enter(&self) -> Step<Vec<&Child>> {
        let wanted = &self.desired.children;
        self.drop_children(|child| !wanted.iter().any(|attempt| attempt.slug == child.slug))?;
        let (mut attempts, mut due) = (Vec::new(), Vec::new());
        for attempt in wanted {
            let is_its = |child: &&Child| child.slug == attempt.slug && !self.is_dropped(child);
            match self.children.iter().rfind(is_its) {
                Some(child) if child.digest == attempt.digest || child.is_over() => {
                    attempts.push(child)
                }
                Some(child) => due.push((child.name.clone(), attempt.clone())),
                None => due.push((self.new_name(attempt, &due), attempt.clone())),
            }
        }
        if due.is_empty() {
            Ok(attempts)
        } else {
            Err(Action::Provide(due))
        }
    }

    fn picked(&self, race: &[Entrant]) -> Option<usize> {
        race.iter().position(|entrant| {
            Some(&entrant.agent) == self.state.family.picked.as_ref() && entrant.commit.is_some()
        })
    }

    fn merits(&self, attempt: &Child, commit: &CommitId) -> Merits {
        let (reported, family) = (&attempt.state.history.reported, &self.state.family);
        let broken = family.broken.get(commit);
        let is_confirmed = |row: &&CriterionRow| {
            row.confirmed && broken.is_none_or(|keys| !keys.contains(&row.key))
        };
        let is_met = |row: &&CriterionRow| row.state == CriterionState::Met;
        Merits {
            confirmed: reported.criteria.iter().filter(is_confirmed).count(),
            criteria_met: reported.criteria.iter().filter(is_met).count(),
            tests_passed: family.scores.get(commit).map_or(0, |score| score.0),
            survivors: reported.mutants.survived.len()
                + reported.reach.unrun.len()
                + reported.hunks.len(),
            changed_lines: self.workspace.sizes.get(commit).copied().unwrap_or(0),
        }
    }

    /// Takes in the attempt at `place`, which has been through all phases but the delivery.
    fn crown(&self, mut race: Vec<Entrant>, place: usize, replaced: Option<CommitId>) -> Step {
        let is_picked = self.picked(&race) == Some(place);
        for (index, entrant) in race.iter_mut().enumerate() {
            if is_picked && index == place {
                entrant.why = "a person picked it".to_owned();
            } else if is_picked && entrant.chosen {
                entrant.why = "a person picked another".to_owned();
            }
            entrant.chosen = index == place;
        }
        let winner = &race[place];
        let is_winner = |child: &&Child| child.name == winner.task;
        let child = Vec::from_iter(self.children.iter().filter(is_winner));
        let mut gathering = self.inheritance(&child);
        if let Some(Child { state, .. }) = child.first() {
            gathering.challenge = state.generation.challenge.clone();
            gathering.claims.challenge = state.claims.challenge.clone();
            gathering.subject = state.subject.clone();
        }
        if let Some(commit) = &winner.commit {
            let challenge = &mut gathering.claims.challenge;
            for key in self.state.family.broken.get(commit).into_iter().flatten() {
                let why = "it fails a test that was written against another attempt";
                challenge.doubts.insert(key.clone(), why.to_owned());
                challenge.objections.insert(key.clone(), why.to_owned());
            }
            let from = format!("the attempt of {}", winner.agent);
            gathering.merge = Some(merge_of(commit, from, replaced));
        }
        gathering.done = self.desired.phases_before_delivery();
        gathering.race = race;
        Err(Action::Gather(Box::new(gathering)))
    }
}

#[cfg(test)]
mod tests {
    use super::{Merits, choose};

    #[test]
    fn the_first_difference_decides() {
        let merits = |[criteria_met, tests_passed, survivors, changed_lines]: [usize; 4]| Merits {
            confirmed: 0,
            criteria_met,
            tests_passed,
            survivors,
            changed_lines,
        };
        for (a, b, winner, why) in [
            (
                [1, 9, 0, 1],
                [2, 1, 5, 99],
                1,
                "it meets 2 of the criteria, against 1 for a",
            ),
            (
                [2, 4, 0, 1],
                [2, 9, 5, 99],
                1,
                "it passes 9 of the 9 tests of all attempts, against 4 for a",
            ),
            (
                [2, 9, 1, 1],
                [2, 9, 0, 99],
                1,
                "it leaves 0 unproven places, against 1 for a",
            ),
            (
                [2, 9, 0, 8],
                [2, 9, 0, 7],
                1,
                "it changes 7 lines, against 8 for a",
            ),
            (
                [2, 9, 0, 7],
                [2, 9, 0, 7],
                0,
                "the evidence is the same as for b, so the order of `race` decides",
            ),
        ] {
            let (best, reasons) = choose(&[("a", merits(a)), ("b", merits(b))], 9).unwrap();
            assert_eq!((best, &*reasons[best]), (winner, why));
        }
        let confirmed = Merits {
            confirmed: 1,
            ..merits([1, 1, 9, 99])
        };
        let (best, reasons) = choose(&[("a", merits([2, 9, 0, 1])), ("b", confirmed)], 9).unwrap();
        assert_eq!(
            (best, &*reasons[1]),
            (
                1,
                "the challenge confirms 1 of the criteria, against 0 for a"
            )
        );
        assert!(choose(&[], 0).is_none());
    }
}
