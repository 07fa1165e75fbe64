//! The files that are protected in every project, as `manifests/protected.yaml` lists them.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex_lite::Regex;
use serde::Deserialize;

use super::gates::Patterns;
use super::yaml::{self, Text};
use crate::error::Result;
use crate::manifests;

/// `manifests/protected.yaml`, which says what each list means.
pub struct Defaults {
    tests: Patterns,
    tests_outside_source: Patterns,
    source_folders: Patterns,
    pub suites: Patterns,
    pub unmutated: Patterns,
    pub recipes: Patterns,
    pub runners: Patterns,
    pub linters: Patterns,
    pub workflows: Patterns,
    pub parts: IndexMap<String, Parts>,
}

/// The protected parts of a file that holds much else.
#[derive(Deserialize)]
pub struct Parts {
    pub tests: Pattern,
    pub lints: Pattern,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

#[derive(Default, Deserialize)]
struct Written {
    tests: Vec<Text>,
    tests_outside_source: Vec<Text>,
    source_folders: Vec<Text>,
    suites: Vec<Text>,
    unmutated: Vec<Text>,
    recipes: Vec<Text>,
    runners: Vec<Text>,
    linters: Vec<Text>,
    workflows: Vec<Text>,
    parts: IndexMap<String, Parts>,
}

impl Defaults {
    pub fn get() -> Result<&'static Self> {
        static DEFAULTS: LazyLock<Result<Defaults>> = LazyLock::new(|| {
            let written: Written =
                yaml::parse("protected.yaml", manifests::text("protected.yaml")?)?;
            Ok(Defaults {
                tests: Patterns::new(&written.tests)?,
                tests_outside_source: Patterns::new(&written.tests_outside_source)?,
                source_folders: Patterns::new(&written.source_folders)?,
                suites: Patterns::new(&written.suites)?,
                unmutated: Patterns::new(&written.unmutated)?,
                recipes: Patterns::new(&written.recipes)?,
                runners: Patterns::new(&written.runners)?,
                linters: Patterns::new(&written.linters)?,
                workflows: Patterns::new(&written.workflows)?,
                parts: written.parts,
            })
        });
        DEFAULTS.as_ref().map_err(Clone::clone)
    }

    /// Whether `path` is that of a test, a fixture or a helper.
    pub fn is_test(&self, path: &str) -> bool {
        self.tests.matches(path)
            || (self.tests_outside_source.matches(path) && !self.source_folders.matches(path))
    }
}
