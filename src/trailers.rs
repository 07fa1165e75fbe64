//! The trailers of our commits: the task, its gates, the level of proof, the criteria and what a person has approved.
//!
//! They are a record, not a signature. Whoever can make a commit can write them, so the loop takes no approval from them,
//! and their ties are tried like an agent's.

use std::collections::BTreeSet;

use crate::change::Change;
use crate::error::Result;
use crate::forge::defused;
use crate::git::{CommitId, FileChange, Git};
use crate::lab::{digest_name, test_of};
use crate::process::secrets;
use crate::project::criteria::{Criterion, Kind};
use crate::proof::{
    Approvals, Circumstances, Claim, Claims, CriterionRow, DIGEST_LENGTH, Unapproved, Verdict,
};
use crate::text;

/// Commit linters allow a line 100 characters.
const WIDTH: usize = 96;
const UNVERIFIED: &str = "unverified;";
const UNCHANGED: &str = " (unchanged)";
/// A longer id does not fit into a trailer.
const LONGEST_NAME: usize = 74;

/// The trailers for a commit of `task`, whose change has got `verdict`.
pub fn write(
    task: &str,
    change: &Change,
    circumstances: &Circumstances,
    verdict: &Verdict,
) -> String {
    let (evidence, approvals) = (&verdict.evidence, &circumstances.approvals);
    let names = Vec::from_iter(evidence.gates.0.iter().map(|gate| gate_name(&gate.name)));
    let gates = match verdict.doubt() {
        Some(doubt) => format!("{UNVERIFIED} {}", defused(&text::one_line(&doubt, 300))),
        None => names.join(", "),
    };
    let edits = change
        .touched
        .iter()
        .map(|file| &file.change)
        .chain(&change.roles.new_tests)
        .chain(change.scripts.iter().map(|script| &script.change));
    let approved = Unapproved {
        changes: edits
            .filter(|file| approvals.has_file(file))
            .cloned()
            .collect(),
        new_tests: Vec::new(),
        lost: verdict
            .unapproved
            .lost
            .clone()
            .filter(|lost| approvals.has(lost)),
        digests: verdict.approved_hazards.clone(),
    };
    let mut lines = vec![
        format!("Task: {task}"),
        folded(&format!("Gates: {gates}")),
        format!("Proof: {}", evidence.proof),
    ];
    for row in evidence
        .criteria
        .iter()
        .filter(|row| row.kind != Kind::Whole)
    {
        lines.extend(of_criterion(row, circumstances));
    }
    // These go by keys, since a requirement with no list has no line above.
    for row in &evidence.criteria {
        for test in &row.tries {
            lines.push(format!("Tries: {} {}", row.key, short_name(test)));
        }
        if let Some(doubt) = &row.doubt {
            lines.push(format!("Doubt: {} {}", row.key, shortened(doubt, 70)));
        }
    }
    for place in evidence.excusable() {
        let word = if place.is_hunk { "Needed" } else { "Same" };
        if let Some(why) = &place.excuse {
            lines.push(format!("{word}: {} {}", place.key, shortened(why, 70)));
        }
    }
    let survivors = evidence.mutants.survived.iter();
    let settled = survivors.filter(|survivor| survivor.settled);
    lines.extend(settled.map(|survivor| format!("Agreed: {}", survivor.key())));
    lines.extend(approving(&approved));
    lines.join("\n") + "\n"
}

/// The trailer of one criterion, and then those of what it rests on.
fn of_criterion(row: &CriterionRow, circumstances: &Circumstances) -> Vec<String> {
    let CriterionRow { id, state, key, .. } = row;
    let since = circumstances.claims.since.get(key);
    let since = since.map_or(String::new(), |tree| format!("@{}", tree.short()));
    let text = shortened(&row.text, 40);
    let mut lines = vec![format!("Criterion: {id} {state} {key}{since} {text}")];
    let manual = |why: &String| format!("Manual: {id} {}", shortened(why, 80));
    // A claim that failed is kept too, so that `verify` can say the same of it.
    let (tests, may_be_kept) = match circumstances.claims.ties.get(key) {
        Some(Claim::Manual(why)) => return [lines, vec![manual(why)]].concat(),
        Some(Claim::Covers {
            tests, may_be_kept, ..
        }) => (
            if row.tests.is_empty() {
                tests
            } else {
                &row.tests
            },
            *may_be_kept,
        ),
        _ => (&row.tests, false),
    };
    let asks_no_change = |criterion: &Criterion| criterion.key == *key && criterion.is_unchanged;
    let is_unchanged = may_be_kept || circumstances.criteria.iter().any(asks_no_change);
    let unchanged = if is_unchanged { UNCHANGED } else { "" };
    for test in BTreeSet::from_iter(tests.iter().map(|test| short_name(test_of(test)))) {
        lines.push(format!("Covers: {id} {test}{unchanged}"));
    }
    lines.extend(row.manual.iter().map(manual));
    lines
}

/// Somebody's `words` on one line of at most `width` columns, with nothing that a forge would act on.
fn shortened(words: &str, width: usize) -> String {
    text::one_line(&defused(words), width)
}

/// The trailers that record an approval of `what`.
pub fn approving(what: &Unapproved) -> Vec<String> {
    let line = |digest: &str, about: &str| {
        format!("Approved: {} {about}", text::head(digest, DIGEST_LENGTH))
    };
    let files = what.changes.iter().map(|file| {
        line(
            &digest_of_file(file),
            &defused(&text::one_line(text::tail(&file.path, 50), 50)),
        )
    });
    let lost = what.lost.iter().map(|lost| line(lost, "(lost tests)"));
    let others = what
        .digests
        .iter()
        .map(|digest| line(digest, "(large or local files)"));
    files.chain(lost).chain(others).collect()
}

/// The id of `test`, or a digest of that if a trailer would not give it back as it is.
fn short_name(test: &str) -> String {
    let written = defused(&secrets::redact(&text::one_line(test, LONGEST_NAME)));
    if written == test && test.len() <= LONGEST_NAME && !test.ends_with(UNCHANGED) {
        return written;
    }
    digest_name(test)
}

/// Whether the commit with this `message` is one that we made for `task`, or one that a forge has squashed from those.
pub fn names_task(message: &str, task: &str) -> bool {
    let lines = Vec::from_iter(message.trim_end().lines().map(str::trim_end));
    let own = format!("Task: {task}");
    lines.iter().enumerate().any(|(index, line)| {
        let rest = &lines[index + 1..];
        // A pull request's description ends with that line in a fence.
        let is_ours = rest
            .first()
            .is_some_and(|next| next.starts_with("Gates: ") || *next == "```");
        *line == own && (is_ours || (index > 0 && !rest.contains(&"")))
    })
}

fn gate_name(name: &str) -> String {
    let name = defused(&text::one_line(name, 60));
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A trailer goes on in lines that start with a space.
fn folded(trailer: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .subsequent_indent(" ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(trailer, options)
}

fn digest_of_file(change: &FileChange) -> String {
    text::digest([&change.path, &change.id])[..DIGEST_LENGTH].to_owned()
}

/// What the trailers of a branch's own commits say.
#[derive(Default)]
pub struct Record {
    approved: BTreeSet<String>,
    /// The task of the latest commit that names one, and its gates.
    task: Option<(String, String)>,
    /// That commit's criteria, each with the state that it gives, and the claims that those rest on.
    pub criteria: Vec<(Criterion, String)>,
    pub claims: Claims,
}

impl Record {
    /// Reads the commits from `point` to `tip`, or else `tip` alone.
    pub fn read(git: &Git, point: Option<&CommitId>, tip: Option<CommitId>) -> Result<Self> {
        let mut record = Self::default();
        let Some(tip) = tip else {
            return Ok(record);
        };
        let range = point.map_or("-1".to_owned(), |point| format!("^{point}"));
        let format = "--format=%T%n%(trailers:only,unfold)%x00";
        let log = git.run(&["log", "--no-show-signature", format, &range, &tip, "--"])?;
        let trees: Vec<&str> = log
            .split('\0')
            .filter_map(|commit| commit.trim_start().lines().next())
            .collect();
        if let Some(latest) = log.split('\0').find(|commit| commit.contains("\nTask: ")) {
            record.read_criteria(latest, &trees);
        }
        for commit in log.split('\0') {
            let values = |key| {
                commit
                    .lines()
                    .filter_map(move |line| line.strip_prefix(key))
            };
            let digests = values("Approved: ").filter_map(|value| value.split(' ').next());
            record.approved.extend(digests.map(str::to_owned));
            if let (Some(task), Some(gates)) = (values("Task: ").next(), values("Gates: ").next())
                && !gates.starts_with(UNVERIFIED)
            {
                record
                    .task
                    .get_or_insert((task.to_owned(), gates.to_owned()));
            }
        }
        Ok(record)
    }

    /// A follow-up is held against one of the branch's own `trees`, or else against the branch point.
    fn read_criteria(&mut self, trailers: &str, trees: &[&str]) {
        for line in trailers.lines() {
            let keyed = |word: &str| line.strip_prefix(word)?.split_once(' ');
            // Each follows the line of its criterion.
            if let Some((Criterion { key, .. }, _)) = self.criteria.last() {
                let ties = &mut self.claims.ties;
                if let Some((_, test)) = keyed("Covers: ") {
                    let claim = ties.entry(key.clone()).or_insert(Claim::Covers {
                        tests: Vec::new(),
                        may_be_kept: test.ends_with(UNCHANGED),
                        manual: None,
                    });
                    if let Claim::Covers { tests, .. } = claim {
                        tests.push(test.strip_suffix(UNCHANGED).unwrap_or(test).to_owned());
                    }
                }
                if let Some((_, why)) = keyed("Manual: ") {
                    let why = text::one_line(why, 100);
                    match ties.get_mut(key) {
                        Some(Claim::Covers { manual, .. }) => *manual = Some(why),
                        _ => drop(ties.insert(key.clone(), Claim::Manual(why))),
                    }
                }
            }
            let challenge = &mut self.claims.challenge;
            if let Some((key, test)) = keyed("Tries: ") {
                let tries = challenge.tries.entry(key.to_owned()).or_default();
                tries.push(test.to_owned());
            }
            let reason =
                |word| keyed(word).map(|(key, why)| (key.to_owned(), text::one_line(why, 100)));
            challenge.doubts.extend(reason("Doubt: "));
            let agreed = line.strip_prefix("Agreed: ");
            challenge.agreed.extend(agreed.map(str::to_owned));
            let excuse = reason("Same: ").or(reason("Needed: "));
            self.claims.excuses.extend(excuse);
            let words = line
                .strip_prefix("Criterion: ")
                .map(|rest| Vec::from_iter(rest.splitn(4, ' ')));
            let Some([_, state, key, text @ ..]) = words.as_deref() else {
                continue;
            };
            let (key, since) = key
                .split_once('@')
                .map_or((*key, None), |(key, since)| (key, Some(since)));
            let tree = trees
                .iter()
                .find(|tree| since.is_some_and(|start| tree.starts_with(start)));
            self.claims
                .since
                .extend(tree.map(|tree| (key.to_owned(), (*tree).into())));
            if *state == "manual" {
                self.claims.ties.insert(
                    key.to_owned(),
                    Claim::Manual("the commit says so".to_owned()),
                );
            }
            let kind = tree.map_or(Kind::Listed, |_| Kind::FollowUp);
            let criterion = Criterion {
                key: key.to_owned(),
                text: text::one_line(&text.concat(), 100),
                kind,
                ..Criterion::default()
            };
            self.criteria.push((criterion, (*state).to_owned()));
        }
    }

    /// What the trailers approve of a change that edits `files`.
    pub fn approvals(&self, mut files: Vec<FileChange>) -> Approvals {
        let digests = self.approved.clone();
        files.retain(|file| digests.contains(&digest_of_file(file)));
        let mut approvals = Approvals {
            digests,
            ..Approvals::default()
        };
        approvals.add_files(files);
        approvals
    }

    /// The task, and those of its gates that are not among `names`.
    pub fn gates_beyond<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Option<(String, String)> {
        let (task, gates) = self.task.as_ref()?;
        // A gate may be named after its command, commas and all.
        let mut left = format!(", {gates}, ");
        for name in names {
            left = left.replacen(&format!(", {}, ", gate_name(name)), ", ", 1);
        }
        let left = left.trim_matches([',', ' ']);
        (!left.is_empty()).then(|| (task.clone(), left.to_owned()))
    }
}
