//! The single tests that a gate ran. They only add to its exit code, which stays its verdict.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    Passed,
    Failed,
    Skipped,
    /// A file or a package whose tests could not be compiled or loaded. The id names that, and no test.
    NotLoaded,
    /// A part of a test that is only reported when it fails, as a `subTest` is. The test itself has a case too.
    PartFailed,
}

/// One test. Its id is the same in every checkout, and may repeat within a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub id: String,
    pub status: CaseStatus,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaseCounts {
    pub passed: usize,
    /// What could not be loaded counts too.
    pub failed: usize,
    pub skipped: usize,
}

/// Lists of ids, from a run without the change to a run with it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// They failed, and pass.
    pub fixed: Vec<String>,
    /// They pass, and were not there before.
    pub added: Vec<String>,
    /// Something failed to load before, so the added tests may have been in it.
    pub had_trouble_loading: bool,
    /// They fail, and did not before.
    pub broken: Vec<String>,
    /// The broken tests that passed before, and no longer do.
    pub regressed: Vec<String>,
    pub still_failing: Vec<String>,
    /// They ran before, and are skipped or absent.
    pub missing: Vec<String>,
}

impl Comparison {
    /// What a run that passes has lost. A test may fail in it too, if something overrides the exit code.
    pub fn lost(&self) -> impl Iterator<Item = &String> {
        self.missing.iter().chain(&self.regressed)
    }
}

/// The cases of a run lie beside its log, since there may be very many.
pub(super) fn file_beside(log: &Path) -> PathBuf {
    log.with_extension("cases")
}

/// Keeps `cases`, in the order in which they were printed.
pub(super) fn save(log: &Path, cases: &[Case]) -> Result<CaseCounts> {
    files::write_cache(&file_beside(log), &cases)?;
    let count = |status| cases.iter().filter(|case| case.status == status).count();
    Ok(CaseCounts {
        passed: count(CaseStatus::Passed),
        failed: count(CaseStatus::Failed) + count(CaseStatus::NotLoaded),
        skipped: count(CaseStatus::Skipped),
    })
}

pub(super) fn load(log: &Path) -> Option<Vec<Case>> {
    files::read_cache(&file_beside(log))
}
