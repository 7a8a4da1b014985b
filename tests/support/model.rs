//! A mock server for the Messages, Responses and Chat Completions APIs that gives scripted replies.
//!
//! Each reply reports 100 fresh input tokens, 900 from or for the cache, and 20 of output.

use std::sync::{Arc, Mutex};

use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

pub enum Reply {
    Tool(&'static str, Value),
    Text(String),
    /// The fields are the status, the body's `error` and the headers.
    Error(u16, Value, Vec<(&'static str, String)>),
    Hang,
}

pub struct Model {
    pub url: String,
    /// These are the requests that offer tools. Each has its credential as `key`.
    pub requests: Arc<Mutex<Vec<Value>>>,
    _runtime: tokio::runtime::Runtime,
}

/// Gives the role that a request's prompt names, and how many tool results its session has had.
pub fn turn(request: &Value) -> (String, usize) {
    let text = request.to_string();
    let role =
        text.split("# Your role: ").nth(1).unwrap_or_default().chars().take_while(char::is_ascii_lowercase).collect();
    let signs = [r#""type":"tool_result""#, r#""type":"function_call_output""#, r#""role":"tool""#];
    (role, signs.iter().map(|sign| text.matches(sign).count()).sum())
}

impl Model {
    pub fn start(script: impl Fn(&Value) -> Reply + Clone + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
        let seen = requests.clone();
        let answer = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let Ok(mut request) = serde_json::from_str::<Value>(&body) else {
                return StatusCode::NOT_FOUND.into_response();
            };
            request["key"] =
                ["x-api-key", "authorization"].iter().find_map(|name| headers.get(*name)?.to_str().ok()).into();
            // A request without tools asks for a title.
            let is_step = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
            seen.lock().unwrap().extend(is_step.then(|| request.clone()));
            let id = format!("id_{}", seen.lock().unwrap().len());
            match if is_step { script(&request) } else { Reply::Text("A title".into()) } {
                Reply::Hang => std::future::pending().await,
                Reply::Error(status, error, headers) => {
                    let body = json!({"type": "error", "error": error}).to_string();
                    let headers = axum::response::AppendHeaders(headers);
                    (StatusCode::from_u16(status).unwrap(), [(header::CONTENT_TYPE, "application/json")], headers, body)
                        .into_response()
                }
                reply if uri.path().ends_with("/messages") => stream(messages(&id, &request["model"], reply)),
                reply if uri.path().ends_with("/responses") => stream(responses(&id, reply)),
                reply => stream(chat(&id, reply)),
            }
        };
        let routes = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, requests, _runtime: runtime }
    }
}

fn stream(events: Vec<Value>) -> Response {
    let event = |event: &Value| match (event["type"].as_str(), event.as_str()) {
        (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
        (_, Some(word)) => format!("data: {word}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    ([(header::CONTENT_TYPE, "text/event-stream")], events.iter().map(event).collect::<String>()).into_response()
}

fn messages(id: &str, model: &Value, reply: Reply) -> Vec<Value> {
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 850, "cache_creation_input_tokens": 50, "output_tokens": 1});
    let (block, delta, stop) = match reply {
        Reply::Tool(name, input) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Reply::Text(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        _ => unreachable!(),
    };
    vec![
        json!({"type": "message_start", "message": {"id": id, "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(id: &str, reply: Reply) -> Vec<Value> {
    let item = match reply {
        Reply::Tool(name, input) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
        Reply::Text(text) => {
            json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        _ => unreachable!(),
    };
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}, "output_tokens": 20, "total_tokens": 1020});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn chat(id: &str, reply: Reply) -> Vec<Value> {
    let (delta, stop) = match reply {
        Reply::Tool(name, input) => {
            let call = json!({"index": 0, "id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        Reply::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        _ => unreachable!(),
    };
    let usage =
        json!({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}, "completion_tokens": 20});
    vec![
        json!({"id": id, "choices": [{"index": 0, "delta": delta}]}),
        json!({"id": id, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}),
        json!("[DONE]"),
    ]
}
