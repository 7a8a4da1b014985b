//! The testbed's own async runtime, which serves plain functions over HTTP.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

#[derive(Debug, Clone)]
pub struct Asked {
    pub method: String,
    /// The path is still percent-encoded, as it was sent.
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Asked {
    /// Gives an empty string if the header is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn parameters(&self) -> Vec<(String, String)> {
        url::form_urlencoded::parse(self.query.as_bytes()).into_owned().collect()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters().into_iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// Gives the name and the content of the file, if the body is a form with only this field.
    pub fn upload(&self, field: &str) -> Option<(String, Vec<u8>)> {
        let boundary = self.header("content-type").strip_prefix("multipart/form-data; boundary=")?;
        let part = self.body.strip_suffix(format!("\r\n--{boundary}--\r\n").as_bytes())?;
        let (head, content) = part.split_at(part.windows(4).position(|four| four == b"\r\n\r\n")? + 4);
        let name =
            str::from_utf8(head).ok()?.split_once(&format!("name=\"{field}\"; filename=\""))?.1.split('"').next()?;
        Some((name.to_owned(), content.to_vec()))
    }

    /// Gives null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::text(status, body.to_string()).with("content-type", "application/json")
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

pub async fn respond(answer: Arc<impl Fn(Asked) -> Answer + Send + Sync + 'static>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let asked = Asked {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        headers: head.headers,
        body: to_bytes(body, usize::MAX).await.unwrap_or_default().into(),
    };
    let answer = tokio::task::spawn_blocking(move || answer(asked)).await;
    let answer = answer.unwrap_or_else(|error| Answer::text(500, error.to_string()));
    let response = Response::builder().status(answer.status);
    let response = answer.headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
    response.body(Body::from(answer.body)).unwrap()
}

pub struct Background(Option<Runtime>);

impl Background {
    pub fn new() -> Self {
        Self(Some(Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()))
    }

    /// This does not use `block_on`, which panics inside another runtime.
    pub fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (done, result) = std::sync::mpsc::channel();
        self.0.as_ref().unwrap().spawn(async move { done.send(work.await).is_ok() });
        result.recv().unwrap()
    }

    /// Serves on a free loopback port, and gives the URL.
    pub fn serve(&self, answer: impl Fn(Asked) -> Answer + Send + Sync + 'static) -> String {
        let answer = Arc::new(answer);
        let handler = move |request: Request| respond(answer.clone(), request);
        self.run(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
            url
        })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.take().unwrap().shutdown_background();
    }
}
