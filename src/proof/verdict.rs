//! What `judge` answers, and the sections that it is put together from.
//!
//! Callers act on a finding's [`Effect`]: they stop, send the change back, ask a person, or only tell. Its [`Kind`] is for
//! those who show it.

use super::approvals::Unapproved;
use super::claims::Challenge;
use super::evidence::{Clearance, Evidence, ProtectedFile};
use super::facts::{Depth, Facts};
pub use super::kind::Kind;
use crate::git::FileChange;
use crate::lab::{GateResult, Order};
use crate::outcome::Reason;
use crate::text;

/// The answer to a `Question`: what is known, what has to be done about it, and what is still to be run.
#[derive(Debug, Clone, Default)]
pub struct Verdict {
    pub evidence: Evidence,
    pub findings: Vec<Finding>,
    /// In the order in which they should be made.
    pub needs: Vec<Need>,
    /// While the gates have had only a first look: the run of all their tests. Until then, nothing here is final.
    pub whole_run: Option<Order>,
    /// Every gate passes, or fails only as `baseline: tolerate` allows.
    pub is_accepted: bool,
    /// Each gate that fails does so without the change too.
    pub is_base_to_blame: bool,
    /// The tests that go on failing under `baseline: tolerate`.
    pub known_failures: Vec<String>,
    /// What an approval of the findings that hold the change would accept.
    pub unapproved: Unapproved,
    /// The digests of the hazards that a person has accepted.
    pub approved_hazards: Vec<String>,
    pub challenge: Ruling,
}

/// What is to become of the tests that finish has just written.
#[derive(Debug, Clone, Default)]
pub struct Ruling {
    /// What stands of all that finish has said. Its tests are given by their ids.
    pub kept: Challenge,
    /// The ids of those that fail.
    pub failing: Vec<String>,
    /// What is wrong with the others, a clause each.
    pub faults: Vec<String>,
    /// The files that cannot stay as they are, if there are any. It is empty if they are not known.
    pub spoilt: Option<Vec<String>>,
}

/// All that one check has to say.
#[derive(Default)]
pub(super) struct Section {
    pub findings: Vec<Finding>,
    pub needs: Vec<Need>,
    /// The protected files that it has looked at. Of two sections that name one file, the later counts.
    pub files: Vec<(FileChange, Clearance)>,
    /// The new test files that an approval would accept along with those.
    pub new_tests: Vec<FileChange>,
    /// The digests of whatever else needs an approval.
    pub digests: Vec<String>,
    /// The digests of such things that have one.
    pub approved: Vec<String>,
}

/// A run whose results the verdict lacks.
#[derive(Debug, Clone)]
pub struct Need {
    pub order: Order,
    /// The least depth at which it matters.
    pub depth: Depth,
    /// Its results can only inform, and cannot stop the change or let it through. `status` does not wait for such a run,
    /// and the stop hook makes one only to try a claim.
    pub is_optional: bool,
    /// The change has already failed on something else, so the loop sends it back without this run.
    pub is_moot: bool,
}

/// One thing that there is to say of a change.
#[derive(Debug, Clone)]
pub struct Finding {
    pub kind: Kind,
    pub effect: Effect,
    pub message: String,
    pub remedy: Option<String>,
    /// The files that it is about, from the top of the repository.
    pub files: Vec<String>,
    /// The line of the first file that it is about. Its message then begins with that place.
    pub line: Option<usize>,
    pub tests: Vec<String>,
    /// The gates whose failure has shown it.
    pub gates: Vec<GateResult>,
}

/// What has to be done about a finding.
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

impl Effect {
    /// The hold on an edit to tests, which the agent may undo and a reviewer may accept.
    pub(super) const HOLDS_TESTS: Self = Self::Holds {
        is_mendable: true,
        may_be_pushed: true,
    };

    /// Whether it waits for a person's approval.
    pub fn holds(self) -> bool {
        matches!(self, Self::Holds { .. })
    }

    /// Whether no approval can get past it.
    pub fn stops(self) -> bool {
        matches!(self, Self::Blocks(_) | Self::Fails)
    }
}

impl Finding {
    pub(super) fn new(kind: Kind, effect: Effect, message: impl Into<String>) -> Self {
        Self {
            kind,
            effect,
            message: message.into(),
            remedy: None,
            files: Vec::new(),
            line: None,
            tests: Vec::new(),
            gates: Vec::new(),
        }
    }

    /// The sentence, and the remedy on a line of its own.
    pub fn text(&self) -> String {
        match &self.remedy {
            Some(remedy) => format!("{}\n  help: {remedy}", self.message),
            None => self.message.clone(),
        }
    }

    /// Whether the output of its gates says what is wrong.
    pub fn is_of_gates(&self) -> bool {
        matches!(self.kind, Kind::Gate | Kind::FreshCheckout)
    }
}

impl Section {
    /// Adds a finding, and returns it for its details to be filled in.
    pub fn say(&mut self, kind: Kind, effect: Effect, message: impl Into<String>) -> &mut Finding {
        self.findings.push_mut(Finding::new(kind, effect, message))
    }

    /// Says that `order` has to be carried out before the check can answer.
    pub fn ask(&mut self, order: Order, depth: Depth, is_optional: bool) {
        let is_moot = self.findings.iter().any(|finding| finding.effect.stops());
        self.needs.push(Need {
            order,
            depth,
            is_optional,
            is_moot,
        });
    }

    /// Holds the change until a person accepts the edits to `files`, without which `gates` fail.
    pub fn hold_for<'a>(
        &mut self,
        files: impl Iterator<Item = &'a FileChange>,
        message: String,
        gates: Vec<GateResult>,
    ) {
        self.files
            .extend(files.map(|file| (file.clone(), Clearance::NeedsApproval)));
        let paths = self
            .files
            .iter()
            .map(|(file, _)| file.path.clone())
            .collect();
        let finding = self.say(Kind::Replay, Effect::HOLDS_TESTS, message);
        (finding.files, finding.gates) = (paths, gates);
    }
}

impl Verdict {
    /// What can be said before any check has spoken.
    pub(super) fn new(facts: &Facts) -> Self {
        let Facts {
            change, results, ..
        } = facts;
        let tolerated = results
            .gates
            .0
            .iter()
            .filter(|result| facts.is_tolerated(result));
        let comparisons = tolerated.flat_map(|result| &result.compared);
        Self {
            evidence: Evidence {
                gates: results.gates.clone(),
                baseline: results.baseline.clone(),
                suppressions: change.suppressions.clone(),
                lessons: change.lessons.clone(),
                doubts: facts.circumstances.doubts(),
                ..Evidence::default()
            },
            is_accepted: facts.is_accepted(),
            known_failures: comparisons
                .flat_map(|compared| compared.still_failing.clone())
                .collect(),
            unapproved: Unapproved {
                lost: results.lost_digest(),
                ..Unapproved::default()
            },
            ..Self::default()
        }
    }

    /// Takes in the next section. A run or a warning that an earlier one has too is kept once.
    pub(super) fn add(&mut self, section: Section) {
        let has_failed = self.obstacle().is_some();
        for need in section.needs {
            let is_same = |earlier: &&mut Need| {
                earlier.order.experiment == need.order.experiment
                    && earlier.order.key() == need.order.key()
                    && earlier.depth <= need.depth
            };
            match self.needs.iter_mut().find(is_same) {
                Some(earlier) => earlier.is_optional = earlier.is_optional && need.is_optional,
                None => self.needs.push(Need {
                    is_moot: need.is_moot || has_failed,
                    ..need
                }),
            }
        }
        for finding in section.findings {
            if finding.kind == Kind::Criterion && finding.effect.stops() {
                // The later of two has seen more.
                if let Some(earlier) = self
                    .findings
                    .iter_mut()
                    .find(|earlier| earlier.kind == finding.kind && earlier.effect.stops())
                {
                    *earlier = finding;
                    continue;
                }
            }
            if finding.effect == Effect::Warns {
                if self.evidence.warnings.contains(&finding.text()) {
                    continue;
                }
                self.evidence.warnings.push(finding.text());
            }
            self.findings.push(finding);
        }
        let paths =
            std::collections::BTreeSet::from_iter(section.files.iter().map(|(file, _)| &file.path));
        self.evidence
            .protected
            .retain(|listed| !paths.contains(&listed.path));
        self.unapproved
            .changes
            .retain(|listed| !paths.contains(&listed.path));
        for (file, verdict) in section.files {
            self.evidence.protected.push(ProtectedFile {
                path: file.path.clone(),
                kind: file.kind,
                verdict,
            });
            if verdict == Clearance::NeedsApproval {
                self.unapproved.changes.push(file);
            }
        }
        self.unapproved.new_tests.extend(section.new_tests);
        self.unapproved.digests.extend(section.digests);
        self.approved_hazards.extend(section.approved);
    }

    /// The first finding that no approval can get past.
    pub fn obstacle(&self) -> Option<&Finding> {
        self.with(Effect::stops).next()
    }

    /// The findings whose effect `is_meant`.
    pub fn with(&self, is_meant: impl Fn(Effect) -> bool) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| is_meant(finding.effect))
    }

    /// The findings whose effect `is_meant` on one line, if there are any.
    pub fn sentence(&self, is_meant: impl Fn(Effect) -> bool) -> Option<String> {
        let messages: Vec<&str> = self
            .with(is_meant)
            .map(|finding| &*finding.message)
            .collect();
        (!messages.is_empty()).then(|| messages.join("; "))
    }

    /// Why the change fails, if neither a gate's output nor a forbidden line says that.
    pub fn shortfall(&self) -> Option<String> {
        let obstacle = self
            .obstacle()
            .filter(|finding| !finding.is_of_gates() && finding.kind != Kind::ForbiddenLine);
        obstacle.map(|finding| finding.message.clone())
    }

    /// A sentence for each line that a spec does not allow.
    pub fn forbidden_lines(&self) -> Vec<String> {
        let findings = self
            .findings
            .iter()
            .filter(|finding| finding.kind == Kind::ForbiddenLine);
        findings.map(|finding| finding.message.clone()).collect()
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

    /// Why the change is not proven, if it is not. Commits and pull requests say this.
    pub fn doubt(&self) -> Option<String> {
        match self.obstacle() {
            Some(obstacle) => Some(obstacle.message.clone()),
            None if !self.is_accepted => Some("there are no gates".to_owned()),
            None if self.whole_run.is_some() => Some("only some of the tests have run".to_owned()),
            None => self.hold(),
        }
    }

    /// Whether it passes where nobody can be asked. Unless `is_strict`, what would wait for an approval passes too.
    pub fn passes(&self, is_strict: bool) -> bool {
        let is_final = self.needs.iter().all(|need| need.is_optional);
        is_final
            && self.is_accepted
            && self.obstacle().is_none()
            && !(is_strict && self.hold().is_some())
    }
}
