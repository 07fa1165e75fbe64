//! How a later layer goes over an earlier one.

use indexmap::IndexMap;

use super::layer::{AgentLayer, Layer, PhaseLayer};
use super::yaml::Text;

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
        overlay!(self, later; protect_defaults, baseline, clean_verify, on_exhausted, push, remote, stack);
        overlay!(self, later; min_proof, on_protected, quick, branch, commit);
        overlay!(self.limits, later.limits; max_file_mb, max_new_files, daily_usd);
        overlay!(self.watch, later.watch; debounce, resync, poll, lease);
        overlay!(self, later; update, land, pull_request, intake, check_out_tasks, keep_archived);
        self.depends_on.extend(later.depends_on);
        self.on_event.extend(later.on_event);
        self.sandbox.extend(later.sandbox);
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
}

impl AgentLayer {
    pub fn merge(&mut self, later: Self) {
        overlay!(self, later; extends, command, acp, model, args, fallback);
        self.env.extend(later.env);
    }
}

fn merge_phase(
    phases: &mut IndexMap<Text, Option<PhaseLayer>>,
    name: Text,
    later: Option<PhaseLayer>,
) {
    let Some(later) = later else {
        // The entry stays, so that removing a phase that never existed can be told from removing one that did.
        let Some(removed) = phases
            .entry(name.clone())
            .or_insert(Some(PhaseLayer::default()))
            .take_if(|p| p.has_work())
        else {
            return;
        };
        for needs in phases
            .values_mut()
            .flatten()
            .filter_map(|phase| phase.needs.as_mut())
        {
            if let Some(index) = needs.iter().position(|need| *need == name) {
                needs.splice(index..=index, removed.needs.clone().unwrap_or_default());
            }
        }
        return;
    };
    let phase = phases.entry(name).or_default().get_or_insert_default();
    if later.has_work() {
        phase.role = None;
        phase.run = None;
        phase.action = None;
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
