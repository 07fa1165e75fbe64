//! Turns a task's state into what the context builder needs.

use super::action::{Dispatch, Purpose};
use super::decide::{self, Evidence, base};
use super::desired::Desired;
use super::observe;
use super::observed::ObservedWorkspace;
use super::state::{Account, State};
use super::status::Verdict;
use super::store::Store;
use crate::config::{BaselinePolicy, Phase, ProofLevel, Role, Work};
use crate::context::{self, Prompt, Situation, Tried};
use crate::error::Result;
use crate::files;
use crate::gate::{Report, markers, protect};
use crate::git::Workspace;
use crate::project::Project;
use crate::project::documents::{DOCUMENTS, Documents};

/// All that a prompt is built from.
pub(super) struct Briefing<'a> {
    pub project: &'a Project,
    pub desired: &'a Desired,
    pub state: &'a State,
    pub workspace: Option<(&'a Workspace, &'a ObservedWorkspace)>,
}

impl Briefing<'_> {
    /// The prompt of one run. A conversation that is resumed already has the rules and the files.
    pub fn for_run(
        &self,
        dispatch: &Dispatch,
        role: Role,
        resumes: bool,
        is_confined: bool,
    ) -> Result<String> {
        let mut situation = self.situation(&dispatch.phase, role)?;
        situation.is_confined = is_confined && !resumes;
        let mut runs = self.state.history.runs.iter();
        if runs.any(|run| run.phase == dispatch.label()) {
            let number = self.state.next_run_number();
            situation.round = Some(match dispatch.purpose {
                Purpose::Challenge => format!("run {number} of this task"),
                _ => format!("{dispatch}, and run {number} of this task"),
            });
        }
        if matches!(
            dispatch.purpose,
            Purpose::Challenge | Purpose::Resolve | Purpose::Feedback
        ) {
            situation.proof = None;
            situation.tried.clear();
        }
        match dispatch.purpose {
            Purpose::Challenge => {
                if let Some(evidence) = self.evidence() {
                    add_challenge(&mut situation, &evidence);
                }
            }
            Purpose::Resolve => situation.conflict.clone_from(&dispatch.failure),
            Purpose::Feedback => {
                if let Some(feedback) = &self.state.delivery.feedback {
                    situation.feedback.clone_from(&feedback.items);
                }
            }
            Purpose::Phase | Purpose::Debug => {}
        }
        if resumes {
            return context::follow_up(self.project, &situation);
        }
        Ok(context::build(
            self.project,
            &self.desired.task,
            role,
            self.desired.config.budgets,
            &situation,
        )?
        .text)
    }

    fn evidence(&self) -> Option<Evidence<'_>> {
        decide::evidence(self.desired, self.state, self.workspace?.1)
    }

    fn situation(&self, phase: &Phase, role: Role) -> Result<Situation> {
        let Desired {
            task,
            config,
            documents,
            ..
        } = self.desired;
        let state = self.state;
        let mut instructions = Vec::new();
        if documents.get("prd.md").is_none() {
            instructions.extend(task.text("description"));
        }
        instructions.extend(phase.prompt.as_deref());
        let mut situation = Situation {
            instructions: Some(instructions.join("\n\n")),
            hint: state.generation.hint.clone(),
            tolerates: config.baseline == BaselinePolicy::Tolerate,
            last_run: state.counts().last_failure.clone(),
            gates: config.gates.iter().map(|gate| gate.run.clone()).collect(),
            ..Situation::default()
        };
        if role == Role::Implement
            && let Some(old) = files::read_cache::<Documents>(
                &Store::new(self.project, &task.name).implemented_file(),
            )
        {
            situation.document_changes = documents.redacted().changes_since(&old);
        }
        if role == Role::Implement {
            situation.protection = Some(protect::summary(config));
        }
        if let (Some((workspace, found)), Some(evidence)) = (self.workspace, self.evidence()) {
            let point = evidence.point;
            situation.changed = workspace.git.changes(&point.tree, &found.tree)?;
            situation.since = Some(point.commit.short().to_owned());
            situation.baseline = found.baseline.clone();
            if !phase.until_verified {
                situation.inherited = base::inherited(found).into_iter().cloned().collect();
            } else if let Some(refusal) = &state.attempts.refusal
                && refusal.tree == found.tree
            {
                situation.refusal = Some((refusal.hook.clone(), refusal.words.clone()));
            } else if !evidence.accepts(&found.gates) {
                situation.failures = evidence
                    .failures(&found.gates)
                    .into_iter()
                    .cloned()
                    .collect();
            } else if let Some(fresh) = decide::fresh_failure(&evidence) {
                situation.failures = evidence.failures(fresh).into_iter().cloned().collect();
                situation.on_fresh_checkout = true;
            } else {
                add_proof(&mut situation, &evidence);
            }
            let repeated = state
                .placement
                .worktree()
                .and_then(|worktree| worktree.setup_failure.as_deref());
            situation.setup_failure = found
                .fresh
                .as_ref()
                .map_or(repeated, Report::setup_failure)
                .cloned();
        }
        if matches!(role, Role::Check | Role::Debug) {
            add_accounts(&mut situation, &state.generation.accounts);
        }
        if phase.until_verified && config.gates.is_empty() {
            situation.markers = markers::of(self.project, task)?;
        }
        Ok(situation)
    }
}

fn add_accounts(situation: &mut Situation, accounts: &[Account]) {
    for account in accounts {
        if account.role == Role::Implement && !account.text.is_empty() {
            situation.account = Some(account.text.clone());
        }
        if let Some(failure) = &account.failure {
            situation.tried.push(Tried {
                phase: account.phase.clone(),
                failure: failure.clone(),
                said: account.text.clone(),
            });
        }
    }
}

fn add_proof(situation: &mut Situation, evidence: &Evidence) {
    let proof = evidence.proof_so_far();
    situation.wanted_proof = evidence
        .config
        .min_proof
        .filter(|wanted| proof.level < *wanted);
    if proof.level != ProofLevel::Unverified || situation.wanted_proof.is_some() {
        situation.proof = Some((proof.level, proof.why));
    }
}

fn add_challenge(situation: &mut Situation, evidence: &Evidence) {
    situation.baseline = None;
    situation.failures = evidence.replay_failures().into_iter().cloned().collect();
    situation.lost = evidence.open_lost().into_iter().cloned().collect();
    let files = evidence.verdicts().into_iter();
    let open = files.filter(|file| file.verdict == Verdict::NeedsApproval);
    if !situation.failures.is_empty() {
        situation.protected = open.map(|file| file.path).collect();
    }
    let hazards = evidence.open_hazards().into_iter();
    situation.hazards = hazards.map(|hazard| hazard.words.clone()).collect();
    situation.are_new_tests = evidence.open_edits().is_empty();
}

/// The prompt that `role` would start a conversation with now.
pub fn preview(project: &Project, desired: &Desired, role: Role) -> Result<Prompt> {
    let Desired { task, config, .. } = desired;
    if matches!(role, Role::Research | Role::Plan) {
        let request = task.text("description").unwrap_or(task.title());
        return context::request(project, Some(task), role, config, request);
    }
    let state = Store::new(project, &task.name).load()?;
    let observation = observe::for_report(project, desired, &state)?;
    let phase = match config
        .phases
        .iter()
        .find(|phase| phase.work == Work::Agent(role))
    {
        Some(phase) => phase.clone(),
        None if matches!(role, Role::Check | Role::Debug) => config.repair.clone(),
        None => Phase::of_role(role, &config.agent),
    };
    let workspace = observation.opened.as_ref().map(|opened| &opened.workspace);
    let workspace = workspace.zip(observation.observed.workspace.as_ref());
    let situation = Briefing {
        project,
        desired,
        state: &state,
        workspace,
    }
    .situation(&phase, role)?;
    context::build(project, task, role, config.budgets, &situation)
}

/// Builds the prompt of every role that the task may need, and returns what is amiss short of an error.
pub fn check(project: &Project, desired: &Desired) -> Result<Vec<String>> {
    let Desired { task, config, .. } = desired;
    let mut warnings = Vec::new();
    if config.gates.is_empty() {
        warnings.push(
            "there are no gates, so the result will be unverified: only the agent's word will say that it works. \
             Add your checks to .trellis/reconcile.yaml, as in `gates: [{name: test, run: make test}]`"
                .to_owned(),
        );
    }
    if !desired.documents.has_requirements() && task.text("description").is_none() {
        warnings.push(format!(
            "{}/prd.md is missing or still empty, so the agents have only the title to go by",
            task.path
        ));
    }
    for path in DOCUMENTS
        .map(|name| task.dir.join(name))
        .iter()
        .filter(|path| !path.exists())
    {
        let misnamed = |other: std::path::PathBuf| {
            format!(
                "{} is not read; rename it to {}",
                project.show(&other),
                files::name(path)
            )
        };
        warnings.extend(files::in_other_case(path).map(misnamed));
    }
    let in_graph = config.phases.iter().filter_map(|phase| {
        if let Work::Agent(role) = phase.work {
            Some(role)
        } else {
            None
        }
    });
    for role in in_graph.chain([Role::Check, Role::Debug]) {
        for warning in
            context::build(project, task, role, config.budgets, &Situation::default())?.warnings
        {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    Ok(warnings)
}
