//! When the attempts of a race are made and compared, and which of them wins.

use std::cmp::Reverse;

use super::turn::{Step, Turn, stop};
use crate::config::Work;
use crate::git::CommitId;
use crate::outcome::{Reason, TaskState};
use crate::proof::{CriterionRow, CriterionState};
use crate::reconcile::action::{Action, Gathering};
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
            (
                format!("the challenge confirms {} of the criteria", self.confirmed),
                other.confirmed,
            )
        } else if self.criteria_met != other.criteria_met {
            (
                format!("it meets {} of the criteria", self.criteria_met),
                other.criteria_met,
            )
        } else if self.tests_passed != other.tests_passed {
            (
                format!(
                    "it passes {} of the {tests} tests of all attempts",
                    self.tests_passed
                ),
                other.tests_passed,
            )
        } else if self.survivors != other.survivors {
            (
                format!(
                    "it leaves {}",
                    text::count(self.survivors, "unproven place")
                ),
                other.survivors,
            )
        } else if self.changed_lines != other.changed_lines {
            (
                format!("it changes {}", text::count(self.changed_lines, "line")),
                other.changed_lines,
            )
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
    let why = |place: usize| match if place == best {
        order.get(1)
    } else {
        Some(&best)
    } {
        Some(&other) => attempts[place]
            .1
            .against(attempts[other].1, attempts[other].0, tests),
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
    Entrant {
        agent: child.slug.clone(),
        task: child.name.clone(),
        state,
        chosen: false,
        why: child.words(),
        commit: child
            .state
            .delivery
            .commit()
            .filter(|_| state == TaskState::Converged)
            .cloned(),
        cost_usd: child.state.total_usage().cost_usd,
    }
}

impl Turn<'_> {
    /// Lets the task go on once the workspace holds the winner's work.
    pub(super) fn run_race(&self) -> Step {
        let family = &self.state.family;
        if let Some(winner) = family.winner() {
            self.drop_children(|_| true)?;
            return match self
                .picked(&family.race)
                .filter(|place| !family.race[*place].chosen)
            {
                Some(place) => self.crown(family.race.clone(), place, winner.commit.clone()),
                None => Ok(()),
            };
        }
        let attempts = self.enter()?;
        let mut race = Vec::from_iter(attempts.iter().map(|attempt| entrant(attempt)));
        if let Some(place) = self.picked(&race) {
            return self.crown(race, place, None);
        }
        // One that is held up has not lost, unless only a person could help it.
        let is_held_up = |reason| {
            matches!(
                reason,
                Reason::Suspended | Reason::DailyBudget | Reason::Locked
            )
        };
        let has_ended = |child: &&Child| {
            child.is_over()
                || (child.state.seen.documents == self.desired.documents_digest
                    && child.rest().is_some_and(|rest| !is_held_up(rest.reason)))
                || child
                    .rest()
                    .is_some_and(|rest| rest.reason.state() == TaskState::Blocked)
        };
        let converged = Vec::from_iter(
            (0..race.len()).filter_map(|place| Some((place, race[place].commit.clone()?))),
        );
        if !attempts.iter().all(has_ended) || converged.is_empty() {
            let words = text::list(
                race.iter()
                    .map(|entrant| format!("{} ({})", entrant.agent, entrant.why)),
                8,
            );
            return if attempts.iter().all(has_ended)
                && race
                    .iter()
                    .all(|entrant| entrant.state == TaskState::Stalled)
            {
                stop(
                    Reason::IterationsExhausted,
                    format!("no attempt has converged: {words}"),
                )
            } else {
                stop(
                    Reason::Dependency,
                    format!("it waits for its attempts: {words}"),
                )
            };
        }
        if converged.len() > 1
            && !converged
                .iter()
                .all(|(_, commit)| family.scores.contains_key(commit))
        {
            return Err(Action::Compare(
                converged
                    .iter()
                    .map(|(place, _)| race[*place].task.clone())
                    .collect(),
            ));
        }
        let merits = Vec::from_iter(converged.iter().map(|(place, commit)| {
            (
                &*attempts[*place].slug,
                self.merits(attempts[*place], commit),
            )
        }));
        let tests = family.scores.values().next().map_or(0, |score| score.1);
        let (best, reasons) = choose(&merits, tests).unwrap_or_default();
        converged
            .iter()
            .zip(reasons)
            .for_each(|((place, _), why)| race[*place].why = why);
        self.crown(race, converged[best].0, None)
    }

    /// The attempt of each agent, once all have been made and have the task's documents.
    fn enter(&self) -> Step<Vec<&Child>> {
        let wanted = &self.desired.children;
        self.drop_children(|child| !wanted.iter().any(|attempt| attempt.slug == child.slug))?;
        let (mut attempts, mut due) = (Vec::new(), Vec::new());
        for attempt in wanted {
            match self
                .children
                .iter()
                .rfind(|child| child.slug == attempt.slug && !self.is_dropped(child))
            {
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
        let reported = &attempt.state.history.reported;
        let broken = self.state.family.broken.get(commit);
        let is_confirmed = |row: &&CriterionRow| {
            row.confirmed && broken.is_none_or(|keys| !keys.contains(&row.key))
        };
        Merits {
            confirmed: reported.criteria.iter().filter(is_confirmed).count(),
            criteria_met: reported
                .criteria
                .iter()
                .filter(|row| row.state == CriterionState::Met)
                .count(),
            tests_passed: self
                .state
                .family
                .scores
                .get(commit)
                .map_or(0, |score| score.0),
            survivors: reported.mutants.survived.len()
                + reported.reach.unrun.len()
                + reported.hunks.len(),
            changed_lines: self
                .workspace
                .sizes
                .get(commit)
                .copied()
                .unwrap_or_default(),
        }
    }

    /// Takes in the attempt at `place`, which has been through all phases but the delivery.
    fn crown(&self, mut race: Vec<Entrant>, place: usize, replaced: Option<CommitId>) -> Step {
        if self.picked(&race) == Some(place) {
            race.iter_mut()
                .filter(|entrant| entrant.chosen)
                .for_each(|entrant| "a person picked another".clone_into(&mut entrant.why));
            "a person picked it".clone_into(&mut race[place].why);
        }
        race.iter_mut()
            .enumerate()
            .for_each(|(index, entrant)| entrant.chosen = index == place);
        let winner = &race[place];
        let child = Vec::from_iter(
            self.children
                .iter()
                .filter(|child| child.name == winner.task),
        );
        let phases = self
            .desired
            .config
            .phases
            .iter()
            .filter(|phase| phase.work != Work::Deliver);
        let mut inherited = self.inheritance(&child);
        if let Some(Child { state, .. }) = child.first() {
            inherited.challenge.clone_from(&state.generation.challenge);
            inherited
                .claims
                .challenge
                .clone_from(&state.claims.challenge);
        }
        let broken = winner
            .commit
            .iter()
            .filter_map(|commit| self.state.family.broken.get(commit));
        for key in broken.flatten() {
            let (challenge, why) = (
                &mut inherited.claims.challenge,
                "it fails a test that was written against another attempt",
            );
            challenge.doubts.insert(key.clone(), why.to_owned());
            challenge.objections.insert(key.clone(), why.to_owned());
        }
        Err(Action::Gather(Box::new(Gathering {
            merge: winner.commit.as_ref().map(|commit| {
                self.merge_of(commit, format!("the attempt of {}", winner.agent), replaced)
            }),
            done: phases.map(|phase| phase.name.clone()).collect(),
            subject: child.first().and_then(|child| child.state.subject.clone()),
            race: race.clone(),
            ..inherited
        })))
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
