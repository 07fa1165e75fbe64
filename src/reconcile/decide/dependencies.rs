//! What its dependencies mean for a task that has not started.

use crate::reconcile::action::Origin;
use crate::reconcile::observed::{Dependencies, Dependency};

/// Where the task may start from, or what it waits for.
pub fn origin(dependencies: &Dependencies, may_stack: bool) -> Result<Origin, String> {
    let Dependencies { base, tips, tasks } = dependencies;
    // The tips of the base that hold every dependency so far.
    let mut tips = tips.clone();
    for task in tasks {
        let name = &task.name;
        if task.is_discarded {
            return Err(format!(
                "{name} was discarded; restart it, or take it out of `depends_on`"
            ));
        }
        if is_completed_by_hand(task) {
            continue;
        }
        let Some(held_by) = &task.held_by else {
            if task.is_merged {
                continue;
            }
            return Err(format!("{name} is not merged yet"));
        };
        tips.retain(|tip| held_by.contains(tip));
        if !tips.is_empty() {
            continue;
        }
        return match &task.branch {
            _ if task.is_merged => Err(format!(
                "{name} is merged, but {base} does not hold it here yet"
            )),
            Some(branch) if may_stack && task.has_converged && tasks.len() == 1 => {
                Ok(Origin::Stacked {
                    task: name.clone(),
                    branch: branch.clone(),
                })
            }
            _ => Err(format!("{name} is not merged yet")),
        };
    }
    Ok(tips.into_iter().next().map_or(Origin::Base, Origin::Tip))
}

fn is_completed_by_hand(task: &Dependency) -> bool {
    // In place, an agent could have written that status.
    task.is_marked_completed && !task.is_merged && (task.is_archived || !task.is_in_place)
}
