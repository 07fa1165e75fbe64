//! The page in a browser, and the JSON API beneath it, which `docs/api.md` describes.
//!
//! It holds no rules: it reads what `status` and `report` read, and steers through the functions that the commands
//! call. It can start agents, so every request passes `guard` first.
//!
//! It relies on `reconcile` and `report`, and on `watch` for its jobs.

mod actions;
mod diff;
mod drafts;
mod guard;
mod highlight;
mod logs;
mod markdown;
mod previews;
mod routes;
mod snapshot;
mod test_source;
mod views;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::Layers;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::Queued;
use crate::watch::Requests;
use crate::watch::board::Board;
use crate::{files, http};
use guard::Guard;

/// What the page reads from and steers. The work that it starts goes into a watcher's queue.
pub struct Backend {
    pub project: Project,
    pub control: Control,
    /// What `--agent` names.
    pub agent: Option<String>,
    /// Tasks go on by themselves.
    pub watches: bool,
    pub requests: Requests,
    pub board: Board,
    pub previews: previews::Previews,
}

impl Backend {
    /// `task` is a directory's whole name. No path, slug or beginning stands for one here.
    fn task_dir(&self, task: &str) -> Result<PathBuf> {
        let is_name = !task.contains('/') && !task.starts_with('.') && task != "archive";
        let dir = self.project.task_named(task).filter(|_| is_name);
        dir.ok_or_else(|| Error::input(format!("there is no task `{task}`")))
    }

    /// Has the watcher give the task a turn.
    fn run(&self, dir: &Path) -> Result<()> {
        let job = (files::name(dir), Queued::Run);
        self.requests.ask(&self.project, vec![job])
    }

    fn git(&self) -> Result<Git> {
        Git::open(&self.project.root)
    }

    /// The configuration as it is on disk now.
    fn layers(&self) -> Result<Layers> {
        Ok(Layers::load(&self.project)?.with_agent(self.agent.as_deref()))
    }
}

pub struct Server;

impl Server {
    /// Serves on loopback for as long as the process lives. Returns the address, with its token.
    pub fn start(backend: Arc<Backend>, port: u16) -> Result<String> {
        let refused = |error: std::io::Error| {
            Error::environment(format!("cannot listen on port {port}: {error}"))
                .remedy("choose another with --port")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(refused)?;
        let guard = Guard::new(listener.local_addr().map_err(refused)?.port())?;
        let address = guard.address();
        http::serve(listener, routes::all(backend, guard))?;
        Ok(address)
    }
}
