//! Reads a Node project: its package manager, its workspace, and which of its scripts only check.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::ci::{self, Ci};
use super::proposal::{Proposal, command};
use super::root::{Root, entries, texts};
use super::steps::Findings;
use crate::lab::Package;

const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];
/// A script with one of these words only starts the same script in each package.
const FANNING_OUT: [&str; 8] = [
    "-r",
    "--recursive",
    "--workspaces",
    "-ws",
    "workspaces",
    "--filter",
    "turbo",
    "lerna",
];

/// Proposes the gates that only check. Those that run tests are in the manifest.
pub fn read(root: &Root, ci: &Ci, proposal: &mut Proposal) -> Findings {
    let package = root.json("package.json");
    let manager = manager(root, &package);
    let scripts = &package["scripts"];
    let packages = members(root, &package);
    let is_workspace = package.get("workspaces").is_some() || root.has("pnpm-workspace.yaml");
    let test = test_script(&package);
    let only_fans_out = |body: &str| {
        !body.contains(['&', ';'])
            && body.ends_with(" test")
            && body.split(' ').any(|word| FANNING_OUT.contains(&word))
    };
    let fans_out = packages.iter().any(|package| package.1)
        && test.is_none_or(only_fans_out)
        && scripts.get("pretest").is_none();
    let bin = if manager == "yarn" {
        "yarn "
    } else {
        "node_modules/.bin/"
    };

    let mut wanted = Vec::from_iter(
        ci.commands()
            .filter_map(|words| script_called(&words).filter(|name| is_check(name))),
    );
    if wanted.is_empty() || !ci.unread.is_empty() {
        let is_usual = |name: &str, body: &Value| {
            ["lint", "typecheck", "type-check", "check-types"].contains(&name)
                || body.as_str().is_some_and(only_checks_types)
        };
        wanted.extend(
            entries(scripts)
                .filter(|(name, body)| is_usual(name, body))
                .map(|(name, _)| name.as_str()),
        );
    }
    wanted.retain(|name| {
        let body = bodies(scripts, name);
        scripts[*name].is_string() && !ci::is_unfit(&Vec::from_iter(body.split_whitespace()))
    });
    // Tests in a browser need more than the others, and must not take those down with them.
    let drives_browser = |name| {
        let body = bodies(scripts, name);
        ["playwright", "cypress", "e2e"]
            .iter()
            .any(|word| body.contains(word))
    };
    let has_own =
        scripts["test:unit"].is_string() && drives_browser("test") && !drives_browser("test:unit");
    let test_name = if has_own || test.is_none() {
        "test:unit"
    } else {
        "test"
    };
    let test = test.or(scripts["test:unit"].as_str());
    wanted.extend(test.filter(|_| !fans_out).map(|_| test_name));
    // What is built comes from the code, so it is a gate and no part of set-up. Turborepo builds what it needs.
    let builds = ci
        .before_tests()
        .iter()
        .any(|words| script_called(words) == Some("build"))
        && scripts["build"].is_string();
    let build =
        (builds && !root.has("turbo.json") && !reached(scripts, test_name).contains("build"))
            .then(|| "build".to_owned());
    if build.is_some() {
        proposal.gate("build", &format!("{manager} run build"));
    }
    let covered = Vec::from_iter(wanted.iter().map(|name| bodies(scripts, name))).join(" ");
    for words in ci.commands() {
        if let Some(words) = direct_check(&words, &package)
            && !covered.split_whitespace().any(|word| word == words[0])
        {
            proposal.gate(words[0], &format!("{bin}{}", command(&words)));
        }
    }
    for name in wanted.iter().filter(|name| **name != test_name) {
        let is_covered = wanted.iter().any(|other| {
            reached(scripts, other).contains(*name) && !reached(scripts, name).contains(*other)
        });
        if !is_covered && let Some(gate) = proposal.gate(name, &command(&[manager, "run", name])) {
            gate.needs.extend(build.clone());
        }
    }
    let has_dependencies = ["dependencies", "devDependencies"]
        .iter()
        .any(|key| package.get(key).is_some());
    let facts = json!({
        "manager": manager, "bin": bin, "has_test": test.is_some(), "test": test_name, "fans_out": fans_out,
        "has_browser_tests": root.list(".").iter().any(|name| name.starts_with("playwright.config."))
            && !bodies(scripts, test_name).contains("playwright"),
        // With a lock file, the first dependency is one task away.
        "installs": is_workspace || has_dependencies || root.has("package-lock.json"),
        "is_locked": LOCKFILES.iter().any(|(file, name)| *name == manager && root.has(file)),
        "is_modern_yarn": manager == "yarn" && is_modern_yarn(root, &package),
    });
    Findings {
        facts,
        packages,
        build,
    }
}

/// The bodies of all scripts that `command` runs.
pub fn script_of(root: &Root, command: &str) -> String {
    let name = script_called(&Vec::from_iter(command.split(' '))).unwrap_or_default();
    bodies(&root.json("package.json")["scripts"], name)
}

/// The script `test`, unless it is the placeholder of `npm init`.
fn test_script(package: &Value) -> Option<&str> {
    let body = package["scripts"]["test"].as_str();
    body.filter(|body| !body.contains("no test specified"))
}

fn only_checks_types(body: &str) -> bool {
    let words = Vec::from_iter(body.split_whitespace());
    matches!(words[..], ["tsc" | "vue-tsc" | "tsgo", ..])
        && words.contains(&"--noEmit")
        && !words.contains(&"-w")
}

fn manager(root: &Root, package: &Value) -> &'static str {
    let declared = package["packageManager"]
        .as_str()
        .and_then(|text| text.split('@').next());
    if let Some(name) = MANAGERS.into_iter().find(|name| Some(*name) == declared) {
        return name;
    }
    match LOCKFILES.iter().find(|(file, _)| root.has(file)) {
        Some((_, name)) => name,
        None if root.has("pnpm-workspace.yaml") => "pnpm",
        None => "npm",
    }
}

fn is_modern_yarn(root: &Root, package: &Value) -> bool {
    match package["packageManager"].as_str() {
        Some(declared) => !declared.starts_with("yarn@1."),
        None => root.has(".yarnrc.yml"),
    }
}

/// The packages of the workspace, each with whether it has a script `test`.
fn members(root: &Root, package: &Value) -> Vec<(Package, bool)> {
    let pnpm = root.yaml("pnpm-workspace.yaml");
    let lists = [
        &package["workspaces"],
        &package["workspaces"]["packages"],
        &pnpm["packages"],
    ];
    let member = |folder: &String| {
        let path = format!("{folder}/package.json");
        let manifest = root.json(&path);
        let name = manifest["name"].as_str().unwrap_or(folder);
        let has_tests = test_script(&manifest).is_some();
        (root.package(name, folder, &path), has_tests)
    };
    let folders = root.matching(&lists.map(texts).concat(), "package.json");
    folders
        .iter()
        .filter(|folder| !folder.is_empty())
        .map(member)
        .collect()
}

fn script_called<'a>(words: &[&'a str]) -> Option<&'a str> {
    match *words {
        [manager, "run" | "run-script", name] | [manager, name] if MANAGERS.contains(&manager) => {
            Some(name)
        }
        _ => None,
    }
}

fn is_check(script: &str) -> bool {
    let names = ["lint", "eslint", "typecheck", "types", "tsc", "check"];
    script
        .split([':', '-', '_'])
        .any(|part| names.contains(&part))
        && !script.contains("fix")
}

/// A checker that CI calls without a script, if the project depends on it.
fn direct_check<'a>(words: &[&'a str], package: &Value) -> Option<Vec<&'a str>> {
    let (["pnpm", "exec", rest @ ..] | ["npx" | "pnpm" | "yarn", rest @ ..]) = words else {
        return None;
    };
    let dependency = match rest {
        ["tsc", ..] if rest.contains(&"--noEmit") => "typescript",
        ["eslint", ..] => "eslint",
        ["prettier", ..] if rest.contains(&"--check") => "prettier",
        _ => return None,
    };
    let is_installed = package["devDependencies"].get(dependency).is_some();
    (is_installed && !ci::is_unfit(rest)).then(|| rest.to_vec())
}

/// A script, and every script that running it runs.
fn reached(scripts: &Value, name: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut waiting = vec![name.to_owned()];
    while let Some(name) = waiting.pop() {
        let Some(body) = scripts[&name].as_str() else {
            continue;
        };
        if !found.insert(name.clone()) {
            continue;
        }
        waiting.extend([format!("pre{name}"), format!("post{name}")]);
        for part in body.split(['&', ';', '|']) {
            let words: Vec<&str> = part
                .split_whitespace()
                .filter(|word| !word.starts_with('-'))
                .collect();
            if let ["run-s" | "run-p" | "npm-run-all", names @ ..] = &words[..] {
                waiting.extend(names.iter().map(|name| name.to_string()));
            }
            waiting.extend(script_called(&words).map(str::to_owned));
        }
    }
    found
}

/// The text of all those scripts.
fn bodies(scripts: &Value, name: &str) -> String {
    let names = reached(scripts, name);
    Vec::from_iter(names.iter().filter_map(|name| scripts[name].as_str())).join(" ")
}
