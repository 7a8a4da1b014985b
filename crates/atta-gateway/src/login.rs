//! A subscription's login. The CLI has a copy and renews it, and the user's file gets only what the provider returned.

use std::fs::File;
use std::io::{self};
use std::path::{Path, PathBuf};

use atta_sandbox::durable::{sync, write_private};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use url::Url;

use crate::secrets::is_same;

/// A client is told this lifetime if the file has none.
const USUAL_SECONDS: i64 = 3600;

/// Where a CLI's file keeps each part of the login, as JSON pointers.
pub struct Layout {
    pub access: &'static str,
    pub refresh: &'static str,
    pub id: Option<&'static str>,
    /// The end of the access token, in milliseconds since the Unix epoch.
    pub expires: Option<&'static str>,
    /// The time of the last renewal, as text.
    pub renewed: Option<&'static str>,
    pub scopes: Option<&'static str>,
}

pub(crate) struct Renewable {
    pub file: PathBuf,
    pub layout: &'static Layout,
    pub url: Url,
}

struct Known {
    access: Vec<String>,
    refresh: Vec<String>,
}

/// Knows the tokens of the user's own login, so that another person's are refused.
pub struct Login {
    known: Mutex<Known>,
    takes_any_token: bool,
    pub(crate) renewable: Option<Renewable>,
}

impl Layout {
    fn text<'a>(login: &'a Value, pointer: &str) -> Option<&'a str> {
        login.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn has_login(&self, login: &Value) -> bool {
        Self::text(login, self.access).is_some()
    }

    pub(crate) fn refresh_token<'a>(&self, login: &'a Value) -> Option<&'a str> {
        Self::text(login, self.refresh)
    }

    pub(crate) fn scope(&self, login: &Value) -> Option<String> {
        let scopes = login.pointer(self.scopes?)?.as_array()?;
        Some(scopes.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
    }

    /// Returns the file's tokens in the form of a provider's answer to a renewal.
    pub(crate) fn grant(&self, login: &Value, now: Timestamp) -> Value {
        let end = self.expires.and_then(|pointer| login.pointer(pointer)?.as_f64());
        let mut grant = json!({
            "token_type": "Bearer",
            "access_token": Self::text(login, self.access),
            "refresh_token": self.refresh_token(login),
            "expires_in": end.map_or(USUAL_SECONDS, |millis| (millis as i64 / 1000 - now.as_second()).max(1)),
        });
        let id = self.id.and_then(|pointer| Self::text(login, pointer)).map(str::to_owned);
        for (name, value) in [("id_token", id), ("scope", self.scope(login))] {
            value.into_iter().for_each(|value| grant[name] = value.into());
        }
        grant
    }

    /// Puts the tokens of a provider's answer into the file's content. Everything else stays as it is.
    pub(crate) fn store(&self, login: &mut Value, grant: &Value, now: Timestamp) {
        let token =
            |name: &str| grant.get(name).filter(|token| token.as_str().is_some_and(|text| !text.is_empty())).cloned();
        let seconds = grant["expires_in"].as_i64().unwrap_or(USUAL_SECONDS);
        for (pointer, value) in [
            (Some(self.access), token("access_token")),
            (Some(self.refresh), token("refresh_token")),
            (self.id, token("id_token")),
            (self.expires, Some(now.as_millisecond().saturating_add(seconds.saturating_mul(1000)).into())),
            (self.renewed, Some(now.to_string().into())),
        ] {
            if let Some(((parent, key), value)) = pointer.and_then(|pointer| pointer.rsplit_once('/')).zip(value)
                && let Some(fields) = login.pointer_mut(parent).and_then(Value::as_object_mut)
            {
                fields.insert(key.to_owned(), value);
            }
        }
    }
}

impl Login {
    /// Makes a login whose tokens are never renewed.
    pub fn fixed(access: Vec<String>) -> Self {
        Self { known: Mutex::new(Known { access, refresh: Vec::new() }), takes_any_token: false, renewable: None }
    }

    /// Makes a login that only the CLI can read, such as one in a keychain. It suits only an agent without a sandbox.
    pub fn unknown() -> Self {
        Self { takes_any_token: true, ..Self::fixed(Vec::new()) }
    }

    /// `content` is what the user's `file` has now, and `url` is where the provider renews it.
    pub fn in_file(file: PathBuf, content: &Value, layout: &'static Layout, url: &str) -> anyhow::Result<Self> {
        let login = Self { renewable: Some(Renewable { file, layout, url: url.parse()? }), ..Self::fixed(Vec::new()) };
        login.learn(&layout.grant(content, Timestamp::now()));
        Ok(login)
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock()
    }

    pub(crate) fn learn(&self, grant: &Value) {
        let Known { access, refresh } = &mut *self.known();
        for (known, name) in [(access, "access_token"), (refresh, "refresh_token")] {
            let new = grant[name].as_str().filter(|token| known.iter().all(|known| known != token));
            known.extend(new.map(str::to_owned));
        }
    }

    /// Some CLIs send the refresh token itself with a request to the model.
    pub(crate) fn has_token(&self, token: &str) -> bool {
        self.takes_any_token || self.tokens().iter().any(|known| is_same(known, token))
    }

    pub(crate) fn has_refresh_token(&self, token: &str) -> bool {
        self.known().refresh.iter().any(|known| is_same(known, token))
    }

    /// Returns every token that the session has had.
    pub fn tokens(&self) -> Vec<String> {
        let known = self.known();
        [&known.access[..], &known.refresh[..]].concat()
    }
}

/// Returns null for content that is not JSON.
pub fn read_json(content: &[u8]) -> Value {
    serde_json::from_str(&atta_text::decode_lossy(content)).unwrap_or_default()
}

/// Waits until no other session renews `file`. The lock is on its folder, because the file itself is replaced.
pub(crate) async fn lock_folder(file: &Path) -> io::Result<File> {
    let folder = File::open(file.canonicalize()?.parent().unwrap_or(file))?;
    tokio::task::spawn_blocking(move || folder.lock().map(|()| folder)).await?
}

/// Replaces a login file in one step, so that a crash leaves the old login or the new one. Only its owner can read it.
pub fn replace_file(file: &Path, content: &[u8]) -> io::Result<()> {
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    match write_private(&file, content) {
        Ok(()) => Ok(()),
        // A file that is mounted into a container cannot be replaced.
        Err(error) if matches!(error.kind(), io::ErrorKind::ResourceBusy | io::ErrorKind::PermissionDenied) => {
            std::fs::write(&file, content).and_then(|()| sync(&file))
        }
        Err(error) => Err(error),
    }
}
