//! Every key of `reconcile.yaml`: its type, its default, how files merge, and whether loosening it needs approval.
//!
//! `declare.rs` explains the form. Editors show the comments here, through the JSON Schema.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::agents::{self, AgentLayer};
use super::declare::{append, by_key, each, keys, nullable, replace, take};
use super::gates::{GateLayer, Patterns};
use super::guard::{Guard, falls, free, gains, gate_demands, guard, loses, rises, weaker_gates};
use super::mutation::{Mutation, MutationLayer};
use super::naming::Template;
use super::phases::{self, PhaseLayer};
use super::sandbox::{SandboxLayer, SandboxPolicy};
use super::services::{self, ServiceLayer};
use super::values::{
    self, BaselinePolicy, CleanVerify, Demand, ForgeKind, LandWhen, MergeMethod, ProofLevel,
};
use super::yaml::{At, Text};
use crate::error::Result;

keys! {
    /// The values of the keys, after all files have been merged.
    Settings from Layer {
        /// The agent for every phase that names none. Default: the first known CLI on PATH.
        #[serde(rename = "agent")]
        named_agent: Option<Text> = None, from Text, take, free();
        /// Your own agents, and variants of the known ones.
        #[serde(rename = "agents")]
        agent_layers: IndexMap<Text, AgentLayer> = IndexMap::new(), from IndexMap<Text, AgentLayer>, agents::merge, free();
        /// Commands that become gates and run in order.
        verify: Vec<Text> = Vec::new(), from Vec<Text>, append, free(/* The guard of `gates` covers these. */);
        /// The commands whose success is the proof. They add up across files.
        #[serde(rename = "gates")]
        gate_layers: Vec<GateLayer> = Vec::new(), from Vec<GateLayer>, append, guard("gates", gate_demands, weaker_gates);
        /// Servers of which each run of a gate or an agent gets its own. They add up across files.
        #[serde(rename = "services")]
        service_layers: IndexMap<Text, ServiceLayer> = IndexMap::new(), from IndexMap<Text, ServiceLayer>, services::merge, free(/* The guard of `gates` covers these. */);
        /// The service that `trellis preview` starts.
        #[serde(rename = "preview")]
        previewed: Option<Text> = None, from Text, take, free();
        /// Goes over implement (30m), check, finish and create-pr; null removes one.
        #[serde(rename = "phases")]
        phase_layers: IndexMap<Text, Option<PhaseLayer>> = phases::built_in(), from IndexMap<Text, Option<PhaseLayer>>,
            phases::merge, guard("approvals", |config| phases::awaiting_approval(&config.phases), loses("{} no longer waits for approval"));
        /// true leaves out review and finish: implement, then gates and repair. Under `land: auto`, finish stays.
        quick: bool = false, from bool, take, free();
/// The caps on a task's rounds, cost and size.
        limits: Limits = Limits::default(), from LimitsLayer, Limits::merge, Limits::guards();
        /// The pause between rounds, and after a transient fault.
        backoff: Backoff = Backoff::default(), from BackoffLayer, Backoff::merge, Backoff::guards();
        /// Where worktrees go, from the top of the repository; default `../trellis-worktrees`.
        worktree_dir: String = "../trellis-worktrees".to_owned(), from Text, replace(At::path), free();
        /// Untracked files to copy into a new worktree. They are never committed.
        copy: Vec<String> = Vec::new(), from Vec<Text>, replace(each(values::path_inside)), free();
        /// Commands to run in a new worktree, and again when they or a dependency manifest have changed.
        post_create: Vec<String> = Vec::new(), from Vec<Text>, replace(each(At::command)), free();
        /// If git tracks more than ten tasks, a worktree gets only its own. true gives it all, for a gate that reads them.
        check_out_tasks: bool = false, from bool, take, free();
        /// How long the state and logs of an archived task are kept; default 30d, and at most a year.
        keep_archived: Duration = Duration::from_hours(30 * 24), from Text, replace(At::duration), free();
        /// Bytes of context in a prompt; 0 is no limit.
        #[serde(rename = "context_injection")]
        budgets: Budgets = Budgets::default(), from BudgetsLayer, Budgets::merge, Budgets::guards();
        /// In a task's file: leave it alone.
        suspend: bool = false, from At<bool>, replace(|written: &At<bool>| Ok(written.value)), free();
        /// Extra tools for research and plan.
        research_tools: Vec<String> = Vec::new(), from Vec<String>, take, free();
        /// Globs of files that an agent may not weaken, beside the defaults.
        protect: Patterns = Patterns::default(), from Vec<Text>, Patterns::extend,
            guard("protect", |config| config.protect.written.iter().cloned().collect(), loses("`protect` loses {}"));
        /// In a task's file: tests that it is meant to change.
        unprotect: Patterns = Patterns::default(), from Vec<Text>, Patterns::extend,
            guard("unprotect", |config| config.unprotect.written.iter().cloned().collect(), gains("`unprotect` gains {}"));
        /// false turns the built-in protected files off.
        protect_defaults: bool = true, from bool, take,
            guard("protect_defaults", |config| config.protect_defaults, falls("`protect_defaults` is turned off"));
        /// What failing gates on the branch point mean: report (the default), require, tolerate or off.
        baseline: BaselinePolicy = BaselinePolicy::Report, from Text, replace(BaselinePolicy::read),
            guard("baseline", |config| config.baseline, BaselinePolicy::weakenings);
        /// Run the last pass in a fresh checkout: true, false, or auto (the default) for when ignored files have changed.
        #[schemars(extend("type" = ["boolean", "string", "null"]))]
        clean_verify: CleanVerify = CleanVerify::Auto, from Text, replace(CleanVerify::read),
            guard("clean_verify", |config| config.clean_verify, falls("`clean_verify` is lowered"));
        /// The least that a pass has to prove before delivery: exercised, demonstrated, or none (the default).
        #[serde(rename = "min_proof")]
        least_proof: Option<At<ProofLevel>> = None, from Text, replace(ProofLevel::read),
            guard("min_proof", |config| config.min_proof, falls("`min_proof` is lowered"));
        /// What an open criterion means: report (the default), require or off.
        criteria: Demand = Demand::Report, from Text, replace(Demand::read),
            guard("criteria", |config| config.criteria, falls("`criteria` is lowered"));
        /// What an unrun line or a surviving mutant means: report (the default), require or off. A map gives that as `mode`.
        mutation: Mutation = Mutation::default(), from At<MutationLayer>, Mutation::merge,
            guard("mutation", |config| config.mutation, Mutation::weakenings);
        /// true has one agent write failing tests before another writes the code.
        tests_first: bool = false, from bool, take,
            guard("tests_first", |config| config.tests_first, falls("`tests_first` is turned off"));
        /// Agents that each make an attempt. The best of those that converge is delivered.
        race: Vec<Text> = Vec::new(), from Vec<Text>, take, free();
        /// When the rounds are spent: stall (the default), or draft to deliver what there is, marked unverified.
        #[serde(rename = "on_exhausted")]
        draft_when_exhausted: bool = false, from Text, replace(values::either("stall", "draft")),
            guard("delivers_drafts", |config| config.draft_when_exhausted, rises("`on_exhausted` now delivers code that fails"));
        /// When a change to tests needs approval: wait (the default), or draft to open the pull request meanwhile.
        #[serde(rename = "on_protected")]
        draft_when_protected: bool = false, from Text, replace(values::either("wait", "draft")),
            guard("delivers_unapproved", |config| config.draft_when_protected, rises("`on_protected` now delivers what is not approved"));
        /// A template for a new task's branch, such as `agent/{{ slug }}`.
        branch: Option<Template> = None, from Text, replace(Template::read), free();
        /// A template for the first line of a commit's message, or for all of it.
        commit: Option<Template> = None, from Text, replace(Template::read), free();
        /// When the base is merged into a delivered task: on_conflict (the default) or always.
        #[serde(rename = "update")]
        always_updates: bool = false, from Text, replace(values::either("on_conflict", "always")), free();
        /// Which tasks watch lands: manual (the default), approved or auto. A map gives that as `when`.
        land: Landing = Landing::default(), from LandLayer, LandLayer::merge, Landing::guards();
/// How a pull request is opened, and whose comments count.
        pull_request: PullRequests = PullRequests::default(), from PullRequestsLayer, PullRequests::merge, PullRequests::guards();
        /// Where watch gets new tasks from.
        intake: Intake = Intake::default(), from IntakeLayer, Intake::merge, Intake::guards();
        /// Confines agents, gates, set-up and hooks: auto (the default), required or off. A map gives that as `mode`.
        sandbox: SandboxPolicy = SandboxPolicy::default(), from At<SandboxLayer>, SandboxPolicy::merge,
            guard("sandbox", |config| config.sandbox.clone(), SandboxPolicy::weakenings);
        /// false keeps the commit local.
        push: bool = true, from bool, take, free();
        /// In a task's file: tasks that must be merged first.
        depends_on: Vec<Text> = Vec::new(), from Vec<Text>, append, free();
        /// Start on the one dependency's branch, once that has converged.
        stack: bool = false, from bool, take, free();
/// For `--executor kubernetes`.
        kubernetes: Kubernetes = Kubernetes::default(), from KubernetesLayer, Kubernetes::merge, Kubernetes::guards();
        /// Commands to run when a task converges, stalls or needs a person.
        on_event: Vec<String> = Vec::new(), from Vec<Text>, |all, more| append(all, each(At::command)(&more)?), free();
/// The watcher's intervals.
        #[serde(rename = "watch")]
        timing: Timing = Timing::default(), from TimingLayer, Timing::merge, Timing::guards();
        /// Default: origin, or the only one.
        remote: Option<String> = None, from String, take, free();
        /// The remote that has the base and gets the pull requests, if `remote` is your fork of it.
        upstream: Option<String> = None, from String, take, free();
/// What is left out is told from the remote's address.
        forge: ForgeSettings = ForgeSettings::default(), from ForgeLayer, ForgeSettings::merge, ForgeSettings::guards();
    }
}

keys! {
    /// The caps on a task's rounds, cost and size.
    Limits from LimitsLayer {
        /// Check rounds, and attempts of any other phase; default 5.
        iterations: u32 = 5, from At<u32>, replace(values::positive("iterations")), free();
        /// Debug rounds after the check rounds; default 1.
        debug: u32 = 1, from u32, take, free();
/// Default 20m.
        debug_timeout: Duration = Duration::from_mins(20), from Text, replace(At::timeout), free();
        /// Transient faults in a row; default 8.
        retries: u32 = 8, from u32, take, free();
        /// Rounds for a pull request's failing checks and comments; default 3.
        feedback: u32 = 3, from u32, take, free();
        /// How many of its parts or attempts a command runs side by side; default 4. `watch` goes by its -j.
        parallel: u32 = 4, from At<u32>, replace(values::positive("parallel")), free();
        /// A larger file needs approval; default 20.
        max_file_mb: u64 = 20, from u64, take, guard("max_file_mb", |config| config.limits.max_file_mb, rises("`limits.max_file_mb` is raised"));
        /// More new files need approval; default 2000.
        max_new_files: usize = 2000, from usize, take,
            guard("max_new_files", |config| config.limits.max_new_files, rises("`limits.max_new_files` is raised"));
        /// The longest wait for a usage limit to end; default 12h.
        wait: Duration = Duration::from_hours(12), from Text, replace(At::duration), free();
        /// For all tasks together, over the last 24 hours.
        #[serde(deserialize_with = "nullable")]
        daily_usd: Option<f64> = None, from Option<At<f64>>, replace(values::cap("daily_usd")), free();
        /// Over the task's whole life.
        #[serde(deserialize_with = "nullable")]
        cost_usd: Option<f64> = None, from Option<At<f64>>, replace(values::cap("cost_usd")), free();
        /// Over the task's whole life.
        #[serde(deserialize_with = "nullable")]
        tokens: Option<u64> = None, from Option<At<u64>>, replace(values::cap("tokens")), free();
    }
}

keys! {
    /// A pause that doubles with each failure.
    Backoff from BackoffLayer {
/// Default 2s. It doubles with each failure.
        initial: Duration = Duration::from_secs(2), from Text, replace(At::duration), free();
/// Default 5m.
        max: Duration = Duration::from_mins(5), from Text, replace(At::duration), free();
    }
}

keys! {
    /// Bytes of context; `usize::MAX` where there is no limit.
    Budgets from BudgetsLayer {
/// For each spec; default 32768.
        #[serde(rename = "max_file_bytes")]
        #[schemars(with = "Option<u64>")]
        file: usize = 32 << 10, from Text, replace(values::bytes), free();
/// For each of the task's documents; default 65536.
        #[serde(rename = "max_artifact_bytes")]
        #[schemars(with = "Option<u64>")]
        document: usize = 64 << 10, from Text, replace(values::bytes), free();
/// For the whole prompt; default 131072.
        #[serde(rename = "max_total_bytes")]
        #[schemars(with = "Option<u64>")]
        total: usize = 128 << 10, from Text, replace(values::bytes), free();
    }
}

keys! {
    /// The watcher's intervals.
    Timing from TimingLayer {
/// How long file events are gathered; default 300ms.
        debounce: Duration = Duration::from_millis(300), from Text, replace(At::duration), free();
/// Default 5m.
        resync: Duration = Duration::from_mins(5), from Text, replace(At::timeout), free();
/// Default 30s.
        poll: Duration = Duration::from_secs(30), from Text, replace(At::timeout), free();
        /// How long a clone that has died keeps a task from the others; default 10m.
        lease: Duration = Duration::from_mins(10), from Text, replace(At::timeout), free();
    }
}

keys! {
    /// When and how tasks are put on their base.
    Landing from LandingLayer {
        /// manual, approved or auto.
when: LandWhen = LandWhen::Manual, from LandWhen, take,
            guard("lands", |config| config.land.when, rises("`land` now lands more without being asked"));
        /// merge (the default) or squash. Where the forge allows no merge commit, merge squashes or rebases.
        method: MergeMethod = MergeMethod::Merge, from MergeMethod, take, free();
        /// How long checks may take to appear, on a pull request that has none or has just left draft; default 1m.
        wait_for_checks: Duration = Duration::from_mins(1), from Text, replace(At::duration), free();
    }
}

keys! {
    /// How a pull request is opened, and whose comments on it count.
    PullRequests from PullRequestsLayer {
        /// false opens it ready for review, if it is verified.
        draft: bool = true, from bool, take, free();
        /// Labels to set.
labels: Vec<String> = Vec::new(), from Vec<String>, take, free();
        /// People, or teams such as acme/core, to ask.
reviewers: Vec<String> = Vec::new(), from Vec<String>, take, free();
        /// The logins of bots whose comments count, though they have no write access.
        bots: Vec<String> = Vec::new(), from Vec<String>, take, free();
    }
}

keys! {
    /// Where `watch` gets new tasks from. At most one key is set.
    Intake from IntakeLayer {
        /// Each open issue with this label becomes a task.
        label: Option<Text> = None, from Text, replace(values::label), free();
        /// A program that prints one JSON object a line, each with id, title and body.
        command: Vec<String> = Vec::new(), from Vec<String>, take, free();
        /// Issues from Linear.
linear: Option<LinearSettings> = None, from LinearLayer,
            |settings: &mut Option<LinearSettings>, later| settings.get_or_insert_default().merge(later), LinearSettings::guards();
        /// Issues from Jira Cloud.
jira: Option<JiraSettings> = None, from JiraLayer,
            |settings: &mut Option<JiraSettings>, later| settings.get_or_insert_default().merge(later), JiraSettings::guards();
    }
}

keys! {
    /// Issues from Linear. The key is read from LINEAR_API_KEY.
    LinearSettings from LinearLayer {
        /// The team's key, such as ENG.
        team: String = String::new(), from String, take, free();
        /// Each open issue with this label becomes a task. Without it, only `run --issue` makes one.
        label: Option<Text> = None, from Text, replace(values::label), free();
        /// Where the issue is moved. An empty name leaves it where it is.
        states: States = States::default(), from StatesLayer, States::merge, States::guards();
        /// Default: Linear's own.
api_url: String = "https://api.linear.app/graphql".to_owned(), from Text, replace(values::api_address), free();
    }
}

keys! {
    /// Issues from Jira Cloud. The login is read from JIRA_EMAIL and JIRA_API_TOKEN.
    JiraSettings from JiraLayer {
        /// As in `https://example.atlassian.net`.
        url: String = String::new(), from Text, replace(values::api_address), free();
        /// For a token with scopes: `https://api.atlassian.com/ex/jira/ID`.
        api_url: Option<String> = None, from Text, replace(values::api_address), free();
        /// The project's key, such as ENG.
        project: String = String::new(), from String, take, free();
        /// Each open issue with this label becomes a task. Without it, only `run --issue` makes one.
        label: Option<Text> = None, from Text, replace(values::label), free();
        /// Where the issue is moved. An empty name leaves it where it is.
        states: States = States::default(), from StatesLayer, States::merge, States::guards();
    }
}

keys! {
    /// The states that an issue is moved to. An empty name leaves it where it is.
    States from StatesLayer {
/// Default: In Progress.
        started: String = "In Progress".to_owned(), from String, take, free();
/// Default: In Review.
        delivered: String = "In Review".to_owned(), from String, take, free();
/// Default: Done.
        merged: String = "Done".to_owned(), from String, take, free();
    }
}

keys! {
    /// The forge. What is `None` here is worked out from the remote's address.
    ForgeSettings from ForgeLayer {
        /// github, gitlab, gitea, forgejo or none. Default: told from the remote's host.
        kind: Option<ForgeKind> = None, from Text, replace(ForgeKind::read), free();
        /// The address of its API.
api_url: Option<String> = None, from Text, replace(values::api_address), free();
        /// As in team/app.
        repository: Option<String> = None, from String, take, free();
        /// The variable that holds the token.
        token_env: Option<String> = None, from String, take, free();
    }
}

keys! {
    /// The `kubernetes` section. It is read in every build, so that one file serves them all.
    Kubernetes from KubernetesLayer {
        /// Default: that of the kubeconfig's context, or of the watcher's pod.
        namespace: Option<String> = None, from Text, replace(values::namespace), free();
        /// It needs trellis, git, the agent and the gates' tools.
        image: Option<String> = None, from String, take, free();
        /// The address that pods clone from, if it is not the remote's.
        repository: Option<String> = None, from String, take, free();
        /// The container's requests and limits.
resources: Value = Value::Null, from Value, by_key, free();
        /// The Secrets whose keys become the pod's environment.
        secrets: Vec<String> = Vec::new(), from Vec<String>, take, free();
        /// The size of each task's volume; default 10Gi.
        storage: String = "10Gi".to_owned(), from String, take, free();
        /// Default: the cluster's.
storage_class: Option<String> = None, from String, take, free();
        /// Goes over the pod: maps merge by key, and list items by name.
        pod_template: Value = Value::Null, from Value, by_key, free();
    }
}

impl Copy for Limits {}
impl Copy for Backoff {}
impl Copy for Budgets {}
impl Copy for Timing {}

#[derive(Debug, Clone, schemars::JsonSchema)]
#[serde(untagged)]
pub enum LandLayer {
    When(LandWhen),
    Whole(LandingLayer),
}

impl<'de> serde::Deserialize<'de> for LandLayer {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected =
            "manual, approved or auto; or a map such as {when: approved, method: squash}";
        super::yaml::word_or_map(deserializer, expected, Self::When, Self::Whole)
    }
}

impl LandLayer {
    fn merge(landing: &mut Landing, later: Self) -> Result<()> {
        match later {
            Self::When(when) => take(&mut landing.when, when),
            Self::Whole(keys) => landing.merge(keys),
        }
    }
}

/// The JSON Schema of `reconcile.yaml`, derived from the types that read it so that the two cannot differ.
pub fn schema() -> Value {
    // Editors know draft 7 best.
    let mut schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Layer>()
        .to_value();
    schema["title"] = json!("reconcile.yaml");
    schema
}

#[cfg(test)]
mod tests {
    use crate::config::Layers;

    #[test]
    fn every_map_merges_by_key() {
        let project = "land: {method: squash}\npull_request: {labels: [agent]}\nkubernetes: {resources: {limits: {cpu: 1}}}";
        let task = "land: auto\npull_request: {draft: false}\nkubernetes: {resources: {limits: {memory: 2}}}";
        let file = |name: &str| {
            name.ends_with("reconcile.yaml")
                .then(|| (name.into(), project.into()))
        };
        let layers = Layers::read(|name| Ok(file(name))).unwrap();
        let config = layers
            .resolve_text(Some(("task".into(), task.into())))
            .unwrap();
        assert_eq!(
            format!("{:?}", config.land),
            "Landing { when: Auto, method: Squash, wait_for_checks: 60s }"
        );
        assert!(config.pull_request.labels == ["agent"] && !config.pull_request.draft);
        assert_eq!(
            config.kubernetes.resources.to_string(),
            r#"{"limits":{"cpu":1,"memory":2}}"#
        );
    }
}
