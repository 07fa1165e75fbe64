//! `/healthz` and Prometheus's `/metrics`.

use std::net::{SocketAddr, TcpListener};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::any;

use super::board::{Board, Sheet};
use crate::agent::Usage;
use crate::error::{Error, Result};
use crate::reconcile::TaskState::*;

/// Serves for as long as the process lives, and returns the address that it got.
pub fn serve(address: SocketAddr, board: Board) -> Result<String> {
    let refused = |error| Error::environment(format!("--listen {address}: {error}"));
    let listener = TcpListener::bind(address).map_err(refused)?;
    let bound = listener.local_addr().map_err(refused)?.to_string();
    let routes = Router::new()
        .route("/healthz", any(|| async { "ok\n" }))
        .route(
            "/metrics",
            any(move || std::future::ready(render(&board.sheet()))),
        )
        .fallback(|| async { (StatusCode::NOT_FOUND, "not found\n") });
    crate::http::serve(listener, routes)?;
    Ok(bound)
}

fn render(sheet: &Sheet) -> String {
    let metric = |name: &str, kind: &str, help: &str, samples: String| {
        format!("# HELP trellis_{name} {help}\n# TYPE trellis_{name} {kind}\n{samples}")
    };
    let single = |name: &str, kind: &str, help: &str, value: f64| {
        metric(name, kind, help, format!("trellis_{name} {value}\n"))
    };
    let states = [
        Pending,
        Reconciling,
        Converged,
        Stalled,
        Invalid,
        Waiting,
        Blocked,
    ]
    .map(Some)
    .into_iter()
    .chain([None]);
    let sample = |state: Option<_>| {
        let count = sheet
            .rows
            .values()
            .filter(|row| row.state() == state)
            .count();
        format!(
            "trellis_tasks{{state=\"{}\"}} {count}\n",
            state.map_or("LeftAlone".to_owned(), |state| format!("{state:?}"))
        )
    };
    let usage = sheet
        .rows
        .values()
        .filter_map(|row| row.progress.as_ref())
        .fold(Usage::default(), |total, progress| total + progress.usage);
    [
        metric(
            "tasks",
            "gauge",
            "Tasks by state.",
            states.map(sample).collect(),
        ),
        single(
            "runs_total",
            "counter",
            "Agent and command runs started.",
            sheet.runs as f64,
        ),
        single(
            "gate_runs_total",
            "counter",
            "Gate runs started.",
            sheet.gate_runs as f64,
        ),
        single(
            "tokens",
            "gauge",
            "Tokens used by the active tasks.",
            usage.tokens() as f64,
        ),
        single(
            "cost_usd",
            "gauge",
            "Reported cost of the active tasks.",
            usage.cost_usd.unwrap_or(0.0),
        ),
    ]
    .concat()
}
