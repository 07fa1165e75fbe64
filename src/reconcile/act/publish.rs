//! Pushes the delivered commit, and opens or updates its pull request.

use std::time::Duration;

use serde_json::json;

use super::actor::Actor;
use crate::error::{Error, Result};
use crate::forge::{self, Draft};
use crate::gate::GateResult;
use crate::git::CommitId;
use crate::process::secrets;
use crate::reconcile::decide::protection::verdicts;
use crate::reconcile::fact::DeliveryFact;
use crate::reconcile::{decide, describe};
use crate::{manifests, text};

/// Well under the 65,536 characters that GitHub allows a description.
const REQUIREMENT_BYTES: usize = 30_000;
const LISTED_FILES: usize = 100;

impl Actor<'_> {
    pub(super) fn push(
        &self,
        remote: &str,
        commit: &CommitId,
        timeout: Duration,
    ) -> Result<DeliveryFact> {
        let branch = &self.worktree()?.branch;
        let Err(refusal) = self
            .workspace()?
            .git
            .with_timeout(timeout)
            .push(remote, commit, branch)?
        else {
            self.control.note(format!("pushed {branch} to {remote}"));
            return Ok(DeliveryFact::Pushed(commit.clone()));
        };
        match self.fetch_unknown(remote, commit) {
            Ok(Some(theirs)) => Ok(DeliveryFact::PushRejected(theirs)),
            // The push's own words say more than those of a fetch that failed for the same cause.
            _ => Err(Error::from(refusal)
                .remedy("mend that and run the same command, or pass --no-push")),
        }
    }

    pub(super) fn publish(&self, remote: &str, is_verified: bool) -> Result<DeliveryFact> {
        let Some(forge) = self.forge(remote)? else {
            return Ok(DeliveryFact::Published {
                pull_request: None,
                is_verified,
            });
        };
        let worktree = self.worktree()?;
        let title = secrets::redact(&self.desired.task.subject());
        let draft = Draft {
            branch: &worktree.branch,
            base: &worktree.base,
            title: &title,
            body: &self.description()?,
        };
        let pull_request = forge::propose(&*forge, draft)?;
        self.control
            .note(format!("pull request {}", pull_request.url));
        Ok(DeliveryFact::Published {
            pull_request: Some(pull_request),
            is_verified,
        })
    }

    fn description(&self) -> Result<String> {
        let task = &self.desired.task;
        let found = self.found()?;
        let requirement = self
            .desired
            .documents
            .get("prd.md")
            .or(task.text("description"))
            .unwrap_or(task.title());
        let cut = if requirement.len() > REQUIREMENT_BYTES {
            "\n\n(cut; the rest is in prd.md)"
        } else {
            ""
        };
        let gate = |gate: &GateResult| {
            let result = if gate.passed() {
                "passed".to_owned()
            } else {
                format!("**{:?}** ({})", gate.status, text::code_span(&gate.ending))
            };
            json!({"name": text::code_span(&gate.name), "result": result, "time": text::seconds(gate.seconds)})
        };
        let protected = verdicts(self.state, found);
        let protected = protected.iter().map(
            |file| json!({"path": text::code_span(&file.path), "verdict": file.verdict.meaning()}),
        );
        let warnings = describe::warnings::warnings(self.desired, self.state, found);
        let values = json!({
            "unverified": decide::doubt(&self.desired.config, found).map(|doubt| text::code_span(&doubt)),
            "warnings": warnings.iter().map(|warning| text::code_span(warning)).collect::<Vec<_>>(),
            "requirement": quote(&format!("{}{cut}", text::head(requirement, REQUIREMENT_BYTES))),
            "gates": found.gates.0.iter().map(gate).collect::<Vec<_>>(),
            "protected": protected.take(LISTED_FILES).collect::<Vec<_>>(),
            "explanation": self.state.approvals.explanation.as_deref().map(quote),
            "task": text::code_span(&task.name),
            "tree": found.tree,
            "rounds": text::count(self.state.attempts_of(&self.desired.config.repair.name), "check round"),
            "usage": self.state.total_usage().to_string(),
        });
        Ok(secrets::redact(&manifests::render(
            "pull-request.md",
            &values,
        )?))
    }
}

/// In a quotation, a line such as `/merge` is no command to the forge, and an open comment hides nothing of ours.
fn quote(text: &str) -> String {
    text::indent(
        &text::printable(text.trim()).replace("<!--", "&lt;!--"),
        "> ",
    )
}
