//! The page in a browser, and the JSON API beneath it, which `docs/api.md` describes.
//!
//! It holds no rules: it reads what `status` and `report` read, and steers through the functions that the commands
//! call. It can start agents, so every request passes `guard` first.

mod actions;
mod diff;
mod guard;
mod highlight;
mod jobs;
mod logs;
mod markdown;
mod routes;
mod snapshot;
mod views;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::http;
use guard::Guard;
pub use jobs::Jobs;

pub struct Server;

impl Server {
    /// Serves on loopback for as long as the process lives. Returns the address, with its token.
    pub fn start(jobs: Arc<Jobs>, port: u16) -> Result<String> {
        let refused = |error: std::io::Error| {
            Error::environment(format!("cannot listen on port {port}: {error}"))
                .remedy("choose another with --port")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(refused)?;
        let guard = Guard::new(listener.local_addr().map_err(refused)?.port())?;
        let address = guard.address();
        http::serve(listener, routes::all(jobs, guard))?;
        Ok(address)
    }
}
