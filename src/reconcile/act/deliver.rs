//! Commits the verified tree on the task's branch.

use super::{Session, View};
use crate::error::Result;
use crate::files;
use crate::git::Scan;
use crate::reconcile::observe::Sight;
use crate::reconcile::protection::clean_pass;
use crate::reconcile::state::Flight;
use crate::text;

impl Session<'_> {
    pub(super) fn deliver(
        &mut self,
        phase: Option<String>,
        (workspace, sight): View,
        scan: &Scan,
    ) -> Result<()> {
        let lacks_merge = self
            .state
            .merge
            .as_ref()
            .is_some_and(|merge| !workspace.git.is_ancestor(&merge.commit, "HEAD"));
        if !lacks_merge {
            self.state.merge = None;
        }
        match sight
            .head
            .as_ref()
            .filter(|head| head.tree == sight.tree && !lacks_merge)
        {
            _ if self.state.is_in_place() => {}
            // The next pass sees what the commit really holds, and comes back here if that is the verified tree.
            None => return self.commit((workspace, sight)),
            Some(head) => {
                self.control.note(format!(
                    "the branch is at {}, which holds exactly this tree",
                    text::short(&head.commit)
                ));
                let left_out = scan.left_out();
                if !left_out.is_empty() && !self.desired.config.delivery.clean_verify {
                    let paths = text::one_line(&left_out.join(", "), 200);
                    self.control.warn(format!("the gates saw files that are not in the commit: {paths}. `clean_verify: true` proves it without them"));
                }
                self.state.delivered = Some(head.commit.clone());
            }
        }
        self.state.done.extend(phase);
        self.state.restless_generations = 0;
        Ok(())
    }

    /// Uses `git commit`, so that the user's hooks and signing apply.
    fn commit(&mut self, (workspace, sight): View) -> Result<()> {
        let tree = sight.tree.as_str();
        self.take_off(Flight::Commit {
            tree: tree.to_owned(),
        })?;
        let git = &workspace.git;
        // An agent's unfinished merge must not give the commit another parent.
        if git.git_dir.join("MERGE_HEAD").exists() {
            git.run(&["merge", "--quit"])?;
        }
        if let Some(merge) = &self.state.merge {
            files::write(
                &git.git_dir.join("MERGE_HEAD"),
                format!("{}\n", merge.commit),
            )?;
        }
        git.run(&["read-tree", "--reset", "-i", tree])?;
        let committed = git.bytes(
            &["commit", "-q", "--cleanup=whitespace", "-F", "-"],
            Some(self.message(sight).as_bytes()),
        );
        let holds_other = committed.is_ok() && git.head().is_none_or(|head| head.tree != tree);
        if holds_other || workspace.fingerprint()? != tree {
            self.control
                .note("a commit hook changed the files, so they are verified again");
            self.state.counts.rewrites += 1;
            return Ok(());
        }
        committed.map(drop).map_err(|error| {
            error.remedy("mend what git names, then run the same command; the work is kept")
        })
    }

    /// Why this tree is not proven, if it is not.
    pub(super) fn doubt(&self, sight: &Sight) -> Option<String> {
        let clean = clean_pass(&self.desired, &self.state, sight);
        match [Some(&sight.gates), clean]
            .into_iter()
            .flatten()
            .find(|report| !report.passed())?
        {
            report if report.0.is_empty() => Some("there are no gates".to_owned()),
            report => Some(report.failure()),
        }
    }

    fn message(&self, sight: &Sight) -> String {
        let (task, gates) = (&self.desired.task, &self.desired.config.gates);
        let names: Vec<String> = gates
            .iter()
            .map(|gate| text::one_line(&gate.name, 60))
            .collect();
        let proof = self
            .doubt(sight)
            .map_or(names.join(", "), |doubt| format!("unverified; {doubt}"));
        if let Some(merge) = &self.state.merge {
            return format!(
                "Merge {}\n\nTask: {}\nGates: {proof}\n",
                merge.from, task.name
            );
        }
        let description = task
            .text("description")
            .map(|text| format!("{}\n\n", text::printable(text)))
            .unwrap_or_default();
        crate::process::secrets::redact(&format!(
            "{}\n\n{description}Task: {}\nGates: {proof}\n",
            task.subject(),
            task.name
        ))
    }
}
