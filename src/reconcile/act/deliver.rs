//! Commits the verified tree on the task's branch.

use super::{Session, View};
use crate::error::Result;
use crate::git::Workspace;
use crate::reconcile::state::Flight;
use crate::text;

impl Session<'_> {
    pub(super) fn deliver(&mut self, phase: String, (workspace, sight): View) -> Result<()> {
        match sight.head.as_ref().filter(|head| head.tree == sight.tree) {
            _ if self.state.is_in_place() => {}
            // The next pass sees what the commit really holds, and comes back here if that is the verified tree.
            None => return self.commit(workspace, &sight.tree),
            Some(head) => {
                self.control.note(format!("committed {} {}", text::short(&head.commit), self.desired.task.subject()));
                self.state.delivered = Some(head.commit.clone());
            }
        }
        self.state.done.insert(phase);
        Ok(())
    }

    /// Uses `git commit`, so that the user's hooks and signing apply.
    fn commit(&mut self, workspace: &Workspace, tree: &str) -> Result<()> {
        self.take_off(Flight::Commit { tree: tree.to_owned() })?;
        let git = &workspace.git;
        // An agent's unfinished merge must not give the commit another parent.
        if git.git_dir.join("MERGE_HEAD").exists() {
            git.run(&["merge", "--quit"])?;
        }
        git.run(&["read-tree", "--reset", "-i", tree])?;
        let committed =
            git.bytes(&["commit", "-q", "--cleanup=whitespace", "-F", "-"], Some(self.message().as_bytes()));
        let holds_other = committed.is_ok() && git.head().is_none_or(|head| head.tree != tree);
        if holds_other || workspace.fingerprint()? != tree {
            self.control.note("a commit hook changed the files, so they are verified again");
            self.state.counts.rewrites += 1;
            return Ok(());
        }
        committed
            .map(drop)
            .map_err(|error| error.remedy("mend what git names, then run the same command; the work is kept"))
    }

    fn message(&self) -> String {
        let (task, gates) = (&self.desired.task, &self.desired.config.gates);
        let names: Vec<String> = gates.iter().map(|gate| text::one_line(&gate.name, 60)).collect();
        let proof = if gates.is_empty() { "none; this change is unverified".to_owned() } else { names.join(", ") };
        let description =
            task.text("description").map(|text| format!("{}\n\n", text::printable(text))).unwrap_or_default();
        crate::process::secrets::redact(&format!(
            "{}\n\n{description}Task: {}\nGates: {proof}\n",
            task.subject(),
            task.name
        ))
    }
}
