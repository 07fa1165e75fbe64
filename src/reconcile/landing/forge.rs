//! Landing through a forge: bring the branch up to date, verify it, wait for its checks, and have the forge merge it.
//!
//! The branch then holds the base's tip, so the merge has the very tree that was verified. The forge guards the head, and
//! a claim on the remote keeps other clones from moving the base between our last look at it and the merge.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Landed, Lander};
use crate::error::{Error, Result};
use crate::files;
use crate::forge::{self, MergeRequest, Merging, PullRequestState};
use crate::git::{Claim, Git, ref_component};
use crate::process::secrets;
use crate::reconcile::decide::landing::{self, BASE_TOO_FAST, IN_MERGE_QUEUE, Next};
use crate::reconcile::desired::Desired;
use crate::reconcile::fact::DeliveryFact;
use crate::reconcile::message::Topic;
use crate::reconcile::status::Status;
use crate::reconcile::store::TaskStore;

/// How long checks are waited for.
const PATIENCE: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How often one landing may go back through the loop, as when its base has moved.
const MOST_UPDATES: u32 = 20;
/// How many times a forge that is still thinking is asked again at once.
const QUICK_TRIES: u32 = 20;

impl Lander<'_> {
    pub(super) fn on_forge(&self, dir: &Path) -> Result<Landed> {
        let desired = self.desired(dir)?;
        let git = &self.git(&desired)?;
        let name = &desired.task.name;
        let lock = git.lock_file("land on the forge");
        let _lock = self
            .control
            .wait_for_lock(&lock, "waiting for another landing")?;
        // Each landing outdates the checks of all others, so only one task at a time is brought up to date.
        let has_turn = |other: &String| {
            let until = TaskStore::new(self.project, other).notes().lands_until;
            other != name && until.is_some_and(|until| until > Timestamp::now())
        };
        let name_of = |dir: &PathBuf| files::name(dir);
        if self.options.is_unattended()
            && let Some(other) = self.project.task_dirs().iter().map(name_of).find(has_turn)
        {
            let why = format!("it lands after {other}");
            return Ok(Landed::held_up(self.inspect(dir), why));
        }
        let store = TaskStore::new(self.project, name);
        store.note(|notes| notes.lands_until = None)?;
        let started = Instant::now();
        let mut updates = 0;
        loop {
            let status = self.updated(dir)?;
            if let Some(objection) = self.objection(dir, &status)? {
                return Ok(Landed::held_up(status, objection));
            }
            match self.try_to_merge(&desired, &status, git)? {
                Next::Merge => {
                    let why = "the forge has yet to say that it is merged";
                    return Ok(Landed::held_up(self.look(dir)?, why));
                }
                Next::AwaitChecks | Next::GoesBack if updates < MOST_UPDATES => updates += 1,
                Next::AwaitChecks | Next::GoesBack => {
                    return Ok(Landed::held_up(status, BASE_TOO_FAST));
                }
                Next::Waits(why) if self.options.is_unattended() => {
                    // Long enough for the watcher's slowest next look at this task.
                    let until = Timestamp::now().checked_add(desired.config.timing.poll * 20);
                    store.note(|notes| notes.lands_until = until.as_ref().ok().copied())?;
                    return Ok(Landed::held_up(status, why));
                }
                Next::Waits(why) if started.elapsed() < PATIENCE => {
                    self.control.warn(format!("{name}: {why}"));
                    self.control
                        .sleep(desired.config.timing.poll.min(LONGEST_PAUSE))?;
                }
                Next::Waits(why) => return Ok(Landed::held_up(status, why)),
                Next::Stops(why) => return Ok(Landed::refused(status, why)),
            }
        }
    }

    /// Takes the next step, and returns the one that it has come to. `Merge` means that the forge has merged the task.
    fn try_to_merge(&self, desired: &Desired, status: &Status, git: &Git) -> Result<Next> {
        let Some(mut held) = TaskStore::new(self.project, &desired.task.name).hold()? else {
            return Ok(Next::Waits("another trellis is working on it".to_owned()));
        };
        let state = held.state().clone();
        let delivery = &state.delivery;
        let unreachable = || Error::environment("its pull request's forge is no longer configured");
        let remote = git.remotes().chosen()?.ok_or_else(unreachable)?;
        let forge =
            forge::connect(git, &remote, &desired.config, self.control)?.ok_or_else(unreachable)?;
        let (Some(pull_request), Some(commit), Some(worktree)) = (
            &delivery.pull_request,
            delivery.commit(),
            state.placement.worktree(),
        ) else {
            return Err(unreachable());
        };
        if let Some(stack) = &worktree.stacked_on {
            return Ok(Next::Stops(stack.has_to_land_first()));
        }
        let number = pull_request.number;
        let PullRequestState::Open(open) = forge.state(number)? else {
            return Ok(Next::GoesBack);
        };
        let checks = forge.checks(number, commit, false)?;
        match landing::next(delivery, open, &checks, Timestamp::now()) {
            Next::AwaitChecks => {
                let wait = desired.config.land.wait_for_checks;
                let until = Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX);
                held.record(DeliveryFact::ChecksAwaited(until))?;
                if open.is_draft {
                    forge.leave_draft(number)?;
                    // A person may have marked its title in a way of their own.
                    if matches!(forge.state(number)?, PullRequestState::Open(open) if open.is_draft)
                    {
                        return Ok(Next::Stops(
                            "it is still a draft; mark it as ready".to_owned(),
                        ));
                    }
                }
                return Ok(Next::AwaitChecks);
            }
            Next::Merge => {}
            next => return Ok(next),
        }
        let mut method = desired.config.land.method;
        if delivery.has_dropped_commits {
            method = crate::config::MergeMethod::Squash;
        }
        let header = Topic::of_task(&desired.task, &state).header(desired)?;
        let request = MergeRequest {
            number,
            commit,
            method,
            subject: &secrets::redact(&header),
            trailers: &super::batch::trailers(git, commit, &desired.task.name)?,
            has_checks: !checks.is_empty(),
        };
        let name = format!("landings/{}", ref_component(&worktree.base));
        let claim = Claim::new(git, &remote, &name);
        let lease = desired.config.timing.lease;
        // A remote that takes no claims was warned of when the task began.
        if let Ok(Some(holder)) = claim.take(lease, false) {
            let who = holder.who;
            return Ok(Next::Waits(format!("{who} is landing another task")));
        }
        let heartbeat = claim.keep(lease, || {});
        let mut merge = || {
            for _ in 0..QUICK_TRIES {
                let tip = git.remotes().fetch_base(&worktree.base)?;
                if !tip.map_or(Ok(false), |tip| git.history().is_ancestor(&tip, commit))? {
                    return Ok(Next::GoesBack);
                }
                if let Some(why) = self.late_objection(&desired.task.dir, &mut held, status)? {
                    return Ok(Next::Stops(why.to_string()));
                }
                match forge.merge(request)? {
                    Merging::Merged => return Ok(Next::Merge),
                    Merging::Queued => {
                        held.record(DeliveryFact::Queued)?;
                        return Ok(Next::Waits(IN_MERGE_QUEUE.to_owned()));
                    }
                    Merging::Refused(why) => {
                        return Ok(Next::Stops(format!("the forge will not merge it: {why}")));
                    }
                    Merging::NotYet => self.control.sleep(Duration::from_millis(250))?,
                }
            }
            Ok(Next::Waits("the forge is not ready to merge it".to_owned()))
        };
        let progress = merge();
        drop(heartbeat);
        // If this fails, the lease runs out.
        let _ = claim.release();
        progress
    }
}
