//! Object ids, with a type for each kind so that a commit is never taken for its tree.

use crate::text::{self, text_type};

text_type! {
    /// The full id of a commit.
    CommitId
}

text_type! {
    /// The full id of a tree. That of a workspace is its fingerprint.
    TreeId
}

impl CommitId {
    pub fn short(&self) -> &str {
        text::short(self)
    }
}

impl TreeId {
    pub fn short(&self) -> &str {
        text::short(self)
    }
}
