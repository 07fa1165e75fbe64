//! Proposes gates, and the set-up that lets a fresh worktree run them, from the project's build files.
//!
//! Set-up runs again when a manifest changes. So each command can be repeated, and follows the manifest where the
//! lockfile has fallen behind it.

mod cargo;
mod ci;
mod node;
mod proposal;
mod python;
mod python_needs;
mod root;

use crate::git::Git;
use crate::project::Project;
use proposal::Proposal;
use root::Root;

pub fn propose(project: &Project) -> Proposal {
    let root = Root(&project.root);
    let ci = ci::commands(&root);
    let mut proposal = Proposal::default();
    cargo::propose(&root, &ci, &mut proposal);
    node::propose(&root, &ci, &mut proposal);
    python::propose(&root, &ci, &mut proposal);
    if root.has("go.mod") {
        proposal.gate("go-vet", "go vet ./...");
        proposal.gate("go-test", "go test ./...");
    }
    // Where another tool was found, a Makefile mostly wraps it.
    if proposal.gates.is_empty() {
        let makefile = root.read("Makefile");
        for target in ["lint", "check", "test"] {
            let rule = format!("{target}:");
            if makefile.lines().any(|line| line.starts_with(&rule)) {
                proposal.gate(target, &format!("make {target}"));
            }
        }
    }
    proposal.copy.push(".trellis/.developer");
    let git = Git::unchecked(&project.root);
    for name in [".env", ".env.local", ".env.test"] {
        if root.has(name) && matches!(git.query(&["check-ignore", "--", name]), Ok(Some(_))) {
            proposal.copy.push(name);
        }
    }
    proposal
}
