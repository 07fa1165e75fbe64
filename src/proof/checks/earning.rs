//! Do a criterion's tests earn it? They have to run the change, and to notice a fault in what they run.
//!
//! That a test fails on the old code is not enough. An empty test does so if its file imports a new name, and so does
//! one that looks for a word in the source. The same is asked of the tests of the challenge, which then *confirm* it.
//!
//! The fault is a mutant, or a hunk that is taken back. Taking back a new function fails whatever calls it, so there
//! only a mutant counts. Nothing is run for this check: it reads what the runs for the mutants and the hunks have shown.

use super::criteria::{self, Tied};
use super::hunks::Grounds;
use super::reach::{Runner, Runs};
use super::trial::{Ending, Fate};
use crate::change::hunks::{Hunk, Nature};
use crate::config::Demand;
use crate::project::criteria::Kind;
use crate::proof::claims::Claim;
use crate::proof::evidence::{CriterionRow, CriterionState as State};
use crate::proof::facts::Facts;
use crate::proof::verdict::Section;

/// What some tests have shown of themselves.
#[derive(Clone, Copy, PartialEq)]
enum Worth {
    Earned,
    RunsNothing,
    NoticesNothing,
    /// No fault that they might have noticed could be tried.
    Unknown,
    /// A run is still to be made.
    Pending,
}

/// All faults, with what has come of them.
pub struct Faults<'a> {
    pub grounds: &'a Grounds<'a>,
    /// Of each hunk, in order.
    pub reverts: &'a [Ending],
    pub is_pending: bool,
}

/// The rows of the `tied` criteria as they stand in the end, and what there is to say of them.
pub fn check(facts: &Facts, tied: Vec<Tied>, faults: &Faults) -> (Vec<CriterionRow>, Section) {
    let claims = &facts.circumstances.claims;
    let mut rows = Vec::new();
    for Tied { mut row, challenge } in tied {
        if row.state == State::Met && !row.tests.is_empty() {
            let worth = faults.worth(facts, &row);
            if worth != Worth::Earned {
                (row.state, row.settled, row.only_loaded) = (State::Open, false, false);
                row.is_undecided = matches!(worth, Worth::Unknown | Worth::Pending);
                row.why = worth.why("its test");
            }
        }
        if let Some(challenge) = challenge {
            let worth = faults.worth(facts, &challenge);
            row.confirmed = worth == Worth::Earned
                && !matches!(claims.ties.get(&row.key), Some(Claim::Unmet(_)));
            if !row.confirmed {
                row.why_unconfirmed = worth.why("its challenge");
            } else if !row.settled && row.state != State::Manual {
                (row.state, row.settled, row.is_undecided) = (challenge.state, true, false);
                row.why = "its challenge has confirmed it".to_owned();
            }
        }
        let tests = [&row.tests[..], &row.tries].concat();
        if !faults.is_pending
            && !tests.is_empty()
            && let Ok(runner) = faults.grounds.probing.runner(&tests)
        {
            row.lines = runner.lines();
        }
        row.approved = claims.settled.contains(&row.key);
        row.settled = row.approved || (row.settled && row.manual.is_none());
        rows.push(row);
    }
    for index in 0..rows.len() {
        let row = &rows[index];
        let has_all = |other: &&CriterionRow| {
            other.id != row.id && row.tests.iter().all(|test| other.tests.contains(test))
        };
        let others = rows
            .iter()
            .filter(|other| other.kind != Kind::Whole && !row.tests.is_empty());
        rows[index].shared_with = others.filter(has_all).map(|other| other.id).collect();
    }
    let section = criteria::shortfalls(facts, &rows);
    (rows, section)
}

impl Worth {
    /// As a clause about `subject`.
    fn why(self, subject: &str) -> String {
        match self {
            Self::Earned => format!("{subject} passes"),
            Self::RunsNothing => format!("{subject} runs none of the change"),
            Self::NoticesNothing => format!("{subject} notices no fault in the change"),
            Self::Unknown => {
                format!("{subject} passes, but no fault could be put in for it to notice")
            }
            Self::Pending => "it has not been tried yet".to_owned(),
        }
    }
}

impl Faults<'_> {
    /// What the tests of `row` are worth. Its state says how they end on the old code.
    fn worth(&self, facts: &Facts, row: &CriterionRow) -> Worth {
        let change = facts.change;
        if facts.config.mutation.mode == Demand::Off {
            // The old code is then the only fault.
            let is_enough = row.state == State::Met || row.settled;
            return if is_enough {
                Worth::Earned
            } else {
                Worth::NoticesNothing
            };
        }
        let has_lines = change.has_probed_lines();
        if !has_lines && change.mutants.is_empty() && row.state == State::Met {
            return Worth::Earned;
        }
        let (false, Ok(runner)) = (self.is_pending, self.grounds.probing.runner(&row.tests)) else {
            return Worth::Pending;
        };
        let is_live =
            |hunk: &&Hunk| matches!(hunk.nature, Nature::Code | Nature::Setting | Nature::Prose);
        let mut hunks = change.hunks.iter().filter(is_live);
        if row.state == State::Met
            && !row.only_loaded
            && hunks.all(|hunk| self.is_telling(facts, hunk, &runner))
        {
            return Worth::Earned;
        }
        let mutants = self
            .grounds
            .mutants
            .iter()
            .filter(|(mutant, _)| runner.runs(&mutant.file, mutant.probe) != Runs::No);
        let reverts = change.hunks.iter().zip(self.reverts);
        let reverts =
            reverts.filter(|(hunk, _)| is_live(hunk) && self.is_telling(facts, hunk, &runner));
        let reverts = reverts
            .filter(|(hunk, ending)| hunk.nature != Nature::Prose || ending.fate == Fate::Caught);
        let endings = Vec::from_iter(
            mutants
                .map(|(_, ending)| ending)
                .chain(reverts.map(|(_, ending)| ending)),
        );
        let runs_some = change
            .hunks
            .iter()
            .any(|hunk| runner.runs_hunk(hunk).is_some_and(|runs| runs != Runs::No));
        // A follow-up's test has failed on the task's own earlier code, which is the change without the follow-up's hunks.
        let misses_follow_up =
            row.kind == Kind::FollowUp && row.state == State::Met && !row.only_loaded && runs_some;
        if misses_follow_up
            || endings
                .iter()
                .any(|ending| ending.is_noticed_by(&row.tests))
        {
            Worth::Earned
        } else if endings
            .iter()
            .any(|ending| matches!(ending.fate, Fate::Untried | Fate::NotCaughtYet))
        {
            Worth::Unknown
        } else if has_lines && !runs_some {
            Worth::RunsNothing
        } else {
            Worth::NoticesNothing
        }
    }

    /// Whether tests that fail without `hunk` have shown by that alone that they check what it does.
    fn is_telling(&self, facts: &Facts, hunk: &Hunk, runner: &Runner) -> bool {
        let change = facts.change;
        let is_unviable = |mutant| {
            self.grounds
                .mutants
                .iter()
                .any(|(tried, ending)| *tried == mutant && ending.fate == Fate::Unviable)
        };
        let has_mutant = change
            .mutants
            .iter()
            .any(|mutant| hunk.span.holds(&mutant.file, mutant.line) && !is_unviable(mutant));
        match runner.runs_hunk(hunk) {
            None => !has_mutant,
            Some(Runs::No) => false,
            Some(Runs::Yes) => !hunk.adds_function || !has_mutant,
            // What runs at load time may do no more than export a new function.
            Some(Runs::Maybe) => {
                !has_mutant && !change.hunks.iter().any(|other| other.adds_function)
            }
        }
    }
}
