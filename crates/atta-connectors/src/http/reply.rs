//! A service's reply, and the error that its status stands for.

use atta_text::english;
use bytes::Bytes;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::{Error, Result, cut};

/// Gitea, GitLab and Notion say this to one of two simultaneous edits. Another try can succeed.
const SIMULTANEOUS_EDIT: [&str; 3] = ["is already changed", "Resource lock", "conflict_error"];

#[derive(Clone, Default)]
pub struct Reply {
    /// With status 304, the headers and the body come from the cache.
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// An empty body reads as null.
    pub fn json(&self) -> Result<Value> {
        if self.body.is_empty() {
            return Ok(Value::Null);
        }
        serde_json::from_slice(&self.body).map_err(|_| Error::Down(english!("connector.not_json")))
    }

    /// Returns the service's error message as one line that can follow the status.
    pub(super) fn complaint(&self, token: Option<&str>) -> String {
        fn gather<'a>(value: &'a Value, into: &mut Vec<&'a str>) {
            match value {
                Value::String(text) => into.push(text),
                Value::Array(items) => items.iter().for_each(|item| gather(item, into)),
                Value::Object(fields) => fields
                    .iter()
                    .filter(|(name, _)| !name.ends_with("url") && *name != "status")
                    .for_each(|(_, field)| gather(field, into)),
                _ => {}
            }
        }
        let (json, mut parts) = (self.json().unwrap_or_default(), Vec::new());
        gather(&json, &mut parts);
        let mut said = parts.join(": ").replace(char::is_control, " ");
        if let Some(token) = token.filter(|token| !token.is_empty()) {
            said = said.replace(token, "***");
        }
        if said.is_empty() { said } else { format!(" ({})", cut(&said, 500)) }
    }

    /// Returns the reply only if it is a bare code such as `no_service`, because a longer reply may quote the URL.
    pub(super) fn code(&self, url: &str) -> String {
        let text = self.text();
        let bare = text.len() < 60 && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        if bare && !url.contains(&text) { format!(" ({text})") } else { String::new() }
    }

    pub(super) fn refusal(&self, what: String, plain: bool) -> Error {
        match self.status {
            // A proxy whose back end is down also gives these statuses. That must not be read as "the item is gone".
            403 | 404 if !plain && self.json().is_err() => Error::Down(english!("connector.not_from_api", what)),
            // Linear gives the cause only as a code.
            400 if self.text().contains(r#""AUTHENTICATION_ERROR""#) => Error::Credential(what),
            400 if self.text().contains(r#""FORBIDDEN""#) => Error::Forbidden(what),
            400 if self.text().contains("Entity not found") => Error::NotFound(what),
            401 => Error::Credential(what),
            403 => Error::Forbidden(what),
            404 | 410 => Error::NotFound(what),
            408 => Error::Down(what),
            400 | 409 if SIMULTANEOUS_EDIT.iter().any(|words| self.text().contains(words)) => Error::Down(what),
            400..500 => Error::Refused(what),
            _ => Error::Down(what),
        }
    }
}
