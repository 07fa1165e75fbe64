//! Where issues come from, and what they are told: the forge's own, Linear and Jira.
//!
//! Each is a `Tracker`. `intake` reads issues through it to make tasks, and a task tells its issue when it starts,
//! stalls, is delivered and is merged.

mod jira;
mod jira_text;
mod linear;
mod of_forge;
mod types;

use super::api::Api;
use super::http::Client;
use super::service::Service;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::process::Control;
pub use types::*;

/// What a task needs of the place that its issue comes from: to read issues, and to tell one of a milestone.
pub trait Tracker {
    fn issue(&self, id: &IssueId) -> Result<Issue>;

    /// The open issues that have `label`, oldest first.
    fn issues(&self, label: &str) -> Result<Vec<Issue>>;

    /// Why `label` does not vouch for the issue's text as it is now, if it does not. Only members can use Linear and Jira.
    fn doubt_about_label(&self, _issue: &Issue, _label: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Does nothing if the issue has had this milestone's comment, which is posted last. Returns what could not be done.
    fn tell(&self, id: &IssueId, milestone: &Milestone) -> Result<Option<String>>;
}

/// Its calls are not retried, since the next look simply makes them again.
pub fn connect<'a>(
    kind: TrackerKind,
    git: &Git,
    config: &Config,
    control: &'a Control,
) -> Result<Box<dyn Tracker + 'a>> {
    let mut config = config.clone();
    config.limits.retries = 0;
    let service =
        |authorization| Service::new("tracker", Client::new(authorization), git, &config, control);
    let missing = |what: &str, remedy: &str| {
        Error::input(format!("there is no {what} to read issues from"))
            .remedy(format!("{remedy} in .trellis/reconcile.yaml"))
    };
    Ok(match kind {
        TrackerKind::Forge => {
            let api = git
                .remotes()
                .chosen()?
                .map(|remote| Api::of(git, &remote, &config, control));
            let api = api.transpose()?.flatten();
            Box::new(of_forge::Issues(api.ok_or_else(|| {
                missing("forge", "add a remote, or set `forge`")
            })?))
        }
        TrackerKind::Linear => Box::new(linear::Linear {
            settings: config
                .intake
                .linear
                .clone()
                .ok_or_else(|| missing("Linear", "set `intake.linear`"))?,
            service: service(linear::authorization(&variable("LINEAR_API_KEY")?)),
        }),
        TrackerKind::Jira => Box::new(jira::Jira {
            settings: config
                .intake
                .jira
                .clone()
                .ok_or_else(|| missing("Jira", "set `intake.jira`"))?,
            service: service(jira::authorization(
                &variable("JIRA_EMAIL")?,
                &variable("JIRA_API_TOKEN")?,
            )),
        }),
    })
}

fn variable(name: &str) -> Result<String> {
    match std::env::var(name).unwrap_or_default().trim() {
        "" => {
            Err(Error::environment("there is no login for the tracker")
                .remedy(format!("set {name}")))
        }
        value => Ok(value.to_owned()),
    }
}
