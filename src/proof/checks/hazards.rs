//! What is too large to commit unasked, or makes sense only on this machine, needs a person's approval.

use crate::proof::evidence::Evidence;
use crate::proof::verdict::{Effect, Finding, Verdict};

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    for hazard in &evidence.change.hazards {
        if !evidence.approvals.has(&hazard.digest) {
            let effect = Effect::Holds {
                is_mendable: true,
                may_be_pushed: false,
            };
            verdict.find(Finding::new(effect, format!("it has {}", hazard.words)));
            verdict.unapproved.digests.push(hazard.digest.clone());
        }
    }
}
