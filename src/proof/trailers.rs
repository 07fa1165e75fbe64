//! The trailers of our commits: the task, its gates, the level of proof and what a person has approved.
//!
//! They are a record, not a signature. Whoever can make a commit can write them, so the loop never reads them.

use std::collections::BTreeSet;

use super::approvals::{Approvals, DIGEST_LENGTH, Unapproved};
use super::change::Change;
use super::evidence::Results;
use super::verdict::Verdict;
use crate::error::Result;
use crate::git::{CommitId, FileChange, Git};
use crate::text;

/// Commit linters allow a line 100 characters.
const WIDTH: usize = 96;
const UNVERIFIED: &str = "unverified;";

pub fn write(
    task: &str,
    change: &Change,
    results: &Results,
    approvals: &Approvals,
    verdict: &Verdict,
) -> String {
    let names: Vec<String> = results
        .gates
        .0
        .iter()
        .map(|gate| gate_name(&gate.name))
        .collect();
    let gates = match verdict.doubt() {
        Some(doubt) => format!("{UNVERIFIED} {}", text::one_line(&doubt, 300)),
        None => names.join(", "),
    };
    let edits = change
        .touched
        .iter()
        .map(|file| &file.change)
        .chain(&change.new_tests);
    let digests = change.hazards.iter().map(|hazard| hazard.digest.clone());
    let approved = Unapproved {
        changes: edits
            .filter(|file| approvals.has_file(file))
            .cloned()
            .collect(),
        new_tests: Vec::new(),
        lost: results.lost_digest().filter(|lost| approvals.has(lost)),
        digests: digests.filter(|digest| approvals.has(digest)).collect(),
    };
    let mut lines = vec![
        format!("Task: {task}"),
        folded(&format!("Gates: {gates}")),
        format!("Proof: {}", verdict.proof.level),
    ];
    lines.extend(approving(&approved));
    lines.join("\n") + "\n"
}

/// The trailers that record an approval of `what`.
pub fn approving(what: &Unapproved) -> Vec<String> {
    let line = |digest: &str, about: &str| {
        format!("Approved: {} {about}", text::head(digest, DIGEST_LENGTH))
    };
    let files = what.changes.iter().map(|file| {
        line(
            &digest_of_file(file),
            &text::one_line(text::tail(&file.path, 50), 50),
        )
    });
    let lost = what.lost.iter().map(|lost| line(lost, "(lost tests)"));
    let others = what
        .digests
        .iter()
        .map(|it| line(it, "(large or local files)"));
    files.chain(lost).chain(others).collect()
}

fn gate_name(name: &str) -> String {
    let name = text::one_line(name, 60);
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
}

impl Record {
    /// Reads the commits since `point`, or else the latest alone.
    pub fn read(git: &Git, point: Option<&CommitId>) -> Result<Self> {
        let mut record = Self::default();
        if git.history().head()?.is_none() {
            return Ok(record);
        }
        let range = point.map_or("-1".to_owned(), |point| format!("^{point}"));
        let format = "--format=%(trailers:only,unfold)%x00";
        let log = git.run(&["log", "--no-show-signature", format, &range, "HEAD", "--"])?;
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
    ) -> Option<(&str, String)> {
        let (task, gates) = self.task.as_ref()?;
        // A gate may be named after its command, commas and all.
        let mut left = format!(", {gates}, ");
        for name in names {
            left = left.replacen(&format!(", {}, ", gate_name(name)), ", ", 1);
        }
        let left = left.trim_matches([',', ' ']);
        (!left.is_empty()).then(|| (task.as_str(), left.to_owned()))
    }
}
