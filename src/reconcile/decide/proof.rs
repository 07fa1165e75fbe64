//! Establishing what a pass proves, and `min_proof`.

use super::evidence::Lacking;
use super::gates::{block_if_machine_failed, content_of};
use super::pass::{Pass, Step};
use crate::config::Config;
use crate::reconcile::action::{Action, Target};
use crate::reconcile::status::Proof;

/// How `proof` falls short of `min_proof`, if it does.
pub fn shortfall(config: &Config, proof: &Proof) -> Option<String> {
    let wanted = config.min_proof?;
    (proof.level < wanted).then(|| {
        format!(
            "`min_proof` asks for {wanted}, and the change is {}: {}",
            proof.level, proof.why
        )
    })
}

impl Pass<'_> {
    /// Makes the runs that the level needs. Falling short of `min_proof` is a failure like that of a gate.
    pub(super) fn lack_of_proof(&self) -> Step<Option<String>> {
        let config = &self.desired.config;
        // That stalls with a reason of its own.
        if self.is_unchanged() {
            return Ok(None);
        }
        let evidence = self.evidence();
        let is_demanded = config.min_proof.is_some();
        let proof = match evidence.proof() {
            Ok(proof) => proof,
            Err(_) if self.desired.options.is_report && !is_demanded => return Ok(None),
            Err(Lacking::Baseline) => {
                let content = content_of(evidence.point);
                return Err(Action::Evaluate(Target::Baseline(content)));
            }
            Err(Lacking::Run(run)) => return Err(Action::Evaluate(Target::Extra(run))),
        };
        let shortfall = shortfall(config, &proof);
        if shortfall.is_some() {
            for report in self.workspace.extra.values() {
                block_if_machine_failed(report)?;
            }
        }
        Ok(shortfall)
    }
}
