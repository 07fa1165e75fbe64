//! One exchange with a forge or a tracker. A GET is conditional, since asking whether an answer still holds costs no rate limit.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::Value;
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};

use super::reply::Reply;

const KEPT_ANSWERS: usize = 500;
/// The shortest page that any forge gives when it has more.
const FULL_PAGE: usize = 20;

/// Earlier answers by address.
static SEEN: Mutex<BTreeMap<String, Reply>> = Mutex::new(BTreeMap::new());

pub struct Client {
    agent: ureq::Agent,
    authorization: String,
    /// What else goes with every request.
    pub header: Option<(&'static str, &'static str)>,
}

impl Client {
    pub fn new(authorization: String) -> Self {
        // The system's roots, so that a company's own authority is trusted.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(60)))
            .redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost)
            .user_agent(concat!("trellis/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build());
        let agent = agent.build().into();
        Self {
            agent,
            authorization,
            header: None,
        }
    }

    pub fn without_token(&self, message: &str) -> String {
        let token = self.authorization.rsplit(' ').next().unwrap_or_default();
        message.replace(token, "[redacted]")
    }

    pub fn exchange(
        &self,
        method: &Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(url)
            .header("Accept", "application/json")
            .header("Authorization", &self.authorization);
        if let Some((name, value)) = self.header {
            request = request.header(name, value);
        }
        if let Some(body) = body {
            let request = request
                .header("Content-Type", "application/json")
                .body(body.to_string())?;
            // A redirect would lose the body, or turn the request into a GET.
            let request = self
                .agent
                .configure_request(request)
                .max_redirects(0)
                .build();
            return read(self.agent.run(request)?);
        }
        let known = SEEN.lock().ok().and_then(|seen| seen.get(url).cloned());
        if let Some(known) = &known {
            request = request.header("If-None-Match", known.header("etag"));
        }
        let reply = read(self.agent.run(request.body(())?)?)?;
        match known {
            Some(known) if reply.status == StatusCode::NOT_MODIFIED => return Ok(known),
            _ => remember(url, &reply),
        }
        Ok(reply)
    }
}

fn read(mut response: ureq::http::Response<ureq::Body>) -> Result<Reply, ureq::Error> {
    let body = response
        .body_mut()
        .with_config()
        .limit(64 << 20)
        .lossy_utf8(true)
        .read_to_string()?;
    Ok(Reply {
        status: response.status(),
        headers: response.headers().clone(),
        body,
    })
}

fn remember(url: &str, reply: &Reply) {
    let Ok(mut seen) = SEEN.lock() else { return };
    seen.remove(url);
    if reply.status != 200 || reply.header("etag").is_empty() || reply.body.len() >= 128 << 10 {
        return;
    }
    // An ETag does not cover the link to the next page, which a full last page may gain.
    let length = reply.read::<Vec<IgnoredAny>>().ok().map(|list| list.len());
    if length >= Some(FULL_PAGE) && !reply.header("link").contains("rel=\"next\"") {
        return;
    }
    if seen.len() >= KEPT_ANSWERS {
        seen.pop_first();
    }
    seen.insert(url.to_owned(), reply.clone());
}
