//! Carries out what was decided. Each action records its intent before it touches anything.

mod acknowledge;
mod deliver;
mod dispatch;
mod gates;
mod merge;
mod mirror;
mod poll;
mod prepare;
pub mod prompts;
mod publish;
mod snapshot;

use std::thread::JoinHandle;

use super::decide::Action;
use super::desired::Desired;
use super::observe::{Observed, Sight, observe};
use super::outcome::{Outcome, Reason};
use super::state::{Flight, Site, Snapshot, State};
use super::store::Store;
use crate::error::{Cause, Error, Result};

use crate::gate::Reuse;
use crate::git::{Git, Scan, Workspace, ref_component};
use crate::process::Control;
use crate::project::Project;

/// One command's work on one task, under that task's lock.
pub struct Session<'a> {
    pub project: &'a Project,
    /// The user's checkout.
    git: Git,
    pub control: Control,
    store: Store,
    pub desired: Desired,
    pub state: State,
    /// The state as it is on disk.
    saved: State,
    has_checked_manifests: bool,
    /// The workspace as the last action left it, if that action ended with a look at it.
    left: Option<(Workspace, Scan)>,
    /// Only gates may run before this has ended.
    snapshot: Option<JoinHandle<Result<Snapshot>>>,
}

impl<'a> Session<'a> {
    pub fn new(
        project: &'a Project,
        git: Git,
        control: Control,
        store: Store,
        desired: Desired,
        state: State,
    ) -> Self {
        Self {
            project,
            git,
            control,
            store,
            desired,
            saved: state.clone(),
            state,
            has_checked_manifests: false,
            left: None,
            snapshot: None,
        }
    }

    pub fn observe(&mut self) -> Result<Observed> {
        observe(
            self.project,
            &self.git,
            &self.desired,
            &self.state,
            Reuse::Cached,
            self.left.take(),
        )
    }

    pub fn act(&mut self, action: Action, observed: &Observed) -> Result<()> {
        let seen = || {
            observed
                .workspace
                .as_ref()
                .zip(observed.sight.as_ref())
                .ok_or_else(no_workspace)
        };
        let scan = || observed.scan.as_ref().ok_or_else(no_workspace);
        if !matches!(action, Action::RunGates)
            && let Err(error) = self.finish_snapshot()
        {
            return self.block(error, Reason::SetupFailed);
        }
        // These save before they touch anything, so a round waits for the disk three times rather than six.
        if !matches!(
            action,
            Action::Acknowledge(_) | Action::RunGates | Action::Dispatch(_)
        ) {
            self.save()?;
        }
        if matches!(action, Action::Prepare | Action::Dispatch(_)) {
            self.check_manifests()?;
        }
        let (result, blame) = match action {
            Action::Prepare => (self.prepare(&observed.start), Reason::SetupFailed),
            Action::Poll => (self.poll(), Reason::DeliveryFailed),
            Action::MergeBase { commit } => (self.merge_base(commit), Reason::DeliveryFailed),
            Action::Unstack => (self.unstack(), Reason::DeliveryFailed),
            Action::Acknowledge(drift) => (
                self.acknowledge(drift, seen()?, scan()?),
                Reason::SetupFailed,
            ),
            Action::RunGates => (self.run_gates(seen()?.0, scan()?), Reason::GateError),
            Action::Dispatch(dispatch) => (
                self.dispatch(&dispatch, seen()?, scan()?),
                Reason::SetupFailed,
            ),
            Action::Deliver { phase } => (
                self.deliver(phase, seen()?, scan()?),
                Reason::DeliveryFailed,
            ),
            Action::Replay => (self.replay(seen()?), Reason::SetupFailed),
            Action::VerifyClean => (self.verify_clean(seen()?), Reason::SetupFailed),
            Action::ApplyMerge => (self.apply_merge(seen()?), Reason::DeliveryFailed),
            Action::Publish { remote } => (self.publish(&remote, seen()?), Reason::DeliveryFailed),
            Action::Complete => {
                self.state.merged = true;
                return Ok(());
            }
            Action::Wait { until, why } => return self.control.wait(until, why),
            Action::Stop(_) => return Ok(()),
        };
        result.or_else(|error| self.block(error, blame))
    }

    /// Makes a fault of the machine the command's outcome. Other errors are passed on.
    fn block(&mut self, error: Error, blame: Reason) -> Result<()> {
        // Ctrl-C also reaches git, which then fails for no fault of the machine.
        if error.cause != Cause::Environment || self.control.check().is_err() {
            return Err(error);
        }
        self.state.command.blocked = Some(Outcome::of_error(&error, blame));
        Ok(())
    }

    pub fn save(&mut self) -> Result<()> {
        let snapshot = self.finish_snapshot();
        self.write_state().and(snapshot)
    }

    /// Writes the state if it has changed, then mirrors it into `task.json`.
    fn write_state(&mut self) -> Result<()> {
        if self.state != self.saved
            && (self.state.site.is_some()
                || self.state.command.blocked.is_some()
                || self.store.state_file().exists())
        {
            self.store.save(&self.state)?;
            self.saved = self.state.clone();
        }
        self.mirror()
    }

    /// Whether the workspace is still one, after a run that could have removed it.
    fn is_intact(&self, workspace: &Workspace) -> bool {
        self.state.is_in_place() || workspace.git.is_still_linked()
    }

    /// A snapshot need not be waited for: after a crash, the flight has the tree acknowledged again.
    fn take_off(&mut self, flight: Flight) -> Result<()> {
        self.state.flight = Some(flight);
        self.write_state()
    }

    /// Reads every role's context before the first run, so that a bad row costs no agent's time.
    fn check_manifests(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.has_checked_manifests, true) {
            prompts::check(self.project, &self.desired)?
                .into_iter()
                .for_each(|warning| self.control.warn(warning));
        }
        Ok(())
    }

    fn site(&self) -> Result<Site> {
        self.state.site.clone().ok_or_else(no_workspace)
    }

    /// A ref of this task's that no branch listing shows and no push sends.
    fn private_ref(&self, name: &str) -> String {
        format!(
            "refs/trellis/{}/{name}",
            ref_component(&self.desired.task.name)
        )
    }
}

/// A workspace and what was just seen in it.
type View<'a> = (&'a Workspace, &'a Sight);

fn no_workspace() -> Error {
    Error::environment("the task's workspace has disappeared")
}
