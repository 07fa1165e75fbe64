//! Turns a task's state into what the context builder needs.

use super::action::{Dispatch, Purpose};
use super::desired::Desired;
use super::observe;
use super::observed::ObservedWorkspace;
use super::state::{Account, State};
use super::store::TaskStore;
use crate::config::{BaselinePolicy, Phase, ProofLevel, Role, Work};
use crate::context::{self, Prompt, Round, Situation, Tried, markers};
use crate::error::Result;
use crate::git::Workspace;
use crate::lab::{GateStatus, Report};
use crate::project::Project;

use crate::project::documents::{DOCUMENTS, Documents};
use crate::proof::{Claim, CriterionRow, Effect, Evidence, HunkRole, Kind};
use crate::{change, files};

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
    ) -> Result<Prompt> {
        let mut situation = self.situation(&dispatch.phase, role)?;
        situation.is_confined = is_confined && !resumes;
        situation.services.clone_from(&self.desired.config.services);
        let mut runs = self.state.history.runs.iter();
        if runs.any(|run| run.phase == dispatch.label()) {
            let number = self.state.next_run_number();
            situation.count = Some(match dispatch.purpose {
                Purpose::Held => format!("run {number} of this task"),
                _ => format!("{dispatch}, and run {number} of this task"),
            });
        }
        if matches!(dispatch.purpose, Purpose::Held | Purpose::Resolve) && !situation.may_dispute {
            situation.criteria.clear();
        }
        if !matches!(
            dispatch.purpose,
            Purpose::Phase | Purpose::Debug | Purpose::Rewrite
        ) {
            situation.diff.clear();
        }
        match dispatch.purpose {
            Purpose::Held => {
                if let Some((_, found)) = self.workspace {
                    add_holds(&mut situation, found);
                }
            }
            Purpose::Resolve => {
                (situation.round, situation.conflict) =
                    (Some(Round::Conflict), dispatch.failure.clone())
            }
            Purpose::Feedback => {
                situation.round = Some(Round::Feedback);
                if let Some(feedback) = &self.state.delivery.feedback {
                    situation.feedback.clone_from(&feedback.items);
                }
            }
            Purpose::Reword => {
                situation.round = Some(Round::Reword);
                let lines = self
                    .state
                    .counts()
                    .unread
                    .iter()
                    .flat_map(|unread| &unread.lines);
                situation.unread = lines.map(|(_, line)| line.clone()).collect();
            }
            Purpose::Rewrite => {
                situation.round = Some(Round::Rewrite);
                if let Some((_, found)) = self.workspace {
                    situation.faults.clone_from(&found.verdict.challenge.faults);
                    situation.failures = found
                        .results
                        .gates
                        .with(GateStatus::Failed)
                        .cloned()
                        .collect();
                    situation.baseline = None;
                }
            }
            Purpose::Phase | Purpose::Debug => {}
        }
        if resumes {
            return Ok(Prompt {
                text: context::resumed(self.project, &self.desired.task, role, &situation)?,
                ..Prompt::default()
            });
        }
        context::build(
            self.project,
            &self.desired.task,
            role,
            self.desired.config.budgets,
            &situation,
        )
    }

    /// Says what the other parts have done, to a part or to the whole.
    fn add_parts(&self, situation: &mut Situation, role: Role) -> Result<()> {
        let task = &self.desired.task;
        let whole = task
            .owners()
            .into_iter()
            .rfind(|owner| *owner != task.name_in_commits());
        let state = match whole {
            Some(owner) => &TaskStore::new(self.project, owner).load()?,
            None => self.state,
        };
        situation.whole = whole.map(|owner| format!(".trellis/tasks/{owner}/prd.md"));
        for child in observe::others::children(self.project, state)?
            .iter()
            .filter(|child| child.has_landed())
        {
            let account = child
                .state
                .generation
                .accounts
                .iter()
                .find(|account| account.role == Role::Implement);
            situation.landed_parts.push((
                child.slug.clone(),
                account
                    .map(|account| account.text.clone())
                    .unwrap_or_default(),
            ));
        }
        if role == Role::Implement && !self.desired.parts.list.is_empty() {
            situation.criteria_left = self.desired.criteria_of_the_whole();
            situation.criteria_left.retain(|number| {
                !self
                    .state
                    .claims
                    .ties
                    .contains_key(&self.desired.criteria[number - 1].key)
            });
        }
        Ok(())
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
            role: Some(role),
            hint: state.generation.hint.clone(),
            question: state.generation.question.clone(),
            criteria: CriterionRow::untried(&self.desired.criteria),
            may_dispute: !matches!(role, Role::Test | Role::Finish)
                && (state.first_tests.is_some() || state.challenge_tests().is_some())
                && !state.generation.has_ruling,
            reviews: role == Role::Check
                && !state.is_done(&phase.name)
                && config.phases.iter().any(|own| own.name == phase.name),
            challenge_files: Vec::from_iter(
                state
                    .challenge_tests()
                    .iter()
                    .flat_map(|tests| tests.files.clone()),
            ),
            is_refactoring: task.is_refactoring()
                || (!self.desired.criteria.is_empty()
                    && self
                        .desired
                        .criteria
                        .iter()
                        .all(|criterion| criterion.is_unchanged)),
            unchanged: (1..)
                .zip(&self.desired.criteria)
                .filter(|(_, criterion)| criterion.is_unchanged)
                .map(|(number, _)| number)
                .collect(),
            asks_for_subject: role == Role::Implement
                && config.commit.is_none()
                && !state.placement.is_in_place(),
            tolerates: config.baseline == BaselinePolicy::Tolerate,
            last_run: state.counts().last_failure.clone(),
            gates: config.gates.iter().map(|gate| gate.run.clone()).collect(),
            ..Situation::default()
        };
        for row in &mut situation.criteria {
            if let Some(Claim::Covers { tests, .. }) = state.claims.ties.get(&row.key) {
                row.tests.clone_from(tests);
            }
        }
        if matches!(role, Role::Test | Role::Implement)
            && let Some(old) = files::read_cache::<Documents>(
                &TaskStore::new(self.project, &task.name).implemented_file(),
            )
        {
            let documents = documents.redacted();
            situation.document_changes = documents.changes_since(&old);
            situation.request = documents.request_since(&old);
        }
        if role == Role::Implement {
            situation.set_up.clone_from(&config.worktree.post_create);
            let written = state.first_tests.as_ref();
            situation.first_tests =
                written.map(|tests| (Vec::from_iter(tests.files.clone()), tests.failures.clone()));
            situation.protection = Some(change::summary(config));
        }
        self.add_parts(&mut situation, role)?;
        if let Some((workspace, found)) = self.workspace {
            situation.workspace = Some(workspace.git.dir());
            situation.forbidden = found.verdict.forbidden_lines();
            situation.lesson_name = task.slug().to_owned();
            for setback in state
                .history
                .setbacks
                .iter()
                .filter(|setback| role == Role::Finish && !setback.is_taught)
            {
                // Git may have pruned the old tree.
                let diff = workspace
                    .git
                    .trees()
                    .diff(&["-p", "-M"], &setback.tree, &found.tree, &[])
                    .unwrap_or_default();
                situation
                    .setbacks
                    .push((setback.what.clone(), crate::process::secrets::redact(&diff)));
            }
            let point = &found.change.point;
            situation.changed = workspace.git.trees().changes(&point.tree, &found.tree)?;
            situation.since = Some(point.commit.short().to_owned());
            situation.challenges = role == Role::Finish
                && (state.is_challenge_open()
                    || (state.generation.challenge.is_none() && found.can_be_challenged()));
            if situation.challenges {
                situation.past_tries = Vec::from_iter(state.claims.past_tries.clone());
            }
            if situation.reviews || situation.challenges {
                let diff =
                    workspace
                        .git
                        .trees()
                        .diff(&["-p", "-M"], &point.tree, &found.tree, &[])?;
                situation.diff = crate::process::secrets::redact(&diff);
            }
            situation.baseline = found.results.baseline.clone();
            situation.has_source_changes = found.change.roles.has_source_changes;
            if found.verdict.is_accepted && !found.change.is_empty() {
                situation
                    .criteria
                    .clone_from(&found.verdict.evidence.criteria);
            }
            if let Some(merge) = state
                .delivery
                .incoming
                .as_ref()
                .filter(|merge| merge.is_applied)
            {
                let range = format!("{}..{}", state.seen.head, merge.commit);
                situation.base_gained = workspace.git.run(&[
                    "log",
                    "-20",
                    "--no-merges",
                    "--no-show-signature",
                    "--format=%h %s",
                    "--name-status",
                    &range,
                    "--",
                ])?;
            }
            let is_sent_back =
                phase.until_verified || (role == Role::Test && state.is_done(&phase.name));
            situation.shortfall = found.verdict.shortfall().filter(|_| is_sent_back);
            if situation.challenges {
                situation.reach.clone_from(&found.verdict.evidence.reach);
                situation
                    .survivors
                    .clone_from(&found.verdict.evidence.mutants.survived);
            } else if !phase.until_verified {
                situation.inherited = found.results.base_failures().into_iter().cloned().collect();
            } else if let Some(refusal) = &state.attempts.refusal
                && refusal.tree == found.tree
            {
                situation.refusal = Some((refusal.hook.clone(), refusal.words.clone()));
            } else if let Some(failure) = found
                .verdict
                .obstacle()
                .filter(|finding| finding.is_of_gates())
            {
                situation.failures.clone_from(&failure.gates);
                situation.on_fresh_checkout = failure.kind == Kind::FreshCheckout;
            } else {
                add_proof(&mut situation, config.min_proof, &found.verdict.evidence);
            }
            let repeated = state
                .placement
                .worktree()
                .and_then(|worktree| worktree.setup_failure.as_deref());
            situation.setup_failure = found
                .results
                .fresh()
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
    // With parts or follow-ups there are several, and a caveat may be in any.
    let written = accounts
        .iter()
        .filter(|account| account.role == Role::Implement && !account.text.is_empty());
    let texts = Vec::from_iter(written.map(|account| account.text.as_str()));
    situation.account = (!texts.is_empty()).then(|| texts.join("\n\n"));
    for account in accounts {
        if let Some(failure) = &account.failure {
            situation.tried.push(Tried {
                phase: account.phase.clone(),
                failure: failure.clone(),
                said: account.text.clone(),
            });
        }
    }
}

fn add_proof(situation: &mut Situation, min_proof: Option<ProofLevel>, evidence: &Evidence) {
    situation.warnings.clone_from(&evidence.warnings);
    situation.reach.clone_from(&evidence.reach);
    situation.survivors.clone_from(&evidence.mutants.survived);
    situation.hunks = evidence
        .hunks
        .iter()
        .filter(|hunk| hunk.role == HunkRole::Unexplained && hunk.reason.is_none())
        .map(ToString::to_string)
        .collect();
    situation.untried = evidence.mutants.untried;
    situation.wanted_proof = min_proof.filter(|wanted| evidence.proof < *wanted);
    if evidence.proof != ProofLevel::Unverified || situation.wanted_proof.is_some() {
        situation.proof = Some((evidence.proof, evidence.proof_reason.clone()));
    }
}

fn add_holds(situation: &mut Situation, found: &ObservedWorkspace) {
    situation.round = Some(Round::Held);
    situation.baseline = None;
    situation.failures.clear();
    for finding in found.verdict.with(Effect::holds) {
        situation.lost.extend_from_slice(&finding.tests);
        match finding.kind {
            Kind::Replay => {
                situation.failures.clone_from(&finding.gates);
                situation.protected.clone_from(&finding.files);
            }
            Kind::Hazard => situation.hazards.push(finding.message.clone()),
            _ => {}
        }
    }
    let unapproved = &found.verdict.unapproved;
    situation.are_new_tests = unapproved
        .new_tests
        .iter()
        .any(|new_test| situation.protected.contains(&new_test.path));
}

/// The prompt that `role` would start a conversation with now.
pub fn preview(project: &Project, desired: &Desired, role: Role) -> Result<Prompt> {
    let Desired { task, config, .. } = desired;
    if matches!(role, Role::Research | Role::Plan) {
        let request = task.text("description").unwrap_or(task.title());
        return context::request(project, Some(task), role, config, request);
    }
    let state = TaskStore::new(project, &task.name).load()?;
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
    let mut warnings = Vec::from_iter(
        desired
            .criteria
            .iter()
            .filter_map(|criterion| criterion.doubt.clone()),
    );
    if project.path("prompts/situation.md").exists() {
        warnings.push(".trellis/prompts/situation.md is not read, since each kind of round has a template of its own. Move your changes to .trellis/prompts/rounds/".to_owned());
    }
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
