//! Before a tool runs: gives a subagent its role's prompt, and a shell command its conversation.

use serde_json::{Value, json};

use super::{Call, Host, Reply};
use crate::agent::reply;
use crate::change;
use crate::config::{Config, Demand, Layers, Role, Work};
use crate::context::{self, Situation, markers};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::lab::{GateStatus, Lab, Reuse};
use crate::project::criteria::Criterion;
use crate::project::documents::Documents;
use crate::project::{Current, Task};
use crate::proof::CriterionRow;
use crate::reconcile::workspace_here;

/// Starts a prompt that has its context, as the original's hooks wrote it.
pub(super) const INJECTED: &str = "<!-- trellis-hook-injected -->";

/// The role of a subagent of this type with this prompt.
pub(super) fn role_of(agent_type: &str, prompt: &str) -> Option<Role> {
    let name = agent_type.to_lowercase();
    let roles = [
        Role::Implement,
        Role::Check,
        Role::Finish,
        Role::Debug,
        Role::Research,
    ];
    let role = roles
        .into_iter()
        .find(|role| role.name() == name.strip_prefix("trellis-").unwrap_or(&name))?;
    // After our own lines come documents, in which `[finish]` can stand for other reasons.
    let asks_to_finish = if prompt.starts_with(INJECTED) {
        prompt.lines().nth(1) == Some("Role: finish")
    } else {
        prompt.to_lowercase().contains("[finish]")
    };
    Some(if role == Role::Check && asks_to_finish {
        Role::Finish
    } else {
        role
    })
}

impl Call {
    pub(super) fn pre_tool(&self) -> Result<Reply> {
        let mut input = self.input["tool_input"].clone();
        // Codex hides a subagent's prompt, and takes context as the subagent starts instead.
        if self.text("hook_event_name") == "SubagentStart" {
            let briefing = self.briefing(self.text("agent_type"), "")?;
            return Ok(briefing.map_or(Reply::Nothing, Reply::Context));
        }
        let field = |name: &str| input[name].as_str().map(str::to_owned);
        let agent_type = field("subagent_type").or(field("agent_name"));
        let (name, changed) = match (agent_type.zip(field("prompt")), field("command")) {
            (Some((agent_type, prompt)), _) => ("prompt", self.briefing(&agent_type, &prompt)?),
            (None, Some(command)) => ("command", self.with_context_id(&command)),
            (None, None) => return Ok(Reply::Nothing),
        };
        let Some(changed) = changed else {
            return Ok(Reply::Nothing);
        };
        input[name] = json!(changed);
        // In the background, the caller would go on to the next step before this one is done.
        if self.host == Host::Claude && name == "prompt" && input.get("run_in_background").is_none()
        {
            input["run_in_background"] = json!(false);
        }
        Ok(Reply::Rewrite(input))
    }

    /// Only commands that use trellis are changed, so that the user's permission rules still match the others.
    fn with_context_id(&self, command: &str) -> Option<String> {
        let key = self.key.as_ref()?.as_str();
        let tool = self.text("tool_name").to_lowercase();
        let has_own_means =
            self.host == Host::Codex || std::env::var_os("TRELLIS_CONTEXT_ID").is_some();
        if has_own_means || command.contains("TRELLIS_CONTEXT_ID") || !command.contains("trellis") {
            return None;
        }
        match tool.as_str() {
            "powershell" | "pwsh" => Some(format!("$env:TRELLIS_CONTEXT_ID = '{key}'; {command}")),
            "bash" | "shell" | "run_shell_command" => {
                Some(format!("export TRELLIS_CONTEXT_ID={key}; {command}"))
            }
            _ => None,
        }
    }

    /// The task that a subagent with `prompt` works on.
    pub(super) fn task_of(&self, prompt: &str) -> Result<Option<Task>> {
        let lines = prompt.lines().filter(|line| line.contains("Active task"));
        let named = lines.map(reply::undecorated).find_map(|line| {
            let path = line.strip_prefix("Active task:")?;
            Some(path.trim_matches(['`', ' ']).to_owned())
        });
        let key = self.key.as_ref();
        match self.project.current_for_subagent(key, named.as_deref()) {
            Current::None => Ok(None),
            Current::Task { pointer, .. } => self.project.task(&pointer).map(Some),
            Current::Several(tasks) => {
                let tasks = tasks.join(", ");
                let problem =
                    format!("the subagent has no task, since it could be any of: {tasks}");
                let remedy = "run `trellis task start TASK` in this conversation, \
                              or put `Active task: PATH` in the prompt";
                Err(Error::input(problem).remedy(remedy))
            }
        }
    }

    fn briefing(&self, agent_type: &str, request: &str) -> Result<Option<String>> {
        if request.contains(INJECTED) {
            return Ok(None);
        }
        let Some(role) = role_of(agent_type, request) else {
            return Ok(None);
        };
        let task = if role == Role::Research {
            self.task_of(request).ok().flatten()
        } else {
            self.task_of(request)?
        };
        let config = Layers::load(&self.project)?.resolve_files(task.as_ref())?;
        let prompt = match &task {
            _ if role == Role::Research => {
                context::request(&self.project, task.as_ref(), role, &config, request)?
            }
            Some(task) => {
                let situation = self.situation(task, role, &config, request)?;
                context::build(&self.project, task, role, config.budgets, &situation)?
            }
            None => return Ok(None),
        };
        let mut opening = format!("{INJECTED}\nRole: {}\n", role.name());
        if let Some(task) = &task {
            self.advance(task, role, &config)?;
            opening += &format!("Active task: {}\n", task.path);
        }
        Ok(Some(format!("{opening}\n{}", prompt.text)))
    }

    fn situation(
        &self,
        task: &Task,
        role: Role,
        config: &Config,
        request: &str,
    ) -> Result<Situation> {
        let gates = config.gates.iter().map(|gate| gate.run.clone()).collect();
        let mut situation = Situation {
            instructions: Some(request.to_owned()),
            role: Some(role),
            reviews: role == Role::Check,
            is_refactoring: task.is_refactoring(),
            criteria: CriterionRow::untried(&self.criteria(task, config)?),
            gates,
            ..Situation::default()
        };
        if role == Role::Implement {
            situation.protection = Some(change::summary(config));
        }
        if role == Role::Check && config.gates.is_empty() {
            situation.markers = markers::of(&self.project, task)?;
        }
        if matches!(role, Role::Check | Role::Debug)
            && let Ok(git) = Git::open(&self.project.here)
        {
            let workspace = workspace_here(&self.project, git, Some(task))?;
            let tree = workspace.fingerprint()?;
            let (git, dir) = (&workspace.git, &workspace.evidence);
            let lab = Lab::new(&self.project, git, config, dir, Reuse::Cached);
            let known = lab.known_in(&workspace, &tree)?;
            situation.failures = known.with(GateStatus::Failed).cloned().collect();
            if let Some(point) = &workspace.point {
                situation.changed = git.trees().changes(point, &tree)?;
            }
        }
        Ok(situation)
    }

    pub(super) fn criteria(&self, task: &Task, config: &Config) -> Result<Vec<Criterion>> {
        if config.criteria == Demand::Off {
            return Ok(Vec::new());
        }
        Documents::read(&self.project, task)?.criteria(task)
    }

    /// Moves `current_phase` up to the role's phase. A repeated role does not move it further.
    fn advance(&self, task: &Task, role: Role, config: &Config) -> Result<()> {
        let actions = task.next_actions()?;
        let index = if actions.is_empty() {
            let mut phases = config.phases.iter();
            phases.position(|phase| phase.work == Work::Agent(role))
        } else {
            let mut actions = actions.iter();
            actions.position(|action| action.eq_ignore_ascii_case(role.name()))
        };
        let phase = index.map_or(0, |index| index as u64 + 1);
        let current = task.fields.get("current_phase").and_then(Value::as_u64);
        if phase > current.unwrap_or(0) {
            task.update(&self.project, |fields| {
                drop(fields.insert("current_phase".to_owned(), json!(phase)))
            })?;
        }
        Ok(())
    }
}
