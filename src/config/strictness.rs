//! How much a configuration demands of a change, in a form that can be stored and compared later.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Config;
use super::proof::{BaselinePolicy, CleanVerify, ProofLevel};
use super::sandbox::SandboxPolicy;
use super::team::LandWhen;
use crate::text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Strictness {
    gates: BTreeMap<String, GateDemand>,
    protect: BTreeSet<String>,
    unprotect: BTreeSet<String>,
    protect_defaults: bool,
    baseline: BaselinePolicy,
    clean_verify: CleanVerify,
    delivers_drafts: bool,
    #[serde(default)]
    min_proof: Option<ProofLevel>,
    #[serde(default)]
    delivers_unapproved: bool,
    #[serde(default)]
    lands: LandWhen,
    #[serde(default)]
    sandbox: SandboxPolicy,
    /// The phases that wait for approval.
    approvals: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct GateDemand {
    /// For a person to read, with secrets taken out.
    run: String,
    definition: String,
    retries: u32,
    cache: bool,
    parallel: bool,
}

impl Strictness {
    pub fn of(config: &Config, redact: impl Fn(&str) -> String) -> Self {
        let mut gates = BTreeMap::new();
        for gate in &config.gates {
            let demand = GateDemand {
                run: text::one_line(&redact(&gate.run), 300),
                definition: gate.definition(),
                retries: gate.retries,
                cache: gate.cache,
                parallel: gate.parallel,
            };
            gates.insert(redact(&gate.name), demand);
        }
        let approvals = config.phases.iter().filter(|phase| phase.approval);
        Self {
            gates,
            protect: config.protection.protect.written.iter().cloned().collect(),
            unprotect: config
                .protection
                .unprotect
                .written
                .iter()
                .cloned()
                .collect(),
            protect_defaults: config.protection.use_defaults,
            baseline: config.proof.baseline,
            clean_verify: config.proof.clean_verify,
            delivers_drafts: config.delivery.draft_when_exhausted,
            lands: config.landing.when,
            sandbox: config.sandbox.clone(),
            min_proof: config.proof.min_proof,
            delivers_unapproved: config.delivery.draft_when_protected,
            approvals: approvals.map(|phase| phase.name.to_string()).collect(),
        }
    }

    /// Each way in which `later` lets through what this would not, in words.
    pub fn weakenings(&self, later: &Self) -> Vec<String> {
        let mut found = self.sandbox.weakenings(&later.sandbox);
        for (name, old) in &self.gates {
            // A gate that was only renamed still holds.
            if later.gates.values().any(|new| new.is_as_strict_as(old)) {
                continue;
            }
            found.push(match later.gates.get(name) {
                None => format!("gate `{name}` is removed; it ran `{}`", old.run),
                Some(new) if new.run == old.run => format!("gate `{name}` has other settings"),
                Some(new) => format!("gate `{name}` runs `{}` in place of `{}`", new.run, old.run),
            });
        }
        for pattern in later.unprotect.difference(&self.unprotect) {
            found.push(format!("`unprotect` gains {pattern}"));
        }
        for pattern in self.protect.difference(&later.protect) {
            found.push(format!("`protect` loses {pattern}"));
        }
        for phase in self.approvals.difference(&later.approvals) {
            found.push(format!("{phase} no longer waits for approval"));
        }
        if self.protect_defaults && !later.protect_defaults {
            found.push("`protect_defaults` is turned off".to_owned());
        }
        if demand_of(later.baseline) < demand_of(self.baseline) {
            found.push(format!(
                "`baseline` is lowered from {} to {}",
                self.baseline.name(),
                later.baseline.name()
            ));
        }
        if later.clean_verify < self.clean_verify {
            found.push("`clean_verify` is lowered".to_owned());
        }
        if later.lands > self.lands {
            found.push("`land` now lands more without being asked".to_owned());
        }
        if later.min_proof < self.min_proof {
            found.push("`min_proof` is lowered".to_owned());
        }
        if later.delivers_unapproved && !self.delivers_unapproved {
            found.push("`on_protected` now delivers what is not approved".to_owned());
        }
        if later.delivers_drafts && !self.delivers_drafts {
            found.push("`on_exhausted` now delivers code that fails".to_owned());
        }
        found
    }
}

impl GateDemand {
    fn is_as_strict_as(&self, old: &Self) -> bool {
        self.definition == old.definition
            && self.retries <= old.retries
            && (old.cache || !self.cache)
            && (old.parallel || !self.parallel)
    }
}

/// `tolerate` is the only policy under which a failing gate can be delivered.
fn demand_of(policy: BaselinePolicy) -> u8 {
    match policy {
        BaselinePolicy::Tolerate => 0,
        BaselinePolicy::Off => 1,
        BaselinePolicy::Report => 2,
        BaselinePolicy::Require => 3,
    }
}
