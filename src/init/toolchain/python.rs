//! Reads a Python project: its installer, its test runner, the checks that its CI runs, and the packages that those need.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::ci::{self, Ci};
use super::proposal::{Proposal, command, flags};
use super::recipes::is_plain_to_tox;
use super::root::{Root, entries, ini_list, items, texts};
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

const PURPOSES: [&str; 10] = [
    "test",
    "tests",
    "testing",
    "dev",
    "develop",
    "development",
    "lint",
    "typing",
    "types",
    "mypy",
];

/// What a Python project says that its tests and checks need, wherever it says so.
#[derive(Default)]
struct Needs {
    extras: BTreeSet<String>,
    groups: BTreeSet<String>,
    poetry_groups: BTreeSet<String>,
    /// Requirements files.
    files: BTreeSet<String>,
    /// Requirements that only tox or nox names.
    loose: Vec<String>,
    /// The names of the packages in all of these.
    packages: BTreeSet<String>,
}

impl Needs {
    fn read(root: &Root, project: &Value, ci: &Ci) -> Self {
        let mut needs = Self::default();
        ci.installs().for_each(|line| needs.line(root, line));
        needs.tox(root, project);
        needs.pyproject(project);
        needs.setuptools(root);
        for folder in ["", "requirements/", "tests/"] {
            for name in root.list(folder) {
                let path = format!("{folder}{name}");
                let Some(stem) = name
                    .strip_suffix(".txt")
                    .filter(|_| path.contains("requirements"))
                else {
                    continue;
                };
                let purpose = stem.replace("requirements", "");
                let purpose = purpose.trim_matches(['-', '_', '.']);
                if ["", "base"].contains(&purpose) || PURPOSES.contains(&purpose) {
                    needs.file(root, &path);
                }
            }
        }
        needs
    }

    fn has(&self, package: &str) -> bool {
        self.packages.contains(package)
    }

    fn note<'a>(&mut self, requirements: impl IntoIterator<Item = &'a str>) {
        for requirement in requirements {
            let mut parts = requirement
                .trim()
                .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
            self.packages.extend(parts.next().map(str::to_lowercase));
        }
    }

    fn file(&mut self, root: &Root, path: &str) {
        if root.has(path) {
            self.note(root.read(path).lines());
            self.files.insert(path.to_owned());
        }
    }

    fn pyproject(&mut self, project: &Value) {
        self.note(texts(&project["project"]["dependencies"]));
        self.note(texts(&project["tool"]["uv"]["dev-dependencies"]));
        for (name, list) in entries(&project["project"]["optional-dependencies"]) {
            if PURPOSES.contains(&name.as_str()) || self.extras.contains(name) {
                self.extras.insert(name.clone());
                self.note(texts(list));
            }
        }
        for (name, list) in entries(&project["dependency-groups"]) {
            if PURPOSES.contains(&name.as_str()) || self.groups.contains(name) {
                self.groups.insert(name.clone());
                self.note(texts(list));
                for item in items(list) {
                    if let Some(included) = item["include-group"].as_str() {
                        self.note(texts(&project["dependency-groups"][included]));
                    }
                }
            }
        }
        let poetry = &project["tool"]["poetry"];
        let mut tables = vec![&poetry["dependencies"], &poetry["dev-dependencies"]];
        for (name, group) in entries(&poetry["group"]) {
            if group["optional"] != true {
                tables.push(&group["dependencies"]);
            } else if PURPOSES.contains(&name.as_str()) {
                self.poetry_groups.insert(name.clone());
                tables.push(&group["dependencies"]);
            }
        }
        self.note(
            tables
                .into_iter()
                .flat_map(entries)
                .map(|(name, _)| name.as_str()),
        );
    }

    fn setuptools(&mut self, root: &Root) {
        let config = root.read("setup.cfg");
        let script = root.read("setup.py").replace('\'', "\"");
        for name in PURPOSES {
            let list = ini_list(&config, "[options.extras_require]", name);
            let in_script =
                script.contains("extras_require") && script.contains(&format!("\"{name}\":"));
            if in_script || !list.is_empty() {
                self.extras.insert(name.to_owned());
                self.note(list);
            }
        }
    }

    fn tox(&mut self, root: &Root, project: &Value) {
        let ini = root.read("tox.ini");
        let table = &project["tool"]["tox"]["env_run_base"];
        let list = |key: &str| {
            let mut lines = [ini_list(&ini, "[testenv]", key), texts(&table[key])].concat();
            lines.retain(|line| is_plain_to_tox(line));
            lines
        };
        for (key, names) in [
            ("extras", &mut self.extras),
            ("dependency_groups", &mut self.groups),
        ] {
            for line in list(key) {
                names.extend(
                    line.split([',', ' '])
                        .filter(|name| !name.is_empty())
                        .map(str::to_owned),
                );
            }
        }
        list("deps")
            .into_iter()
            .for_each(|line| self.line(root, line));
    }

    /// Takes in one thing that tox or nox would install.
    fn line(&mut self, root: &Root, line: &str) {
        if let Some(path) = line.strip_prefix("-r") {
            self.file(root, path.trim());
        } else if let Some(group) = line.strip_prefix("--group ") {
            self.groups.insert(group.to_owned());
        } else if line.starts_with(char::is_alphanumeric)
            && !self.loose.iter().any(|known| known == line)
        {
            self.note([line]);
            self.loose.push(line.to_owned());
        }
    }
}
