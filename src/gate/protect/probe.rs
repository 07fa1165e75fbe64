//! A tree on which any gate that loads the changed code fails.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::git::{Edits, Entry, Git, TreeId};

/// A shell stops at the first line. PHP and templates pass plain text through, so their tags are opened too.
const UNREADABLE: &[u8] = b"exit 97\n)]} <?php )]} {{ {% <% \"'`\n\0\xff\n";

/// `tree` with each of `sources` made unreadable to any parser. Links and submodules stay.
pub fn probe_tree(git: &Git, tree: &TreeId, sources: &[String]) -> Result<TreeId> {
    let sources: BTreeSet<&String> = sources.iter().collect();
    let id = git.trees().store_blob("100644", UNREADABLE)?.id;
    let mut edits = Edits::new();
    for (path, listed) in git.trees().files(tree)? {
        if sources.contains(&path) {
            let entry = Entry {
                mode: listed.split(' ').next().unwrap_or_default().to_owned(),
                id: id.clone(),
            };
            if entry.is_file() {
                edits.insert(path, Some(entry));
            }
        }
    }
    git.trees().edited(tree, &edits)
}
