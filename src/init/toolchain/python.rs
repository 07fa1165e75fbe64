//! Reads a Python project: its installer, its test runner, and the checks that its CI runs.

use serde_json::json;

use super::ci::{self, Ci};
use super::proposal::{Proposal, command, flags};
use super::python_needs::Needs;
use super::root::Root;
use super::steps::Findings;
use crate::text::quoted;

const PYTHON: &str = ".venv/bin/python";
/// The flags of pytest that a plugin brings.
const PLUGINS: [(&str, &str); 4] = [
    ("-n", "pytest-xdist"),
    ("--numprocesses", "pytest-xdist"),
    ("--cov", "pytest-cov"),
    ("--timeout", "pytest-timeout"),
];

/// Proposes the checks that CI runs. `None` if the project has no Python.
pub fn read(root: &Root, ci: &Ci, is_there: bool, proposal: &mut Proposal) -> Option<Findings> {
    let project = root.toml("pyproject.toml");
    let needs = Needs::read(root, &project, ci);
    let tests = test_sources(root);
    if !is_there && needs.files.is_empty() && tests.is_empty() {
        return None;
    }
    for words in ci.commands() {
        check(root, unwrapped(&words), &needs, proposal);
    }
    let mut wanted = Vec::new();
    let mut uses_ruff = project["tool"].get("ruff").is_some()
        || root.has("ruff.toml")
        || root.has(".ruff.toml")
        || ci.commands().any(|words| {
            matches!(
                unwrapped(&words),
                ["ruff", "check"] | ["ruff", "check", "."]
            )
        });
    // The newest ruff would find what the pinned one does not.
    if uses_ruff && !needs.has("ruff") && root.read(".pre-commit-config.yaml").contains("ruff") {
        proposal.notes.push(
            "Only pre-commit installs ruff, so it is no gate. Its hook runs when a task commits."
                .to_owned(),
        );
        uses_ruff = false;
    }
    wanted.extend(uses_ruff.then_some("ruff"));
    let pytest_flags = ci.commands().find_map(|words| match unwrapped(&words) {
        ["pytest", rest @ ..] => Some(rest.to_vec()),
        _ => None,
    });
    let configuration =
        ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini"].map(|name| root.read(name));
    let uses_pytest = needs.has("pytest")
        || pytest_flags.is_some()
        || configuration.concat().contains("pytest")
        || root.has("pytest.ini")
        || root.has("conftest.py")
        || tests
            .iter()
            .any(|(_, source)| source.contains("import pytest") || source.contains("\ndef test_"));
    wanted.extend(uses_pytest.then_some("pytest"));
    let pytest_flags = pytest_flags.unwrap_or_default();
    let is_given = |flag: &str| pytest_flags.iter().any(|word| word.starts_with(flag));
    wanted.extend(
        PLUGINS
            .iter()
            .filter(|plugin| is_given(plugin.0))
            .map(|plugin| plugin.1),
    );
    wanted.retain(|package| !needs.has(package));
    let words = |words: &mut dyn Iterator<Item = &str>| {
        String::from_iter(words.map(|word| format!(" {}", quoted(word))))
    };
    let is_poetry = root.has("poetry.lock") || project["tool"]["poetry"].is_object();
    let facts = json!({
        "manager": if root.has("uv.lock") { "uv" } else if is_poetry { "poetry" } else { "pip" },
        "is_package": root.has("setup.py") || project.get("project").is_some() || project.get("build-system").is_some(),
        "is_workspace": project["tool"]["uv"].get("workspace").is_some(),
        "extras": needs.extras, "groups": needs.groups, "poetry_groups": needs.poetry_groups,
        "others": flags("-r", &needs.files) + &words(&mut needs.loose.iter().map(String::as_str).chain(wanted)),
        "uses_ruff": uses_ruff, "uses_pytest": uses_pytest, "pytest_flags": words(&mut pytest_flags.into_iter()),
        "test_folder": tests.first().map(|test| test.0),
    });
    Some(Findings {
        facts,
        ..Findings::default()
    })
}

/// A command without what only finds its program.
fn unwrapped<'a, 'b>(mut words: &'a [&'b str]) -> &'a [&'b str] {
    loop {
        words = match words {
            [
                "uv" | "poetry" | "pdm" | "pipenv" | "coverage",
                "run",
                rest @ ..,
            ]
            | ["python" | "python3", rest @ ..] => rest,
            [
                "--group" | "--only-group" | "--extra" | "--python" | "--with" | "--source" | "-W"
                | "-X",
                _,
                rest @ ..,
            ] => rest,
            [flag, rest @ ..] if flag.starts_with('-') => rest,
            _ => return words,
        };
    }
}

/// The folder and text of each test module in the usual places.
fn test_sources(root: &Root) -> Vec<(&'static str, String)> {
    let mut sources = Vec::new();
    for folder in ["tests", "test", "."] {
        for name in root.list(folder) {
            if name.starts_with("test") && name.ends_with(".py") {
                sources.push((folder, root.read(&format!("{folder}/{name}"))));
            }
        }
    }
    sources
}

/// Makes a gate of a command from CI, if it only checks and set-up installs its tool.
fn check(root: &Root, words: &[&str], needs: &Needs, proposal: &mut Proposal) {
    let only_checks = words.contains(&"--check") || words.contains(&"--check-only");
    let name = match *words {
        ["ruff", "check", ..] => "ruff",
        ["ruff", "format", ..] if only_checks => "ruff-format",
        [tool @ ("black" | "isort"), ..] if only_checks => tool,
        [tool @ ("mypy" | "flake8" | "pylint"), ..] => tool,
        _ => return,
    };
    if !needs.has(words[0]) || ci::is_unfit(words) || words.contains(&"--exit-zero") {
        return;
    }
    let mut run = format!("{PYTHON} -m {}", command(words));
    if name == "ruff" {
        // Its configuration may turn fixing on.
        run.push_str(" --no-fix");
    } else if name == "flake8" {
        // It reads no ignore files. Of its two lists, take one that the project leaves alone.
        let settings = [".flake8", "setup.cfg", "tox.ini"]
            .map(|name| root.read(name))
            .concat()
            + &run;
        if !settings.replace('_', "-").contains("extend-exclude") {
            run.push_str(" --extend-exclude .venv");
        } else if !settings.contains(".venv") {
            return;
        }
    }
    proposal.gate(name, &run);
}
