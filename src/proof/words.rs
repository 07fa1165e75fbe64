//! Puts [`Evidence`] into words. The summary, `verify`, the report, the pull request, issues and prompts all take theirs
//! from here, so that they cannot disagree. They only lay the words out.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::evidence::{
    Clearance, CriterionRow, CriterionState, Evidence, Gap, HunkRole, HunkRow, Reach, Strength,
    Survivor,
};
use crate::process::secrets;
use crate::project::criteria::Kind;
use crate::text;

const SHOWN_ITEMS: usize = 5;

/// Shared by the cells of a table of criteria, which a forge has to take.
const TABLE_BYTES: usize = 16_000;

/// A line of a summary, and the one word that goes before it.
pub type Row = (&'static str, String);

impl Evidence {
    /// The level of proof, and the tests behind it.
    pub fn proof_rows(&self) -> Vec<Row> {
        let mut rows = vec![("proof", format!("{}: {}", self.proof, self.proof_reason))];
        let Some(tests) = &self.tests else {
            return rows;
        };
        rows.push((
            "tests",
            format!(
                "{} passed, {} failed, {} skipped",
                tests.passed, tests.failed, tests.skipped
            ),
        ));
        for (label, ids, note) in [
            ("fixed", &self.fixed_tests(), ""),
            (
                "new",
                &tests.only_loaded,
                " (on the old code, these only failed to load)",
            ),
            ("lost", &tests.lost, " (renamed, removed or skipped)"),
        ] {
            if !ids.is_empty() {
                rows.push((label, format!("{}{note}", text::list(ids, SHOWN_ITEMS))));
            }
        }
        rows
    }

    /// The tests that really failed without the change, and pass with it.
    pub fn fixed_tests(&self) -> Vec<String> {
        let tests = self.tests.iter().flat_map(|tests| {
            tests
                .fixed
                .iter()
                .filter(|id| !tests.only_loaded.contains(id))
        });
        tests.cloned().collect()
    }

    /// All else that a reviewer should know, beside what is not proven.
    pub fn review_rows(&self) -> Vec<Row> {
        let mut rows = Vec::from_iter(self.count_rows());
        rows.extend(
            self.silenced()
                .take(SHOWN_ITEMS)
                .map(|line| ("silenced", text::one_line(&line, 200))),
        );
        rows.extend(
            self.lessons
                .iter()
                .map(|lesson| ("lesson", text::one_line(lesson, 200))),
        );
        rows.extend(
            self.warnings
                .iter()
                .map(|warning| ("warning", warning.clone())),
        );
        for file in &self.protected {
            rows.push((
                "protected",
                format!(
                    "{}: {}",
                    text::one_line(&file.path, 200),
                    file.verdict.meaning()
                ),
            ));
        }
        rows
    }

    /// A sentence for each thing that is worth a look, though the proof stands.
    pub fn notes(&self) -> Vec<String> {
        let protected = self
            .protected
            .iter()
            .map(|file| format!("`{}` is protected: {}", file.path, file.verdict.meaning()));
        let lost = self
            .tests
            .iter()
            .flat_map(|tests| &tests.lost)
            .take(4 * SHOWN_ITEMS)
            .map(|id| format!("`{id}` ran before, and is skipped or gone"));
        let silenced = self
            .silenced()
            .map(|line| format!("this silences a checker: `{line}`"));
        let lessons = self
            .lessons
            .iter()
            .map(|path| format!("`{path}` is a new lesson, which later tasks will be given"));
        protected
            .chain(lost)
            .chain(silenced)
            .chain(lessons)
            .chain(self.warnings.clone())
            .collect()
    }

    /// Such as `3 for criteria, 1 unexplained`, if any hunk is more than a test or a comment.
    pub fn hunk_counts(&self) -> Option<String> {
        let roles = [
            (HunkRole::Criterion, "for criteria"),
            (HunkRole::Support, "in support"),
            (HunkRole::Pinned, "pinned"),
            (HunkRole::Unexplained, "unexplained"),
            (HunkRole::Untried, "untried"),
        ];
        let count = |(role, words)| {
            let count = self.hunks.iter().filter(|hunk| hunk.role == role).count();
            (count > 0).then(|| format!("{count} {words}"))
        };
        Some(Vec::from_iter(roles.into_iter().filter_map(count)).join(", "))
            .filter(|counts| !counts.is_empty())
    }

    /// Such as `7 caught, 1 survived`, if the change has mutants.
    pub fn mutant_counts(&self) -> Option<String> {
        let Strength {
            caught,
            unviable,
            untried,
            survived,
            ..
        } = &self.mutants;
        let mut counts = format!("{caught} caught, {} survived", survived.len());
        for (count, word) in [(unviable, "unviable"), (untried, "untried")] {
            if *count > 0 {
                counts += &format!(", {count} {word}");
            }
        }
        (self.mutants != Strength::default()).then_some(counts)
    }

    /// Each new comment that silences a linter, after its place.
    pub fn silenced(&self) -> impl Iterator<Item = String> {
        self.suppressions
            .iter()
            .map(|new| format!("{}:{} {}", new.path, new.line, new.text))
    }

    /// A sentence for each criterion that a person has to look at, and for each doubt about them.
    pub fn unsettled(&self) -> Vec<String> {
        let rows = self.criteria.iter().filter(|row| row.needs_person());
        rows.map(CriterionRow::shortfall)
            .chain(self.doubts.clone())
            .collect()
    }

    /// Such as `7 lost tests`, if there are any.
    pub fn lost_count(&self) -> Option<String> {
        let count = self.tests.as_ref()?.lost.len();
        (count > 0).then(|| text::count(count, "lost test"))
    }

    /// Whether its criteria say more than the level of proof does.
    pub fn has_table(&self) -> bool {
        self.criteria.iter().any(|row| {
            row.kind != Kind::Whole
                || row.state == CriterionState::Manual
                || row.doubt.is_some()
                || !row.tries.is_empty()
                || !row.pictures.is_empty()
        })
    }

    /// For each criterion: its number, its text, its state, its tests and the rest, cut to fit what a forge takes.
    pub fn cells(&self) -> impl Iterator<Item = [String; 5]> {
        let width = (TABLE_BYTES / 3 / self.criteria.len().max(1)).min(300);
        self.criteria.iter().map(move |row| {
            [
                row.id.to_string(),
                row.text.clone(),
                row.standing(),
                row.support(),
                row.details().join("; "),
            ]
            .map(|cell| text::one_line(&secrets::redact(&cell), width))
        })
    }

    /// Those cells as a table in Markdown, if they are worth one.
    pub fn markdown_table(&self) -> Option<String> {
        let mut table =
            "| | Criterion | State | Tests | More |\n|---|---|---|---|---|\n".to_owned();
        for (row, [id, wording, state, tests, more]) in self.criteria.iter().zip(self.cells()) {
            let state = if row.settled {
                state
            } else {
                format!("**{state}**")
            };
            table += &format!(
                "| {id} | {} | {state} | {} | {} |\n",
                text::code_span(&wording),
                text::code_span(&tests),
                if more.is_empty() {
                    more
                } else {
                    text::code_span(&more)
                }
            );
        }
        self.has_table().then_some(table)
    }

    /// The counts of hunks, reach and mutants, each after its label, as `verify` lists them.
    pub fn count_rows(&self) -> impl Iterator<Item = (&'static str, String)> {
        let counts = [
            ("hunks", self.hunk_counts()),
            ("reach", self.reach.counts()),
            ("mutants", self.mutant_counts()),
        ];
        counts
            .into_iter()
            .filter_map(|(label, counts)| Some((label, counts?)))
    }
}

impl Display for super::Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}  {}",
            text::head(&self.key, Self::SHORT_KEY),
            text::one_line(&self.text, 600)
        )
    }
}

impl CriterionRow {
    /// What it was read as.
    pub fn reading(&self) -> String {
        match self.kind {
            Kind::Whole => "the whole requirement, since it lists no criteria".to_owned(),
            Kind::Listed | Kind::FollowUp => text::one_line(&self.text, 2000),
        }
    }

    /// Its state, and who has vouched for it.
    pub fn standing(&self) -> String {
        match self {
            Self {
                approved: true,
                state,
                ..
            } => format!("{state}, approved"),
            Self {
                confirmed: true,
                state,
                ..
            } => format!("{state}, confirmed"),
            Self { state, .. } => state.to_string(),
        }
    }

    /// What there is to say of it beside its state and its tests, a clause each.
    pub fn details(&self) -> Vec<String> {
        let lines = text::list(
            by_file(self.lines.iter().map(|place| (&place.file, place.line))),
            3,
        );
        let tries = text::list(&self.tries, 3);
        let is_challenged =
            !tries.is_empty() || self.why_unconfirmed.starts_with("in its challenge");
        let details = [
            (!lines.is_empty()).then(|| format!("runs {lines}")),
            (!self.shared_with.is_empty())
                .then(|| format!("shares its tests with {}", numbers(&self.shared_with))),
            self.confirmed.then(|| format!("confirmed by {tries}")),
            (is_challenged && !self.confirmed)
                .then(|| format!("not confirmed: {}", self.why_unconfirmed)),
            self.manual
                .as_ref()
                .map(|part| format!("to be checked by a person: {part}")),
            self.doubt.as_ref().map(|doubt| format!("a doubt: {doubt}")),
            (!self.pictures.is_empty()).then(|| {
                format!(
                    "has {}, before and after",
                    text::count(self.pictures.len(), "attachment")
                )
            }),
        ];
        details.into_iter().flatten().collect()
    }

    /// Names it, and says why it is not settled.
    pub fn shortfall(&self) -> String {
        if let (Some(part), false) = (&self.manual, self.state == CriterionState::Open) {
            return format!(
                "criterion {} ({}) has a part for a person to check: {part}",
                self.id,
                text::one_line(&self.text, 60)
            );
        }
        format!(
            "criterion {} ({}) is {}: {}",
            self.id,
            text::one_line(&self.text, 60),
            self.state,
            self.why
        )
    }

    /// Its tests, and why it stands as it does unless those say it all.
    pub fn support(&self) -> String {
        let tests = text::list(&self.tests, 3);
        match self.state {
            _ if self.approved && tests.is_empty() => {
                format!("a person has approved it ({})", self.why)
            }
            _ if tests.is_empty() => self.why.clone(),
            _ if self.settled && !self.only_loaded => tests,
            _ if self.settled => format!("{tests} (only failed to load before)"),
            _ => format!("{tests} ({})", self.why),
        }
    }
}

impl Display for CriterionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Reach {
    /// Such as `the tests run 12 of 15 changed lines`, once that has been measured.
    pub fn counts(&self) -> Option<String> {
        let lines = text::count(self.changed, "changed line");
        let counts = match &self.why_unknown {
            Some(why) => format!("the tests run at least {} of {lines}; {why}", self.run),
            None => format!("the tests run {} of {lines}", self.run),
        };
        let not_built = text::list(&self.not_built, SHOWN_ITEMS);
        let parts = [
            (self.changed > 0).then_some(counts),
            (!not_built.is_empty()).then(|| format!("not built here: {not_built}")),
        ];
        Some(Vec::from_iter(parts.into_iter().flatten()).join("; "))
            .filter(|words| !words.is_empty())
    }

    /// Such as `src/a.py:4-6, 9` for each file that has unrun lines.
    pub fn unrun_by_file(&self) -> impl Iterator<Item = String> {
        by_file(self.unrun.iter().map(|unrun| (&unrun.file, unrun.line)))
    }
}

/// Such as `src/a.py:4-6, 9` for each file of `places`, whose lines are in order.
fn by_file<'a>(places: impl Iterator<Item = (&'a String, usize)>) -> impl Iterator<Item = String> {
    let mut files: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
    for (file, line) in places {
        files.entry(file).or_default().push(line);
    }
    files.into_iter().map(|(file, lines)| {
        let runs = lines.chunk_by(|line, next| line + 1 == *next);
        let runs = Vec::from_iter(runs.map(|run| span(run[0], run[run.len() - 1])));
        format!("{}:{}", text::one_line(file, 200), runs.join(", "))
    })
}

fn span(first: usize, last: usize) -> String {
    if first == last {
        first.to_string()
    } else {
        format!("{first}-{last}")
    }
}

/// Such as `criteria 1, 3`.
pub(super) fn numbers(ids: &[usize]) -> String {
    let noun = if ids.len() == 1 {
        "criterion"
    } else {
        "criteria"
    };
    format!(
        "{noun} {}",
        text::list(ids.iter().map(usize::to_string), 20)
    )
}

impl HunkRow {
    /// Its file and first line.
    pub fn place(&self) -> String {
        format!("{}:{}", text::one_line(&self.file, 200), self.line)
    }

    /// Why it is a person's to look at.
    pub fn sentence(&self) -> String {
        let what = if self.added.is_some() {
            format!("`{}`", self.text)
        } else {
            self.text.clone()
        };
        let finding = match (self.role, &self.why_untried) {
            (HunkRole::Unexplained, _) => format!("no test or gate needs this change ({what})"),
            (_, Some(why)) => format!("this change ({what}) was not tried, since {why}"),
            _ => format!("this change ({what}) was not tried"),
        };
        let reason = self
            .reason
            .as_ref()
            .map(|why| format!("; the agent says that it is needed: {why}"));
        finding + &reason.unwrap_or_default()
    }
}

impl Display for HunkRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.sentence())
    }
}

impl Gap<'_> {
    /// Its file and lines.
    pub fn place(&self) -> String {
        format!(
            "{}:{}",
            self.first.file,
            span(self.first.line, self.last_line)
        )
    }

    /// What does not run.
    pub fn sentence(&self) -> String {
        let more = match self.last_line - self.first.line {
            0 => String::new(),
            more => format!(" or the {} after it", text::count(more, "line")),
        };
        let excuse = self
            .first
            .excuse
            .as_ref()
            .map(|why| format!("; the agent says that this needs no test: {why}"));
        format!(
            "no test runs all of `{}`{more}{}",
            self.first.text,
            excuse.unwrap_or_default()
        )
    }
}

impl Display for Gap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}: {}",
            self.first.file,
            self.first.line,
            self.sentence()
        )
    }
}

impl Survivor {
    /// Its file and line.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// What can be done to that line unnoticed.
    pub fn sentence(&self) -> String {
        let fault = match &*self.to {
            "" => "can be left out".to_owned(),
            to => format!("can become `{to}`"),
        };
        let excuse = self.excuse.as_ref().map(|why| {
            format!(
                "; {} that this is the same: {why}",
                if self.settled {
                    "two agents say"
                } else {
                    "the agent says"
                }
            )
        });
        format!(
            "`{}` {fault}, and no test fails{}",
            self.from,
            excuse.unwrap_or_default()
        )
    }
}

impl Display for Survivor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.sentence())
    }
}

impl Clearance {
    /// What stands after the file's name.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Harmless => "edited, and the gates do not depend on that edit",
            Self::Unchecked => "edited, and the edit has not been checked",
            Self::NeedsApproval => "needs approval",
        }
    }
}
