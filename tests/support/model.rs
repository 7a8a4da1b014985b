//! A mock server for the Messages, Responses and Chat Completions APIs that gives scripted replies, over TLS.
//!
//! Each reply reports 100 fresh input tokens, 900 from or for the cache, and 20 of output. Behind its corporate proxy,
//! it also stands in for the providers' own hosts.

use std::sync::{Arc, Mutex};

use atta_testbed::{Answer, Asked, CorporateProxy, TestAuthority, TlsServer};
use serde_json::{Value, json};

use super::{World, hosted};

pub enum Reply {
    Tool(&'static str, Value),
    Text(String),
    /// The fields are the status, the body's `error` and the headers.
    Error(u16, Value, Vec<(&'static str, String)>),
    Hang,
}

pub struct Model {
    pub url: String,
    /// These are the requests that offer tools. Each has its credential as `key`, and its `path`.
    pub requests: Arc<Mutex<Vec<Value>>>,
    pub server: TlsServer,
    pub proxy: CorporateProxy,
    pub authority: TestAuthority,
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
        let (authority, requests) = (TestAuthority::default(), Arc::new(Mutex::new(Vec::new())));
        let (seen, logins) = (requests.clone(), hosted::Logins::default());
        let server = TlsServer::start(&authority, hosted::HOSTS, move |asked| {
            logins
                .answer(&asked)
                .or_else(|| hosted::check_signature(&asked))
                .unwrap_or_else(|| answer(&asked, &seen, &script))
        });
        let proxy = CorporateProxy::start(&Vec::from_iter(hosted::HOSTS.iter().map(|host| (*host, server.port))));
        Self { url: server.url(), requests, server, proxy, authority }
    }

    /// Makes the world trust this server, and sends all its other requests to the corporate proxy.
    pub fn serve(&self, world: &mut World) {
        world.set("SSL_CERT_FILE", self.authority.file().display());
        world.set("HTTPS_PROXY", self.proxy.url());
        world.set("HTTP_PROXY", self.proxy.url());
        world.set("AWS_EC2_METADATA_DISABLED", true);
        world.set("GCE_METADATA_HOST", format!("127.0.0.1:{}", self.server.port));
    }
}

fn answer(asked: &Asked, seen: &Mutex<Vec<Value>>, script: &impl Fn(&Value) -> Reply) -> Answer {
    let (mut request, path) = (asked.json(), asked.path.as_str());
    if !request.is_object() {
        return Answer::text(404, "");
    }
    request["key"] =
        ["x-api-key", "authorization"].iter().map(|name| asked.header(name)).find(|key| !key.is_empty()).into();
    request["path"] = path.into();
    // A request without tools asks for a title, or tests whether the model exists.
    let is_step = request["tools"].as_array().is_some_and(|tools| !tools.is_empty())
        || request["toolConfig"].is_object()
        || request["input"][0]["tools"].is_array();
    seen.lock().unwrap().extend(is_step.then(|| request.clone()));
    let id = format!("id_{}", seen.lock().unwrap().len());
    let model = request.get("model").cloned().unwrap_or_else(|| "claude-haiku-4-5".into());
    match if is_step { script(&request) } else { Reply::Text("A title".into()) } {
        Reply::Hang => loop {
            std::thread::park();
        },
        Reply::Error(status, error, headers) => {
            let answer = Answer::json(status, json!({"type": "error", "error": error}));
            headers.into_iter().fold(answer, |answer, (name, value)| answer.with(name, value))
        }
        _ if path.ends_with("/invoke") || path.ends_with(":rawPredict") => {
            Answer::json(200, messages(&id, &model, Reply::Text(String::new()))[0]["message"].take())
        }
        reply if path.ends_with("/invoke-with-response-stream") => {
            hosted::bedrock_chunks(&messages(&id, &model, reply))
        }
        Reply::Text(text) if path.ends_with("/converse-stream") => hosted::bedrock_conversation(&text),
        reply if path.ends_with("/messages") || path.ends_with(":streamRawPredict") => {
            stream(messages(&id, &model, reply))
        }
        reply if path.ends_with("/responses") => stream(responses(&id, reply)),
        reply => stream(chat(&id, reply)),
    }
}

fn stream(events: Vec<Value>) -> Answer {
    let event = |event: &Value| match (event["type"].as_str(), event.as_str()) {
        (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
        (_, Some(word)) => format!("data: {word}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    Answer::text(200, events.iter().map(event).collect::<String>()).with("content-type", "text/event-stream")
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
            let (namespace, name) = name.split_once('.').map_or((None, name), |(space, name)| (Some(space), name));
            json!({"type": "function_call", "id": id, "status": "completed", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string()})
        }
        Reply::Text(text) => {
            json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        _ => unreachable!(),
    };
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}, "output_tokens": 20, "total_tokens": 1020});
    let mut events = vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item}),
        json!({"type": "response.output_text.delta", "item_id": id, "delta": item["content"][0]["text"]}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ];
    events.retain(|event| event.get("delta") != Some(&Value::Null));
    events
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
