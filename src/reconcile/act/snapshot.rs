//! Keeps every acknowledged tree on a private ref, so that nothing that a run overwrites is lost.

use super::{Session, View};
use crate::error::{Error, Result};
use crate::reconcile::state::{Flight, Snapshot};

impl Session<'_> {
    /// The tree is in git already, so its commit can be written while the gates run. HEAD is a parent, which keeps an
    /// agent's own commits reachable.
    pub(super) fn start_snapshot(&mut self, (workspace, sight): View) {
        let last = self.state.snapshot.as_ref();
        if last.is_some_and(|last| last.tree == sight.tree) && !sight.has_moved_from(&self.state) {
            return;
        }
        let (git, name, tree) = (
            workspace.git.clone(),
            self.private_ref("snapshots"),
            sight.tree.clone(),
        );
        let (previous, head) = (
            last.map(|last| last.commit.clone()),
            sight.head.clone().map(|head| head.commit),
        );
        let message = self
            .state
            .runs
            .last()
            .map_or("Before the first run".to_owned(), |run| {
                format!("After run {} ({})", run.number, run.phase)
            });
        self.snapshot = Some(std::thread::spawn(move || {
            let previous = previous.or_else(|| git.commit_of(&name));
            let parents: Vec<&str> = previous.iter().chain(&head).map(String::as_str).collect();
            let commit = git.private_commit(&tree, &parents, &message)?;
            git.set_ref(&name, &commit)?;
            Ok(Snapshot { commit, tree })
        }));
    }

    pub(super) fn finish_snapshot(&mut self) -> Result<()> {
        let Some(writer) = self.snapshot.take() else {
            return Ok(());
        };
        let written = writer
            .join()
            .unwrap_or_else(|_| Err(Error::environment("the snapshot was not written")));
        // A flight has the next pass acknowledge the tree again, before anything can overwrite it.
        self.state.snapshot =
            Some(written.inspect_err(|_| _ = self.state.flight.get_or_insert(Flight::Tool))?);
        Ok(())
    }
}
