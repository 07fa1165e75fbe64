//! What a person has accepted in a change. An approval is for one exact content, and lasts as long as that.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::git::FileChange;
use crate::text;

/// Enough of a digest that no other content can be found to have it. A commit's trailer holds this much.
pub const DIGEST_LENGTH: usize = 32;

/// All that a person has accepted in one task.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approvals {
    /// The accepted content of each protected file.
    pub files: BTreeMap<String, String>,
    /// A digest of the lost tests that are accepted.
    pub lost: Option<String>,
    /// The digests of whatever else is accepted, such as a file that is too large.
    #[serde(rename = "hazards")]
    pub digests: BTreeSet<String>,
}

/// What a person has to accept before the change may go on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unapproved {
    /// The edits to protected files.
    pub changes: Vec<FileChange>,
    /// The new test files that the replay left out.
    pub new_tests: Vec<FileChange>,
    /// A digest of the tests that are lost.
    pub lost: Option<String>,
    #[serde(rename = "hazards")]
    pub digests: Vec<String>,
}

impl Approvals {
    pub fn has_file(&self, file: &FileChange) -> bool {
        self.files.get(&file.path) == Some(&file.id)
    }

    pub fn has(&self, digest: &str) -> bool {
        let forms = [digest, text::head(digest, DIGEST_LENGTH)];
        self.lost.as_deref() == Some(digest)
            || forms.iter().any(|form| self.digests.contains(*form))
    }

    pub fn add_files(&mut self, files: impl IntoIterator<Item = FileChange>) {
        self.files
            .extend(files.into_iter().map(|file| (file.path, file.id)));
    }

    pub fn add(&mut self, accepted: Unapproved) {
        self.add_files(accepted.changes.into_iter().chain(accepted.new_tests));
        self.lost = accepted.lost;
        self.digests.extend(accepted.digests);
    }
}
