//! One layer of configuration as it is written, and how a later layer goes over an earlier one.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};

use super::delivery::ForgeLayer;
use super::yaml::{At, or_empty};
use super::{Backoff, Budgets, Limits, Timing, WorktreeSetup};
use crate::error::{Error, Result};

pub type Text = At<String>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layer {
    pub agent: Option<Text>,
    #[serde(skip)]
    pub agent_flag: Option<Text>,
    #[serde(deserialize_with = "or_empty")]
    pub agents: IndexMap<Text, AgentLayer>,
    #[serde(deserialize_with = "or_empty")]
    pub verify: Vec<Text>,
    #[serde(deserialize_with = "or_empty")]
    pub gates: Vec<GateLayer>,
    /// `None` removes a phase.
    #[serde(deserialize_with = "or_empty")]
    pub phases: IndexMap<Text, Option<PhaseLayer>>,
    #[serde(deserialize_with = "or_empty")]
    pub limits: LimitsLayer,
    #[serde(deserialize_with = "or_empty")]
    pub backoff: BackoffLayer,
    pub worktree_dir: Option<Text>,
    pub copy: Option<Vec<Text>>,
    pub post_create: Option<Vec<Text>>,
    #[serde(deserialize_with = "or_empty")]
    pub context_injection: BudgetsLayer,
    pub suspend: Option<At<bool>>,
    pub research_tools: Option<Vec<String>>,
    #[serde(deserialize_with = "or_empty")]
    pub protect: Vec<Text>,
    #[serde(deserialize_with = "or_empty")]
    pub unprotect: Vec<Text>,
    pub protect_defaults: Option<bool>,
    pub clean_verify: Option<bool>,
    pub on_exhausted: Option<Text>,
    pub push: Option<bool>,
    #[serde(deserialize_with = "or_empty")]
    pub depends_on: Vec<Text>,
    pub stack: Option<bool>,
    #[serde(deserialize_with = "or_empty")]
    pub kubernetes: super::Kubernetes,
    #[serde(deserialize_with = "or_empty")]
    pub on_event: Vec<Text>,
    #[serde(deserialize_with = "or_empty")]
    pub watch: TimingLayer,
    pub remote: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub forge: ForgeLayer,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLayer {
    pub extends: Option<Text>,
    pub command: Option<Vec<String>>,
    pub model: Option<String>,
    pub args: Option<Vec<String>>,
    #[serde(deserialize_with = "or_empty")]
    pub env: IndexMap<String, String>,
    pub fallback: Option<Text>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GateLayer {
    pub name: Option<Text>,
    pub run: Text,
    #[serde(default)]
    pub needs: Vec<Text>,
    #[serde(default)]
    pub inputs: Vec<Text>,
    pub timeout: Option<Text>,
    pub cache: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PhaseLayer {
    pub role: Option<Text>,
    pub run: Option<Text>,
    pub action: Option<Text>,
    pub needs: Option<Vec<Text>>,
    pub timeout: Option<Text>,
    #[serde(deserialize_with = "nullable")]
    pub until: Option<Option<Text>>,
    pub agent: Option<Text>,
    pub tools: Option<Vec<String>>,
    pub prompt: Option<String>,
    pub approval: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsLayer {
    iterations: Option<At<u32>>,
    debug: Option<u32>,
    debug_timeout: Option<Text>,
    retries: Option<u32>,
    feedback: Option<u32>,
    wait: Option<Text>,
    #[serde(deserialize_with = "nullable")]
    cost_usd: Option<Option<At<f64>>>,
    #[serde(deserialize_with = "nullable")]
    tokens: Option<Option<At<u64>>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackoffLayer {
    initial: Option<Text>,
    max: Option<Text>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetsLayer {
    pub max_file_bytes: Option<Text>,
    pub max_artifact_bytes: Option<Text>,
    pub max_total_bytes: Option<Text>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TimingLayer {
    debounce: Option<Text>,
    resync: Option<Text>,
    poll: Option<Text>,
}

/// Tells a `null`, which undoes an earlier layer, from a key that is not there.
fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// Takes each named field from `$later` if that layer sets it.
macro_rules! overlay {
    ($earlier:expr, $later:expr; $($field:ident),+) => {
        $(if let Some(value) = $later.$field {
            $earlier.$field = Some(value);
        })+
    };
}

impl Layer {
    pub fn merge(&mut self, later: Self) {
        overlay!(self, later; agent, worktree_dir, copy, post_create, suspend, research_tools);
        overlay!(self.limits, later.limits; iterations, debug, debug_timeout, feedback, retries, wait, cost_usd, tokens);
        overlay!(self.backoff, later.backoff; initial, max);
        overlay!(self.context_injection, later.context_injection; max_file_bytes, max_artifact_bytes, max_total_bytes);
        overlay!(self, later; protect_defaults, clean_verify, on_exhausted, push, remote, stack);
        overlay!(self.watch, later.watch; debounce, resync, poll);
        self.depends_on.extend(later.depends_on);
        self.on_event.extend(later.on_event);
        overlay!(self.kubernetes, later.kubernetes; namespace, image, repository, resources, secrets, storage, storage_class, pod_template);
        overlay!(self.forge, later.forge; kind, api_url, repository, token_env);
        self.protect.extend(later.protect);
        self.unprotect.extend(later.unprotect);
        self.verify.extend(later.verify);
        self.gates.extend(later.gates);
        for (name, agent) in later.agents {
            self.agents.entry(name).or_default().merge(agent);
        }
        for (name, phase) in later.phases {
            merge_phase(&mut self.phases, name, phase);
        }
    }

    pub fn refuse_task_keys(&self) -> Result<()> {
        let found = self.suspend.as_ref().filter(|suspend| suspend.value).map(|suspend| (&suspend.place, "suspend"));
        let found = found.or(self.unprotect.first().map(|entry| (&entry.place, "unprotect")));
        let found = found.or(self.depends_on.first().map(|entry| (&entry.place, "depends_on")));
        found.map_or(Ok(()), |(place, key)| {
            Err(Error::at(place, format!("`{key}` applies to one task"))
                .remedy("move it to that task's reconcile.yaml"))
        })
    }

    pub fn limits(&self) -> Result<Limits> {
        let limits = &self.limits;
        Ok(Limits {
            iterations: positive(limits.iterations.as_ref(), "iterations")?.unwrap_or(1),
            debug: limits.debug.unwrap_or_default(),
            debug_timeout: limits.debug_timeout.as_ref().map(At::timeout).transpose()?.unwrap_or_default(),
            retries: limits.retries.unwrap_or_default(),
            feedback: limits.feedback.unwrap_or_default(),
            wait: duration(&limits.wait)?,
            cost_usd: positive(limits.cost_usd.as_ref().and_then(Option::as_ref), "cost_usd")?,
            tokens: positive(limits.tokens.as_ref().and_then(Option::as_ref), "tokens")?,
        })
    }

    pub fn backoff(&self) -> Result<Backoff> {
        Ok(Backoff { initial: duration(&self.backoff.initial)?, max: duration(&self.backoff.max)? })
    }

    pub fn timing(&self) -> Result<Timing> {
        let interval = |text: &Option<Text>| text.as_ref().map(At::timeout).transpose().map(Option::unwrap_or_default);
        Ok(Timing {
            debounce: duration(&self.watch.debounce)?,
            resync: interval(&self.watch.resync)?,
            poll: interval(&self.watch.poll)?,
        })
    }

    pub fn worktree(&self) -> Result<WorktreeSetup> {
        let inside = |entry: &Text| match entry.path() {
            path if path.is_empty()
                || path == "."
                || path.starts_with('/')
                || path.split('/').any(|part| part == "..") =>
            {
                Err(entry
                    .error(format!("`{}` is not inside the project", entry.value))
                    .remedy("give a path from its root"))
            }
            path => Ok(path),
        };
        Ok(WorktreeSetup {
            dir: self.worktree_dir.as_ref().map(At::path).unwrap_or_default(),
            copy: self.copy.iter().flatten().map(inside).collect::<Result<_>>()?,
            post_create: self.post_create.iter().flatten().map(At::command).collect::<Result<_>>()?,
        })
    }

    pub fn budgets(&self) -> Result<Budgets> {
        let bytes = |limit: &Option<Text>| match limit.as_ref().map(|limit| (limit, limit.value.trim().parse())) {
            None | Some((_, Ok(0))) => Ok(usize::MAX),
            Some((_, Ok(bytes))) => Ok(bytes),
            Some((limit, Err(_))) => Err(limit
                .error(format!("`{}` is not a number of bytes", limit.value))
                .remedy("use digits; 0 is no limit")),
        };
        let limits = &self.context_injection;
        Ok(Budgets {
            file: bytes(&limits.max_file_bytes)?,
            document: bytes(&limits.max_artifact_bytes)?,
            total: bytes(&limits.max_total_bytes)?,
        })
    }
}

impl AgentLayer {
    pub fn merge(&mut self, later: Self) {
        overlay!(self, later; extends, command, model, args, fallback);
        self.env.extend(later.env);
    }
}

fn merge_phase(phases: &mut IndexMap<Text, Option<PhaseLayer>>, name: Text, later: Option<PhaseLayer>) {
    let Some(later) = later else {
        // The entry stays, so that removing a phase that never existed can be told from removing one that did.
        let Some(removed) = phases.entry(name.clone()).or_insert(Some(PhaseLayer::default())).take_if(|p| p.has_work())
        else {
            return;
        };
        for needs in phases.values_mut().flatten().filter_map(|phase| phase.needs.as_mut()) {
            if let Some(index) = needs.iter().position(|need| *need == name) {
                needs.splice(index..=index, removed.needs.clone().unwrap_or_default());
            }
        }
        return;
    };
    let phase = phases.entry(name).or_default().get_or_insert_default();
    if later.has_work() {
        (phase.role, phase.run, phase.action) = (None, None, None);
    }
    if later.run.is_some() || later.action.is_some() {
        phase.until = None;
    }
    overlay!(phase, later; role, run, action, needs, timeout, until, agent, tools, prompt, approval);
}

impl PhaseLayer {
    fn has_work(&self) -> bool {
        self.role.is_some() || self.run.is_some() || self.action.is_some()
    }
}

fn duration(text: &Option<Text>) -> Result<std::time::Duration> {
    Ok(text.as_ref().map(At::duration).transpose()?.unwrap_or_default())
}

fn positive<T: Copy + Default + PartialOrd>(number: Option<&At<T>>, key: &str) -> Result<Option<T>> {
    let check = |number: &At<T>| {
        let error = || number.error(format!("`{key}` must be more than 0")).remedy("raise it, or remove the key");
        if number.value > T::default() { Ok(number.value) } else { Err(error()) }
    };
    number.map(check).transpose()
}
