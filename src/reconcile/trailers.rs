//! The trailers of our commits: the task, its gates, the level of proof and what a person has approved.
//!
//! They are a record, not a signature. Whoever can make a commit can write them, so the loop never reads them.

use std::collections::BTreeSet;

use super::decide::{self, Evidence};
use crate::error::Result;
use crate::git::{Change, CommitId, Git};
use crate::text;

/// Commit linters allow a line 100 characters.
const WIDTH: usize = 96;
const UNVERIFIED: &str = "unverified;";
/// Enough of a digest that no other content can be found to have it.
const DIGEST_LENGTH: usize = 32;

pub(super) fn write(task: &str, evidence: &Evidence) -> String {
    let gates = evidence.config.gates.iter();
    let names: Vec<String> = gates.map(|gate| gate_name(&gate.name)).collect();
    let gates = match decide::doubt(evidence) {
        Some(doubt) => format!("{UNVERIFIED} {}", text::one_line(&doubt, 300)),
        None => names.join(", "),
    };
    let mut lines = vec![
        format!("Task: {task}"),
        folded(&format!("Gates: {gates}")),
        format!("Proof: {}", evidence.proof_so_far().level),
    ];
    let workspace = evidence.workspace;
    let edits = workspace.touched.iter().map(|file| &file.change);
    for change in edits.chain(&workspace.new_tests) {
        if evidence.approvals.files.get(&change.path) == Some(&change.id) {
            lines.push(approval_of_file(change));
        }
    }
    if let Some(lost) = evidence.lost_digest()
        && evidence.approvals.lost.as_ref() == Some(&lost)
    {
        lines.push(approval_of_lost(&lost));
    }
    lines.join("\n") + "\n"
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

fn digest_of_file(change: &Change) -> String {
    text::digest([&change.path, &change.id])[..DIGEST_LENGTH].to_owned()
}

pub fn approval_of_file(change: &Change) -> String {
    let path = text::one_line(text::tail(&change.path, 50), 50);
    format!("Approved: {} {path}", digest_of_file(change))
}

pub fn approval_of_lost(digest: &str) -> String {
    format!(
        "Approved: {} (lost tests)",
        text::head(digest, DIGEST_LENGTH)
    )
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
        if git.head_commit()?.is_none() {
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

    pub fn approves_file(&self, change: &Change) -> bool {
        self.approved.contains(&digest_of_file(change))
    }

    pub fn approves_lost(&self, digest: &str) -> bool {
        self.approved.contains(text::head(digest, DIGEST_LENGTH))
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
