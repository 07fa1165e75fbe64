//! Which address does what.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use futures_util::stream::{self, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Backend;
use super::guard::{self, Guard};
use super::snapshot::Snapshot;
use super::{actions, diff, drafts, logs, views};
use crate::error::{Cause, Error, Result};
use crate::lab::attachments;
use crate::process::secrets;

use crate::{files, manifests};

const LARGEST_REQUEST: usize = 1 << 20;
/// How often the event stream looks for news.
const TICK: Duration = Duration::from_millis(400);

struct App {
    backend: Arc<Backend>,
    snapshot: Snapshot,
}

type Shared = State<Arc<App>>;

pub fn all(backend: Arc<Backend>, guard: Guard) -> Router {
    let snapshot = Snapshot::new(backend.clone());
    let project = |State(app): Shared| async move {
        Json(json!({"name": files::name(&app.backend.project.root)}))
    };
    Router::new()
        .route("/", get(|| asset(Path("index.html".to_owned()))))
        .route("/assets/{*name}", get(asset))
        .route("/api/project", get(project))
        .route("/api/attachments/{name}", get(attachment))
        .route("/api/events", get(events))
        .route(
            "/api/drafts",
            of_project(drafts::of_project).merge(posted(actions::keep_draft)),
        )
        .route("/api/land", posted(actions::land_all))
        .route("/api/news", of_project(views::news))
        .route("/api/tasks/{task}/test", of_task(super::test_source::find))
        .route("/api/report", of_project(views::report))
        .route("/api/spending", of_project(views::spending))
        .route(
            "/api/tasks",
            of_project(views::tasks).merge(posted(actions::create)),
        )
        .route("/api/tasks/{task}", of_task(views::task))
        .route("/api/tasks/{task}/diff", of_task(diff::files))
        .route("/api/tasks/{task}/diff/lines", of_task(diff::lines))
        .route("/api/tasks/{task}/diff/patch", of_task(diff::patch))
        .route("/api/tasks/{task}/drafts", of_task(drafts::of_task))
        .route("/api/tasks/{task}/events", of_task(logs::events))
        .route("/api/tasks/{task}/runs/{number}/{part}", get(run_file))
        .route("/api/tasks/{task}/{action}", post(act))
        .fallback(|| async { refuse(StatusCode::NOT_FOUND, "there is no such address") })
        .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
        .layer(middleware::from_fn_with_state(
            Arc::new(guard),
            guard::check,
        ))
        .with_state(Arc::new(App { backend, snapshot }))
}

async fn asset(Path(name): Path<String>) -> Response {
    let kind = match name.rsplit_once('.') {
        Some((_, "html")) => "text/html; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    match manifests::text(&format!("ui/{name}")) {
        Ok(text) => ([(CONTENT_TYPE, kind)], text).into_response(),
        Err(_) => refuse(StatusCode::NOT_FOUND, "there is no such file"),
    }
}

async fn attachment(State(app): Shared, Path(name): Path<String>) -> Response {
    match attachments::read(&app.backend.project, &name) {
        Some((media_type, bytes)) => ([(CONTENT_TYPE, media_type)], bytes).into_response(),
        None => refuse(StatusCode::NOT_FOUND, "that attachment is no longer kept"),
    }
}

fn of_project<Q: DeserializeOwned + Send + 'static>(
    view: fn(&Snapshot, Q) -> Result<Value>,
) -> MethodRouter<Arc<App>> {
    get(move |State(app): Shared, Query(query): Query<Q>| {
        answer(move || view(&app.snapshot, query))
    })
}

fn of_task<Q: DeserializeOwned + Send + 'static>(
    view: fn(&Backend, &std::path::Path, Q) -> Result<Value>,
) -> MethodRouter<Arc<App>> {
    get(
        move |State(app): Shared, Path(task): Path<String>, Query(query): Query<Q>| {
            about(app, task, move |backend, dir| view(backend, dir, query))
        },
    )
}

async fn run_file(
    State(app): Shared,
    Path((task, number, part)): Path<(String, u32, logs::Part)>,
    Query(range): Query<logs::Range>,
) -> Response {
    about(app, task, move |backend, dir| {
        logs::piece(backend, dir, number, part, range)
    })
    .await
}

fn posted(action: fn(&Backend, &[u8]) -> Result<Value>) -> MethodRouter<Arc<App>> {
    post(move |State(app): Shared, body: Bytes| answer(move || action(&app.backend, &body)))
}

async fn act(
    State(app): Shared,
    Path((task, action)): Path<(String, String)>,
    body: Bytes,
) -> Response {
    about(app, task, move |backend, dir| {
        actions::perform(backend, dir, &action, &body)
    })
    .await
}

async fn about(
    app: Arc<App>,
    task: String,
    work: impl FnOnce(&Arc<Backend>, &std::path::Path) -> Result<Value> + Send + 'static,
) -> Response {
    match app.backend.task_dir(&task) {
        Ok(dir) => answer(move || work(&app.backend, &dir)).await,
        Err(error) => refuse(StatusCode::NOT_FOUND, &error.to_string()),
    }
}

/// The core is synchronous, so it gets a thread.
async fn answer(work: impl FnOnce() -> Result<Value> + Send + 'static) -> Response {
    let done = tokio::task::spawn_blocking(work).await;
    let panicked = |panic| Error::environment(format!("trellis itself failed: {panic}"));
    match done.map_err(panicked).flatten() {
        Ok(value) => Json(value).into_response(),
        Err(error) if error.cause == Cause::Input => {
            refuse(StatusCode::BAD_REQUEST, &error.to_string())
        }
        Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

fn refuse(status: StatusCode, why: &str) -> Response {
    (status, Json(json!({"error": secrets::redact(why)}))).into_response()
}

/// Says which tasks have changed, and how the work that was started from here has ended.
async fn events(State(app): Shared) -> impl IntoResponse {
    let start = (
        app.snapshot.version(),
        app.backend.board.notices_after(u64::MAX).0,
    );
    let news = stream::unfold((app, start), |(app, (version, notice))| async move {
        tokio::time::sleep(TICK).await;
        let look = {
            let app = app.clone();
            move || app.snapshot.changes_after(version)
        };
        let (version, changed) = tokio::task::spawn_blocking(look).await.ok()?;
        let (notice, notices) = app.backend.board.notices_after(notice);
        let event = |name, data: Value| {
            Ok::<_, Infallible>(Event::default().event(name).data(data.to_string()))
        };
        let mut events =
            Vec::from_iter(notices.iter().map(|notice| event("notice", json!(notice))));
        if !changed.is_empty() {
            events.push(event("change", json!({"tasks": changed})));
        }
        Some((stream::iter(events), (app, (version, notice))))
    });
    let hello = Event::default()
        .retry(Duration::from_secs(1))
        .comment("connected");
    Sse::new(stream::iter([Ok(hello)]).chain(news.flatten())).keep_alive(KeepAlive::default())
}
