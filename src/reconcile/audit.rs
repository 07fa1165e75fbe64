//! Judges a change that no loop has made, by the loop's own rules. This is what `verify --base` reports.

use super::action::Awaited;
use super::decide::{self, Evidence, Lacking, proof, protection};
use super::describe;
use super::observe::evidence::Examiner;
use super::observed::ObservedWorkspace;
use super::state::{Approvals, BranchPoint};
use super::status::{Tests, Verdict};
use super::trailers::{self, Record};
use crate::config::{BaselinePolicy, Config, ProofLevel};
use crate::error::Result;
use crate::gate::protect::{self, Suppression};
use crate::gate::scratch::Scratch;
use crate::gate::{self, Evaluation, Report, Subject, Variant};
use crate::git::{CommitId, TreeId};

pub struct Auditor<'a> {
    pub config: &'a Config,
    pub evaluation: &'a Evaluation<'a>,
    pub scratch: &'a Scratch<'a>,
    /// Where the change forked from its base.
    pub point: &'a CommitId,
    /// The approvals to accept.
    pub record: &'a Record,
}

#[derive(Default)]
pub struct Audit {
    /// Every gate passes, or fails only as `baseline: tolerate` allows.
    pub is_accepted: bool,
    pub proof: ProofLevel,
    pub proof_reason: String,
    pub tests: Option<Tests>,
    pub inherited: Vec<String>,
    /// How it falls short of `min_proof`.
    pub shortfall: Option<String>,
    pub unexercised: Option<String>,
    /// Why the base could not be tried.
    pub baseline_failure: Option<String>,
    /// CI workflows and our own configuration, changed without an approval.
    pub workflows: Vec<String>,
    pub approved: Vec<String>,
    /// The protected files whose edits the gates pass without.
    pub harmless: Vec<String>,
    /// Those that they don't, and how they fail.
    pub replay_failure: Option<(String, Vec<String>)>,
    /// The lost tests that don't pass in the replay either.
    pub lost: Vec<String>,
    pub suppressions: Vec<Suppression>,
    /// The trailers that would approve what is open.
    pub wanted_trailers: Vec<String>,
}

impl Auditor<'_> {
    /// `gates` are the results on `tree`.
    pub fn audit(&self, tree: &TreeId, gates: &Report) -> Result<Audit> {
        let git = self.scratch.git;
        let point = &BranchPoint {
            commit: self.point.clone(),
            tree: git.tree_of(self.point)?,
        };
        let known = ObservedWorkspace {
            tree: tree.clone(),
            gates: gates.clone(),
            touched: protect::touched(git, self.config, &point.tree, tree)?,
            baseline: self.baseline(point, tree, gates)?,
            ..ObservedWorkspace::default()
        };
        let mut approvals = Approvals::default();
        for change in git.changes(&point.tree, tree)? {
            if self.record.approves_file(&change) {
                approvals.files.insert(change.path, change.id);
            }
        }
        loop {
            let examiner = Examiner {
                git,
                config: self.config,
                store: self.evaluation.store,
                approvals: &approvals,
                point,
                is_in_place: false,
            };
            let mut seen = known.clone();
            examiner.examine(&mut seen)?;
            let evidence = examiner.evidence(&seen);
            let lost = evidence.lost_digest();
            if lost != approvals.lost && lost.iter().any(|lost| self.record.approves_lost(lost)) {
                approvals.lost = lost;
                continue;
            }
            let next = match (evidence.lacks_for_replay(), evidence.proof()) {
                _ if !evidence.accepts(&seen.gates) => None,
                (Some(run), _) | (None, Err(Lacking::Run(run))) => Some(run),
                _ => None,
            };
            match next {
                Some(run) => run.make(self.evaluation, self.scratch, self.config)?,
                None => return conclude(&evidence),
            }
        }
    }

    fn baseline(
        &self,
        point: &BranchPoint,
        tree: &TreeId,
        gates: &Report,
    ) -> Result<Option<Report>> {
        let project_gates = self.config.project_gates();
        if self.config.baseline == BaselinePolicy::Off || project_gates.is_empty() {
            return Ok(None);
        }
        if point.tree == *tree {
            return Ok(Some(gates.clone()));
        }
        let control = self.scratch.control;
        control.note(format!(
            "baseline: running the gates on {}, without the change",
            point.commit.short()
        ));
        let evaluation = Evaluation {
            store: gate::Store {
                gates: &project_gates,
                ..self.evaluation.store
            },
            control: &control.without_gate_events(),
            ..*self.evaluation
        };
        let content = decide::content_of(point);
        let evaluated = evaluation.evaluate(Subject::Scratch(self.scratch, &content))?;
        Ok(Some(evaluated.report))
    }
}

fn conclude(evidence: &Evidence) -> Result<Audit> {
    let workspace = evidence.workspace;
    let proof = evidence.proof_so_far();
    let baseline = workspace.baseline.as_ref();
    let mut audit = Audit {
        is_accepted: evidence.accepts(&workspace.gates),
        tests: describe::evidence::tests(evidence, &proof),
        inherited: describe::evidence::inherited(workspace),
        baseline_failure: baseline.and_then(|report| Some(report.setup_failure()?.failure())),
        proof: proof.level,
        proof_reason: proof.why.clone(),
        ..Audit::default()
    };
    if !audit.is_accepted {
        return Ok(audit);
    }
    let replay = workspace.extra.get(&Variant::Replay);
    if let Some(failure) = replay.and_then(Report::setup_failure)
        && !evidence.open_edits().is_empty()
    {
        return Err(gate::setup::error(failure));
    }
    if workspace.tree != evidence.point.tree {
        audit.shortfall = proof::shortfall(evidence.config, &proof);
    }
    audit.unexercised = describe::warnings::of_unexercised_source(evidence);
    audit.lost = evidence.open_lost().into_iter().cloned().collect();
    audit.suppressions.clone_from(&workspace.suppressions);
    let mut failing = Vec::new();
    for file in evidence.verdicts() {
        let mut always = workspace.touched.iter().filter(|own| own.needs_approval);
        let is_workflow = always.any(|own| own.change.path == file.path);
        match file.verdict {
            Verdict::Approved => audit.approved.push(file.path),
            Verdict::NeedsApproval if is_workflow => audit.workflows.push(file.path),
            Verdict::NeedsApproval => failing.push(file.path),
            Verdict::Harmless => audit.harmless.push(file.path),
            Verdict::Unchecked => {}
        }
    }
    audit.replay_failure = evidence.replay_failure().map(|failure| (failure, failing));
    if let Some((Awaited::ProtectedFiles { changes, lost, .. }, _)) = protection::awaited(evidence)
    {
        let wanted = &mut audit.wanted_trailers;
        wanted.extend(changes.iter().map(trailers::approval_of_file));
        wanted.extend(lost.as_deref().map(trailers::approval_of_lost));
    }
    Ok(audit)
}
