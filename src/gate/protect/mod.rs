//! Finds the edits through which a change could have weakened its own gates, and builds the trees that judge them.
//!
//! `point` is the branch point's tree, and `tree` the change's. Paths are from the top of the repository.

mod added_lines;
mod classify;
mod draft;
mod embedded;
mod indirect;
mod linters;
mod old_code;
mod parts;
mod probe;
mod replay;
mod roles;
mod rulebook;
pub mod rules;
mod rust;
mod scripts;
mod summary;
mod suppressions;
#[cfg(test)]
mod tests;
mod touched;

pub use classify::is_own_configuration;
pub use replay::replay_tree;
pub use touched::{Touched, diff, touched};
pub use {
    indirect::{IndirectScript, indirect_scripts},
    linters::is_linter,
    old_code::old_code_tree,
    probe::probe_tree,
    roles::{Roles, roles},
    summary::summary,
    suppressions::{Suppression, new_suppressions},
};
