//! What the gates said.

use serde::{Deserialize, Serialize};

use crate::config::Gate;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    Passed,
    Failed,
    /// A gate that it needs did not pass.
    Skipped,
    /// The machine failed it, which says nothing about the code.
    Error,
    /// It has not run on this content.
    Pending,
}

/// How one gate ended on one content.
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
    /// It could not find or start a program from outside the repository, which may be the machine's fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_program: bool,
}

/// One result for each gate, in the gates' order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report(pub Vec<GateResult>);

impl GateResult {
    pub fn unrun(gate: &Gate, status: GateStatus, ending: String) -> Self {
        Self {
            name: gate.name.clone(),
            command: gate.run.clone(),
            status,
            ending,
            exit_code: None,
            seconds: 0.0,
            output: String::new(),
            log: String::new(),
            cached: false,
            lacks_program: false,
        }
    }

    pub fn passed(&self) -> bool {
        self.status == GateStatus::Passed
    }

    /// Whether mending the machine could change it, with the content as it is.
    pub fn depends_on_machine(&self) -> bool {
        self.lacks_program || self.status == GateStatus::Error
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

    pub fn has(&self, status: GateStatus) -> bool {
        self.with(status).next().is_some()
    }

    /// Every gate has a result.
    pub fn is_complete(&self) -> bool {
        !self.has(GateStatus::Pending)
    }

    /// The failing gates on one line, which also serves to tell whether two failures are the same.
    pub fn failure(&self) -> String {
        let failed = self
            .with(GateStatus::Failed)
            .chain(self.with(GateStatus::Error));
        let lines: Vec<String> = failed
            .map(|result| format!("gate `{}` fails ({})", result.name, result.ending))
            .collect();
        lines.join(", ")
    }

    pub fn of(&self, gate: &str) -> Option<&GateResult> {
        self.0.iter().find(|result| result.name == gate)
    }

    pub(super) fn status_of(&self, gate: &str) -> Option<GateStatus> {
        self.of(gate).map(|result| result.status)
    }

    /// Marks as skipped each gate that needs one that did not pass. Gates come after what they need.
    pub(super) fn skip_blocked(&mut self, gates: &[Gate]) {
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
