//! Facts about a task's parts and attempts.

use crate::reconcile::action::Gathering;
use crate::reconcile::fact::FamilyFact;
use crate::reconcile::state::State;

impl State {
    pub(super) fn apply_to_family(&mut self, fact: FamilyFact) {
        let family = &mut self.family;
        match fact {
            FamilyFact::Planned(children) => {
                for child in children {
                    if !family.made.contains(&child) {
                        family.made.push(child);
                    }
                }
                family.gathered.clear();
            }
            FamilyFact::Provided(goal) => drop(family.goal.get_or_insert(goal)),
            FamilyFact::Dropping(names) => family.dropping = names,
            FamilyFact::Dropped => family.dropped.extend(std::mem::take(&mut family.dropping)),
            FamilyFact::Compared { scores, broken } => {
                (family.scores, family.broken) = (scores, broken)
            }
            FamilyFact::Gathered(gathering) => self.gather(*gathering),
        }
    }

    fn gather(&mut self, gathering: Gathering) {
        let has_new_commit =
            gathering.merge.is_some() || self.delivery.commit() != Some(&self.seen.head);
        if let Some(merge) = gathering.merge {
            self.family.taken = Some(merge.commit.clone());
            // The attempt that it replaces stays in the branch's history, and must not reach that of the base.
            self.delivery.has_dropped_commits |= merge.squashed.is_some();
            self.delivery.incoming = Some(merge);
        }
        if gathering.children.is_empty() {
            return;
        }
        self.end_approval();
        self.reset_attempts(false);
        if self.generation.challenge.is_some() || !gathering.race.is_empty() {
            self.forget_challenge();
        }
        self.generation.challenge = gathering.challenge;
        self.claims.add(gathering.claims);
        let given = &mut self.approvals.given;
        given.files.extend(gathering.approvals.files);
        given.digests.extend(gathering.approvals.digests);
        given.lost = gathering.approvals.lost.or(given.lost.take());
        // The commit of a part names that part, so the whole needs one that records its own proof.
        self.approvals.is_unrecorded |= gathering.race.is_empty() && has_new_commit;
        self.generation.done = gathering.done.into_iter().collect();
        self.generation.accounts = gathering.accounts;
        self.subject = gathering.subject.or(self.subject.take());
        self.family.gathered = gathering.children;
        self.family.was_confined = gathering.was_confined;
        self.family.race = gathering.race;
    }
}
