//! Starts a change's application for a person to look at. It runs in a scratch worktree, so that what it writes is never
//! delivered, and an agent can go on working meanwhile.

use std::ops::ControlFlow;
use std::time::Duration;

use super::{Isolation, Lab, Order, setup};
use crate::error::{Error, Result};
use crate::git::Workspace;
use crate::process::Job;
use crate::process::services::{Heard, Need};
use crate::sandbox::Sandbox;

/// One that is forgotten ends by itself.
const LONGEST: Duration = Duration::from_hours(8);
const ADDRESS_VARIABLE: &str = "TRELLIS_PREVIEW";

impl Lab<'_> {
    /// Serves the files of `order` until it is stopped. `on_ready` gets the address.
    pub fn preview(&self, order: &Order, on_ready: &mut dyn FnMut(&str)) -> Result<()> {
        let mut services = self.config.preview.clone();
        let Some(shown) = services.last_mut() else {
            return Err(Error::input("the configuration names no service to show")
                .remedy("in .trellis/reconcile.yaml, write `services: {app: {run: 'npm start -- --port $PORT'}}` and `preview: app`"));
        };
        shown.env.insert(
            ADDRESS_VARIABLE.to_owned(),
            "http://localhost:$PORT".to_owned(),
        );
        self.config.worktree.learn_secrets(self.project);
        let control = self.git.control();
        let serve = |workspace: &Workspace| {
            let waits = format!(
                "echo \"${ADDRESS_VARIABLE}\"; exec sleep {}",
                LONGEST.as_secs()
            );
            let mut job = Job::shell(&waits, &workspace.git.dir(), 2 * LONGEST);
            Isolation::of(self.project, workspace)?.apply(&mut job);
            let sandbox =
                Sandbox::around(&self.config.sandbox, self.project, &workspace.git, control)?;
            sandbox.serve(&mut job, &services, Need::Strict, control)?;
            sandbox.confine(&mut job)?;
            let mut heard = Heard::default();
            job.stream(
                &workspace.evidence.join("preview.log"),
                control,
                &mut |_, lines| {
                    lines
                        .lines()
                        .filter(|line| line.starts_with("http://"))
                        .for_each(&mut *on_ready);
                    heard.read(lines);
                    ControlFlow::Continue(())
                },
            )?;
            heard.failure.map_or(Ok(()), |(name, ending)| {
                let message = format!(
                    "service `{name}` did not start: {ending}\n{}",
                    heard.logs.trim_end()
                );
                Err(Error::environment(message)
                    .remedy("mend its `run` command, or the code that it starts"))
            })
        };
        let lent = self
            .scratch()
            .lend(&self.commit_of(order, &order.tree)?, None, serve)?;
        lent.map_err(|failure| setup::error(&failure))
    }
}
