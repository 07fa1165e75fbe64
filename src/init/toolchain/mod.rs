//! Proposes gates, and the set-up that lets a fresh worktree run them, from the project's build files.
//!
//! The commands are in `manifests/ecosystems/`. What they need to know of a project and cannot ask in a template, an
//! ecosystem's `read` finds out. Set-up runs again when a manifest changes, so each command can be repeated.

mod cargo;
mod ci;
mod node;
mod proposal;
mod python;
mod python_needs;
mod root;
mod services;
mod steps;

use crate::config::Ecosystem;
use crate::error::Result;
use crate::git::Git;
use crate::project::Project;
use ci::Ci;
use proposal::Proposal;
use root::Root;
use steps::Findings;

pub fn propose(project: &Project) -> Result<Proposal> {
    let root = Root(&project.root);
    let ci = Ci::read(&root);
    let mut proposal = Proposal::default();
    for ecosystem in Ecosystem::all()? {
        let is_there = ecosystem.signs.iter().any(|sign| root.has(sign));
        let findings = match &*ecosystem.name {
            "python" => python::read(&root, &ci, is_there, &mut proposal),
            _ if !is_there => None,
            "node" => Some(node::read(&root, &ci, &mut proposal)),
            "rust" => Some(cargo::read(&root, &ci)),
            _ => Some(Findings::default()),
        };
        if let Some(findings) = findings {
            steps::follow(ecosystem, &findings, &root, &ci, &mut proposal)?;
        }
    }
    if !proposal.gates.is_empty() {
        proposal.post_create.extend(ci.preparations());
        services::propose(&root, &ci.containers, &mut proposal)?;
    }
    proposal.notes.extend(ci.unread);
    proposal.copy.push(".trellis/.developer");
    let git = Git::unchecked(&project.root);
    for name in [".env", ".env.local", ".env.test"] {
        if root.has(name) && matches!(git.query(&["check-ignore", "--", name]), Ok(Some(_))) {
            proposal.copy.push(name);
        }
    }
    Ok(proposal)
}
