//! A stand-in for the Messages API that replies with scripted tool calls.

use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, header};
use axum::routing::post;
use serde_json::{Value, json};

pub enum Reply {
    Tool(&'static str, Value),
    Status(u16),
}

pub struct Model {
    pub url: String,
    pub requests: Arc<Mutex<Vec<Value>>>,
    _runtime: tokio::runtime::Runtime,
}

/// The role that a request's system prompt names, and how many replies its session has had.
pub fn turn(request: &Value) -> (String, usize) {
    let system = request["system"].to_string();
    let role =
        system.split("# Your role: ").nth(1).unwrap_or_default().chars().take_while(char::is_ascii_lowercase).collect();
    (role, request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").count())
}

impl Model {
    pub fn start(script: impl Fn(&Value) -> Reply + Clone + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
        let seen = requests.clone();
        let answer = move |body: String| async move {
            let request: Value = serde_json::from_str(&body).unwrap();
            let number = {
                let mut seen = seen.lock().unwrap();
                seen.push(request.clone());
                seen.len()
            };
            let (status, kind, body) = match script(&request) {
                Reply::Tool(name, input) => (200, "text/event-stream", events(number, &request["model"], name, &input)),
                Reply::Status(status) => (
                    status,
                    "application/json",
                    json!({"type": "error", "error": {"type": "api_error", "message": "scripted"}}).to_string(),
                ),
            };
            (StatusCode::from_u16(status).unwrap(), [(header::CONTENT_TYPE, kind)], body)
        };
        let routes =
            axum::Router::new().route("/v1/messages", post(answer)).layer(axum::extract::DefaultBodyLimit::disable());
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, requests, _runtime: runtime }
    }
}

fn events(number: usize, model: &Value, tool: &str, input: &Value) -> String {
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 850, "cache_creation_input_tokens": 50, "output_tokens": 1});
    let message = json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": format!("toolu_{number}"), "name": tool, "input": {}}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": input.to_string()}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ];
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}
