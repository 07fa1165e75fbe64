//! What parts and attempts have in common: when a task has them, and what it takes over from them.
//!
//! A child is an ordinary task, which lands on or starts from a branch of its owner's. The owner only makes it, waits for
//! it, and merges its work in. From there on the owner is judged like any other task.

use std::collections::BTreeMap;

use super::turn::{Step, Turn, stop};
use crate::config::{Role, Work};
use crate::git::CommitId;
use crate::outcome::Reason;
use crate::project::Kinship;
use crate::project::create::slug;
use crate::reconcile::action::{Action, Gathering};
use crate::reconcile::children::Wanted;
use crate::reconcile::desired::{Desired, Venue};
use crate::reconcile::observed::Child;
use crate::reconcile::state::{Merge, State};

/// What is checked before the task starts.
pub fn admit(desired: &Desired, state: &State) -> Step {
    let file = format!("{}/parts.yaml", desired.task.path);
    let has_parts = !desired.parts.list.is_empty();
    if has_parts && !has_worktrees(desired, state) {
        return stop(
            Reason::InvalidInput,
            format!(
                "{file}: parts need worktrees on this machine\n  help: run it without --in-place and --executor"
            ),
        );
    }
    if !desired.children.is_empty()
        && has_worktrees(desired, state)
        && desired.config.project_gates().is_empty()
    {
        return stop(
            Reason::InvalidInput,
            "parts and races rest on evidence, and there are no gates\n  help: add your checks to .trellis/reconcile.yaml",
        );
    }
    if desired.parts.is_proposed {
        return stop(
            Reason::Approval,
            format!("the split that {file} proposes waits for approval"),
        );
    }
    Ok(())
}

fn has_worktrees(desired: &Desired, state: &State) -> bool {
    desired.options.venue == Venue::Usual
        && !state.placement.is_in_place()
        && state.placement.cluster().is_none()
}

impl Turn<'_> {
    /// Which kind of children the task has or is to have.
    pub(super) fn kinship_of_children(&self) -> Option<Kinship> {
        let Self { desired, state, .. } = *self;
        let family = &state.family;
        let wanted = desired.children.first().map(|child| child.kinship);
        if !family.race.is_empty() && wanted != Some(Kinship::Part) {
            return Some(Kinship::Attempt);
        }
        if !family.made.is_empty() {
            // With none wanted any more, what has landed is gathered and the rest is dropped.
            return wanted.or(Some(Kinship::Part));
        }
        let is_adopted = state.history.runs.is_empty() && !state.generation.done.is_empty();
        let implementing = desired.phases_where(|phase| phase.work == Work::Agent(Role::Implement));
        let has_begun = implementing
            .iter()
            .any(|phase| state.is_done(phase) || state.attempts_of(phase) > 0)
            || state.delivery.commit().is_some()
            || state.generation.start.as_ref().is_some_and(|tree| {
                Some(tree) != state.placement.point().map(|point| &point.tree)
                    && state.first_tests.is_none()
            });
        wanted.filter(|kind| {
            has_worktrees(desired, state) && !is_adopted && (*kind == Kinship::Part || !has_begun)
        })
    }

    /// A name that no child of this task has had. `taken` are about to be given.
    pub(super) fn new_name(&self, wanted: &Wanted, taken: &[(String, Wanted)]) -> String {
        let first = format!("{}--{}", self.desired.task.name, slug(&wanted.slug));
        let is_taken = |name: &String| {
            self.state.family.all().any(|old| old == name)
                || taken.iter().any(|(new, _)| new == name)
        };
        let (mut name, mut number) = (first.clone(), 1);
        while is_taken(&name) {
            number += 1;
            name = format!("{first}.{number}");
        }
        name
    }

    pub(super) fn is_dropped(&self, child: &Child) -> bool {
        self.state.family.dropped.contains(&child.name)
    }

    /// Tells the children to give up that are at work and `is_unwanted`.
    pub(super) fn drop_children(&self, is_unwanted: impl Fn(&Child) -> bool) -> Step {
        let begun = &self.state.family.dropping;
        let unwanted = self.children.iter().filter(|child| {
            begun.contains(&child.name)
                || (!child.has_landed() && !self.is_dropped(child) && is_unwanted(child))
        });
        let names = Vec::from_iter(unwanted.map(|child| child.name.clone()));
        if names.is_empty() {
            Ok(())
        } else {
            Err(Action::Drop(names))
        }
    }

    /// What the `children` have claimed, said and had approved.
    pub(super) fn inheritance(&self, children: &[&Child]) -> Gathering {
        let confined = children.iter().map(|child| child.state.was_confined());
        let mut gathering = Gathering {
            was_confined: confined.min(),
            ..Gathering::default()
        };
        let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
        for child in children {
            let (theirs, ours) = (&child.state.claims, &mut gathering.claims);
            gathering.children.push(child.name.clone());
            // A part has its criteria in a document of its own, and so under other keys.
            for row in &child.state.history.reported.criteria {
                let all = || self.desired.criteria.iter();
                let own = all()
                    .find(|criterion| criterion.key == row.key)
                    .or(all().find(|criterion| criterion.text == row.text))
                    .or(all().find(|criterion| letters(&criterion.text) == letters(&row.text)));
                let Some(own) = own else {
                    continue;
                };
                let keys = [&row.key, &own.key];
                carry_over(keys, &theirs.ties, &mut ours.ties);
                carry_over(keys, &theirs.challenge.tries, &mut ours.challenge.tries);
                carry_over(keys, &theirs.challenge.doubts, &mut ours.challenge.doubts);
            }
            ours.excuses.extend(theirs.excuses.clone());
            let given = child.state.approvals.given.clone();
            gathering.approvals.files.extend(given.files);
            gathering.approvals.digests.extend(given.digests);
            gathering.approvals.lost = given.lost.or(gathering.approvals.lost.take());
            for mut account in child.state.generation.accounts.clone() {
                if account.role == Role::Implement {
                    account.phase.clone_from(&child.slug);
                    gathering.accounts.push(account);
                }
            }
        }
        gathering
    }
}

/// Copies what a child has under its key for a criterion to the owner's key for it.
fn carry_over<T: Clone>(
    [from, to]: [&String; 2],
    theirs: &BTreeMap<String, T>,
    ours: &mut BTreeMap<String, T>,
) {
    ours.extend(theirs.get(from).map(|value| (to.clone(), value.clone())));
}

/// The merge of the children's `commit`, which takes the place of the commit `replaced`.
pub fn merge_of(commit: &CommitId, from: String, replaced: Option<CommitId>) -> Merge {
    Merge {
        squashed: replaced,
        is_of_children: true,
        ..Merge::of(commit.clone(), from)
    }
}
