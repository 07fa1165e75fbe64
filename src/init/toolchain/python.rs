//! Python, with pip, uv or Poetry.
//!
//! Each worktree gets a `.venv` of its own, since any other environment would import the code of the user's checkout.

use std::collections::BTreeSet;

use serde_json::Value;

use super::ci;
use super::proposal::{Proposal, command};
use super::python_needs::Needs;
use super::root::Root;
use crate::text::quoted;

const PYTHON: &str = ".venv/bin/python";
/// The environment ignores itself, as those of uv and Poetry do.
const CREATE: &str = "python3 -m venv .venv && echo '*' >.venv/.gitignore";
const UV_SYNC: &str = "UV_PROJECT_ENVIRONMENT=.venv uv sync";
/// Poetry would install into an active environment.
const POETRY: &str = "unset VIRTUAL_ENV CONDA_PREFIX; export POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true";

pub fn propose(root: &Root, ci: &[Vec<String>], proposal: &mut Proposal) {
    let project = root.toml("pyproject.toml");
    let needs = Needs::read(root, &project);
    let is_package = root.has("setup.py")
        || project.get("project").is_some()
        || project.get("build-system").is_some();
    let tests = test_sources(root);
    if !is_package && !root.has("pyproject.toml") && needs.files.is_empty() && tests.is_empty() {
        return;
    }
    let before = proposal.gates.len();
    for line in ci {
        check(root, &ci::words(line), &needs, proposal);
    }
    if proposal.gates.len() == before
        && needs.has("ruff")
        && project["tool"].get("ruff").is_some()
        && ci.is_empty()
    {
        proposal.gate("ruff", &format!("{PYTHON} -m ruff check --no-fix"));
    }
    let mut loose = needs.loose.clone();
    let configuration =
        ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini"].map(|name| root.read(name));
    let uses_pytest = needs.has("pytest")
        || configuration.concat().contains("pytest")
        || root.has("pytest.ini")
        || root.has("conftest.py")
        || tests
            .iter()
            .any(|(_, source)| source.contains("import pytest") || source.contains("\ndef test_"));
    if uses_pytest {
        proposal.gate("pytest", &format!("{PYTHON} -m pytest"));
        if !needs.has("pytest") {
            loose.push("pytest".to_owned());
        }
    } else if let Some((folder, _)) = tests.first() {
        // Tests in a package may import each other by its name.
        let top = if root.has(&format!("{folder}/__init__.py")) {
            " -t ."
        } else {
            ""
        };
        proposal.gate(
            "unittest",
            &format!("{PYTHON} -m unittest discover -s {folder}{top}"),
        );
    }
    let mut others = flags("-r", &needs.files);
    for requirement in &loose {
        others.push_str(&format!(" {}", quoted(requirement)));
    }
    let poetry = &project["tool"]["poetry"];
    proposal.post_create.extend(if root.has("uv.lock") {
        with_uv(&project, &needs, &others)
    } else if root.has("poetry.lock") || poetry.is_object() {
        with_poetry(&needs, &others)
    } else {
        with_pip(is_package, &needs, &others)
    });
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
    let mut words = words;
    while let ["uv" | "poetry", "run", rest @ ..]
    | ["python" | "python3", "-m", rest @ ..]
    | ["--frozen" | "--locked" | "--no-sync", rest @ ..] = words
    {
        words = rest;
    }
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

fn flags(flag: &str, values: &BTreeSet<String>) -> String {
    values
        .iter()
        .map(|value| format!(" {flag} {}", quoted(value)))
        .collect()
}

fn with_pip(is_package: bool, needs: &Needs, others: &str) -> Vec<String> {
    let mut commands = vec![CREATE.to_owned()];
    if !needs.groups.is_empty() {
        // The first to know `--group`.
        commands.push(format!("{PYTHON} -m pip install 'pip>=25.1'"));
    }
    let wanted = flags("--group", &needs.groups) + others;
    if !wanted.is_empty() {
        commands.push(format!("{PYTHON} -m pip install{wanted}"));
    }
    // Last and alone: a test tool may bring in a release of this very project, and a file with hashes admits no folder.
    if is_package {
        let extras = Vec::from_iter(needs.extras.iter().cloned()).join(",");
        let target = if extras.is_empty() {
            ".".to_owned()
        } else {
            format!(".[{extras}]")
        };
        commands.push(format!("{PYTHON} -m pip install -e {}", quoted(&target)));
    }
    commands
}

fn with_uv(project: &Value, needs: &Needs, others: &str) -> Vec<String> {
    let chosen = flags("--extra", &needs.extras) + &flags("--group", &needs.groups);
    let members = if project["tool"]["uv"].get("workspace").is_some() {
        " --all-packages"
    } else {
        ""
    };
    // A plain sync would rewrite a stale lockfile. So that is installed as it is, and the manifest on top of it.
    let install = "uv pip install --python .venv";
    let mut commands = vec![format!(
        "{UV_SYNC} --locked{members}{chosen} || {{ {UV_SYNC} --frozen{members}{chosen} && {install} -r pyproject.toml{chosen}; }}"
    )];
    if !others.is_empty() {
        commands.push(format!("{install}{others}"));
    }
    commands
}

fn with_poetry(needs: &Needs, others: &str) -> Vec<String> {
    let install = format!(
        "poetry install --no-interaction{}{}",
        flags("--extras", &needs.extras),
        flags("--with", &needs.poetry_groups)
    );
    // Poetry installs from a current lockfile only.
    let mut commands = vec![format!(
        "{POETRY}; {install} || {{ poetry lock && {install}; }}"
    )];
    if !others.is_empty() {
        commands.push(format!("{PYTHON} -m pip install{others}"));
    }
    commands
}
