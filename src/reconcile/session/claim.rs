//! Keeps the task's claim on the remote alive while a command works, and settles it as the command ends.

use jiff::Timestamp;

use super::Session;
use crate::error::Result;
use crate::reconcile::act::claim_of;
use crate::reconcile::decide::team::{self, AfterCommand};
use crate::reconcile::desired::Mode;
use crate::reconcile::fact::DeliveryFact;

impl Session<'_> {
    pub(super) fn keep_claim(&mut self) -> Result<()> {
        let state = self.state();
        if self.heartbeat.is_some() || !state.command.has_claimed || state.claimed_until.is_none() {
            return Ok(());
        }
        let control = self.control.clone();
        let claim = claim_of(&self.git, &self.desired.task.name)?;
        self.heartbeat = claim.map(|claim| {
            claim.keep(self.desired.config.timing.lease, move || {
                control.warn("another clone has taken this task over, so the work here stops");
                control.cancel();
            })
        });
        Ok(())
    }

    pub(super) fn settle_claim(&mut self) -> Result<()> {
        self.heartbeat = None;
        let now = Timestamp::now();
        let after = team::claim_after_command(&self.desired, self.state(), now);
        if after == AfterCommand::Leave
            || self.desired.options.mode == Mode::DryLook
            || !team::uses_remote(&self.desired)
        {
            return Ok(());
        }
        let git = self.git.with_control(&self.control.unstoppable());
        let Some(claim) = claim_of(&git, &self.desired.task.name)? else {
            return Ok(());
        };
        let kept = match after {
            AfterCommand::Hold(lease) => claim.take(lease, false)?.is_none().then_some(lease),
            AfterCommand::HoldIdle(lease) => claim.keep_idle(lease)?.is_none().then_some(lease),
            AfterCommand::Release | AfterCommand::Leave => claim.release().map(|()| None)?,
        };
        let until = kept.and_then(|lease| now.checked_add(lease).ok());
        self.held.apply(DeliveryFact::ClaimKept(until).into());
        Ok(())
    }
}
