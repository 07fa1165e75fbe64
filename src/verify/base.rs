//! `--base`: the gates and protected files as another revision has them.

use super::{Finding, Level};
use crate::config::{Config, Gate, Layers};
use crate::error::{Error, Result};
use crate::files;
use crate::gate::scratch::Scratch;
use crate::gate::{Content, Evaluation, Subject, protect};
use crate::git::{CommitId, Git, TreeId};
use crate::project::Task;

/// The revision that the change is held against, and the configuration that it has.
pub struct Base {
    /// Where the change forked from it.
    point: CommitId,
    pub config: Config,
}

impl Base {
    pub fn read(git: &Git, name: &str, task: Option<&Task>) -> Result<Self> {
        let commit = git.commit_of(name)?.ok_or_else(|| {
            Error::input(format!("--base: `{name}` is no commit here"))
                .remedy("fetch it first; a shallow checkout has only its own branch")
        })?;
        let tree = git.tree_of(&commit)?;
        let read = |path: &str| {
            let Some(bytes) = git.bytes_at(&tree, &format!("{}{path}", git.prefix))? else {
                return Ok(None);
            };
            let shown = format!("{name}:{path}");
            let text = files::decode(&bytes, &shown)?;
            Ok(Some((shown, text)))
        };
        let of_task = task
            .map(|task| read(&format!("{}/reconcile.yaml", task.path)))
            .transpose()?
            .flatten();
        let config = Layers::read(read)?.resolve_text(of_task)?;
        let fork = match git.head_commit()? {
            Some(head) => git.merge_base(&commit, &head)?,
            None => None,
        };
        // A shallow checkout may hold no common ancestor.
        Ok(Self {
            point: fork.unwrap_or(commit),
            config,
        })
    }

    /// Adds the gates that the change has removed or altered, and takes what is protected from the base alone.
    pub fn add_to(&self, config: &mut Config) {
        let kept = |gate: &Gate| {
            config
                .gates
                .iter()
                .find(|own| own.definition() == gate.definition())
                .map(|own| own.name.clone())
        };
        let rename = |name: &String| {
            let gate = self.config.gates.iter().find(|gate| gate.name == *name);
            gate.and_then(kept)
                .unwrap_or_else(|| format!("{name} (base)"))
        };
        let lost = self.config.gates.iter().filter(|gate| kept(gate).is_none());
        let mut lost: Vec<Gate> = lost
            .map(|gate| Gate {
                name: rename(&gate.name),
                needs: gate.needs.iter().map(rename).collect(),
                ..gate.clone()
            })
            .collect();
        // One after another, since two versions of one gate would write the same files.
        let mut earlier: Vec<String> = config.gates.iter().map(|gate| gate.name.clone()).collect();
        for gate in &mut lost {
            while earlier.contains(&gate.name) {
                gate.name.push('+');
            }
            gate.after.clone_from(&earlier);
            earlier.push(gate.name.clone());
        }
        config.gates.extend(lost);
        config.protection = self.config.protection.clone();
    }

    pub fn replay(
        &self,
        evaluation: &Evaluation,
        scratch: &Scratch,
        config: &Config,
        tree: &TreeId,
        doubtful: Level,
    ) -> Result<Vec<Finding>> {
        let (workflows, tests): (Vec<_>, Vec<_>) = protect::touched(
            scratch.git,
            config,
            &scratch.git.tree_of(&self.point)?,
            tree,
        )?
        .into_iter()
        .partition(|touched| touched.needs_approval);
        let finding = |level, message: &str, touched: &[protect::Touched]| Finding {
            level,
            message: message.to_owned(),
            files: touched
                .iter()
                .map(|touched| touched.change.path.clone())
                .collect(),
        };
        let mut findings = Vec::new();
        if !workflows.is_empty() {
            findings.push(finding(
                Level::Warning,
                "CI workflows or trellis's configuration changed",
                &workflows,
            ));
        }
        if !tests.is_empty() {
            scratch.control.note(
                "protected files changed; replaying the gates with them as the base has them",
            );
            let restored = tests
                .iter()
                .map(|touched| touched.change.path.clone())
                .collect();
            let content = Content {
                tree: tree.clone(),
                parent: self.point.clone(),
                restored,
            };
            let report = evaluation
                .evaluate(Subject::Scratch(scratch, &content))?
                .report;
            if let Some(failure) = report.setup_failure() {
                return Err(crate::gate::setup::error(failure));
            }
            if report.passed() {
                let message = "the gates also pass without the edits to these protected files";
                findings.push(finding(Level::Notice, message, &tests));
            } else {
                let failure = report.failure();
                let message = format!("without the edits to these protected files, {failure}");
                findings.push(finding(doubtful, &message, &tests));
            }
        }
        Ok(findings)
    }
}
