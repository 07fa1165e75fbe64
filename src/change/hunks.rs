//! Cuts a change into *hunks*, and takes some of them back. `proof/checks/hunks.rs` says what that shows.
//!
//! A hunk is a run of lines that differ, with no context around it, so that an edit two lines from the work that was
//! asked for is a hunk of its own. Runs are joined only where one alone would leave the file unreadable. A file that is
//! new, gone, generated or no text is one hunk.
//!
//! An import that the change needs for other hunks *follows* those: it goes back when they all do. Otherwise, in a
//! language that refuses an unused import, each would seem to be needed for the sake of the other.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::artifacts::NOTES;
use super::changed::{ChangedFile, Sources, is_generated};
use super::files::{ChangedFiles, File, Kind};
use super::probes::{Sites, line_starts};
use super::rust::Outline;
use super::syntax::Language;
use crate::error::Result;
use crate::git::{Edits, Entry, Git, TreeId};
use crate::process::secrets;
use crate::text;

/// Each further file is one hunk.
const MOST_FILES: usize = 200;
/// Each hunk of a file takes a parse, so a file with more than these gets none.
const MOST_PARSED: usize = 100;
/// So many runs of lines may be joined to get a file that parses.
const MOST_JOINED: usize = 8;
const SHOWN_WIDTH: usize = 120;
/// Words of an import that name nothing.
const KEYWORDS: [&str; 12] = [
    "import", "from", "as", "use", "pub", "crate", "self", "super", "type", "static", "const",
    "require",
];
/// Words with which code chooses a way, and words with which it leaves a function.
const CHOICES: [&str; 5] = ["if", "unless", "match", "switch", "case"];
const EXITS: [&str; 7] = ["return", "raise", "throw", "panic", "bail", "abort", "exit"];
/// How a comment begins, in the files that have no grammar here, by their extensions.
const COMMENTS: [(&str, &str); 3] = [
    (
        "# ",
        "sh bash yaml yml toml cfg ini conf pl ex exs tf gitignore",
    ),
    ("//", "c h cc cpp hpp cs kt swift scala dart php scss"),
    ("--", "sql lua hs"),
];

/// One piece of a change that can be taken back by itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    pub span: Span,
    /// Its first changed line of code, after a `+` or a `-`.
    pub text: String,
    /// It stays the same when the hunk moves.
    pub key: String,
    pub nature: Nature,
    /// A test that calls a new function fails without it, whatever that function does.
    pub adds_function: bool,
}

/// Where a hunk is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub file: String,
    /// Its lines on the old side and on the new, from 0. It is `None` for a whole file.
    pub lines: Option<[Range<usize>; 2]>,
}

/// What can be said of a hunk before anything is run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Nature {
    #[default]
    Code,
    /// A setting, or a file that only other tools read. The tests of a criterion seldom need it.
    Setting,
    /// It matters only if a test reads it.
    Prose,
    /// It says what to install, so taking it back would take a new set-up.
    Dependency,
    /// A test, a comment or formatting.
    Inert,
    /// It takes functions out that another hunk puts in again.
    Moved,
    /// An import. The hunks at the places `users` need what it adds, and those in `former` needed what it removes.
    Import {
        users: Vec<usize>,
        former: Vec<usize>,
    },
}

impl Span {
    /// The first of its lines on the new side, from 1. Where it only takes lines out, that is the one after them.
    pub fn line(&self) -> usize {
        self.lines.as_ref().map_or(1, |[_, new]| new.start + 1)
    }

    /// Whether it holds this line of the new side.
    pub fn holds(&self, file: &str, line: usize) -> bool {
        self.file == file && self.lines.iter().all(|[_, new]| new.contains(&(line - 1)))
    }
}

/// The spans of the hunks at `places` in `all`, and of the imports that follow them.
pub fn with_imports(all: &[Hunk], places: &[usize]) -> Vec<Span> {
    let is_taken = |place: &usize| places.contains(place);
    let goes = |(place, hunk): &(usize, &Hunk)| match &hunk.nature {
        Nature::Import { users, former } => {
            users.iter().all(is_taken) && users.iter().chain(former).any(is_taken)
        }
        _ => is_taken(place),
    };
    let hunks = all.iter().enumerate().filter(goes);
    hunks.map(|(_, hunk)| hunk.span.clone()).collect()
}

/// `tree` with `spans` as `point` has them.
pub fn take_back(git: &Git, point: &TreeId, tree: &TreeId, spans: &[Span]) -> Result<TreeId> {
    let mut by_file: BTreeMap<&String, Vec<[Range<usize>; 2]>> = BTreeMap::new();
    for span in spans {
        by_file
            .entry(&span.file)
            .or_default()
            .extend(span.lines.clone());
    }
    let mut edits = Edits::new();
    for file in git.trees().differences(point, tree)? {
        let path = file.change.path;
        let entry = match (by_file.get(&path), file.new) {
            (None, _) => continue,
            (Some(lines), Some(new)) if !lines.is_empty() => {
                let [before, after] = [point, tree].map(|tree| git.trees().bytes_at(tree, &path));
                let [before, after] = [before?, after?].map(Option::unwrap_or_default);
                let text = without(
                    &String::from_utf8_lossy(&before),
                    &String::from_utf8_lossy(&after),
                    lines,
                );
                Some(git.trees().store_blob(&new.mode, text.as_bytes())?)
            }
            _ => file.old,
        };
        edits.insert(path, entry);
    }
    git.trees().edited(tree, &edits)
}

/// `new` with each of `hunks`, which are in order, as `old` has it.
fn without(old: &str, new: &str, hunks: &[[Range<usize>; 2]]) -> String {
    let (old, mut lines) = (
        Vec::from_iter(old.split('\n')),
        Vec::from_iter(new.split('\n')),
    );
    for [before, after] in hunks.iter().rev() {
        lines.splice(after.clone(), old[before.clone()].iter().copied());
    }
    lines.join("\n")
}

impl ChangedFiles {
    /// All hunks of the change, in the order of their files and lines.
    pub fn hunks(&self, git: &Git) -> Result<Vec<Hunk>> {
        let is_read = |file: &&File| {
            matches!(nature_of(file), Nature::Code | Nature::Setting)
                && file.old.iter().chain(&file.new).all(Entry::is_file)
        };
        let read = Vec::from_iter(self.files.iter().filter(is_read).take(MOST_FILES));
        let entries = read
            .iter()
            .flat_map(|file| file.old.iter().chain(&file.new));
        let ids = Vec::from_iter(entries.map(|entry| entry.id.clone()));
        let mut blobs = git.trees().blobs(&ids)?.into_iter();
        let mut texts = BTreeMap::new();
        for file in read {
            let sides = [&file.old, &file.new].map(|entry| match entry {
                Some(_) => {
                    Sources::text(blobs.next().flatten()).filter(|text| !text.contains('\0'))
                }
                None => Some(String::new()),
            });
            if let [Some(old), Some(new)] = sides {
                texts.insert(&file.change.path, [old, new]);
            }
        }
        let differences = BTreeMap::from_iter(
            texts
                .iter()
                .map(|(path, [old, new])| (*path, ChangedFile::new([path, old, new]))),
        );
        let added = HashSet::from_iter(differences.values().flat_map(|file| {
            let lines = Vec::from_iter(file.new.split('\n'));
            file.added_lines(|_| true)
                .into_iter()
                .map(move |number| lines[number - 1].trim())
        }));
        let mut hunks = Vec::new();
        for file in &self.files {
            let rust = self.rust.files.get(&file.change.path);
            let outlines = rust.map_or([None; 2], |sides| {
                [&sides.old, &sides.new].map(Option::as_deref)
            });
            match differences.get(&file.change.path) {
                Some(text) => Cutter::new(text, outlines, &added)?.cut(file, &mut hunks),
                None => hunks.push(whole(file)),
            }
        }
        Ok(hunks)
    }
}

pub(super) fn nature_of(file: &File) -> Nature {
    let name = file.local.rsplit('/').next().unwrap_or_default();
    let is_for_people = name.starts_with(char::is_uppercase)
        || file.local.starts_with('.')
        || file.local.split('/').any(|part| {
            ["doc", "change", "news"]
                .iter()
                .any(|start| part.starts_with(start))
        });
    match file.kind {
        _ if NOTES.iter().any(|folder| file.local.starts_with(folder)) => Nature::Inert,
        Kind::Test => Nature::Inert,
        Kind::Manifest => Nature::Dependency,
        // The code may well read such a file, as it would a template or a prompt.
        Kind::Prose if (name.ends_with(".txt") || file.local.contains('/')) && !is_for_people => {
            Nature::Code
        }
        Kind::Prose => Nature::Prose,
        Kind::Other if ["README", "LICENSE"].contains(&name) => Nature::Prose,
        Kind::Settings | Kind::Other => Nature::Setting,
        Kind::Source => Nature::Code,
    }
}

/// All of `file` as one hunk.
fn whole(file: &File) -> Hunk {
    let text = match (&file.old, &file.new) {
        (None, _) => "a new file",
        (_, None) => "the file is deleted",
        _ => "the whole file",
    };
    Hunk {
        span: Span {
            file: file.change.path.clone(),
            lines: None,
        },
        text: text.to_owned(),
        key: text::digest([&file.change.path, &file.change.id])[..12].to_owned(),
        nature: nature_of(file),
        adds_function: false,
    }
}

/// One side of a file.
struct Side<'a> {
    source: &'a str,
    lines: Vec<&'a str>,
    starts: Vec<usize>,
    /// The bytes of its functions, of its imports and of its inline tests.
    functions: Vec<Range<usize>>,
    imports: Vec<Range<usize>>,
    tests: Vec<Range<usize>>,
}

impl<'a> Side<'a> {
    fn new(path: &str, source: &'a str, outline: Option<&Outline>) -> Result<Self> {
        let sites = Language::of(path).map(|language| Sites::of(language, source));
        let (functions, imports) = sites
            .transpose()?
            .map(|sites| (sites.functions, sites.imports))
            .unwrap_or_default();
        let items = outline.iter().flat_map(|outline| &outline.items);
        Ok(Self {
            source,
            lines: source.split('\n').collect(),
            starts: line_starts(source),
            functions: functions.into_iter().map(|(bytes, _)| bytes).collect(),
            imports,
            tests: items
                .filter(|item| item.is_test)
                .map(|item| item.extent.clone())
                .collect(),
        })
    }

    /// Whether the text of `line` begins in one of `spans`.
    fn is_in(&self, spans: &[Range<usize>], line: usize) -> bool {
        let start =
            self.starts[line] + self.lines[line].len() - self.lines[line].trim_start().len();
        spans.iter().any(|span| span.contains(&start))
    }

    fn written(&self, lines: &Range<usize>) -> impl Iterator<Item = usize> {
        lines
            .clone()
            .filter(|line| !self.lines[*line].trim().is_empty())
    }

    /// The lines of the `if` that begins at `first`, if it has one that leaves the function.
    fn guard_at(&self, first: usize) -> Option<Range<usize>> {
        words(self.lines[first])
            .next()
            .filter(|word| ["if", "unless"].contains(word))?;
        let depth = |line: usize| self.lines[line].len() - self.lines[line].trim_start().len();
        let end = (first + 1..self.lines.len()).find(|line| depth(*line) <= depth(first))?;
        let is_closed =
            ["}", "end"].contains(&self.lines[end].trim()) && depth(end) == depth(first);
        let lines = first..end + usize::from(is_closed);
        self.words(&lines)
            .iter()
            .any(|word| EXITS.contains(word))
            .then_some(lines)
    }

    fn functions_in(&self, lines: &Range<usize>) -> usize {
        let bytes = self.starts[lines.start]..self.starts[lines.end];
        self.functions
            .iter()
            .filter(|function| bytes.contains(&function.start))
            .count()
    }

    fn words(&self, lines: &Range<usize>) -> BTreeSet<&'a str> {
        self.lines[lines.clone()]
            .iter()
            .copied()
            .flat_map(words)
            .collect()
    }

    fn imported(&self) -> BTreeSet<&'a str> {
        self.imports
            .iter()
            .flat_map(|bytes| words(&self.source[bytes.clone()]))
            .collect()
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty() && !KEYWORDS.contains(word))
}

/// Cuts one file of text into its hunks.
struct Cutter<'a> {
    file: &'a ChangedFile<'a>,
    sides: [Side<'a>; 2],
    /// Every line that the change adds anywhere, without its indentation.
    added: &'a HashSet<&'a str>,
    /// The file's language, if the file is to be parsed for each hunk.
    language: Option<&'static Language>,
}

impl<'a> Cutter<'a> {
    fn new(
        file: &'a ChangedFile<'a>,
        [old, new]: [Option<&Outline>; 2],
        added: &'a HashSet<&'a str>,
    ) -> Result<Self> {
        Ok(Self {
            sides: [
                Side::new(file.path, file.old, old)?,
                Side::new(file.path, file.new, new)?,
            ],
            language: Language::of(file.path).filter(|_| file.hunks.len() <= MOST_PARSED),
            file,
            added,
        })
    }

    /// Adds the hunks of `file` to `hunks`.
    fn cut(&self, file: &File, hunks: &mut Vec<Hunk>) {
        let [old, new] = &self.sides;
        let has_same_mode =
            matches!((&file.old, &file.new), (Some(old), Some(new)) if old.mode == new.mode);
        if !has_same_mode || is_generated(new.source) {
            let is_moved = file.new.is_none() && self.reappears(&(0..old.lines.len()));
            return hunks.push(Hunk {
                nature: if is_moved {
                    Nature::Moved
                } else {
                    nature_of(file)
                },
                adds_function: new.functions.len() > old.functions.len(),
                ..whole(file)
            });
        }
        let (first, runs) = (hunks.len(), self.joined(self.runs()));
        let meaning = self.language.map(|language| language.meaning(new.source));
        for (place, lines) in runs.iter().enumerate() {
            let [before, after] = lines;
            let is_inert = match self.language {
                Some(language) => meaning == Some(language.meaning(&self.without(lines))),
                None => self.code(old, before) == self.code(new, after),
            };
            let nature = match self.import(place, &runs, first) {
                _ if is_inert => Nature::Inert,
                Some(import) => import,
                None if after.is_empty()
                    && old.functions_in(before) > 0
                    && self.reappears(before) =>
                {
                    Nature::Moved
                }
                None => nature_of(file),
            };
            let signed = |side: &Side, lines, sign| {
                let is_comment = |line: &usize| {
                    ["//", "# ", "/*", "*"]
                        .iter()
                        .any(|start| side.lines[*line].trim_start().starts_with(start))
                };
                side.written(lines)
                    .min_by_key(is_comment)
                    .map(|line| format!("{sign} {}", side.lines[line].trim()))
            };
            let text = signed(new, after, '+')
                .or(signed(old, before, '-'))
                .unwrap_or_default();
            let content = old.lines[before.clone()]
                .iter()
                .chain(&new.lines[after.clone()]);
            hunks.push(Hunk {
                span: Span {
                    file: self.file.path.to_owned(),
                    lines: Some(lines.clone()),
                },
                text: text::one_line(&secrets::redact(&text), SHOWN_WIDTH),
                key: text::digest([&self.file.path].into_iter().chain(content))[..12].to_owned(),
                nature,
                adds_function: new.functions_in(after) > old.functions_in(before),
            });
        }
        if runs.is_empty() {
            hunks.push(Hunk {
                nature: Nature::Inert,
                ..whole(file)
            });
        }
    }

    fn without(&self, lines: &[Range<usize>; 2]) -> String {
        without(self.file.old, self.file.new, std::slice::from_ref(lines))
    }

    /// The runs of lines that differ, without the inline tests at their ends. Each added import is one by itself.
    fn runs(&self) -> Vec<[Range<usize>; 2]> {
        let mut runs = Vec::new();
        for mut run in self.file.hunks.iter().cloned() {
            for (side, lines) in self.sides.iter().zip(&mut run) {
                while lines.end > lines.start && side.is_in(&side.tests, lines.end - 1) {
                    lines.end -= 1;
                }
            }
            match &run {
                [before, after] if before.is_empty() && after.is_empty() => {}
                [before, after] if before.is_empty() && self.has_only_imports(&run) => {
                    runs.extend(after.clone().map(|line| [before.clone(), line..line + 1]))
                }
                _ => runs.extend(self.apart_from_guard(run)),
            }
        }
        runs
    }

    /// `run`, or else two runs if it also deletes a guard at one of its ends. A needed line must not cover for that.
    fn apart_from_guard(&self, run: [Range<usize>; 2]) -> Vec<[Range<usize>; 2]> {
        let ([old, new], [before, after]) = (&self.sides, run.clone());
        // The guard may only have been rewritten.
        let has_choice = new.words(&after).iter().any(|word| CHOICES.contains(word));
        let mut guards = before
            .clone()
            .filter(|line| !self.added.contains(old.lines[*line].trim()))
            .filter_map(|line| old.guard_at(line));
        let at_end = |guard: &Range<usize>| {
            guard.end <= before.end && (guard.start == before.start) != (guard.end == before.end)
        };
        match guards
            .find(at_end)
            .filter(|_| !after.is_empty() && !has_choice)
        {
            Some(guard) if guard.start == before.start => vec![
                [guard.clone(), after.start..after.start],
                [guard.end..before.end, after],
            ],
            Some(guard) => vec![
                [before.start..guard.start, after.clone()],
                [guard, after.end..after.end],
            ],
            None => vec![run],
        }
    }

    /// `runs`, of which each that the file cannot do without is joined with the next few, if that mends it.
    fn joined(&self, runs: Vec<[Range<usize>; 2]>) -> Vec<[Range<usize>; 2]> {
        let Some(language) = self.language else {
            return runs;
        };
        let (mut joined, mut rest) = (Vec::new(), &runs[..]);
        while let Some(first) = rest.first() {
            let up_to = |last: usize| [0, 1].map(|side| first[side].start..rest[last][side].end);
            let parses =
                |last: &usize| !language.is_spoilt(self.file.new, &self.without(&up_to(*last)));
            let last = (0..rest.len().min(MOST_JOINED)).find(parses).unwrap_or(0);
            joined.push(up_to(last));
            rest = &rest[last + 1..];
        }
        joined
    }

    fn has_only_imports(&self, run: &[Range<usize>; 2]) -> bool {
        let mut sides = self.sides.iter().zip(run);
        sides.all(|(side, lines)| {
            side.written(lines)
                .all(|line| side.is_in(&side.imports, line))
        })
    }

    /// The run at `place` as an import that follows other `runs`, if it is one. The file's hunks are numbered from `first`.
    fn import(&self, place: usize, runs: &[[Range<usize>; 2]], first: usize) -> Option<Nature> {
        if !self.has_only_imports(&runs[place]) {
            return None;
        }
        let [former, users] = [0, 1].map(|at| {
            let (side, other) = (&self.sides[at], &self.sides[1 - at]);
            let names = &side.words(&runs[place][at]) - &other.imported();
            let uses = |(_, run): &(usize, &[Range<usize>; 2])| {
                !self.has_only_imports(run) && !side.words(&run[at]).is_disjoint(&names)
            };
            Vec::from_iter((first..).zip(runs).filter(uses).map(|(place, _)| place))
        });
        (!users.is_empty() || !former.is_empty()).then_some(Nature::Import { users, former })
    }

    /// Whether the change adds four in five of these old lines somewhere.
    fn reappears(&self, lines: &Range<usize>) -> bool {
        let old = &self.sides[0];
        let lines = Vec::from_iter(
            old.lines[lines.clone()]
                .iter()
                .map(|line| line.trim())
                .filter(|line| words(line).next().is_some()),
        );
        let found = lines
            .iter()
            .filter(|line| self.added.contains(*line))
            .count();
        found > 0 && found * 5 >= lines.len() * 4
    }

    /// Those of `lines` that are neither blank nor a comment, in a file that is not parsed.
    fn code(&self, side: &Side<'a>, lines: &Range<usize>) -> Vec<&'a str> {
        let extension = self.file.path.rsplit('.').next().unwrap_or_default();
        let mark = COMMENTS
            .iter()
            .find(|(_, extensions)| extensions.split(' ').any(|known| known == extension));
        // A carriage return breaks a shell script, and so does a space after a backslash.
        let trimmed = |line: &'a str| {
            Some(line.trim_end_matches([' ', '\t', '\n']))
                .filter(|rest| !rest.ends_with('\\'))
                .unwrap_or(line)
        };
        let lines = side.written(lines).map(|line| trimmed(side.lines[line]));
        lines
            .filter(|line| {
                line.starts_with("#!")
                    || mark.is_none_or(|(mark, _)| !line.trim_start().starts_with(mark))
            })
            .collect()
    }
}
