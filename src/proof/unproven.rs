//! The one rule for landing unread: what does a person still have to look at? A change with nothing on this list is
//! called proven, and `land: auto` takes it. `tests.rs` has a table with a row for each reason.
//!
//! Every criterion has to be settled, and confirmed by another agent's test or approved by a person. Tests have to run
//! every changed line and to notice every mutant, and every hunk has to have a reason. What a person has accepted is
//! off the list.

use super::evidence::{CriterionRow, Entry, Evidence};
use super::facts::Facts;
use super::verdict::Kind;
use super::words::numbers;
use crate::config::ProofLevel;
use crate::text;

/// Any further hunks share one entry.
const LISTED_HUNKS: usize = 50;

/// What `judge` has found out beside the evidence.
pub(super) struct Context {
    /// The level of proof rests on nothing but tests that failed to load.
    pub is_weak: bool,
    /// A test has noticed some fault.
    pub has_caught: bool,
    /// Some runs are still to be made.
    pub is_pending: bool,
}

/// An entry for each such thing, in the order in which a reviewer would ask.
pub(super) fn of(facts: &Facts, evidence: &Evidence, context: &Context) -> Vec<Entry> {
    let mut list = List {
        facts,
        entries: Vec::new(),
    };
    list.add_hunks(evidence, context);
    list.add_criteria(evidence);
    list.add_lines(evidence);
    let has_only_loaded = evidence
        .criteria
        .iter()
        .any(|row| row.only_loaded && !row.approved);
    if !context.has_caught && (context.is_weak || has_only_loaded) {
        list.add(
            Kind::LevelOfProof,
            None,
            "a test only failed to load on the old code, and no mutant was caught",
        );
    }
    if context.is_pending && evidence.proof != ProofLevel::Unverified {
        list.add(
            Kind::Gate,
            None,
            "some of the evidence has yet to be gathered",
        )
        .accepted = false;
    }
    list.entries
}

struct List<'a> {
    facts: &'a Facts<'a>,
    entries: Vec<Entry>,
}

impl List<'_> {
    /// An acceptance lasts as long as the words do, and the edits to the file at `place`, or with none, all edits.
    fn add(
        &mut self,
        kind: Kind,
        place: Option<(&String, usize)>,
        text: impl Into<String>,
    ) -> &mut Entry {
        let text = text.into();
        let hunks = self.facts.change.hunks.iter();
        let edits = hunks.filter(|hunk| place.is_none_or(|(file, _)| hunk.span.file == *file));
        let key = text::digest(edits.map(|hunk| &hunk.key).chain([&text]))[..super::DIGEST_LENGTH]
            .to_owned();
        self.entries.push_mut(Entry {
            accepted: self.facts.circumstances.approvals.has(&key),
            file: place.map(|(file, _)| file.clone()),
            line: place.map(|(_, line)| line),
            key,
            kind,
            text,
        })
    }

    fn add_hunks(&mut self, evidence: &Evidence, context: &Context) {
        let mut open = evidence
            .hunks
            .iter()
            .filter(|hunk| hunk.is_open() && !context.is_pending);
        for hunk in open.by_ref().take(LISTED_HUNKS) {
            self.add(Kind::Hunk, Some((&hunk.file, hunk.line)), hunk.to_string());
        }
        if let more @ 1.. = open.count() {
            self.add(
                Kind::Hunk,
                None,
                format!(
                    "nothing shows the reason for {}",
                    text::count(more, "more hunk")
                ),
            );
        }
    }

    fn add_criteria(&mut self, evidence: &Evidence) {
        let criteria = &evidence.criteria;
        for sentence in evidence.unsettled() {
            self.add(Kind::Criterion, None, sentence);
        }
        let is_spoken_for =
            !criteria.is_empty() && criteria.iter().all(|row| row.settled || row.needs_person());
        if evidence.proof == ProofLevel::Unverified
            || (evidence.proof != ProofLevel::Demonstrated && !is_spoken_for)
        {
            self.add(
                Kind::LevelOfProof,
                None,
                format!(
                    "the change is {}: {}",
                    evidence.proof, evidence.proof_reason
                ),
            );
        } else {
            for row in criteria
                .iter()
                .filter(|row| !row.settled && !row.needs_person())
            {
                self.add(
                    Kind::Criterion,
                    None,
                    format!("the requirement is not shown to be met: {}", row.why),
                );
            }
        }
        let unconfirmed = Vec::from_iter(
            criteria
                .iter()
                .filter(|row| row.settled && !row.confirmed && !row.approved),
        );
        for rows in unconfirmed.chunk_by(|one, next| one.why_unconfirmed == next.why_unconfirmed) {
            self.add(Kind::Challenge, None, not_confirmed(rows));
        }
        // Only a challenge of its own makes up for shared tests.
        let has_own_try = |row: &CriterionRow| {
            let others = Vec::from_iter(
                criteria
                    .iter()
                    .filter(|other| other.id != row.id)
                    .flat_map(|other| &other.tries),
            );
            row.confirmed && row.tries.iter().any(|test| !others.contains(&test))
        };
        for row in criteria.iter().filter(|row| {
            row.settled && !row.approved && !row.shared_with.is_empty() && !has_own_try(row)
        }) {
            let sentence = format!(
                "criterion {} has no test of its own: it shares them with {}",
                row.id,
                numbers(&row.shared_with)
            );
            self.add(Kind::Criterion, None, sentence);
        }
    }

    fn add_lines(&mut self, Evidence { reach, mutants, .. }: &Evidence) {
        let firsts = reach
            .unrun
            .chunk_by(|one, next| one.file == next.file)
            .map(|lines| &lines[0]);
        let firsts =
            std::collections::BTreeMap::from_iter(firsts.map(|first| (&first.file, first.line)));
        for (place, lines) in firsts.into_iter().zip(reach.unrun_by_file()) {
            self.add(Kind::Unrun, Some(place), format!("no test runs {lines}"));
        }
        if let Some(why) = &reach.why_unknown {
            self.add(
                Kind::Unrun,
                None,
                format!("it is not known whether the tests run every changed line: {why}"),
            );
        }
        for file in &reach.not_built {
            self.add(
                Kind::Unrun,
                Some((file, 1)),
                format!("{} is not built here", text::one_line(file, 200)),
            );
        }
        for survivor in mutants.survived.iter().filter(|survivor| !survivor.settled) {
            let sentence = format!("no test pins {}: {}", survivor.place(), survivor.sentence());
            self.add(
                Kind::Mutant,
                Some((&survivor.file, survivor.line)),
                sentence,
            );
        }
        if mutants.untried > 0 {
            let why = mutants
                .why_untried
                .as_ref()
                .map(|why| format!(", since {why}"));
            self.add(
                Kind::Mutant,
                None,
                format!(
                    "{} untried{}",
                    text::count(mutants.untried, "mutant"),
                    why.unwrap_or_default()
                ),
            );
        }
    }
}

impl Evidence {
    /// The entries that no person has accepted.
    pub fn open_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.accepted)
    }

    /// Whether it has been looked into, and nothing is left for a person.
    pub fn is_proven(&self) -> bool {
        self.proof != ProofLevel::Unverified && self.unproven.is_empty()
    }
}

/// For `rows` that are not confirmed for one reason.
fn not_confirmed(rows: &[&CriterionRow]) -> String {
    let ids = Vec::from_iter(rows.iter().map(|row| row.id));
    let verb = if ids.len() == 1 { "is" } else { "are" };
    format!(
        "{} {verb} not confirmed: {}",
        numbers(&ids),
        rows[0].why_unconfirmed
    )
}
