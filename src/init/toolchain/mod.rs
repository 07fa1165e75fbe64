//! Proposes gates, and the set-up that lets a fresh worktree run them, from the build files in the project's root and its
//! subfolders.
//!
//! The commands are in `manifests/ecosystems/`. What they need to know of a project and cannot ask in a template, an
//! ecosystem's `read` finds out. Set-up runs again when a manifest changes, so each command can be repeated.

mod cargo;
mod ci;
mod node;
mod proposal;
mod python;
mod recipes;
mod root;
mod services;
mod steps;

use std::collections::BTreeSet;
use std::path::Path;

use crate::config::Ecosystem;
use crate::error::Result;
use crate::git::Git;
use crate::project::Project;
use crate::text;
use ci::Ci;
use proposal::Proposal;
use root::Root;
use steps::Findings;

/// A project in a folder with such a name is no part of the product, unless CI runs something there.
const ASIDE: [&str; 20] = [
    "example",
    "examples",
    "sample",
    "samples",
    "demo",
    "doc",
    "docs",
    "website",
    "test",
    "tests",
    "testdata",
    "fixtures",
    "vendor",
    "third_party",
    "bench",
    "benches",
    "benchmarks",
    "fuzz",
    "tools",
    "templates",
];
const MOST_PROJECTS: usize = 10;

/// If it `tolerates` the failures that the base has, each gate is to run all its tests in spite of them.
pub fn propose(project: &Project, tolerates: bool) -> Result<Proposal> {
    let root = Root(&project.root);
    let ci = Ci::read(&root);
    let mut proposal = Proposal::new(tolerates);
    // For each ecosystem, the folders of its projects and of their packages.
    let mut known = Vec::new();
    let at_root = ci.within("");
    for ecosystem in Ecosystem::all()? {
        known.push((ecosystem, read(ecosystem, &root, &at_root, &mut proposal)?));
    }
    if !proposal.gates.is_empty() {
        proposal.post_create.extend(at_root.preparations());
    }
    for (ecosystem, folders) in known {
        add_subfolders(ecosystem, &root, &ci, folders, &mut proposal)?;
    }
    if !proposal.gates.is_empty() {
        services::propose(&root, &ci.containers, &mut proposal)?;
    }
    let mut others = Vec::from_iter(ci.checkers);
    for gate in &proposal.gates {
        others.retain(|checker| !gate.run.contains(checker) && !gate.script.contains(checker));
    }
    if !others.is_empty() {
        proposal.notes.push(format!(
            "No gate runs {}, though CI does. Add that as a gate yourself.",
            others.join(", ")
        ));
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

/// Proposes what the project of `ecosystem` in `root` needs. Returns its folder and those of its packages, if it is there.
fn read(
    ecosystem: &Ecosystem,
    root: &Root,
    ci: &Ci,
    proposal: &mut Proposal,
) -> Result<Vec<String>> {
    let is_there = ecosystem.signs.iter().any(|sign| root.has(sign));
    let count = proposal.gates.len();
    let findings = match &*ecosystem.name {
        "python" => python::read(root, ci, is_there, proposal),
        _ if !is_there => None,
        "node" => Some(node::read(root, ci, proposal)),
        "rust" => Some(cargo::read(root, ci)),
        _ => Some(Findings::default()),
    };
    let Some(findings) = findings else {
        return Ok(Vec::new());
    };
    steps::follow(ecosystem, &findings, root, ci, proposal)?;
    for gate in &mut proposal.gates[count..] {
        gate.script = node::script_of(root, &gate.run);
    }
    let packages = findings
        .packages
        .into_iter()
        .map(|(package, _)| package.folder);
    Ok(packages
        .chain((proposal.gates.len() > count).then(String::new))
        .collect())
}

/// Adds the projects of `ecosystem` that lie in subfolders, apart from those that are `known`.
fn add_subfolders(
    ecosystem: &Ecosystem,
    root: &Root,
    ci: &Ci,
    mut known: Vec<String>,
    proposal: &mut Proposal,
) -> Result<()> {
    // A Makefile in a subfolder is a part of something else, and so is a module of Maven or Gradle.
    let signs = match &*ecosystem.name {
        "others" => return Ok(()),
        "maven" | "gradle" if !known.is_empty() => return Ok(()),
        "python" => [&ecosystem.signs[..], &["requirements.txt".to_owned()]].concat(),
        _ => ecosystem.signs.clone(),
    };
    let folders = BTreeSet::from_iter(
        signs
            .iter()
            .flat_map(|sign| root.matching(&["*", "*/*", "*/*/*"], sign)),
    );
    let (mut taken, mut passed_over) = (0, Vec::new());
    for folder in folders.iter().filter(|folder| !folder.is_empty()) {
        let ci = ci.within(folder);
        let is_in_ci = ci.commands().next().is_some();
        let is_aside = folder
            .split('/')
            .any(|part| part.starts_with('.') || ASIDE.contains(&part));
        if known.contains(folder) || (is_aside && !is_in_ci) {
            continue;
        }
        let mut own = Proposal::new(proposal.tolerates);
        let folders = read(ecosystem, &Root(&root.0.join(folder)), &ci, &mut own)?;
        // The project around it may well run its tests too. Go never enters another module.
        let is_inside = ecosystem.name != "go"
            && known
                .iter()
                .any(|outer| Path::new(folder).starts_with(outer));
        if own.gates.is_empty() {
            continue;
        } else if (is_inside && !is_in_ci) || taken == MOST_PROJECTS {
            passed_over.push(folder.clone());
            continue;
        }
        taken += 1;
        known.extend(
            folders
                .iter()
                .map(|inner| format!("{folder}/{inner}").trim_end_matches('/').to_owned()),
        );
        own.post_create.extend(ci.preparations());
        proposal.add_in(folder, own);
    }
    if !passed_over.is_empty() {
        let folders = text::one_line(&text::list(&passed_over, 5), 300);
        proposal.notes.push(format!(
            "The {} projects in {folders} got no gates of their own.",
            ecosystem.name
        ));
    }
    Ok(())
}
