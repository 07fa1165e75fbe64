//! How much a pass proves. Where in doubt, the lower level is claimed.

use std::collections::BTreeSet;

use super::Evidence;
use crate::config::{Gate, ProofLevel};
use crate::gate::protect::Touched;
use crate::gate::{Comparison, ExtraRun, GateResult, GateStatus, Variant};
use crate::reconcile::status::Proof;
use crate::text;

const ONLY_LOADED: &str = "the tests pass with the change and only failed to load without it, which is weaker evidence \
                           than a failing assertion";

/// The run that has to be made before the level is known.
pub enum Lacking {
    Baseline,
    Run(ExtraRun),
}

/// What has been found, or else `None` to go on looking.
type Finding = Result<Option<Proof>, Lacking>;

/// A failure that says something about the files that the gate ran on.
fn is_telling(result: &GateResult) -> bool {
    result.status == GateStatus::Failed && result.exit_code.is_some() && !result.flaky
}

fn plain(level: ProofLevel, why: impl Into<String>) -> Proof {
    Proof {
        level,
        why: why.into(),
        ..Proof::default()
    }
}

impl Evidence<'_> {
    /// The level as far as it is known now.
    pub fn proof_so_far(&self) -> Proof {
        self.proof()
            .unwrap_or_else(|_| plain(ProofLevel::Unverified, "it has not been established yet"))
    }

    pub fn proof(&self) -> Result<Proof, Lacking> {
        let workspace = self.workspace;
        let unverified = |why| Ok(plain(ProofLevel::Unverified, why));
        if workspace.gates.0.is_empty() {
            return unverified("there are no gates");
        }
        if !self.accepts(&workspace.gates) {
            return unverified("the gates have not passed on this code");
        }
        if !self.has_baseline_policy() {
            return unverified("with `baseline: off`, nothing runs without the change");
        }
        if !self.open_lost().is_empty() {
            return unverified("tests that ran on the branch point are lost");
        }
        if workspace.tree == self.point.tree {
            return unverified("nothing has changed");
        }
        let has_project_gates = self.config.gates.iter().any(|gate| !gate.is_tasks_own);
        if workspace.baseline.is_none() && has_project_gates && !self.is_in_place {
            return Err(Lacking::Baseline);
        }
        let tests = self.test_gates();
        let all: Vec<&Gate> = self.config.gates.iter().collect();
        if let Some(proof) = self.shown_by_baseline(&tests) {
            return Ok(proof);
        }
        if let Some(proof) = self.shown_by_old_code(&tests)? {
            return Ok(proof);
        }
        match self.shown_by_baseline(&all) {
            Some(proof) => Ok(proof),
            None => self.shown_by_probe(&tests),
        }
    }

    /// The gate's result with the change, if another can be held against it.
    fn steady(&self, gate: &Gate) -> Option<&GateResult> {
        let workspace = self.workspace;
        let fresh = workspace.fresh.as_ref();
        let fails_fresh = fresh
            .and_then(|fresh| fresh.of(&gate.name))
            .is_some_and(|result| !result.passed() && !self.is_tolerated(result));
        let result = workspace.gates.of(&gate.name)?;
        (!result.flaky && !fails_fresh).then_some(result)
    }

    fn shown_by_baseline(&self, gates: &[&Gate]) -> Option<Proof> {
        // A gate that passes only since its tests were edited has not been mended by the code.
        let edited = self.replay_failures();
        let was_approved = |file: &Touched| file.is_approved(&self.approvals.files);
        if !edited.is_empty() || self.workspace.touched.iter().any(was_approved) {
            return None;
        }
        let mut pairs = Vec::new();
        for gate in gates {
            if let (Some(before), Some(after)) = (self.on_baseline(&gate.name), self.steady(gate))
                && !before.lacks_program
            {
                pairs.push(Pair {
                    before,
                    after,
                    compared: after.compared.as_ref(),
                });
            }
        }
        demonstration(&pairs)
    }

    fn shown_by_old_code(&self, gates: &[&Gate]) -> Finding {
        let roles = &self.workspace.roles;
        let is_unknown = |gate: &&Gate| self.on_baseline(&gate.name).is_none();
        // Otherwise the run would be that of the baseline, or that of the change.
        let differs = roles.has_source_changes
            && (roles.has_test_changes || !self.workspace.touched.is_empty());
        let Some(run) = self.extra_run(Variant::OldCode) else {
            return Ok(None);
        };
        if !differs && !gates.iter().any(is_unknown) {
            return Ok(None);
        }
        let report = self.report(Variant::OldCode).ok_or(Lacking::Run(run))?;
        let mut pairs = Vec::new();
        for gate in gates {
            let (Some(before), Some(after)) = (report.of(&gate.name), self.steady(gate)) else {
                continue;
            };
            if is_telling(before)
                && let Some(control) = self.lacks_control(&gate.name)
            {
                return Err(Lacking::Run(control));
            }
            if self.works_in_scratch(&gate.name) {
                pairs.push(Pair {
                    before,
                    after,
                    compared: before.compared.as_ref(),
                });
            }
        }
        Ok(demonstration(&pairs).and_then(|proof| self.without_old_tests(proof)))
    }

    /// When a new test keeps a whole suite from loading, the old tests in it did not fail for want of the change.
    /// With no new test, a failure to load shows only that something was renamed.
    fn without_old_tests(&self, mut proof: Proof) -> Option<Proof> {
        let new: BTreeSet<&String> = self
            .workspace
            .gates
            .0
            .iter()
            .filter_map(|result| result.compared.as_ref())
            .flat_map(|compared| &compared.added)
            .collect();
        let has_baseline = |result: &GateResult| result.compared.is_some();
        if self.workspace.gates.0.iter().any(has_baseline) {
            proof.only_loaded.retain(|id| new.contains(id));
            if proof.why == ONLY_LOADED && new.is_empty() {
                return None;
            }
        }
        Some(proof)
    }

    fn shown_by_probe(&self, gates: &[&Gate]) -> Result<Proof, Lacking> {
        let unexercised = |why| Ok(plain(ProofLevel::Unexercised, why));
        if self.workspace.roles.sources.is_empty() {
            return unexercised("no source file is added or changed for the gates to load");
        }
        let Some(run) = self.extra_run(Variant::Probe) else {
            return unexercised("no gate runs tests");
        };
        let report = self.report(Variant::Probe).ok_or(Lacking::Run(run))?;
        let mut doubt = None;
        for gate in gates {
            let Some(result) = report.of(&gate.name) else {
                continue;
            };
            if result.passed() || self.is_tolerated(result) {
                continue;
            }
            let name = &gate.name;
            if !is_telling(result) {
                doubt = Some(format!("the probe showed nothing: {}", result.failure()));
            } else if self.steady(gate).is_none() {
                doubt = Some(format!("gate `{name}` does not always pass on this code"));
            } else if let Some(control) = self.lacks_control(name) {
                return Err(Lacking::Run(control));
            } else if self.works_in_scratch(name) {
                let why = "the gates load the changed code, but none was seen to fail without it";
                return Ok(plain(ProofLevel::Exercised, why));
            } else {
                doubt = Some(format!("gate `{name}` cannot pass in a scratch worktree"));
            }
        }
        match doubt {
            Some(doubt) => Ok(plain(ProofLevel::Unverified, doubt)),
            None => {
                unexercised("the gates pass even with the changed source files made unreadable")
            }
        }
    }
}

/// One gate without the change and with it.
struct Pair<'a> {
    before: &'a GateResult,
    after: &'a GateResult,
    compared: Option<&'a Comparison>,
}

fn demonstration(pairs: &[Pair]) -> Option<Proof> {
    let mut proof = plain(ProofLevel::Demonstrated, "");
    let mut whole_gate = None;
    let mut has_loaded = false;
    for pair in pairs.iter().filter(|pair| is_telling(pair.before)) {
        let has_failing_tests = pair.before.tests.is_some_and(|tests| tests.failed > 0);
        match pair.compared {
            Some(compared) if has_failing_tests => {
                proof.fixed.extend_from_slice(&compared.fixed);
                if compared.had_trouble_loading && !compared.added.is_empty() {
                    proof.only_loaded.extend_from_slice(&compared.added);
                    has_loaded = true;
                }
            }
            // The gate has tests, and none of them said why it failed.
            _ if pair.before.tests.is_none() && pair.after.tests.is_some() => {
                has_loaded |= pair.after.passed();
            }
            _ if pair.after.passed() && !has_failing_tests => whole_gate = Some(&pair.after.name),
            _ => {}
        }
    }
    proof.why = if !proof.fixed.is_empty() {
        let tests = text::count(proof.fixed.len(), "test");
        format!("{tests} failed without the change and passed with it")
    } else if let Some(gate) = whole_gate {
        format!("gate `{gate}` fails without the change and passes with it")
    } else if has_loaded {
        ONLY_LOADED.to_owned()
    } else {
        return None;
    };
    Some(proof)
}
