//! One layer of configuration as it is written. Editors show the comments here, through the JSON Schema.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::sandbox::SandboxLayer;
use super::team::{IntakeLayer, LandLayer, PullRequests};
use super::yaml::{At, Text, or_empty};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Layer {
    /// The agent for every phase that names none. Default: the first known CLI on PATH.
    pub agent: Option<Text>,
    #[serde(skip)]
    pub agent_flag: Option<Text>,
    /// Your own agents, and variants of the known ones.
    #[serde(deserialize_with = "or_empty")]
    pub agents: IndexMap<Text, AgentLayer>,
    /// Commands that become gates and run in order.
    #[serde(deserialize_with = "or_empty")]
    pub verify: Vec<Text>,
    /// The commands whose success is the proof. They add up across files.
    #[serde(deserialize_with = "or_empty")]
    pub gates: Vec<GateLayer>,
    /// Goes over implement, check, finish and create-pr; null removes one.
    #[serde(deserialize_with = "or_empty")]
    pub phases: IndexMap<Text, Option<PhaseLayer>>,
    #[serde(deserialize_with = "or_empty")]
    pub limits: LimitsLayer,
    /// The pause between rounds, and after a transient fault.
    #[serde(deserialize_with = "or_empty")]
    pub backoff: BackoffLayer,
    /// From the top of the repository.
    pub worktree_dir: Option<Text>,
    /// Untracked files to copy into a new worktree. They are never committed.
    pub copy: Option<Vec<Text>>,
    /// Commands to run in a new worktree, and again when they or a dependency manifest have changed.
    pub post_create: Option<Vec<Text>>,
    /// true puts every tracked task's directory into each worktree, even if there are more than ten.
    pub check_out_tasks: Option<bool>,
    /// How long the state, logs and private refs of an archived task are kept; default 30d.
    pub keep_archived: Option<Text>,
    /// Bytes of context in a prompt; 0 is no limit.
    #[serde(deserialize_with = "or_empty")]
    pub context_injection: BudgetsLayer,
    /// In a task's file: leave it alone.
    pub suspend: Option<At<bool>>,
    /// Extra tools for research and plan.
    pub research_tools: Option<Vec<String>>,
    /// Globs of files that an agent may not weaken, beside the defaults.
    #[serde(deserialize_with = "or_empty")]
    pub protect: Vec<Text>,
    /// In a task's file: tests that it is meant to change.
    #[serde(deserialize_with = "or_empty")]
    pub unprotect: Vec<Text>,
    /// false turns the built-in protected files off.
    pub protect_defaults: Option<bool>,
    /// What failing gates on the branch point mean: report (the default), require, tolerate or off.
    pub baseline: Option<Text>,
    /// Run the last pass in a fresh checkout: true, false, or auto (the default) for when ignored files have changed.
    #[schemars(extend("type" = ["boolean", "string", "null"]))]
    pub clean_verify: Option<Text>,
    /// stall, or draft to deliver what there is, marked unverified.
    pub on_exhausted: Option<Text>,
    /// The least that a pass has to prove before delivery: exercised, demonstrated, or none (the default).
    pub min_proof: Option<Text>,
    /// When a change to tests needs approval: wait (the default), or draft to open the pull request meanwhile.
    pub on_protected: Option<Text>,
    /// true leaves out review and finish: implement, then gates and repair.
    pub quick: Option<bool>,
    /// A template for a new task's branch, such as agent/{{ slug }}.
    pub branch: Option<Text>,
    /// A template for the first line of a commit's message, or for all of it.
    pub commit: Option<Text>,
    /// When the base is merged into a delivered task: on_conflict (the default) or always.
    pub update: Option<Text>,
    /// Which tasks watch lands: manual (the default), approved or auto; or {when, method: merge or squash}.
    pub land: Option<LandLayer>,
    pub pull_request: Option<PullRequests>,
    /// Where watch gets new tasks from.
    pub intake: Option<IntakeLayer>,
    /// Confines agents, gates, set-up and hooks: off (the default), auto or required; or {mode, write, pass}.
    #[serde(deserialize_with = "as_list")]
    #[schemars(with = "Option<SandboxLayer>")]
    pub sandbox: Vec<At<SandboxLayer>>,
    /// false keeps the commit local.
    pub push: Option<bool>,
    /// In a task's file: tasks that must be merged first.
    #[serde(deserialize_with = "or_empty")]
    pub depends_on: Vec<Text>,
    /// Start on the one dependency's branch, once that has converged.
    pub stack: Option<bool>,
    #[serde(deserialize_with = "or_empty")]
    pub kubernetes: super::Kubernetes,
    /// Commands to run when a task converges, stalls or needs a person.
    #[serde(deserialize_with = "or_empty")]
    pub on_event: Vec<Text>,
    #[serde(deserialize_with = "or_empty")]
    pub watch: TimingLayer,
    /// Default: origin, or the only one.
    pub remote: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub forge: ForgeLayer,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLayer {
    /// claude, codex, opencode, gemini, cursor, kilo, kiro, copilot, qwen, or one of your own.
    pub extends: Option<Text>,
    /// The program and its first arguments.
    pub command: Option<Vec<String>>,
    /// In place of command: a program that speaks the Agent Client Protocol, and its arguments.
    pub acp: Option<Vec<String>>,
    pub model: Option<String>,
    pub args: Option<Vec<String>>,
    #[serde(deserialize_with = "or_empty")]
    pub env: IndexMap<String, String>,
    /// The agent that takes over under a usage limit.
    pub fallback: Option<Text>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateLayer {
    pub name: Option<Text>,
    /// A command for sh -c; exit 0 passes.
    pub run: Text,
    /// Gates that must pass first.
    #[serde(default)]
    pub needs: Vec<Text>,
    /// Globs of the files that the result depends on. Default: all.
    #[serde(default)]
    pub inputs: Vec<Text>,
    /// A glob, or a list of globs, of the JUnit XML files that the command writes.
    pub report: Option<At<Globs>>,
    /// Such as 90s or 2h; default 10m.
    pub timeout: Option<Text>,
    /// false runs it in every command.
    pub cache: Option<bool>,
    /// How many times it is run again before a failure counts; default 0.
    pub retries: Option<At<u32>>,
    /// true lets it run while another task's gates do.
    pub parallel: Option<bool>,
    /// false gives it no network and ports of its own, in a sandbox.
    pub network: Option<bool>,
    /// Variables for the command.
    #[serde(default, deserialize_with = "or_empty")]
    pub env: IndexMap<Text, String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "this must be a glob or a list of globs")]
pub enum Globs {
    One(String),
    Many(Vec<String>),
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PhaseLayer {
    /// implement, check, finish or debug.
    pub role: Option<Text>,
    /// A command, in place of a role.
    pub run: Option<Text>,
    /// deliver, in place of a role.
    pub action: Option<Text>,
    pub needs: Option<Vec<Text>>,
    pub timeout: Option<Text>,
    /// verified: repeat until the gates pass.
    #[serde(deserialize_with = "nullable")]
    pub until: Option<Option<Text>>,
    pub agent: Option<Text>,
    /// Extra tools, by the CLI's own names.
    pub tools: Option<Vec<String>>,
    /// Instructions on top of the role's.
    pub prompt: Option<String>,
    /// Wait for trellis approve before starting.
    pub approval: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsLayer {
    /// Check rounds, and attempts of any other phase.
    pub iterations: Option<At<u32>>,
    /// Debug rounds after those.
    pub debug: Option<u32>,
    pub debug_timeout: Option<Text>,
    /// Transient faults in a row.
    pub retries: Option<u32>,
    /// Rounds for a pull request's failing checks and comments.
    pub feedback: Option<u32>,
    /// A larger file needs approval.
    pub max_file_mb: Option<u64>,
    /// More new files need approval.
    pub max_new_files: Option<usize>,
    /// The longest wait for a usage limit to end.
    pub wait: Option<Text>,
    /// For all tasks together, over the last 24 hours.
    #[serde(deserialize_with = "nullable")]
    pub daily_usd: Option<Option<At<f64>>>,
    /// Over the task's whole life.
    #[serde(deserialize_with = "nullable")]
    pub cost_usd: Option<Option<At<f64>>>,
    /// Over the task's whole life.
    #[serde(deserialize_with = "nullable")]
    pub tokens: Option<Option<At<u64>>>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BackoffLayer {
    pub initial: Option<Text>,
    pub max: Option<Text>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetsLayer {
    #[schemars(with = "Option<u64>")]
    pub max_file_bytes: Option<Text>,
    #[schemars(with = "Option<u64>")]
    pub max_artifact_bytes: Option<Text>,
    #[schemars(with = "Option<u64>")]
    pub max_total_bytes: Option<Text>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TimingLayer {
    pub debounce: Option<Text>,
    pub resync: Option<Text>,
    pub poll: Option<Text>,
    /// How long a clone that has died keeps a task from the others.
    pub lease: Option<Text>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeLayer {
    /// github, gitlab, gitea, forgejo or none. Default: told from the remote's host.
    pub kind: Option<Text>,
    pub api_url: Option<Text>,
    /// As in team/app.
    pub repository: Option<String>,
    /// The variable that holds the token.
    pub token_env: Option<String>,
}

/// For a key whose values from all files are kept.
fn as_list<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Option::deserialize(deserializer).map(Vec::from_iter)
}

/// Tells a `null`, which undoes an earlier layer, from a key that is not there.
fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}
