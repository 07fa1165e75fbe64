//! What a Python project says that its tests and checks need, wherever it says so.

use std::collections::BTreeSet;

use serde_json::Value;

use super::ci::Ci;
use super::root::{Root, entries, ini_list, texts};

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

#[derive(Default)]
pub struct Needs {
    pub extras: BTreeSet<String>,
    pub groups: BTreeSet<String>,
    pub poetry_groups: BTreeSet<String>,
    /// Requirements files.
    pub files: BTreeSet<String>,
    /// Requirements that only tox or nox names.
    pub loose: Vec<String>,
    /// The names of the packages in all of these.
    packages: BTreeSet<String>,
}

impl Needs {
    pub fn read(root: &Root, project: &Value, ci: &Ci) -> Self {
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

    pub fn has(&self, package: &str) -> bool {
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
                for item in list.as_array().into_iter().flatten() {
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
            // Only tox can resolve its conditions and substitutions.
            lines.retain(|line| !line.contains(": ") && !line.contains('{'));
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
