//! Keeps other sites, other users of the machine and agents away from the page.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::error::{Error, Result};
use crate::text;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

/// Lets in only the requests that come from our own page, with its token.
pub struct Guard {
    port: u16,
    /// It is in this process and in the printed address alone: in no file, and in no variable that an agent inherits.
    token: String,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Error::environment)?;
        Ok(Self {
            port,
            token: text::head(&text::sha256(random), 40).to_owned(),
        })
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    fn refusal(&self, request: &Request) -> Option<(StatusCode, &'static str)> {
        let headers = request.headers();
        let header = |name| Some(headers.get(name)?.to_str().unwrap_or_default());
        // A site whose name has been pointed at this machine still sends that name.
        let host = header(HOST).unwrap_or_default();
        let is_ours = |name: &&str| host == format!("{name}:{}", self.port);
        if !["127.0.0.1", "localhost"].iter().any(is_ours) {
            let why = "this server answers only to 127.0.0.1 and localhost";
            return Some((StatusCode::FORBIDDEN, why));
        }
        if header(ORIGIN).is_some_and(|origin| origin != format!("http://{host}")) {
            let why = "requests from other sites are refused";
            return Some((StatusCode::FORBIDDEN, why));
        }
        // The scripts and styles are the same for everyone.
        if request.uri().path().starts_with("/assets/") {
            return None;
        }
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let given = header(AUTHORIZATION)
            .and_then(|value| value.strip_prefix("Bearer "))
            .or_else(|| query.find_map(|pair| pair.strip_prefix("token=")));
        // How long it takes to compare digests says nothing about the token.
        if given.map(text::sha256) != Some(text::sha256(&self.token)) {
            let why = "open the whole address that trellis printed, with its token";
            return Some((StatusCode::UNAUTHORIZED, why));
        }
        None
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.refusal(&request) {
        None => next.run(request).await,
        Some((status, why)) if request.uri().path() == "/" => {
            (status, format!("Refused: {why}.\n")).into_response()
        }
        Some((status, why)) => (status, Json(json!({"error": why}))).into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
