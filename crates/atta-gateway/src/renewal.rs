//! Passes on a CLI's request to renew its login, and saves the provider's answer in the user's file.
//!
//! A refresh token works once, and a provider may end the whole login if it is used again. So sessions renew one at a
//! time, and a session whose token is already used gets the tokens from the file.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_net::{Body, full};
use atta_text::english;
use http::{HeaderMap, Response, StatusCode, header};
use jiff::Timestamp;
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::login::{Login, Renewable, lock_folder, read_json, replace_file};
use crate::refusal::{Refusal, answer};
use crate::session::Session;

/// Other fields could ask for a token with fewer rights or a shorter life, which would spoil the login.
const FIELDS: [&str; 4] = ["grant_type", "refresh_token", "client_id", "refresh_reason"];
const HEADERS: [&str; 3] = ["user-agent", "anthropic-beta", "originator"];
const LONGEST: Duration = Duration::from_secs(60);

/// A request for a token, which is JSON or a form.
pub(crate) struct Asked {
    fields: Map<String, Value>,
    is_form: bool,
}

impl Asked {
    pub fn parse(body: &[u8]) -> Self {
        let form = || form_urlencoded::parse(body).into_owned().map(|(name, value)| (name, value.into())).collect();
        let json: Option<Map<String, Value>> = serde_json::from_slice(body).ok();
        let (is_form, mut fields) = (json.is_none(), json.unwrap_or_else(form));
        fields.retain(|name, value| FIELDS.contains(&name.as_str()) && value.is_string());
        Self { fields, is_form }
    }

    pub fn refresh_token(&self) -> &str {
        let is_renewal = self.fields.get("grant_type").is_some_and(|kind| kind == "refresh_token");
        self.fields.get("refresh_token").and_then(Value::as_str).filter(|_| is_renewal).unwrap_or_default()
    }

    fn encode(&self) -> (&'static str, String) {
        let pairs = self.fields.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
        match self.is_form {
            true => (
                "application/x-www-form-urlencoded",
                form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish(),
            ),
            false => ("application/json", Value::from(self.fields.clone()).to_string()),
        }
    }
}

/// The work outlives the session, since the provider's answer is the only copy of the new refresh token.
pub(crate) async fn renew(session: Arc<Session>, headers: HeaderMap, asked: Asked) -> Result<Response<Body>, Refusal> {
    let login = session.logins().find(|login| login.has_refresh_token(asked.refresh_token())).cloned();
    let login = login.ok_or(Refusal::Credential)?;
    let work = async move {
        let renewable = login.renewable.as_ref().ok_or(Refusal::Credential)?;
        let host = renewable.url.host_str().unwrap_or_default();
        exchange(&session, &login, renewable, &headers, asked).await.map_err(|error| Refusal::unreachable(host, &error))
    };
    tokio::spawn(work).await.unwrap_or(Err(Refusal::Credential))
}

async fn exchange(
    session: &Session,
    login: &Login,
    Renewable { file, layout, url }: &Renewable,
    headers: &HeaderMap,
    mut asked: Asked,
) -> Result<Response<Body>> {
    let read = || std::fs::read(file).map(|content| read_json(&content));
    let _turn = lock_folder(file).await?;
    let stored = read()?;
    // The user has logged out since the session began.
    if !layout.has_login(&stored) {
        return Ok(Refusal::Credential.response());
    }
    if layout.refresh_token(&stored) != Some(asked.refresh_token()) {
        let grant = layout.grant(&stored, Timestamp::now());
        session.learn(login, &grant);
        return Ok(answer(StatusCode::OK, &grant));
    }

    asked.fields.extend(layout.scope(&stored).map(|scope| ("scope".to_owned(), scope.into())));
    let (content_type, body) = asked.encode();
    let passed = headers.iter().filter(|(name, _)| HEADERS.contains(&name.as_str()));
    let request = session.upstream.client()?.post(url.clone()).timeout(LONGEST).body(body);
    let request = request.headers(passed.map(|(name, value)| (name.clone(), value.clone())).collect());
    let reply = request.header(header::CONTENT_TYPE, content_type).send().await?;
    let (status, body) = (reply.status(), reply.bytes().await?);
    let grant: Value = serde_json::from_slice(&body).unwrap_or_default();
    if !status.is_success() || !grant["access_token"].is_string() {
        let mut response = answer(status, &Value::Null);
        *response.body_mut() = full(body);
        return Ok(response);
    }
    // The user's own CLI may have changed another part of the file meanwhile.
    let mut stored = read().ok().filter(|newer| layout.has_login(newer)).unwrap_or(stored);
    layout.store(&mut stored, &grant, Timestamp::now());
    if let Err(error) = replace_file(file, format!("{stored:#}\n").as_bytes()) {
        session.note(english!("gateway.login_not_saved", file = file.display(), error));
    }
    session.learn(login, &grant);
    Ok(answer(status, &grant))
}
