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
    let mut page = "# HELP trellis_tasks Tasks by state.\n# TYPE trellis_tasks gauge\n".to_owned();
    let states = [
        Pending,
        Reconciling,
        Converged,
        Stalled,
        Invalid,
        Waiting,
        Blocked,
    ];
    for state in states.map(Some).into_iter().chain([None]) {
        let rows = sheet.rows.values();
        let count = rows.filter(|row| row.state() == state).count();
        let state = state.map_or("LeftAlone".to_owned(), |state| format!("{state:?}"));
        page += &format!("trellis_tasks{{state=\"{state}\"}} {count}\n");
    }
    let mut add = |name: &str, kind: &str, value: f64, help: &str| {
        page += &format!("# HELP trellis_{name} {help}\n# TYPE trellis_{name} {kind}\n");
        page += &format!("trellis_{name} {value}\n");
    };
    let started = sheet.rows.values().filter_map(|row| row.progress.as_ref());
    let usage = started.fold(Usage::default(), |total, progress| total + progress.usage);
    let (runs, gates) = (sheet.runs as f64, sheet.gate_runs as f64);
    let (tokens, cost) = (usage.tokens() as f64, usage.cost_usd.unwrap_or(0.0));
    add(
        "runs_total",
        "counter",
        runs,
        "Agent and command runs started.",
    );
    add("gate_runs_total", "counter", gates, "Gate runs started.");
    add(
        "tokens",
        "gauge",
        tokens,
        "Tokens used by the active tasks.",
    );
    add(
        "cost_usd",
        "gauge",
        cost,
        "Reported cost of the active tasks.",
    );
    page
}
