//! An agent can reach the files that say what it is held to. What gets weaker during a run waits for a person.

use super::turn::{Step, await_approval, stop};
use crate::outcome::Reason;
use crate::reconcile::action::Awaited;
use crate::reconcile::observed::Observed;
use crate::reconcile::state::State;
use crate::text;

pub fn guard(state: &State, observed: &Observed) -> Step {
    if let Some(diff) = suspect_edit(state, observed) {
        let tree = observed
            .workspace
            .as_ref()
            .map(|workspace| workspace.tree.clone())
            .unwrap_or_default();
        let how = if state.placement.is_in_place() {
            "changed"
        } else {
            "got weaker"
        };
        let message =
            format!("trellis's configuration {how} during an agent's run, which needs approval");
        return await_approval(Awaited::Configuration { tree, diff }, message);
    }
    let Some(now) = &observed.strictness else {
        return Ok(());
    };
    for (task, before) in &observed.guarded_by_others {
        if let Some(weakening) = before.weakenings(&now.project).first() {
            let message = format!(
                "the project's configuration got weaker during a run of {task}: {weakening}\n  help: undo that, or run \
                 `trellis approve {}`",
                text::quoted(task)
            );
            return stop(Reason::ProtectedChange, message);
        }
    }
    Ok(())
}

/// What has changed since this task's agent was started and needs approval, for a person to read.
pub fn suspect_edit(state: &State, observed: &Observed) -> Option<String> {
    let mut diff = String::new();
    // In place the agent works among these files, so any edit to them counts.
    if let (Some(old), Some(new)) = (&state.approvals.guarded, &observed.configuration) {
        for name in old
            .keys()
            .chain(new.keys().filter(|name| !old.contains_key(*name)))
        {
            let [old, new] = [old, new].map(|files| files.get(name).map_or("", String::as_str));
            if old.trim_end() != new.trim_end() {
                diff += &text::unified_diff(name, old, new);
            }
        }
    } else if let (Some(old), Some(new)) = (&state.approvals.strictness, &observed.strictness) {
        let mut weakenings = old.task.weakenings(&new.task);
        // The task's own file may hide from it what the other tasks would lose.
        for weakening in old.project.weakenings(&new.project) {
            if !weakenings.contains(&weakening) {
                weakenings.push(weakening);
            }
        }
        diff = weakenings.join("\n");
    }
    (!diff.is_empty()).then_some(diff)
}
