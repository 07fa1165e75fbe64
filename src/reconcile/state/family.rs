//! What a task remembers of its parts or attempts. Each of those is a task with a state of its own.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::git::CommitId;
use crate::reconcile::status::Entrant;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Family {
    /// The name of each child, with its part's slug or its agent. It is recorded before the child is made.
    pub made: Vec<(String, String)>,
    /// A digest of what the task asked for beside its criteria, when its first child was made.
    pub goal: Option<String>,
    /// The children from before a restart. Their names stay taken, and what they spent stays spent.
    pub past: Vec<String>,
    /// The children that it has begun to give up. That is seen through after a crash, even if they are wanted again.
    pub dropping: Vec<String>,
    /// The children that it has told to give up.
    pub dropped: BTreeSet<String>,
    /// The children's commit that was last merged into the workspace.
    pub taken: Option<CommitId>,
    /// The children whose work it has taken for all that there is. It is empty while any is at work.
    pub gathered: Vec<String>,
    /// Whether all runs of the `gathered` children were in a sandbox. `None` if there are none.
    pub was_confined: Option<bool>,
    /// Of the tests of all attempts, how many each passes and how many there are, by its commit.
    pub scores: BTreeMap<CommitId, (usize, usize)>,
    /// How the race ended.
    pub race: Vec<Entrant>,
    /// The agent whose attempt a person wants.
    pub picked: Option<String>,
}

impl Family {
    pub fn is_at_work(&self) -> bool {
        !self.made.is_empty() && self.gathered.is_empty()
    }

    pub fn winner(&self) -> Option<&Entrant> {
        self.race.iter().find(|it| it.chosen)
    }

    /// Every child that it has ever had.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.past.iter().chain(self.made.iter().map(|it| &it.0))
    }

    /// The branch that the children of `task` start from, and that parts land on.
    pub fn branch(&self, task: &str) -> String {
        let number = Some(self.past.len())
            .filter(|it| *it > 0)
            .map(|it| format!("-{it}"));
        format!(
            "{}+parts{}",
            crate::project::Task::branch_for(task),
            number.unwrap_or_default()
        )
    }
}
