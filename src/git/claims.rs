//! Claims: refs on the remote that say which clone works on something, and until when.
//!
//! A claim is only ever changed by compare-and-swap, so two clones cannot both take it. Each clone judges a lease by its
//! own clock, so clocks have to agree to well within a lease.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::command::Git;
use super::{CommitId, TreeId};
use crate::error::{Error, Result};
use crate::text;

const NETWORK_TIMEOUT: Duration = Duration::from_secs(60);

/// A task's claim on the remote, which keeps two clones from working on it at once.
#[derive(Clone)]
pub struct Claim {
    git: Git,
    remote: String,
    name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holder {
    /// Tells one clone from another.
    clone: String,
    /// For people.
    pub who: String,
    pub until: Timestamp,
    /// The holder is not working just now, and all its work is on the remote.
    is_idle: bool,
}

/// Renews a claim until it is dropped.
pub struct Heartbeat {
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Claim {
    /// `name` is such as `claims/TASK`.
    pub fn new(git: &Git, remote: &str, name: &str) -> Self {
        Self {
            git: git.with_timeout(NETWORK_TIMEOUT),
            remote: remote.to_owned(),
            name: format!("refs/trellis/{name}"),
        }
    }

    fn own_clone(&self) -> String {
        let host = sysinfo::System::host_name().unwrap_or_default();
        text::digest([
            host.as_bytes(),
            self.git.common_dir.as_os_str().as_encoded_bytes(),
        ])
    }

    /// Where it is on the remote.
    fn tip(&self) -> Result<Option<CommitId>> {
        self.git.remotes().remote_ref(&self.remote, &self.name)
    }

    /// A claim that cannot be read has no holder.
    fn read(&self) -> Result<Option<(CommitId, Option<Holder>)>> {
        let Some(commit) = self.tip()? else {
            return Ok(None);
        };
        if self.git.history().commit_of(&commit)?.is_none() {
            let _fetched = self.git.remotes().fetch_quietly(&self.remote, &self.name)?;
        }
        // It has changed again since it was listed, so somebody is busy with it.
        if self.git.history().commit_of(&commit)?.is_none() {
            let busy = Holder {
                clone: String::new(),
                who: "someone".to_owned(),
                until: Timestamp::now() + NETWORK_TIMEOUT,
                is_idle: false,
            };
            return Ok(Some((commit, Some(busy))));
        }
        let message =
            self.git
                .run(&["log", "-1", "--no-show-signature", "--format=%B", &commit])?;
        Ok(Some((commit, serde_json::from_str(&message).ok())))
    }

    /// Whether the ref could be moved from `old` to `new`. `None` is no ref.
    fn swap(&self, old: Option<&CommitId>, new: Option<&CommitId>) -> Result<bool> {
        let id = |commit: Option<&CommitId>| commit.map(CommitId::to_string).unwrap_or_default();
        let lease = format!("--force-with-lease={}:{}", self.name, id(old));
        let refspec = format!("{}:{}", id(new), self.name);
        let push = [
            "push",
            "-q",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            &lease,
            "--",
            &self.remote,
            &refspec,
        ];
        let Err(refusal) = self.git.try_run(&push)? else {
            return Ok(true);
        };
        if self.tip()?.as_ref() == old {
            return Err(Error::from(refusal));
        }
        Ok(false)
    }

    /// Takes or renews it for `lease`. Returns the other clone that holds it, if one does.
    pub fn take(&self, lease: Duration, overrides_idle: bool) -> Result<Option<Holder>> {
        self.write(lease, false, overrides_idle)
    }

    /// Takes or renews the claim for a holder that only waits for reviews.
    pub fn keep_idle(&self, lease: Duration) -> Result<Option<Holder>> {
        self.write(lease, true, false)
    }

    fn write(
        &self,
        lease: Duration,
        is_idle: bool,
        overrides_idle: bool,
    ) -> Result<Option<Holder>> {
        let person = self
            .git
            .query(&["config", "user.name"])?
            .unwrap_or_else(|| "someone".to_owned());
        let own = Holder {
            clone: self.own_clone(),
            who: format!(
                "{person} on {}",
                sysinfo::System::host_name().unwrap_or_default()
            ),
            until: Timestamp::now()
                .checked_add(lease)
                .unwrap_or(Timestamp::MAX),
            is_idle,
        };
        let empty: TreeId = self
            .git
            .run(&["hash-object", "-w", "-t", "tree", "--stdin"])?
            .into();
        let commit =
            self.git
                .history()
                .private_commit(&empty, &[], &serde_json::json!(own).to_string())?;
        for _ in 0..3 {
            let (old, holder) = self.read()?.unzip();
            if let Some(holder) = holder.flatten()
                && holder.clone != own.clone
                && holder.until > Timestamp::now()
                && !(holder.is_idle && overrides_idle)
            {
                return Ok(Some(holder));
            }
            if self.swap(old.as_ref(), Some(&commit))? {
                return Ok(None);
            }
        }
        Err(Error::environment(format!(
            "{} keeps changing on the remote",
            self.name
        )))
    }

    /// Gives it up, if this clone still holds it.
    pub fn release(&self) -> Result<()> {
        if let Some((commit, Some(holder))) = self.read()?
            && holder.clone == self.own_clone()
        {
            self.swap(Some(&commit), None)?;
        }
        Ok(())
    }

    /// Keeps renewing it. `on_loss` is called if another clone has taken it meanwhile.
    pub fn keep(&self, lease: Duration, on_loss: impl FnOnce() + Send + 'static) -> Heartbeat {
        let (stop, stopped) = mpsc::channel();
        let claim = self.clone();
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(lease / 4) == Err(RecvTimeoutError::Timeout) {
                // Without a network nobody can tell, and the next beat tries again.
                if let Ok(Some(_)) = claim.take(lease, false) {
                    return on_loss();
                }
            }
        });
        Heartbeat {
            stop: Some(stop),
            thread: Some(thread),
        }
    }

    /// The command with which a person takes it from a clone that will never come back.
    pub fn command_to_break(&self) -> String {
        format!(
            "git push {} :{}",
            text::quoted(&self.remote),
            text::quoted(&self.name)
        )
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
