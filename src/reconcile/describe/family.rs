//! The part of a status that is about parts and attempts.

use crate::config::Part;
use crate::outcome::TaskState;
use crate::project::Project;
use crate::reconcile::decide::race::entrant;
use crate::reconcile::desired::Desired;
use crate::reconcile::observe::family::{children, usage_below};
use crate::reconcile::observed::Child;
use crate::reconcile::state::State;
use crate::reconcile::status::{PartStatus, Status};

pub fn add(status: &mut Status, project: &Project, desired: &Desired, state: &State) {
    status.owner = desired.task.owners().pop().map(str::to_owned);
    status.usage = status.usage + usage_below(project, state, "");
    // A state that cannot be read is the next turn's error.
    let children = children(project, state).unwrap_or_default();
    let is_dropped = |child: &Child| state.family.dropped.contains(&child.name);
    let current = Vec::from_iter(children.iter().filter(|it| !is_dropped(it)));
    status.parts = desired
        .parts
        .list
        .iter()
        .map(|part| of_part(part, &current))
        .collect();
    status.is_split_proposed = desired.parts.is_proposed;
    status.race.clone_from(&state.family.race);
    if status.race.is_empty() && status.parts.is_empty() && !desired.children.is_empty() {
        status.race = current.iter().map(|it| entrant(it)).collect();
    }
    let is_open = |it: &&Child| !it.is_archived && !it.digest.is_empty();
    let token = |it: &Child| (it.name.clone(), format!("{} {}", it.digest, is_dropped(it)));
    status.open_children = children.iter().filter(is_open).map(token).collect();
}

fn of_part(part: &Part, children: &[&Child]) -> PartStatus {
    let child = children.iter().rfind(|it| it.slug == part.slug.value);
    PartStatus {
        slug: part.slug.value.clone(),
        title: part.title(),
        criteria: part.numbers.clone(),
        needs: part.needs.iter().map(|it| it.value.clone()).collect(),
        task: child.map(|it| it.name.clone()),
        state: match child {
            Some(child) if child.has_landed() => TaskState::Converged,
            Some(child) => entrant(child).state,
            None => TaskState::Pending,
        },
        landed: child.is_some_and(|it| it.has_landed()),
        message: child.map_or("not started".to_owned(), |it| it.words()),
        cost_usd: child.and_then(|it| it.state.total_usage().cost_usd),
    }
}
