//! Node, with npm, pnpm, Yarn or Bun.

use std::collections::BTreeSet;

use serde_json::Value;

use super::ci;
use super::proposal::{Proposal, command};
use super::root::{Root, texts};

const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const LOCKFILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];
const WATCHERS: [&str; 5] = [
    "vitest",
    "react-scripts",
    "craco",
    "react-app-rewired",
    "--watch",
];

pub fn propose(root: &Root, ci: &[Vec<String>], proposal: &mut Proposal) {
    let package = root.json("package.json");
    let manager = manager(root, &package);
    let is_workspace = package.get("workspaces").is_some() || root.has("pnpm-workspace.yaml");
    // With a lockfile, the first dependency is one task away.
    if is_workspace
        || root.has("package-lock.json")
        || package.get("dependencies").is_some()
        || package.get("devDependencies").is_some()
    {
        proposal
            .post_create
            .push(install(root, &package, manager).to_owned());
    }
    let scripts = &package["scripts"];
    let mut wanted = Vec::new();
    for line in ci {
        if let Some(name) = script_called(&ci::words(line)).filter(|name| is_check(name)) {
            wanted.push(name);
        }
    }
    if wanted.is_empty() {
        wanted = vec!["lint", "typecheck", "type-check"];
    }
    wanted.retain(|name| {
        let body = bodies(scripts, name).join(" ");
        scripts[*name].is_string() && !ci::is_unfit(&Vec::from_iter(body.split_whitespace()))
    });
    let has_test = scripts["test"]
        .as_str()
        .is_some_and(|body| !body.contains("no test specified"));
    if has_test {
        wanted.push("test");
    }
    let covered: Vec<String> = wanted
        .iter()
        .flat_map(|name| bodies(scripts, name))
        .collect();
    for line in ci {
        if let Some(words) = direct_check(&ci::words(line), &package)
            && !covered
                .iter()
                .any(|body| body.split_whitespace().any(|word| word == words[0]))
        {
            let runner = if manager == "yarn" {
                "yarn "
            } else {
                "node_modules/.bin/"
            };
            proposal.gate(words[0], &format!("{runner}{}", command(&words)));
        }
    }
    for name in &wanted {
        let is_covered = wanted.iter().any(|other| {
            reached(scripts, other).contains(*name) && !reached(scripts, name).contains(*other)
        });
        if !is_covered {
            let body = bodies(scripts, name).join(" ");
            // In a workspace the runner is named in the members' scripts.
            let watches = *name == "test"
                && (is_workspace || WATCHERS.iter().any(|word| body.contains(word)));
            proposal.watching_gate(name, &command(&[manager, "run", name]), watches);
        }
    }
    if !has_test && is_workspace && members_have_tests(root, &package) {
        let run = match manager {
            "pnpm" => "pnpm --recursive run test",
            "bun" => "bun run --filter '*' test",
            "yarn" if is_modern_yarn(root, &package) => "yarn workspaces foreach --all run test",
            // The first Yarn fails on a member that has no such script.
            _ => "npm run test --workspaces --if-present",
        };
        proposal.watching_gate("test", run, true);
    }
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

/// Installs what the lockfile says and, if that no longer fits, what `package.json` says.
fn install(root: &Root, package: &Value, manager: &str) -> &'static str {
    let is_locked = LOCKFILES
        .iter()
        .any(|(file, name)| *name == manager && root.has(file));
    match manager {
        "pnpm" if is_locked => {
            "pnpm install --frozen-lockfile || CI=true pnpm install --no-frozen-lockfile --no-lockfile"
        }
        "pnpm" => "CI=true pnpm install --no-frozen-lockfile --no-lockfile",
        "yarn" if is_modern_yarn(root, package) => "yarn install --no-immutable",
        "yarn" => "yarn install --pure-lockfile",
        "bun" => "bun install --no-save",
        _ if is_locked => "npm ci || npm install --no-save",
        _ => "npm install --no-package-lock",
    }
}

fn members_have_tests(root: &Root, package: &Value) -> bool {
    let pnpm = root.yaml("pnpm-workspace.yaml");
    let lists = [
        &package["workspaces"],
        &package["workspaces"]["packages"],
        &pnpm["packages"],
    ];
    let mut members = Vec::new();
    for pattern in lists.into_iter().flat_map(texts) {
        match pattern.split_once('*') {
            Some((folder, _)) => members.extend(
                root.list(folder)
                    .iter()
                    .map(|name| format!("{folder}{name}")),
            ),
            None => members.push(pattern.to_owned()),
        }
    }
    members
        .iter()
        .any(|member| root.json(&format!("{member}/package.json"))["scripts"]["test"].is_string())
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

fn bodies(scripts: &Value, name: &str) -> Vec<String> {
    let names = reached(scripts, name);
    names
        .iter()
        .filter_map(|name| scripts[name].as_str())
        .map(str::to_owned)
        .collect()
}
