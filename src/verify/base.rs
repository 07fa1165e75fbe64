//! `--base`: the gates and protected files as another revision has them.

use crate::config::{Config, Gate, Layers};
use crate::error::{Doing, Error, Result};
use crate::files;
use crate::gate::scratch::Scratch;
use crate::gate::{Evaluation, Report};
use crate::git::{CommitId, Git, TreeId};
use crate::project::Task;
use crate::reconcile::audit::{Audit, Auditor};
use crate::reconcile::trailers::Record;

/// The revision that the change is held against, and the configuration that it has.
pub struct Base {
    /// Where the change forked from it.
    pub point: CommitId,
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

    /// Adds the gates that the change has removed or altered, and takes what is protected or demanded from the base alone.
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
        config.demand_as(&self.config);
    }

    /// Holds the results `gates` on `tree` against the base, in one scratch worktree that is removed afterwards.
    pub fn audit(
        &self,
        evaluation: &Evaluation,
        git: &Git,
        config: &Config,
        record: &Record,
        (tree, gates): (&TreeId, &Report),
    ) -> Result<Audit> {
        let folder = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
        let scratch = &Scratch {
            project: evaluation.project,
            git,
            setup: &self.config.worktree,
            control: evaluation.control,
            folder: Some(folder.path()),
        };
        let auditor = Auditor {
            config,
            evaluation,
            scratch,
            point: &self.point,
            record,
        };
        let audit = auditor.audit(tree, gates);
        scratch.remove_idle(false)?;
        audit
    }
}
