//! Pushes the delivered commit, and opens or updates its pull request.

use serde_json::json;

use super::{Session, View};
use crate::error::{Error, Result};
use crate::forge::{self, Draft};
use crate::gate::GateResult;
use crate::process::secrets;
use crate::reconcile::protection::verdicts;
use crate::reconcile::state::Merge;
use crate::{manifests, text};

/// Well under the 65,536 characters that GitHub allows a description.
const REQUIREMENT_BYTES: usize = 30_000;

impl Session<'_> {
    pub(super) fn publish(&mut self, remote: &str, (workspace, sight): View) -> Result<()> {
        let (site, commit) = (
            self.site()?,
            self.state.delivered.clone().unwrap_or_default(),
        );
        let branch = site.branch.as_deref().unwrap_or_default();
        if self.state.pushed.as_ref() != Some(&commit) {
            if let Err(refusal) = workspace.git.push(remote, &commit, branch) {
                let theirs = self
                    .git
                    .fetch(remote, branch)
                    .ok()
                    .filter(|theirs| !self.git.is_ancestor(theirs, &commit));
                let theirs = theirs.ok_or_else(|| {
                    refusal.remedy("mend that and run the same command, or pass --no-push")
                })?;
                if self.state.pushed.as_ref() == Some(&theirs) {
                    return Err(Error::environment(format!(
                        "{branch} was amended or rebased after it was pushed, and trellis never forces a push"
                    ))
                    .remedy("run `git push --force-with-lease` in the worktree, then the same command"));
                }
                return self.take_in(theirs, format!("{remote}/{branch}"));
            }
            self.control.note(format!("pushed {branch} to {remote}"));
            self.state.pushed = Some(commit.clone());
            self.save()?;
        }
        if let Some(forge) = forge::connect(&self.git, remote, &self.desired.config, &self.control)?
        {
            let (title, body) = (
                secrets::redact(&self.desired.task.subject()),
                self.description((workspace, sight))?,
            );
            let pull_request = forge::propose(
                &*forge,
                Draft {
                    branch,
                    base: &site.base,
                    title: &title,
                    body: &body,
                },
            )?;
            self.control
                .note(format!("pull request {}", pull_request.url));
            self.state.pull_request = Some(pull_request);
        }
        self.state.command.has_polled = true;
        self.state.published = Some((commit, sight.gates.passed()));
        Ok(())
    }

    /// Has `commit`, which someone else pushed, merged in before anything more is pushed.
    pub(super) fn take_in(&mut self, commit: String, from: String) -> Result<()> {
        self.state.command.overtaken += 1;
        if self.state.command.overtaken > self.desired.config.limits.iterations {
            return Err(
                Error::environment(format!("{from} moves faster than it can be verified"))
                    .remedy("run the same command later"),
            );
        }
        self.control.note(format!(
            "{from} has commits that someone else pushed; taking them in"
        ));
        self.state.merge = Some(Merge {
            commit,
            from,
            ..Merge::default()
        });
        Ok(())
    }

    fn description(&self, (_, sight): View) -> Result<String> {
        let (task, gates) = (&self.desired.task, &sight.gates);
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
        let protected = verdicts(&self.desired, &self.state, sight);
        let protected = protected.iter().map(
            |file| json!({"path": text::code_span(&file.path), "verdict": file.verdict.meaning()}),
        );
        let values = json!({
            "unverified": self.doubt(sight).map(|doubt| text::code_span(&doubt)),
            "requirement": quote(&format!("{}{cut}", text::head(requirement, REQUIREMENT_BYTES))),
            "gates": gates.0.iter().map(gate).collect::<Vec<_>>(),
            "protected": protected.take(100).collect::<Vec<_>>(),
            "explanation": self.state.explanation.as_deref().map(quote),
            "task": text::code_span(&task.name),
            "tree": sight.tree,
            "rounds": text::count(self.state.attempts(&self.desired.config.repair.name), "check round"),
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
