//! Serves HTTP on a thread of its own, for as long as the process lives.

use std::net::TcpListener;

use axum::Router;

use crate::error::{Error, Result};

/// How many requests may be at work at once. The others wait.
const MOST_THREADS: usize = 16;

pub fn serve(listener: TcpListener, routes: Router) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MOST_THREADS)
        .build()
        .map_err(Error::environment)?;
    listener.set_nonblocking(true).map_err(Error::environment)?;
    let listener = runtime
        .block_on(async { tokio::net::TcpListener::from_std(listener) })
        .map_err(Error::environment)?;
    std::thread::spawn(move || runtime.block_on(axum::serve(listener, routes).into_future()));
    Ok(())
}
