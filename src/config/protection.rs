//! The files that are protected in every project, as `manifests/protected.yaml` and the ecosystems list them.

use std::sync::LazyLock;

use indexmap::IndexMap;

use super::ecosystem::{Ecosystem, Lists, ProtectedParts};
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
    pub snapshots: Patterns,
    pub unmutated: Patterns,
    pub recipes: Patterns,
    pub runners: Patterns,
    pub linters: Patterns,
    pub workflows: Patterns,
    pub parts: IndexMap<String, ProtectedParts>,
}

impl Defaults {
    pub fn get() -> Result<&'static Self> {
        static DEFAULTS: LazyLock<Result<Defaults>> = LazyLock::new(|| {
            let shared: Lists = yaml::parse("protected.yaml", manifests::text("protected.yaml")?)?;
            let all = Vec::from_iter(
                Ecosystem::all()?
                    .iter()
                    .map(|it| &it.protected)
                    .chain([&shared]),
            );
            let joined = |list: fn(&Lists) -> &Vec<Text>| {
                Patterns::new(&Vec::from_iter(all.iter().flat_map(|it| list(it)).cloned()))
            };
            Ok(Defaults {
                tests: joined(|it| &it.tests)?,
                tests_outside_source: joined(|it| &it.tests_outside_source)?,
                source_folders: joined(|it| &it.source_folders)?,
                suites: joined(|it| &it.suites)?,
                snapshots: joined(|it| &it.snapshots)?,
                unmutated: joined(|it| &it.unmutated)?,
                recipes: joined(|it| &it.recipes)?,
                runners: joined(|it| &it.runners)?,
                linters: joined(|it| &it.linters)?,
                workflows: joined(|it| &it.workflows)?,
                parts: all.iter().flat_map(|it| it.parts.clone()).collect(),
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
