//! A server on loopback that answers in JSON, for as long as it is held.

use std::sync::Arc;

use serde_json::Value;
use tiny_http::{Header, Response};

pub struct Server(Arc<tiny_http::Server>);

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub body: Value,
    headers: Vec<Header>,
}

/// The status, the body and the headers. A body that is a string goes as plain text.
pub type Answer = (u16, Value, Vec<(&'static str, String)>);

impl Request {
    pub fn header(&self, name: &'static str) -> &str {
        let header = self.headers.iter().find(|it| it.field.equiv(name));
        header.map_or("", |it| it.value.as_str())
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        Some(&self.query.iter().find(|it| it.0 == name)?.1)
    }
}

impl Server {
    pub fn start(answer: impl Fn(Request) -> Answer + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let requests = server.clone();
        std::thread::spawn(move || {
            for mut request in requests.incoming_requests() {
                let url = url::Url::parse(&format!("http://server{}", request.url())).unwrap();
                let (status, body, headers) = answer(Request {
                    method: request.method().to_string(),
                    path: url.path().to_owned(),
                    query: url.query_pairs().into_owned().collect(),
                    headers: request.headers().to_vec(),
                    body: serde_json::from_reader(request.as_reader()).unwrap_or_default(),
                });
                let text = body
                    .as_str()
                    .map_or_else(|| body.to_string(), str::to_owned);
                let mut response = Response::from_string(text).with_status_code(status);
                for (name, value) in headers {
                    response.add_header(Header::from_bytes(name, value).unwrap());
                }
                let _ = request.respond(response);
            }
        });
        Self(server)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.server_addr())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.unblock();
    }
}
