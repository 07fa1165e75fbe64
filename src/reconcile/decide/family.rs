//! What parts and attempts have in common: when a task has them, and what it takes over from them.
//!
//! A child is an ordinary task, which lands on or starts from a branch of its owner's. The owner only makes it, waits for
//! it, and merges its work in. From there on the owner is judged like any other task.

use super::turn::{Step, Turn, stop};
use crate::config::{Role, Work};
use crate::git::CommitId;
use crate::outcome::Reason;
use crate::project::Kinship;
use crate::project::create::slug;
use crate::proof::Claim;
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
        let (family, wanted) = (
            &state.family,
            desired.children.first().map(|child| child.kinship),
        );
        if !family.race.is_empty() && wanted != Some(Kinship::Part) {
            return Some(Kinship::Attempt);
        }
        if !family.made.is_empty() {
            // With none wanted any more, what has landed is gathered and the rest is dropped.
            return wanted.or(Some(Kinship::Part));
        }
        let is_adopted = state.history.runs.is_empty() && !state.generation.done.is_empty();
        let mut implementing = desired
            .config
            .phases
            .iter()
            .filter(|phase| phase.work == Work::Agent(Role::Implement));
        let has_begun = implementing
            .any(|phase| state.is_done(&phase.name) || state.attempts_of(&phase.name) > 0)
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
        let is_free = |name: &String| {
            !self
                .state
                .family
                .all()
                .chain(taken.iter().map(|child| &child.0))
                .any(|other| other == name)
        };
        let numbered = (2..).map(|number| format!("{first}.{number}"));
        std::iter::once(first.clone())
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default()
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
        let mut gathering = Gathering {
            was_confined: children
                .iter()
                .map(|child| child.state.was_confined())
                .min(),
            ..Gathering::default()
        };
        let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
        for Child {
            name, slug, state, ..
        } in children
        {
            gathering.children.push(name.clone());
            // A part has its criteria in a document of its own, and so under other keys.
            for row in &state.history.reported.criteria {
                let all = || self.desired.criteria.iter();
                let own = all()
                    .find(|criterion| criterion.key == row.key)
                    .or(all().find(|criterion| criterion.text == row.text))
                    .or(all().find(|criterion| letters(&criterion.text) == letters(&row.text)));
                let Some(key) = own.map(|criterion| &criterion.key) else {
                    continue;
                };
                let (theirs, ours) = (&state.claims, &mut gathering.claims);
                let under = |claim: &Claim| (key.clone(), claim.clone());
                ours.ties.extend(theirs.ties.get(&row.key).map(under));
                let (theirs, ours) = (&theirs.challenge, &mut ours.challenge);
                ours.tries.extend(
                    theirs
                        .tries
                        .get(&row.key)
                        .map(|tests| (key.clone(), tests.clone())),
                );
                ours.doubts.extend(
                    theirs
                        .doubts
                        .get(&row.key)
                        .map(|doubt| (key.clone(), doubt.clone())),
                );
            }
            gathering
                .claims
                .excuses
                .extend(state.claims.excuses.clone());
            let given = state.approvals.given.clone();
            gathering.approvals.files.extend(given.files);
            gathering.approvals.digests.extend(given.digests);
            gathering.approvals.lost = given.lost.or(gathering.approvals.lost.take());
            for mut account in state
                .generation
                .accounts
                .iter()
                .filter(|account| account.role == Role::Implement)
                .cloned()
            {
                account.phase.clone_from(slug);
                gathering.accounts.push(account);
            }
        }
        gathering
    }

    /// The merge of the children's `commit`, which takes the place of the commit `replaced`.
    pub(super) fn merge_of(
        &self,
        commit: &CommitId,
        from: String,
        replaced: Option<CommitId>,
    ) -> Merge {
        Merge {
            commit: commit.clone(),
            from,
            squashed: replaced,
            is_of_children: true,
            ..Merge::default()
        }
    }
}
