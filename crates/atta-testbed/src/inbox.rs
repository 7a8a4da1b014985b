use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::background::{Answer, Asked, Background};

/// A mock server for Slack, or for any webhook's receiver. It records what it is sent.
pub struct Inbox {
    url: String,
    state: Arc<Mutex<(Vec<Asked>, VecDeque<Answer>)>>,
    _background: Background,
}

impl Inbox {
    pub const TOKEN: &str = "bot-token-for-tests";
    pub const CHANNEL: &str = "C0ATTA";

    pub fn start() -> Self {
        let (background, state) = (Background::new(), Arc::new(Mutex::new((Vec::new(), VecDeque::new()))));
        let served = state.clone();
        let url = background.serve(move |asked| {
            let (received, scripted) = &mut *served.lock().unwrap();
            received.push(asked.clone());
            scripted.pop_front().unwrap_or_else(|| slack(&asked))
        });
        Self { url, state, _background: background }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn webhook_url(&self) -> String {
        format!("{}/services/hook-secret", self.url)
    }

    pub fn api_url(&self) -> String {
        format!("{}/api", self.url)
    }

    pub fn received(&self) -> Vec<Asked> {
        self.state.lock().unwrap().0.clone()
    }

    /// Queues an answer that replaces the usual one.
    pub fn answer_next(&self, answer: Answer) {
        self.state.lock().unwrap().1.push_back(answer);
    }
}

fn slack(asked: &Asked) -> Answer {
    let refusal = |error| Answer::json(200, json!({ "ok": false, "error": error }));
    match asked.path.as_str() {
        "/services/hook-secret" if asked.json().is_object() => Answer::text(200, "ok"),
        "/services/hook-secret" => Answer::text(400, "invalid_payload"),
        "/api/chat.postMessage" if asked.header("authorization") != format!("Bearer {}", Inbox::TOKEN) => {
            refusal("invalid_auth")
        }
        "/api/chat.postMessage" if asked.json()["channel"] != Inbox::CHANNEL => refusal("channel_not_found"),
        "/api/chat.postMessage" => {
            Answer::json(200, json!({ "ok": true, "channel": Inbox::CHANNEL, "ts": "1.000100" }))
        }
        _ => Answer::text(404, "no_service"),
    }
}
