//! Puts a change into the order of a reviewer's questions: what nobody asked for, then what serves each criterion, then
//! the rest. The page, the pull request and `trellis diff` all lay out these sections.
//!
//! Git and `change` may cut a file differently, so each line of git's patch goes with the hunk that is nearest to it.
//! Every changed line is in exactly one section.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::Serialize;

use super::evidence::{CriterionRow, Evidence, HunkRole, HunkRow};
use crate::git::{FilePatch, Line};
use crate::process::secrets;
use crate::text;

const CONTEXT: usize = 3;

/// What a section answers, in the order in which they are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "criterion")]
pub enum Topic {
    Unasked,
    /// Of a hunk that serves several, each paragraph stands under the one whose tests run the most of it.
    Criterion(usize),
    Untried,
    Rest,
}

/// The parts of a change that answer one question.
#[derive(Debug, Serialize)]
pub struct Chapter {
    #[serde(flatten)]
    pub topic: Topic,
    pub title: String,
    /// It only supports what the others show.
    pub is_folded: bool,
    pub pieces: Vec<Piece>,
}

/// Lines that follow each other in the patch of one file.
#[derive(Debug, PartialEq, Serialize)]
pub struct Piece {
    /// The file's place in the list.
    pub file: usize,
    /// Places in its patch.
    pub lines: Range<usize>,
}

/// What there is to say of some lines on the new side.
#[derive(Debug, Serialize)]
pub struct Mark {
    pub file: String,
    pub first: usize,
    pub last: usize,
    pub words: String,
}

fn topic_of(hunk: &HunkRow) -> Topic {
    match (hunk.role, hunk.criteria.first()) {
        (HunkRole::Unexplained, _) => Topic::Unasked,
        (HunkRole::Untried, _) => Topic::Untried,
        (_, Some(id)) => Topic::Criterion(*id),
        _ => Topic::Rest,
    }
}

/// How far `line` is from `hunk`.
fn distance(line: &Line, hunk: &HunkRow) -> usize {
    let Some(added) = hunk.added else {
        return 0;
    };
    let last = hunk.line
        + if line.new.is_some() {
            added.saturating_sub(1)
        } else {
            0
        };
    let apart = hunk.line.saturating_sub(line.position) + line.position.saturating_sub(last);
    apart + usize::from(added == 0 && line.new.is_some())
}

/// Cuts the patch of `file` where the topic changes. A piece takes the context around it along.
fn cut(
    file: &FilePatch,
    hunks: &[&HunkRow],
    criteria: &[CriterionRow],
) -> Vec<(Topic, Range<usize>)> {
    let runs = Vec::from_iter(criteria.iter().map(|row| {
        let own = row.lines.iter().filter(|place| place.file == file.path);
        (row.id, BTreeSet::from_iter(own.map(|place| place.line)))
    }));
    let is_blank = |line: &Line| line.text.trim().is_empty();
    let paragraphs = file.lines.chunk_by(|line, next| {
        line.is_changed() == next.is_changed() && (!is_blank(line) || is_blank(next))
    });
    // For each line: the criteria whose tests run its paragraph, those that run the most of it first.
    let mut runners = Vec::new();
    for paragraph in paragraphs {
        let count = |lines: &BTreeSet<usize>| {
            paragraph
                .iter()
                .filter(|line| line.new.is_some_and(|new| lines.contains(&new)))
                .count()
        };
        let mut ranked = Vec::from_iter(
            runs.iter()
                .map(|(id, lines)| (Reverse(count(lines)), *id))
                .filter(|(count, _)| count.0 > 0),
        );
        ranked.sort_unstable();
        runners.extend(std::iter::repeat_n(ranked, paragraph.len()));
    }
    let topic = |place: usize| {
        let nearest = hunks
            .iter()
            .min_by_key(|hunk| (distance(&file.lines[place], hunk), topic_of(hunk)));
        match nearest.map(|hunk| (topic_of(hunk), &hunk.criteria)) {
            Some((Topic::Criterion(first), served)) => Topic::Criterion(
                runners[place]
                    .iter()
                    .map(|(_, id)| *id)
                    .find(|id| served.contains(id))
                    .unwrap_or(first),
            ),
            other => other.map_or(Topic::Rest, |(topic, _)| topic),
        }
    };
    let mut pieces: Vec<(Topic, Range<usize>)> = Vec::new();
    for (place, _) in file
        .lines
        .iter()
        .enumerate()
        .filter(|(_, line)| line.is_changed())
    {
        match (topic(place), pieces.last_mut()) {
            (topic, Some((open, lines))) if *open == topic => lines.end = place + 1,
            (topic, _) => pieces.push((topic, place..place + 1)),
        }
    }
    for (_, lines) in &mut pieces {
        lines.start -= file.lines[..lines.start]
            .iter()
            .rev()
            .take(CONTEXT)
            .take_while(|line| line.is_context())
            .count();
        lines.start -= usize::from(
            lines.start > 0
                && file.lines[lines.start - 1].sign().is_empty()
                && file.lines[lines.start - 1].text.starts_with('@'),
        );
        let is_after = |line: &&Line| {
            line.is_context() || line.text.starts_with("\\ No newline") && line.sign().is_empty()
        };
        lines.end += file.lines[lines.end..]
            .iter()
            .take(CONTEXT)
            .take_while(is_after)
            .count();
    }
    if pieces.is_empty() {
        pieces.push((
            hunks
                .iter()
                .map(|hunk| topic_of(hunk))
                .min()
                .unwrap_or(Topic::Rest),
            0..0,
        ));
    }
    pieces
}

impl Evidence {
    /// The chapters of the change whose patch is `files`. Each criterion of the table has one, even with no piece.
    pub fn chapters(&self, files: &[FilePatch]) -> Vec<Chapter> {
        let has_table = self.has_table();
        let listed = self.criteria.iter().filter(|_| has_table);
        let mut topics =
            BTreeMap::from_iter(listed.map(|row| (Topic::Criterion(row.id), Vec::new())));
        let mut hunks = BTreeMap::<&String, Vec<&HunkRow>>::new();
        self.hunks
            .iter()
            .for_each(|hunk| hunks.entry(&hunk.file).or_default().push(hunk));
        for (place, file) in files.iter().enumerate() {
            let own = hunks
                .get(&file.path)
                .or(file.old_path.as_ref().and_then(|old| hunks.get(old)));
            for (topic, lines) in cut(file, own.map_or(&[], Vec::as_slice), &self.criteria) {
                topics
                    .entry(topic)
                    .or_default()
                    .push(Piece { file: place, lines });
            }
        }
        let serves_criterion = topics
            .iter()
            .any(|(topic, pieces)| matches!(topic, Topic::Criterion(_)) && !pieces.is_empty());
        let has_other = topics
            .iter()
            .any(|(topic, pieces)| *topic != Topic::Rest && !pieces.is_empty());
        let chapter = |(topic, pieces)| Chapter {
            title: match topic {
                Topic::Unasked => "What nobody asked for".to_owned(),
                Topic::Criterion(id) if has_table => format!("Criterion {id}"),
                Topic::Criterion(_) => "What the tests need".to_owned(),
                Topic::Untried => "What was not tried".to_owned(),
                Topic::Rest if has_other => "The rest".to_owned(),
                Topic::Rest => "The change".to_owned(),
            },
            is_folded: topic == Topic::Rest && serves_criterion,
            topic,
            pieces,
        };
        topics.into_iter().map(chapter).collect()
    }

    /// The hunks with no reason or with several, the lines that no test runs, and those that none pins.
    pub fn marks(&self) -> Vec<Mark> {
        let mark = |file: &String, first, last, words| Mark {
            file: file.clone(),
            first,
            last,
            words,
        };
        let hunks = self.hunks.iter().filter_map(|hunk| {
            let last = hunk.line + hunk.added.unwrap_or(1).saturating_sub(1);
            let shared = (hunk.criteria.len() > 1)
                .then(|| format!("this serves {}", super::words::numbers(&hunk.criteria)));
            // Only the last line is marked, so that a long hunk can still be read. A deletion has none of its own.
            Some(mark(
                &hunk.file,
                last + usize::from(hunk.added == Some(0)),
                last,
                hunk.is_open().then(|| hunk.sentence()).or(shared)?,
            ))
        });
        let gaps = self.reach.gaps().map(|gap| {
            mark(
                &gap.first.file,
                gap.first.line,
                gap.last_line,
                gap.sentence(),
            )
        });
        let survivors = self.mutants.survived.iter().map(|survivor| {
            mark(
                &survivor.file,
                survivor.line,
                survivor.line,
                survivor.sentence(),
            )
        });
        let noted = |mut mark: Mark| {
            if self.entries.iter().any(|entry| {
                entry.accepted
                    && entry.text.ends_with(&mark.words)
                    && entry.file.as_ref() == Some(&mark.file)
            }) {
                mark.words.insert_str(0, "accepted: ");
            }
            mark
        };
        hunks.chain(gaps).chain(survivors).map(noted).collect()
    }
}

impl Piece {
    /// Its file, and the line on the new side where it first changes something.
    pub fn place(&self, files: &[FilePatch]) -> String {
        let file = &files[self.file];
        match file.lines[self.lines.clone()]
            .iter()
            .find(|line| line.is_changed())
        {
            Some(line) => {
                let renamed = file
                    .old_path
                    .as_ref()
                    .map(|old| format!("{old} → "))
                    .unwrap_or_default();
                format!(
                    "{}:{}",
                    text::one_line(&format!("{renamed}{}", file.path), 400),
                    line.position.max(1)
                )
            }
            None => file.summary(),
        }
    }

    /// Its lines as a patch has them, each after its sign. Those of the `marks` that are about them follow, after a `^`.
    pub fn text(&self, files: &[FilePatch], marks: &[Mark]) -> String {
        let file = &files[self.file];
        let marks = Vec::from_iter(marks.iter().filter(|mark| mark.file == file.path));
        let mut lines = Vec::from_iter(file.note.clone());
        for line in file.lines[self.lines.clone()]
            .iter()
            .skip_while(|line| line.sign().is_empty())
        {
            lines.push(format!(
                "{}{}",
                line.sign(),
                text::visible(line.text.trim_end_matches('\r'))
            ));
            lines.extend(
                marks
                    .iter()
                    .filter(|mark| Some(mark.last) == line.new)
                    .map(|mark| format!("^ {}", text::one_line(&mark.words, 400))),
            );
        }
        secrets::redact(&lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hunk(line: usize, added: usize, role: HunkRole, criteria: &[usize]) -> HunkRow {
        HunkRow {
            file: "f".to_owned(),
            line,
            added: Some(added),
            role,
            criteria: criteria.to_vec(),
            ..HunkRow::default()
        }
    }

    #[test]
    fn functions_that_are_added_together_go_to_their_own_criteria() {
        let files = FilePatch::read_all(
            "A\0f\0",
            "diff --git a/f b/f\n@@ -0,0 +1,5 @@\n+def mul():\n+  one\n+\n+def clamp():\n+  two\n",
        );
        let row = |id, lines: [usize; 3]| CriterionRow {
            id,
            lines: lines
                .map(|line| super::super::evidence::Place {
                    file: "f".to_owned(),
                    line,
                })
                .to_vec(),
            ..CriterionRow::default()
        };
        let evidence = Evidence {
            hunks: vec![hunk(1, 5, HunkRole::Criterion, &[1, 2])],
            criteria: vec![row(1, [1, 2, 4]), row(2, [1, 4, 5])],
            ..Evidence::default()
        };
        let texts = Vec::from_iter(
            evidence
                .chapters(&files)
                .iter()
                .map(|chapter| chapter.pieces[0].text(&files, &[])),
        );
        assert_eq!(texts, ["+def mul():\n+  one\n+", "+def clamp():\n+  two"]);
    }

    #[test]
    fn each_changed_line_is_in_the_chapter_of_its_hunk() {
        let patch = "diff --git a/f b/f\n@@ -1,4 +1,6 @@\n a\n+asked\n+slipped\n+asked too\n b\n-guard\n c\n@@ -30,2 +32,2 @@\n-old\n+comment\n d\ndiff --git a/logo b/logo\nBinary files differ\n";
        let files = FilePatch::read_all("M\0f\0M\0logo\0", patch);
        let hunks = vec![
            hunk(2, 1, HunkRole::Criterion, &[1]),
            hunk(3, 1, HunkRole::Unexplained, &[]),
            hunk(4, 1, HunkRole::Criterion, &[1, 2]),
            hunk(6, 0, HunkRole::Unexplained, &[]),
            hunk(32, 1, HunkRole::Inert, &[]),
        ];
        let chapters = Evidence {
            hunks,
            ..Evidence::default()
        }
        .chapters(&files);
        let texts = |chapter: &Chapter| {
            Vec::from_iter(chapter.pieces.iter().map(|piece| piece.text(&files, &[]))).join("|")
        };
        let shown = Vec::from_iter(
            chapters
                .iter()
                .map(|chapter| (chapter.topic, chapter.is_folded, texts(chapter))),
        );
        let expected = [
            (Topic::Unasked, false, "+slipped| b\n-guard\n c"),
            (Topic::Criterion(1), false, " a\n+asked|+asked too\n b"),
            (Topic::Rest, true, "-old\n+comment\n d|A binary file."),
        ];
        assert_eq!(
            shown,
            expected.map(|(topic, is_folded, text)| (topic, is_folded, text.to_owned()))
        );
    }
}
