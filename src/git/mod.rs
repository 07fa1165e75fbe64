//! The user's own `git`, so that their hooks, credentials, LFS and signing apply.
//!
//! A `Git` is one checkout, and runs commands in it. Each job has a type of its own, which `git.branches()`,
//! `git.history()`, `git.trees()` and so on give.
//!
//! Nothing here writes the user's index, stash or current branch. A question has three outcomes, which the types keep
//! apart: git answered, git said no (`None`, or a `Refusal`), or git could not run (an `Error`). Only the first two are
//! facts about the repository.
//!
//! It relies on `process` for the commands that may run hooks or use the network.

mod branches;
mod by_products;
mod claims;
mod command;
mod fingerprint;
mod history;
mod hooks;
mod index;
mod listing;
mod names;
mod patch;
mod recall;
mod remote;
mod spawn;
mod trees;
mod workspace;
mod worktree;

use crate::text::{self, text_type};
pub use branches::ref_component;
pub use claims::{Claim, Heartbeat};
pub use command::{Git, Refusal};
pub use fingerprint::Scan;
pub use history::Head;
pub use patch::{FilePatch, Line};
pub use trees::{Difference, Edits, Entry, FileChange};
pub use workspace::Workspace;

// Each kind of object id has a type of its own, so that a commit is never taken for its tree.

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
