//! Which files are protected: the built-in patterns, and the project's and the task's own.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::gates::Patterns;
use super::layer::Layer;
use super::yaml::{self, Text};
use crate::error::Result;
use crate::manifests;

#[derive(Debug, Clone)]
pub struct Protection {
    pub use_defaults: bool,
    pub protect: Patterns,
    pub unprotect: Patterns,
}

/// `manifests/protected.yaml`, which says what each list means.
pub struct Defaults {
    pub tests: Patterns,
    pub runners: Patterns,
    pub workflows: Patterns,
    pub parts: IndexMap<String, String>,
}

#[derive(Default, Deserialize)]
struct Written {
    tests: Vec<Text>,
    runners: Vec<Text>,
    workflows: Vec<Text>,
    parts: IndexMap<String, String>,
}

impl Protection {
    pub(super) fn of(layer: &Layer) -> Result<Self> {
        let protect = Patterns::new(&layer.protect)?;
        let unprotect = Patterns::new(&layer.unprotect)?;
        Ok(Self {
            use_defaults: layer.protect_defaults.unwrap_or(true),
            protect,
            unprotect,
        })
    }
}

impl Defaults {
    pub fn get() -> Result<&'static Self> {
        static DEFAULTS: LazyLock<Result<Defaults>> = LazyLock::new(|| {
            let Written {
                tests,
                runners,
                workflows,
                parts,
            } = yaml::parse("protected.yaml", manifests::text("protected.yaml")?)?;
            Ok(Defaults {
                tests: Patterns::new(&tests)?,
                runners: Patterns::new(&runners)?,
                workflows: Patterns::new(&workflows)?,
                parts,
            })
        });
        DEFAULTS.as_ref().map_err(Clone::clone)
    }
}
