//! Turns the steps of an ecosystem's manifest into a proposal for one project.

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::ci::Ci;
use super::proposal::{Proposal, flags};
use super::root::Root;
use crate::config::{Ecosystem, Step};
use crate::error::{Error, Result};
use crate::lab::{self, Package};
use crate::text;

/// A workspace with more gets one gate for all.
const MOST_PACKAGES: usize = 20;

/// What an ecosystem's `read` has found out.
#[derive(Default)]
pub struct Findings {
    pub facts: serde_json::Value,
    /// The packages of the workspace, each with whether it has tests.
    pub packages: Vec<(Package, bool)>,
    /// The gate that has to pass before the tests can run.
    pub build: Option<String>,
}

pub fn follow(
    ecosystem: &Ecosystem,
    findings: &Findings,
    root: &Root,
    ci: &Ci,
    proposal: &mut Proposal,
) -> Result<()> {
    let environment = environment(root);
    let (is_first, tolerates) = (proposal.gates.is_empty(), proposal.tolerates);
    let render = |step: &Step, template: &str, package: Option<&Package>| {
        let found = match &step.ci {
            Some(pattern) => ci.find(&pattern.0),
            None => Some(Vec::new()),
        };
        let values = context!(facts => Serde(&findings.facts), found => Serde(&found), package => Serde(package), is_first, tolerates);
        let condition = step.when.as_deref().unwrap_or("true");
        let template =
            format!("{{% if found is not none and ({condition}) %}}{template}{{% endif %}}");
        let run = environment
            .render_str(&template, values)
            .map_err(Error::environment)?;
        Ok::<_, Error>(Some(run.trim().to_owned()).filter(|run| !run.is_empty()))
    };
    for step in &ecosystem.setup {
        proposal.post_create.extend(render(step, &step.run, None)?);
    }
    for step in &ecosystem.gates {
        let mut add = |name: &str, run: Option<String>, left_out: Vec<Package>| {
            if let Some(gate) = run.and_then(|run| proposal.gate(name, &run)) {
                gate.env.clone_from(&step.env);
                gate.needs.extend(findings.build.clone());
                for package in left_out {
                    gate.left_out.push(format!("!{}", package.folder));
                }
            }
        };
        match &step.each_package {
            Some(each) if (2..=MOST_PACKAGES).contains(&findings.packages.len()) => {
                for (package, _) in findings.packages.iter().filter(|package| package.1) {
                    let name = format!("{}-{}", step.name, package.name.trim_start_matches('@'));
                    add(
                        &name,
                        render(step, each, Some(package))?,
                        unrelated(package, findings),
                    );
                }
            }
            _ => add(&step.name, render(step, &step.run, None)?, Vec::new()),
        }
    }
    Ok(())
}

/// The packages whose files cannot change the results of `package`. One at the root may use any.
fn unrelated(package: &Package, findings: &Findings) -> Vec<Package> {
    let holds = |outer: &Package, inner: &Package| {
        outer.folder.is_empty() || std::path::Path::new(&inner.folder).starts_with(&outer.folder)
    };
    let all = findings.packages.iter().map(|package| package.0.clone());
    let (used, others) = all.partition(|other| holds(other, package) || holds(package, other));
    lab::unreached(used, others)
}

fn environment(root: &Root) -> Environment<'static> {
    let mut environment = Environment::new();
    let [here, there, top] = [(); 3].map(|()| root.0.to_owned());
    environment.add_function("has", move |name: &str| Root(&here).has(name));
    environment.add_function("says", move |name: &str, words: &str| {
        format!("\n{}", Root(&there).read(name)).contains(words)
    });
    environment.add_function("mentions", move |glob: &str, words: &str| {
        matches!(
            crate::git::Git::unchecked(&top).query(&["grep", "-qF", "-e", words, "--", glob]),
            Ok(Some(_))
        )
    });
    environment.add_filter("word", |word: &str| text::quoted(word));
    environment.add_filter("flags", |values: Vec<String>, flag: &str| {
        flags(flag, &values)
    });
    environment
}
