//! Runs gates and keeps their results under the content that they ran on.

pub mod markers;
pub mod protect;
mod runner;
pub mod scratch;
pub mod shell;
mod store;

use serde::{Deserialize, Serialize};

use crate::config::Gate;
pub use runner::{MAX_PASSES, Runner};
pub use store::{Reuse, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    Passed,
    Failed,
    /// A gate that it needs did not pass.
    Skipped,
    /// It could not start, and the change is not to blame.
    Error,
    /// It has not run on this content.
    Pending,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateResult {
    pub name: String,
    pub command: String,
    pub status: GateStatus,
    /// How it ended, in a few words.
    pub ending: String,
    pub exit_code: Option<i32>,
    pub seconds: f64,
    /// The head and tail of what a failing gate printed.
    pub output: String,
    pub log: String,
    /// Whether this is a stored result rather than a run of just now.
    #[serde(skip_deserializing)]
    pub cached: bool,
}

/// One result for each gate, in the gates' order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report(pub Vec<GateResult>);

impl GateResult {
    pub fn unrun(gate: &Gate, status: GateStatus, ending: String) -> Self {
        let (name, command, output, log) = (
            gate.name.clone(),
            gate.run.clone(),
            String::new(),
            String::new(),
        );
        Self {
            name,
            command,
            status,
            ending,
            exit_code: None,
            seconds: 0.0,
            output,
            log,
            cached: false,
        }
    }

    pub fn passed(&self) -> bool {
        self.status == GateStatus::Passed
    }
}

impl Report {
    /// No gates is no pass.
    pub fn passed(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(GateResult::passed)
    }

    pub fn with(&self, status: GateStatus) -> impl Iterator<Item = &GateResult> {
        self.0.iter().filter(move |result| result.status == status)
    }

    pub fn is_complete(&self) -> bool {
        self.with(GateStatus::Pending).next().is_none()
    }

    /// The failing gates on one line, which also serves to tell whether two failures are the same.
    pub fn failure(&self) -> String {
        let failed = self
            .with(GateStatus::Failed)
            .map(|result| format!("gate `{}` fails ({})", result.name, result.ending));
        failed.collect::<Vec<_>>().join(", ")
    }

    fn status_of(&self, name: &str) -> Option<GateStatus> {
        self.0
            .iter()
            .find(|result| result.name == name)
            .map(|result| result.status)
    }

    /// Marks as skipped each gate that needs one that did not pass. Gates come after what they need.
    fn skip_blocked(&mut self, gates: &[Gate]) {
        for (index, gate) in gates.iter().enumerate() {
            let stops = |need: &&String| {
                !matches!(
                    self.status_of(need),
                    Some(GateStatus::Passed | GateStatus::Pending)
                )
            };
            if let Some(need) = gate.needs.iter().find(stops) {
                self.0[index] =
                    GateResult::unrun(gate, GateStatus::Skipped, format!("needs {need}"));
            }
        }
    }
}
