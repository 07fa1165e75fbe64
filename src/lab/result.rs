//! What the gates said.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::attachments::Attachment;
use super::cases::{self, Case, CaseCounts, Comparison, Named, Picks};
use super::trace::Trace;
use crate::config::Gate;
use crate::process::Footprint;

/// A quicker gate is over before one more start of its runner would have paid.
const SLOW_SECONDS: f64 = 8.0;

/// How a gate ended, or why it has not run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    Passed,
    Failed,
    /// A gate that it needs did not pass.
    Skipped,
    /// The machine failed it, which says nothing about the code.
    Error,
    /// It has not run on this content.
    #[default]
    Pending,
}

/// How one gate ended on one content.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GateResult {
    pub name: String,
    pub command: String,
    pub status: GateStatus,
    /// How it ended, in a few words.
    pub ending: String,
    pub exit_code: Option<i32>,
    pub seconds: f64,
    /// In a scratch worktree, the first gate has the time of all else: set-up, and the runs that were tried again.
    #[serde(default)]
    pub other_seconds: f64,
    /// The most that it was seen to use.
    #[serde(default)]
    pub peak: Footprint,
    /// The failing tests, if any are known, then the head and tail of what a failing gate printed.
    pub output: String,
    pub log: String,
    /// Whether this is a stored result rather than a run of just now.
    #[serde(skip_deserializing)]
    pub cached: bool,
    /// It could not find or start a program from outside the repository, which may be the machine's fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_program: bool,
    /// It has both failed and passed on this content.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    /// It did not run, since set-up failed. The command and the output are those of set-up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub setup_failed: bool,
    /// It did not run, since this service did not start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_service: Option<String>,
    /// What its tests have attached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The files whose tests drive a browser.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub browser_files: BTreeSet<String>,
    /// It ran in a sandbox.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confined: bool,
    /// It has a trace, from code that had probes in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_probed: bool,
    /// It is a baseline's, and no map could be made along with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_map: bool,
    /// Its runner can run the tests again on other code without being started again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub can_stay_warm: bool,
    /// Those further runs, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reruns: Vec<Rerun>,
    /// The tests that fail only with the map's probes, as one does that reads or weighs the code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmapped_tests: Vec<String>,
    /// It is a first look: only this many tests ran, and the others are taken to end as they did on the base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen: Option<usize>,
    /// `None` if it gave no per-test results.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<CaseCounts>,
    /// Up to 100 of the tests that have failed on this content, in this run or an earlier one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_tests: Vec<String>,
    /// Up to 100 of the tests that it skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_tests: Vec<String>,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<jiff::Timestamp>,
    /// How many evaluations in a row it had failed on this content before this one.
    #[serde(default)]
    pub earlier_failures: u32,
    /// How its tests differ from those of the run that it is held against. That is worked out, and not stored.
    #[serde(skip)]
    pub compared: Option<Comparison>,
    /// The tests that claims name. That is worked out too.
    #[serde(skip)]
    pub named: Named,
    /// Those that narrower runs are made of. That is worked out too.
    #[serde(skip)]
    pub picks: Picks,
    /// What its probes say of the changed files. That is looked up.
    #[serde(skip)]
    pub trace: Option<Trace>,
    /// What may be wrong with the gate, if it fails without any change too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

/// One further run of a warm runner. One that was begun and has not ended has no tests.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rerun {
    /// The place of its fault. The place after the last stands for the unaltered code.
    pub place: usize,
    pub passed: usize,
    /// The tests that have failed twice: all that were chosen, and the first of the others.
    pub failed: Vec<String>,
    /// Some file of tests did not load.
    pub is_unloaded: bool,
}

/// One result for each gate, in the gates' order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report(pub Vec<GateResult>);

impl GateResult {
    /// How a project can go on from a base on which this fails, if only some of its tests do.
    pub fn way_round(&self) -> Option<String> {
        let tests = self
            .tests
            .filter(|tests| tests.passed > 0 && tests.failed > 0)?;
        Some(format!(
            "set `baseline: tolerate` to let the {} of {} that fail go on failing",
            tests.failed,
            crate::text::count(tests.failed + tests.passed, "test")
        ))
    }

    pub fn unrun(gate: &Gate, status: GateStatus, ending: String) -> Self {
        Self {
            name: gate.name.clone(),
            command: gate.run.clone(),
            status,
            ending,
            ..Self::default()
        }
    }

    pub fn passed(&self) -> bool {
        self.status == GateStatus::Passed
    }

    /// Whether it takes so long that it pays to choose among its tests before all of them run.
    pub fn is_slow(&self) -> bool {
        self.seconds >= SLOW_SECONDS
    }

    /// How long ago it ran, such as `3h ago`, if that is a minute or more.
    pub fn age(&self, now: jiff::Timestamp) -> Option<String> {
        let minutes = u64::try_from(now.duration_since(self.at?).as_mins())
            .ok()
            .filter(|minutes| *minutes > 0)?;
        let age = humantime::format_duration(std::time::Duration::from_mins(minutes)).to_string();
        Some(format!("{} ago", age.split(' ').next()?))
    }

    /// Whether the start of `output` matters more than its end.
    pub fn leads_with_tests(&self) -> bool {
        self.tests.is_some_and(|tests| tests.failed > 0)
    }

    /// Its per-test results, from the disk.
    pub fn cases(&self) -> Option<Vec<Case>> {
        self.tests.and_then(|_| cases::load(self.log.as_ref()))
    }

    /// It failed, and not for a fault of the machine.
    pub fn blames_code(&self) -> bool {
        self.status == GateStatus::Failed && !self.lacks_program
    }

    /// Such as "gate `test` fails (exit 1)".
    pub fn failure(&self) -> String {
        if self.setup_failed {
            return format!("post_create `{}` failed ({})", self.command, self.ending);
        }
        format!("gate `{}` fails ({})", self.name, self.ending)
    }

    /// The same, with the first of the tests that failed.
    pub fn failure_with_tests(&self) -> String {
        match &self.failed_tests[..] {
            [] => self.failure(),
            tests => format!("{} in {}", self.failure(), crate::text::list(tests, 3)),
        }
    }

    /// What is said of a gate that is flaky.
    pub fn flakiness(&self) -> String {
        let mut words = format!(
            "gate `{}` is flaky: it has both failed and passed on this code",
            self.name
        );
        if !self.failed_tests.is_empty() {
            words += &format!(", in {}", crate::text::list(&self.failed_tests, 5));
        }
        words
    }

    /// Whether mending the machine could change it, with the content as it is.
    pub fn depends_on_machine(&self) -> bool {
        self.lacks_program || self.status == GateStatus::Error
    }
}

impl Report {
    pub fn pending(gates: &[Gate]) -> Self {
        Self(
            gates
                .iter()
                .map(|gate| GateResult::unrun(gate, GateStatus::Pending, "not run".to_owned()))
                .collect(),
        )
    }

    /// The set-up command that failed, if that kept the gates from running.
    pub fn setup_failure(&self) -> Option<&GateResult> {
        self.0.iter().find(|result| result.setup_failed)
    }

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

    /// Whether a gate has run only the tests of a first look.
    pub fn is_first_look(&self) -> bool {
        self.0.iter().any(|result| result.chosen.is_some())
    }

    /// The failing gates on one line, which also serves to tell whether two failures are the same.
    pub fn failure(&self) -> String {
        let failed = self
            .with(GateStatus::Failed)
            .chain(self.with(GateStatus::Error));
        let mut lines: Vec<String> = failed.map(GateResult::failure).collect();
        lines.dedup();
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
