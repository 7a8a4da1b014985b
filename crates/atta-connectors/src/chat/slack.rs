//! Slack, through an incoming webhook or a bot.

use std::sync::Arc;

use async_trait::async_trait;
use atta_text::english;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{Chat, Notice};
use crate::http::{Client, Method, Request};
use crate::json::{lacks, typed};
use crate::{Error, Result, Throttle, cut};

/// This is in bytes, so the text fits Slack's limit of 4,000 however Slack counts characters.
const LONGEST_TEXT: usize = 3900;

pub struct Incoming(Client);

impl Incoming {
    pub fn new(url: &str, throttle: Arc<dyn Throttle>) -> Result<Self> {
        Ok(Self(Client::new("Slack's webhook", url, throttle)?.secret_url()))
    }
}

#[async_trait]
impl Chat for Incoming {
    async fn post(&self, notice: &Notice) -> Result<()> {
        let reply = self.0.send(&Request { plain: true, ..Request::json(Method::POST, "", &message(notice)) }).await?;
        if reply.text().trim() == "ok" { Ok(()) } else { Err(Error::Down(english!("connector.slack_not_ok"))) }
    }
}

#[derive(Deserialize)]
struct Posted {
    ok: bool,
    error: Option<String>,
}

pub struct Bot {
    http: Client,
    channel: String,
}

impl Bot {
    pub fn new(token: String, channel: String, api_url: Option<String>, throttle: Arc<dyn Throttle>) -> Result<Self> {
        let http = Client::new("Slack", api_url.as_deref().unwrap_or("https://slack.com/api"), throttle)?
            .header("content-type", "application/json; charset=utf-8")
            .credential("authorization", "Bearer ", Arc::new(token));
        Ok(Self { http, channel })
    }
}

#[async_trait]
impl Chat for Bot {
    async fn post(&self, notice: &Notice) -> Result<()> {
        let mut message = message(notice);
        message["channel"] = json!(self.channel);
        let reply = self.http.send(&Request::json(Method::POST, "/chat.postMessage", &message)).await?;
        let Posted { ok, error } = typed(reply.json()?)?;
        if ok {
            return Ok(());
        }
        let code = error.ok_or_else(|| lacks("error"))?;
        let what = english!("connector.slack_did_not_post", channel = self.channel, code = cut(&code, 60));
        Err(match code.as_str() {
            "ratelimited" | "rate_limited" => self.http.limited(&reply).await,
            "invalid_auth" | "not_authed" | "token_revoked" | "token_expired" | "account_inactive" => {
                Error::Credential(what)
            }
            "not_in_channel" => Error::Forbidden(english!("connector.slack_not_invited", what)),
            "missing_scope" | "no_permission" | "restricted_action" => Error::Forbidden(what),
            "channel_not_found" => Error::NotFound(what),
            "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => Error::Down(what),
            _ => Error::Refused(what),
        })
    }
}

fn message(notice: &Notice) -> Value {
    let people = notice.mentions.iter().filter(|id| is_user_id(id)).take(30);
    let people: String = people.map(|id| format!("<@{id}> ")).collect();
    let title = escape(&notice.title.replace(['\r', '\n'], " "), 300);
    let about =
        escape(format!("{} · {} · run {}", notice.kind, notice.repo, notice.run).trim_end_matches(" · run "), 300);
    let url = notice.url.as_deref().and_then(|url| Url::parse(url).ok());
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= 400);
    let heading = match url {
        Some(url) => format!("<{}|{title}>", url.as_str().replace('&', "&amp;").replace('|', "%7C")),
        None => title,
    };
    let top = format!("{people}*{heading}*\n{about}\n");
    let text = escape(&notice.text, LONGEST_TEXT.saturating_sub(top.len()));
    json!({ "text": top + &text, "unfurl_links": false, "unfurl_media": false })
}

fn is_user_id(id: &str) -> bool {
    id.len() <= 20
        && id.starts_with(['U', 'W'])
        && id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

/// Escapes and shortens the text in one pass, so that no entity is cut in half.
fn escape(text: &str, room: usize) -> String {
    let mut safe = String::new();
    for character in text.chars() {
        let before = safe.len();
        match character {
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            // In a workspace that links names, a bare @channel also notifies. An invisible word joiner prevents that.
            '@' if !safe.ends_with(|last: char| last.is_ascii_alphanumeric()) => safe.push_str("@\u{2060}"),
            other => safe.push(other),
        }
        if safe.len() > room {
            safe.truncate(before);
            return safe + "…";
        }
    }
    safe
}
