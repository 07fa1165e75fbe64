//! A line that a spec forbids fails the change, as a gate would.

use crate::proof::evidence::Evidence;
use crate::proof::verdict::{Effect, Finding, Verdict};
use crate::text;

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    for breach in &evidence.change.forbidden {
        let message = format!(
            "{}:{}: {}",
            text::one_line(&breach.path, 200),
            breach.line,
            breach.why
        );
        verdict.is_base_to_blame = false;
        verdict.find(Finding {
            line: Some(breach.line),
            ..Finding::new(Effect::Fails, message).about(vec![breach.path.clone()])
        });
    }
}
