//! What `judge` answers: its findings, how much is proven, and which experiments it still needs.

use serde::{Deserialize, Serialize};

use super::approvals::Unapproved;
use super::experiment::Experiment;
use super::mutants::Strength;
use super::standing::Standing;
use crate::config::ProofLevel;
use crate::gate::GateResult;
use crate::git::FileChange;
use crate::outcome::Reason;
use crate::text;

#[derive(Debug, Clone, Default)]
pub struct Verdict {
    /// In the order in which they should be made.
    pub needs: Vec<Need>,
    pub findings: Vec<Finding>,
    /// Every gate passes, or fails only as `baseline: tolerate` allows.
    pub is_accepted: bool,
    /// Each gate that fails does so without the change too.
    pub is_base_to_blame: bool,
    pub proof: Proof,
    pub criteria: Vec<Standing>,
    /// `None` if the change has no mutants.
    pub strength: Option<Strength>,
    /// `None` if no gate gave per-test results, with or without the change.
    pub tests: Option<Tests>,
    /// The gates that fail on the branch point too, each followed by its tests that do.
    pub inherited: Vec<String>,
    /// The tests that go on failing under `baseline: tolerate`.
    pub known_failures: Vec<String>,
    pub protected: Vec<ProtectedFile>,
    /// What an approval of the findings that hold the change would accept.
    pub unapproved: Unapproved,
}

/// How far a change is looked into. Each depth includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Do the gates pass?
    Gates,
    /// If not, is that the fault of the change, the base or the machine?
    Blame,
    /// How much does the pass prove?
    Review,
    /// Do the old tests hold, and does anything need a person's approval?
    Acceptance,
    /// Does it pass with only what will be committed?
    Delivery,
}

/// An experiment whose results the verdict lacks.
#[derive(Debug, Clone)]
pub struct Need {
    pub experiment: Experiment,
    pub depth: Depth,
    /// Its results can only inform. They cannot stop the change, or let it through.
    pub is_optional: bool,
    /// The change has already failed on something else.
    pub is_moot: bool,
}

/// One thing that there is to say of a change.
#[derive(Debug, Clone)]
pub struct Finding {
    pub effect: Effect,
    pub message: String,
    pub remedy: Option<String>,
    /// The files that it is about, from the top of the repository.
    pub files: Vec<String>,
    /// The line of the first file that it is about. Its message then begins with that place.
    pub line: Option<usize>,
    pub tests: Vec<String>,
    /// The name of the experiment that showed it, and the gates that failed there.
    pub failed_in: Option<(&'static str, Vec<GateResult>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The machine is at fault, and no edit can mend that.
    Blocks(Reason),
    /// The change has to be mended.
    Fails,
    /// The change needs a person's approval.
    Holds {
        /// An edit could make the approval needless.
        is_mendable: bool,
        /// Pushing it for review does no harm.
        may_be_pushed: bool,
    },
    Warns,
    Notes,
}

/// What a pass proves, and by which tests.
#[derive(Debug, Clone, Default)]
pub struct Proof {
    pub level: ProofLevel,
    pub why: String,
    /// They fail without the change and pass with it.
    pub fixed: Vec<String>,
    /// They pass with the change, and could not be loaded without it.
    pub only_loaded: Vec<String>,
    /// It rests on nothing but a failure to load.
    pub is_weak: bool,
}

/// The single tests of all gates. Each list holds the first thousand ids.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tests {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// They pass with the change, and did not without it.
    pub fixed: Vec<String>,
    /// The fixed tests that only failed to load.
    pub only_loaded: Vec<String>,
    /// They ran on the branch point or failed in an earlier round, and are now skipped or absent.
    pub lost: Vec<String>,
    /// They have both failed and passed on this code.
    pub flaky: Vec<String>,
}

/// A protected file that the change edits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProtectedFile {
    pub path: String,
    pub kind: char,
    pub verdict: Clearance,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clearance {
    Approved,
    /// The gates pass without the edit too.
    Harmless,
    /// The gates have not been replayed, or there are none.
    Unchecked,
    NeedsApproval,
}

impl Clearance {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Harmless => "the gates also pass with the old version",
            Self::Unchecked => "not checked by a replay",
            Self::NeedsApproval => "needs approval",
        }
    }
}

impl Effect {
    pub fn holds(self) -> bool {
        matches!(self, Self::Holds { .. })
    }
}

impl Finding {
    pub fn new(effect: Effect, message: impl Into<String>) -> Self {
        Self {
            effect,
            message: message.into(),
            remedy: None,
            files: Vec::new(),
            line: None,
            tests: Vec::new(),
            failed_in: None,
        }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..self
        }
    }

    pub fn about(self, files: Vec<String>) -> Self {
        Self { files, ..self }
    }

    pub fn failed_in(self, experiment: &'static str, gates: &[&GateResult]) -> Self {
        let failed_in = Some((experiment, gates.iter().copied().cloned().collect()));
        Self { failed_in, ..self }
    }

    /// The sentence, and the remedy on a line of its own.
    pub fn text(&self) -> String {
        match &self.remedy {
            Some(remedy) => format!("{}\n  help: {remedy}", self.message),
            None => self.message.clone(),
        }
    }
}

impl Verdict {
    pub(super) fn find(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub(super) fn ask(&mut self, experiment: Experiment, depth: Depth, is_optional: bool) {
        let is_moot = self.obstacle().is_some();
        if let Some(same) = self
            .needs
            .iter_mut()
            .find(|it| it.experiment.name == experiment.name && it.depth <= depth)
        {
            same.is_optional &= is_optional;
            return;
        }
        self.needs.push(Need {
            experiment,
            depth,
            is_optional,
            is_moot,
        });
    }

    /// Holds the change until a person accepts the edits to `files`, without which `failures` were seen in `experiment`.
    pub(super) fn hold_for<'a>(
        &mut self,
        files: impl Iterator<Item = &'a FileChange>,
        message: String,
        experiment: &'static str,
        failures: &[&GateResult],
    ) {
        let mut paths = Vec::new();
        for file in files {
            self.protected.retain(|listed| listed.path != file.path);
            self.unapproved
                .changes
                .retain(|listed| listed.path != file.path);
            self.protected.push(ProtectedFile {
                path: file.path.clone(),
                kind: file.kind,
                verdict: Clearance::NeedsApproval,
            });
            self.unapproved.changes.push(file.clone());
            paths.push(file.path.clone());
        }
        let effect = Effect::Holds {
            is_mendable: true,
            may_be_pushed: true,
        };
        self.find(
            Finding::new(effect, message)
                .about(paths)
                .failed_in(experiment, failures),
        );
    }

    /// The first finding that no approval can get past.
    pub fn obstacle(&self) -> Option<&Finding> {
        let mut findings = self.findings.iter();
        findings.find(|it| matches!(it.effect, Effect::Blocks(_) | Effect::Fails))
    }

    /// The findings whose effect `is_meant`.
    pub fn with(&self, is_meant: impl Fn(Effect) -> bool) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |it| is_meant(it.effect))
    }

    /// The findings whose effect `is_meant` on one line, if there are any.
    pub fn sentence(&self, is_meant: impl Fn(Effect) -> bool) -> Option<String> {
        let messages: Vec<&str> = self.with(is_meant).map(|it| &*it.message).collect();
        (!messages.is_empty()).then(|| messages.join("; "))
    }

    /// A sentence for each line that a spec does not allow.
    pub fn forbidden_lines(&self) -> Vec<String> {
        self.findings
            .iter()
            .filter(|it| it.line.is_some())
            .map(|it| it.message.clone())
            .collect()
    }

    /// Why the change waits for a person's approval, if it does.
    pub fn hold(&self) -> Option<String> {
        let why = self.sentence(Effect::holds)?;
        let paths = self.unapproved.changes.iter().map(|file| &file.path);
        Some(match text::list(paths, 8) {
            paths if paths.is_empty() => format!("the change needs approval: {why}"),
            paths => format!("the change to {paths} needs approval: {why}"),
        })
    }

    /// What keeps a demonstrated change from landing with nobody having seen it.
    pub fn unproven(&self) -> Vec<String> {
        let unsettled = self.criteria.iter().filter(|row| row.needs_person());
        let mut unproven: Vec<String> = unsettled.map(Standing::shortfall).collect();
        let strength = self.strength.clone().unwrap_or_default();
        unproven.extend(
            strength
                .survived
                .iter()
                .map(|it| format!("no test pins {}", it.place())),
        );
        if strength.untried > 0 {
            let why = strength
                .why_untried
                .as_ref()
                .map(|why| format!(", since {why}"));
            let count = text::count(strength.untried, "mutant");
            unproven.push(format!("{count} untried{}", why.unwrap_or_default()));
        }
        if strength.caught == 0
            && (self.proof.is_weak || self.criteria.iter().any(|row| row.only_loaded))
        {
            unproven.push(
                "a test only failed to load on the old code, and no mutant was caught".to_owned(),
            );
        }
        unproven
    }

    /// Why the change is not proven, if it is not. Commits and pull requests say this.
    pub fn doubt(&self) -> Option<String> {
        match self.obstacle() {
            Some(obstacle) => Some(obstacle.message.clone()),
            None if !self.is_accepted => Some("there are no gates".to_owned()),
            None => self.hold(),
        }
    }
}
