//! Landing through a forge: bring the branch up to date, verify it, wait for its checks, and have the forge merge it.
//!
//! The branch then holds the base's tip, so the merge has the very tree that was verified. The forge guards the head, and
//! a claim on the remote keeps other clones from moving the base between our last look at it and the merge.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Landed, Lander};
use crate::error::{Error, Result};
use crate::files;
use crate::forge::{self, MergeRequest, Merging, PullRequestState};
use crate::git::{Claim, Git, ref_component};
use crate::process::secrets;
use crate::reconcile::decide::landing::{self, Next};
use crate::reconcile::desired::Desired;
use crate::reconcile::fact::DeliveryFact;
use crate::reconcile::message::Topic;
use crate::reconcile::state::State;
use crate::reconcile::status::Status;
use crate::reconcile::store::TaskStore;

/// How long checks are waited for.
const PATIENCE: Duration = Duration::from_secs(3600);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How often one landing may go back through the loop, as when its base has moved.
const MOST_UPDATES: u32 = 20;
/// How many times a forge that is still thinking is asked again at once.
const QUICK_TRIES: u32 = 20;

enum Progress {
    Done,
    /// The loop has something to do first.
    GoesBack,
    /// It may go on by itself.
    Waits(String),
    Stops(String),
}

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
        if self.options.is_unattended()
            && let Some(other) = self
                .project
                .task_dirs()
                .iter()
                .map(|dir| files::name(dir))
                .find(has_turn)
        {
            let status = super::inspect(self.project, self.layers, dir);
            return Ok(Landed::of(status, Some(format!("it lands after {other}"))));
        }
        let store = TaskStore::new(self.project, name);
        store.note(|notes| notes.lands_until = None)?;
        let started = Instant::now();
        let mut updates = 0;
        loop {
            let status = self.updated(dir)?;
            if let Some(objection) = self.objection(dir, &status)? {
                return Ok(Landed::of(status, Some(objection)));
            }
            match self.try_to_merge(&desired, &status, git)? {
                Progress::Done => {
                    let status = crate::reconcile::run::look(
                        self.project,
                        self.layers,
                        dir,
                        false,
                        self.control,
                    )?;
                    return Ok(Landed::of(
                        status,
                        Some("the forge has yet to say that it is merged".to_owned()),
                    ));
                }
                Progress::GoesBack if updates < MOST_UPDATES => updates += 1,
                Progress::GoesBack => {
                    return Ok(Landed::of(
                        status,
                        Some("its base moves faster than it can be verified".to_owned()),
                    ));
                }
                Progress::Waits(why) if self.options.is_unattended() => {
                    // Long enough for the watcher's slowest next look at this task.
                    let until = Timestamp::now().checked_add(desired.config.timing.poll * 20);
                    store.note(|notes| notes.lands_until = until.as_ref().ok().copied())?;
                    return Ok(Landed::of(status, Some(why)));
                }
                Progress::Waits(why) if started.elapsed() < PATIENCE => {
                    self.control.warn(format!("{name}: {why}"));
                    self.control
                        .sleep(desired.config.timing.poll.min(LONGEST_PAUSE))?;
                }
                Progress::Waits(why) => return Ok(Landed::of(status, Some(why))),
                Progress::Stops(why) => return Ok(Landed::refused(status, why)),
            }
        }
    }

    fn try_to_merge(&self, desired: &Desired, status: &Status, git: &Git) -> Result<Progress> {
        let Some(mut held) = TaskStore::new(self.project, &desired.task.name).hold()? else {
            return Ok(Progress::Waits(
                "another trellis is working on it".to_owned(),
            ));
        };
        let State {
            delivery,
            placement,
            ..
        } = &held.state().clone();
        let unreachable = || Error::environment("its pull request's forge is no longer configured");
        let remote = git.remotes().chosen()?.ok_or_else(unreachable)?;
        let forge =
            forge::connect(git, &remote, &desired.config, self.control)?.ok_or_else(unreachable)?;
        let (Some(pull_request), Some(commit), Some(worktree)) = (
            &delivery.pull_request,
            delivery.commit(),
            placement.worktree(),
        ) else {
            return Err(unreachable());
        };
        if let Some(stack) = &worktree.stacked_on {
            return Ok(Progress::Stops(format!(
                "it is stacked on {}, which has to land first",
                stack.task
            )));
        }
        let number = pull_request.number;
        let PullRequestState::Open(open) = forge.state(number)? else {
            return Ok(Progress::GoesBack);
        };
        let checks = forge.checks(number, commit, false)?;
        match landing::next(delivery, open, &checks, Timestamp::now()) {
            Next::AwaitChecks => {
                let wait = desired.config.land.wait_for_checks;
                let until = Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX);
                held.apply(DeliveryFact::ChecksAwaited(until).into());
                held.save()?;
                if open.is_draft {
                    forge.leave_draft(number)?;
                    // A person may have marked its title in a way of their own.
                    if matches!(forge.state(number)?, PullRequestState::Open(open) if open.is_draft)
                    {
                        return Ok(Progress::Stops(
                            "it is still a draft; mark it as ready".to_owned(),
                        ));
                    }
                }
                return Ok(Progress::GoesBack);
            }
            Next::GoesBack => return Ok(Progress::GoesBack),
            Next::Waits(why) => return Ok(Progress::Waits(why)),
            Next::Stops(why) => return Ok(Progress::Stops(why)),
            Next::Merge => {}
        }
        let mut method = desired.config.land.method;
        if delivery.has_dropped_commits {
            method = crate::config::MergeMethod::Squash;
        }
        let request = MergeRequest {
            number,
            commit,
            method,
            subject: &secrets::redact(
                &Topic::of_task(&desired.task, held.state()).header(desired)?,
            ),
            trailers: &super::batch::trailers(git, commit, &desired.task.name)?,
            has_checks: !checks.is_empty(),
        };
        let claim = Claim::new(
            git,
            &remote,
            &format!("landings/{}", ref_component(&worktree.base)),
        );
        let lease = desired.config.timing.lease;
        // A remote that takes no claims was warned of when the task began.
        if let Ok(Some(holder)) = claim.take(lease, false) {
            return Ok(Progress::Waits(format!(
                "{} is landing another task",
                holder.who
            )));
        }
        let heartbeat = claim.keep(lease, || {});
        let mut merge = || {
            for _ in 0..QUICK_TRIES {
                let tip = git.remotes().fetch_base(&worktree.base)?;
                if !tip.map_or(Ok(false), |tip| git.history().is_ancestor(&tip, commit))? {
                    return Ok(Progress::GoesBack);
                }
                if let Some(why) = self.late_objection(&desired.task.dir, &mut held, status)? {
                    return Ok(Progress::Stops(why.to_string()));
                }
                match forge.merge(request)? {
                    Merging::Merged => return Ok(Progress::Done),
                    Merging::Queued => {
                        held.apply(DeliveryFact::Queued.into());
                        held.save()?;
                        return Ok(Progress::Waits(
                            "it is in the forge's merge queue".to_owned(),
                        ));
                    }
                    Merging::Refused(why) => {
                        return Ok(Progress::Stops(format!(
                            "the forge will not merge it: {why}"
                        )));
                    }
                    Merging::NotYet => self.control.sleep(Duration::from_millis(250))?,
                }
            }
            Ok(Progress::Waits(
                "the forge is not ready to merge it".to_owned(),
            ))
        };
        let progress = merge();
        drop(heartbeat);
        // If this fails, the lease runs out.
        let _ = claim.release();
        progress
    }
}
