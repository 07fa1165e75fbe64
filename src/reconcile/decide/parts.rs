//! Which parts of a task are made, changed or dropped, and when the whole takes over.

use super::family::merge_of;
use super::turn::{Step, Turn, stop};
use crate::config::{Role, Work};
use crate::outcome::Reason;
use crate::reconcile::action::{Action, Gathering};
use crate::reconcile::children::Wanted;

impl Turn<'_> {
    /// Lets the task go on once every part has landed, and the workspace holds them all.
    pub(super) fn assemble_parts(&self) -> Step {
        let Self { desired, state, .. } = *self;
        self.drop_children(|child| !desired.children.iter().any(|part| part.slug == child.slug))?;
        let child_for = |part: &Wanted| {
            self.children.iter().rfind(|child| {
                child.slug == part.slug && (!self.is_dropped(child) || child.has_landed())
            })
        };
        let is_done = |part: &Wanted| {
            child_for(part).is_some_and(|child| child.has_landed() && child.digest == part.digest)
        };
        let mut due = Vec::new();
        let mut waits = Vec::new();
        for part in desired.children.iter().filter(|part| !is_done(part)) {
            let mut others = desired.children.iter();
            let is_ready = others.all(|other| !part.needs.contains(&other.slug) || is_done(other));
            // A task that has landed never reopens, so an edit to its part gets a new one.
            match child_for(part).filter(|child| !child.has_landed()) {
                Some(child) if child.digest != part.digest && !child.is_over() => {
                    due.push((child.name.clone(), part.clone()))
                }
                Some(child) => waits.push(format!("{} ({})", part.slug, child.words())),
                None if is_ready => due.push((self.new_name(part, &due), part.clone())),
                None => {}
            }
        }
        let is_complete = due.is_empty() && waits.is_empty();
        let landed = self.workspace.landed_parts.as_ref();
        let landed = landed.filter(|landed| state.family.taken.as_ref() != Some(&landed.tip));
        // A real merge needs a commit, and nothing is committed before the whole is proven.
        let merge = landed.filter(|landed| landed.is_fast_forward || is_complete);
        let branch = state.family.branch(&desired.task.name);
        let merge = merge.map(|landed| merge_of(&landed.tip, branch, None));
        let done = Vec::from_iter(self.children.iter().filter(|child| child.has_landed()));
        let mut gathering = Gathering {
            merge,
            ..self.inheritance(&done)
        };
        // Even if none has landed, the children have been dealt with.
        gathering.children.push(desired.task.name.clone());
        if is_complete && (gathering.children != state.family.gathered || gathering.merge.is_some())
        {
            // The parts that had landed by then have not seen an edit to the rest of the requirement.
            let goal = state.family.goal.as_ref();
            let has_new_goal = goal.is_some_and(|goal| *goal != desired.documents.goal());
            let has_more = has_new_goal
                || desired.children.is_empty()
                || !desired.criteria_of_the_whole().is_empty();
            gathering.done = desired.phases_where(|phase| match phase.work {
                Work::Agent(Role::Test) => true,
                Work::Agent(Role::Implement) => !has_more || state.is_done(&phase.name),
                _ => false,
            });
            return Err(Action::Gather(Box::new(gathering)));
        }
        if gathering.merge.is_some() {
            return Err(Action::Gather(Box::new(Gathering {
                merge: gathering.merge,
                ..Gathering::default()
            })));
        }
        if !due.is_empty() {
            return Err(Action::Provide(due));
        }
        if is_complete {
            return Ok(());
        }
        stop(
            Reason::Dependency,
            format!("it waits for its parts: {}", crate::text::list(waits, 5)),
        )
    }
}
