//! What a finding, or something that is not proven, is about.

use serde::{Deserialize, Serialize};

/// What a finding is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A gate fails on the change, or has not run.
    Gate,
    /// A gate fails on a fresh checkout, or rewrites files.
    FreshCheckout,
    /// A program is missing, set-up fails or the disk is full.
    Machine,
    Flaky,
    ForbiddenLine,
    LevelOfProof,
    Criterion,
    /// No test runs some changed lines.
    Unrun,
    Mutant,
    /// All passes without a hunk.
    Hunk,
    /// Some of finish's tests were dropped.
    Challenge,
    /// A gate fails once the old tests or settings are put back.
    Replay,
    /// A protected file was edited, and a replay has nothing against that or cannot tell.
    ProtectedFile,
    /// Tests are lost, skipped, inherited or never run.
    Tests,
    FirstTests,
    Hazard,
    Suppression,
    /// The commits' trailers say something that does not hold here.
    Trailers,
}
