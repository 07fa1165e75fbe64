//! What is built in about each ecosystem, as `manifests/ecosystems/` has it, and the files that those and
//! `manifests/protected.yaml` protect in every project.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex_lite::Regex;
use serde::Deserialize;

use super::gates::Patterns;
use super::yaml::{self, Text};
use crate::error::Result;
use crate::manifests;

/// All that is built in about one language and its tools.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ecosystem {
    #[serde(skip)]
    pub name: String,
    pub signs: Vec<String>,
    pub setup: Vec<Step>,
    pub gates: Vec<Step>,
    pub manifests: Vec<String>,
    pub dependencies: Vec<String>,
    pub rebuilt: Vec<String>,
    pub tools: Vec<Tool>,
    pub results: Option<Reports>,
    pub reruns: Reruns,
    /// The variables that have its tools make do with their caches, in a run that is sealed in.
    pub offline: BTreeMap<String, String>,
    pub(super) protected: Lists<Vec<Text>>,
}

/// A command that `init` may propose.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub name: String,
    pub when: Option<String>,
    pub ci: Option<Pattern>,
    pub run: String,
    pub each_package: Option<String>,
    pub env: BTreeMap<String, String>,
}

/// Where a tool keeps what it downloads and builds.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub signs: Vec<String>,
    #[serde(default)]
    pub caches: Vec<Cache>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// More variables, for a sealed job that can only read the caches.
    #[serde(default)]
    pub without_caches: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cache {
    pub variable: String,
    pub home: String,
    pub mac: Option<String>,
    pub path: String,
    pub is_file: bool,
    /// The project's own code is compiled into it.
    pub is_of_builds: bool,
}

/// What keeps a tool from answering with the results that it has stored, in place of running the tests.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reruns {
    /// Variables for every gate. `$0` is the value that it would have had, and `$RANDOM` is new for each run.
    pub env: BTreeMap<String, String>,
    /// Globs of the untracked files that are removed before each run, in a project with the ecosystem's `signs`.
    pub remove: Vec<String>,
}

/// How to get the single tests of a runner that leaves JUnit XML.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reports {
    /// A command with one of these words runs it.
    pub programs: Vec<String>,
    /// The end of a line that it prints, for a command that does not name it.
    pub banner: Option<String>,
    reports: Vec<Text>,
    /// A line of a compiler's error, with the text as its group.
    pub error: Pattern,
    /// The line that says that a module does not compile, with the module as its group.
    pub not_loaded: Pattern,
    /// Templates that are added to variables, so that only the tests of some `classes` run.
    #[serde(default)]
    pub select: BTreeMap<String, String>,
}

impl Reports {
    pub fn files(&self) -> Result<Patterns> {
        Patterns::new(&self.reports)
    }
}

/// The protected parts of a file that holds much else.
#[derive(Clone, Deserialize)]
pub struct ProtectedParts {
    pub tests: Pattern,
    pub lints: Pattern,
}

/// A regular expression in a manifest.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

/// The lists of `protected.yaml`, or an ecosystem's additions to them. A `List` holds globs, as written or compiled.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lists<List: Default> {
    tests: List,
    tests_outside_source: List,
    source_folders: List,
    pub suites: List,
    pub snapshots: List,
    pub unmutated: List,
    pub recipes: List,
    pub runners: List,
    pub linters: List,
    pub workflows: List,
    pub parts: IndexMap<String, ProtectedParts>,
}

impl Ecosystem {
    pub fn all() -> Result<&'static [Self]> {
        static ALL: LazyLock<Result<Vec<Ecosystem>>> = LazyLock::new(|| {
            let mut all = Vec::new();
            for (file, text) in manifests::folder("ecosystems") {
                if let Some(name) = file.strip_suffix(".yaml") {
                    all.push(Ecosystem {
                        name: name.to_owned(),
                        ..yaml::parse(&file, text)?
                    });
                }
            }
            all.sort_by_key(|ecosystem| (ecosystem.name == "others", ecosystem.name.clone()));
            Ok(all)
        });
        ALL.as_deref().map_err(Clone::clone)
    }

    /// The same as `all`, for callers that cannot fail. The files are built in, and a test reads them.
    pub fn each() -> impl Iterator<Item = &'static Self> {
        Self::all().into_iter().flatten()
    }
}

/// `manifests/protected.yaml`, which says what each list means.
pub type Defaults = Lists<Patterns>;

impl Defaults {
    pub fn get() -> Result<&'static Self> {
        static DEFAULTS: LazyLock<Result<Defaults>> = LazyLock::new(|| {
            let shared = yaml::parse("protected.yaml", manifests::text("protected.yaml")?)?;
            let own = Ecosystem::all()?
                .iter()
                .map(|ecosystem| &ecosystem.protected);
            let all = Vec::from_iter(own.chain([&shared]));
            let joined = |list: fn(&Lists<Vec<Text>>) -> &Vec<Text>| {
                let globs = all.iter().flat_map(|lists| list(lists)).cloned();
                Patterns::new(&Vec::from_iter(globs))
            };
            Ok(Defaults {
                tests: joined(|lists| &lists.tests)?,
                tests_outside_source: joined(|lists| &lists.tests_outside_source)?,
                source_folders: joined(|lists| &lists.source_folders)?,
                suites: joined(|lists| &lists.suites)?,
                snapshots: joined(|lists| &lists.snapshots)?,
                unmutated: joined(|lists| &lists.unmutated)?,
                recipes: joined(|lists| &lists.recipes)?,
                runners: joined(|lists| &lists.runners)?,
                linters: joined(|lists| &lists.linters)?,
                workflows: joined(|lists| &lists.workflows)?,
                parts: all.iter().flat_map(|lists| lists.parts.clone()).collect(),
            })
        });
        DEFAULTS.as_ref().map_err(Clone::clone)
    }

    /// Whether `path` is that of a test, a fixture or a helper.
    pub fn is_test(&self, path: &str) -> bool {
        self.tests.matches(path)
            || self.snapshots.matches(path)
            || (self.tests_outside_source.matches(path) && !self.source_folders.matches(path))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_manifest_can_be_read() {
        let all = super::Ecosystem::all().unwrap();
        assert_eq!(all.last().unwrap().name, "others");
        let reports = all
            .iter()
            .filter_map(|ecosystem| ecosystem.results.as_ref());
        assert_eq!(reports.filter(|report| report.files().is_ok()).count(), 2);
    }
}
