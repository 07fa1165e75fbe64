//! What is known about a change, in the form that people and scripts read. Its fields are a promise to users.
//!
//! `status`, `verify`, the pull request, the page and the prompts all show this one value, in the words of `words`.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::change::Suppression;
use crate::change::hunks::Hunk;
use crate::change::mutants::Mutant;
use crate::config::ProofLevel;
use crate::lab::Report;
use crate::project::criteria::{Criterion, Kind};
use crate::text;

/// All that the gates and the experiments have shown of one change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The results of the gates on the change itself.
    pub gates: Report,
    /// The results of the project's gates on the branch point.
    pub baseline: Option<Report>,
    /// The gates that fail on the branch point too, each followed by its tests that do.
    pub inherited: Vec<String>,
    /// How much the pass proves.
    pub proof: ProofLevel,
    /// What that rests on, in a sentence.
    pub proof_reason: String,
    pub criteria: Vec<CriterionRow>,

    /// Why those may not say all that was asked for or done, a sentence each.
    pub doubts: Vec<String>,
    pub reach: Reach,
    pub mutants: Strength,
    /// Why each piece of the change is there.
    pub hunks: Vec<HunkRow>,
    /// All that a person has to look at, a sentence each. Only a change with none lands under `land: auto`.
    pub unproven: Vec<String>,
    /// The same things one by one, and those that a person has accepted.
    pub entries: Vec<Entry>,
    /// `None` if no gate gave per-test results, with or without the change.
    pub tests: Option<Tests>,
    pub protected: Vec<ProtectedFile>,
    /// Comments that the change adds to silence a linter or a type checker.
    pub suppressions: Vec<Suppression>,
    /// The lessons that the change adds to the specs.
    pub lessons: Vec<String>,
    /// What a person should know about the result, though it stands.
    pub warnings: Vec<String>,
}

/// One thing that is not proven.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// What `approve --accept` takes. It changes with the words, and with the edits that they are about.
    pub key: String,
    pub kind: super::kind::Kind,
    pub text: String,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub accepted: bool,
}

/// How one criterion stands: a row of the table that the summary, the pull request and the page show.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CriterionRow {
    /// Its number, from 1.
    pub id: usize,
    pub text: String,
    pub state: CriterionState,
    pub tests: Vec<String>,
    /// Why it has that state. It is empty until the criterion has been tried.
    pub why: String,
    /// Nothing more is needed for it.
    pub settled: bool,
    /// Without the change its tests only failed to load.
    pub only_loaded: bool,
    /// The changed lines that its tests, or those of its challenge, are known to run.
    pub lines: Vec<Place>,
    /// The numbers of the criteria that have all of its tests too.
    pub shared_with: Vec<usize>,
    /// The part of it that no test can show, as the agent puts it.
    pub manual: Option<String>,
    /// The tests of its challenge, if they pass.
    pub tries: Vec<String>,
    /// One of those runs the change and notices a fault in it.
    pub confirmed: bool,
    /// Why it is not confirmed, if it is not.
    pub why_unconfirmed: String,
    /// What finish found unclear in it.
    pub doubt: Option<String>,
    /// What its tests have attached, or seen in a browser.
    pub pictures: Vec<Picture>,
    /// A person has settled it.
    pub approved: bool,
    /// It is open only since a run has not been made or could not be, which no agent can mend.
    #[serde(skip)]
    pub is_undecided: bool,
    pub kind: Kind,
    pub key: String,
}

/// One attachment of a test, on the old code and the new. The files are images or text, and lie below the project's root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub name: String,
    /// The id of the test, if that is known.
    pub test: Option<String>,
    /// `None` if the test did not get so far on the old code.
    pub before: Option<String>,
    pub after: String,
}

/// One line of a file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

/// One hunk, and why it is there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HunkRow {
    pub file: String,
    /// Its first line. Where it only takes lines out, that is the one after them.
    pub line: usize,
    /// How many lines it adds. It is `None` if it stands for the whole file.
    pub added: Option<usize>,
    /// Its first changed line, after a `+` or a `-`.
    pub text: String,
    pub role: HunkRole,
    /// The numbers of the criteria whose tests need it.
    pub criteria: Vec<usize>,
    /// Why an agent says that it is needed.
    pub reason: Option<String>,
    /// Why it could not be tried, if it was not for want of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_untried: Option<String>,
    pub key: String,
}

/// What taking a hunk back has shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HunkRole {
    /// Without it, a test of a criterion fails.
    Criterion,
    /// Without it, another test or gate fails, or the code does not build.
    Support,
    /// A test, a comment, formatting or prose.
    Inert,
    /// In a refactoring: tests run it, and notice faults in it.
    Pinned,
    /// All passes without it.
    Unexplained,
    #[default]
    Untried,
}

/// What is shown of a criterion.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CriterionState {
    /// Its test passes only with the change, runs changed code, and notices a fault in that.
    Met,
    /// Its test passes on both. That is enough only for a criterion which asks that something stays as it is.
    Kept,
    /// Only a person can check it.
    Manual,
    #[default]
    Open,
}

/// How far the tests reach into the changed lines of code. All counts are 0 until that has been measured.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    pub changed: usize,
    pub run: usize,
    /// In the order of their files and lines.
    pub unrun: Vec<UnrunLine>,
    /// Why some lines count as neither.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_unknown: Option<String>,
    /// The changed files that are for other machines. Their lines are not counted.
    pub not_built: Vec<String>,
}

/// A changed line with a statement that no test runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnrunLine {
    pub file: String,
    pub line: usize,
    pub text: String,
    /// Why an agent says that it needs no test.
    pub excuse: Option<String>,
}

/// Unrun lines that follow each other. They are shown and excused as one.
pub struct Gap<'a> {
    pub first: &'a UnrunLine,
    pub last_line: usize,
}

/// Lines for which an agent may give an excuse, and the key that this is kept under.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Excusable {
    /// It is a hunk, which takes a `NEEDED` line. The others take a `SAME` line.
    #[serde(default)]
    pub is_hunk: bool,
    pub file: String,
    pub lines: RangeInclusive<usize>,
    pub key: String,
    pub excuse: Option<String>,
}

/// What became of a change's mutants. All counts are 0 if it has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Strength {
    pub caught: usize,
    /// They did not compile or load.
    pub unviable: usize,
    pub untried: usize,
    /// Why those could not be tried, if it was not for want of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_untried: Option<String>,
    pub survived: Vec<Survivor>,
}

/// A mutant on which every test passes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survivor {
    pub file: String,
    pub line: usize,
    pub from: String,
    pub to: String,
    /// Why an agent says that it makes no difference.
    pub excuse: Option<String>,
    /// Finish has said the same.
    pub settled: bool,
}

/// The single tests of all gates. Each list holds the first thousand ids.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tests {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// They pass with the change, and did not without it.
    pub fixed: Vec<String>,
    /// The fixed tests that only failed to load.
    pub only_loaded: Vec<String>,
    /// They ran on the branch point or failed in an earlier round, and are now skipped or absent.
    pub lost: Vec<String>,
    /// They have both failed and passed on this code.
    pub flaky: Vec<String>,
}

/// A protected file that the change edits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProtectedFile {
    pub path: String,
    /// Git's letter for the edit: `A`, `M` or `D`.
    pub kind: char,
    pub verdict: Clearance,
}

/// Whether an edit to a protected file may stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clearance {
    Approved,
    /// The gates pass without the edit too.
    Harmless,
    /// The gates have not been replayed, or there are none.
    Unchecked,
    NeedsApproval,
}

impl Evidence {
    /// The surviving mutants, the lines that no test runs, and the hunks that have no reason.
    pub fn excusable(&self) -> Vec<Excusable> {
        let survivors = self.mutants.survived.iter().map(|survivor| Excusable {
            is_hunk: false,
            file: survivor.file.clone(),
            lines: survivor.line..=survivor.line,
            key: survivor.key(),
            excuse: survivor.excuse.clone(),
        });
        let gaps = self.reach.gaps().map(|Gap { first, last_line }| Excusable {
            is_hunk: false,
            file: first.file.clone(),
            lines: first.line..=last_line,
            key: first.key(),
            excuse: first.excuse.clone(),
        });
        let hunks = self
            .hunks
            .iter()
            .filter(|hunk| hunk.is_open())
            .map(|hunk| Excusable {
                is_hunk: true,
                file: hunk.file.clone(),
                // An agent may count a deletion to the line before it.
                lines: hunk.added.map_or(0..=usize::MAX, |added| {
                    hunk.line - usize::from(added == 0)..=hunk.line + added.max(1) - 1
                }),
                key: hunk.key.clone(),
                excuse: hunk.reason.clone(),
            });
        survivors.chain(gaps).chain(hunks).collect()
    }
}

impl Entry {
    /// So much of a key is shown.
    pub const SHORT_KEY: usize = 8;
}

impl HunkRow {
    pub(super) fn of(hunk: &Hunk) -> Self {
        Self {
            file: hunk.span.file.clone(),
            line: hunk.span.line(),
            added: hunk.span.lines.as_ref().map(|[_, new]| new.len()),
            text: hunk.text.clone(),
            key: hunk.key.clone(),
            ..Self::default()
        }
    }

    /// Whether nothing shows why it is there.
    pub fn is_open(&self) -> bool {
        matches!(self.role, HunkRole::Unexplained | HunkRole::Untried)
    }
}

impl Reach {
    pub fn gaps(&self) -> impl Iterator<Item = Gap<'_>> {
        self.unrun
            .chunk_by(UnrunLine::is_just_before)
            .map(|lines| Gap {
                first: &lines[0],
                last_line: lines[0].line + lines.len() - 1,
            })
    }

    /// Whether it is known that no test runs this line.
    pub(super) fn leaves_out(&self, file: &String, line: usize) -> bool {
        self.not_built.contains(file)
            || self
                .unrun
                .iter()
                .any(|unrun| unrun.line == line && unrun.file == *file)
    }
}

impl UnrunLine {
    pub(super) fn is_just_before(&self, next: &Self) -> bool {
        self.file == next.file && self.line + 1 == next.line
    }

    /// What an agent's excuse is kept under. It stays the same when the line moves.
    pub(super) fn key(&self) -> String {
        text::digest([&self.file, &self.text])[..12].to_owned()
    }
}

impl CriterionRow {
    /// `criteria` as rows of which nothing is known yet.
    pub fn untried(criteria: &[Criterion]) -> Vec<Self> {
        let row = |(id, criterion): (usize, &Criterion)| {
            let Criterion {
                key, text, kind, ..
            } = criterion.clone();
            Self {
                id,
                text,
                kind,
                key,
                ..Self::default()
            }
        };
        (1..).zip(criteria).map(row).collect()
    }

    pub(super) fn because(self, why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            ..self
        }
    }

    /// Whether it is a person's to look at. For a requirement with no list, the level of proof says that.
    pub fn needs_person(&self) -> bool {
        !self.settled && self.kind != Kind::Whole
    }
}

impl Survivor {
    pub(super) fn of(mutant: &Mutant) -> Self {
        let Mutant {
            file,
            line,
            from,
            to,
            ..
        } = mutant.clone();
        Self {
            file,
            line,
            from,
            to,
            excuse: None,
            settled: false,
        }
    }

    /// What an agent's excuse is kept under. It stays the same when the line moves.
    pub fn key(&self) -> String {
        text::digest([&self.file, &self.from, &self.to])[..12].to_owned()
    }
}
