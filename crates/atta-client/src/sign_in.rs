//! The console's tokens. An edge signs them, so the secret never enters the broker.

use std::path::Path;

use anyhow::{Context, Result};
use atta_wire::{Message, SignIn, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::hmac;
use url::Url;

use crate::credentials::stored_secret;

/// Returns the origin at which a browser uses `token`, if `origin` is plain HTTP on loopback.
///
/// A browser sends a host's cookies to all of its ports, and so to any server that a test or an agent has started. So
/// each token has a host of its own under `.localhost`, which only the token reveals.
pub fn private_origin(origin: &str, token: &str) -> Option<String> {
    let url = Url::parse(origin).ok().filter(|url| url.scheme() == "http")?;
    let host = url.host_str()?.trim_end_matches('.');
    let is_loopback = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0", "[::]"].contains(&host);
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    (is_loopback || host.ends_with(".localhost")).then(|| format!("http://atta-{:.20}.localhost{port}", digest(token)))
}

pub struct Signer(hmac::Key);

impl Signer {
    /// Uses `ATTA_CONSOLE_SECRET`, or else a secret that is kept in `dir`.
    pub fn of(dir: &Path) -> Result<Self> {
        let file = dir.join("console-secret");
        let secret = match std::env::var("ATTA_CONSOLE_SECRET").ok().filter(|secret| !secret.is_empty()) {
            Some(secret) => secret,
            None => stored_secret(&file).with_context(|| format!("cannot read {}", file.display()))?,
        };
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())))
    }

    pub fn sign(&self, wanted: &SignIn) -> String {
        let level = if wanted.operates { "operator" } else { "reader" };
        let rest = SignIn { name: String::new(), operates: false, until: 0, ..wanted.clone() }.encode_to_vec();
        let mut claim = format!("{level}.{}.{}", wanted.until, BASE64.encode(&wanted.name));
        claim.extend((!rest.is_empty()).then(|| format!(".{}", BASE64.encode(rest))));
        format!("{claim}.{}", BASE64.encode(hmac::sign(&self.0, claim.as_bytes())))
    }

    /// The caller must still ask whether the token has been withdrawn.
    pub fn verify(&self, token: &str, now: i64) -> Option<SignIn> {
        let (claim, tag) = token.rsplit_once('.')?;
        hmac::verify(&self.0, claim.as_bytes(), &BASE64.decode(tag).ok()?).ok()?;
        let mut parts = claim.split('.');
        let (operates, until) = (parts.next()? == "operator", parts.next()?.parse().ok()?);
        let name = String::from_utf8(BASE64.decode(parts.next()?).ok()?).ok()?;
        let rest = SignIn::decode(BASE64.decode(parts.next().unwrap_or_default()).ok()?.as_slice()).ok()?;
        (until > now).then_some(SignIn { name, operates, until, ..rest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_loopback_gets_a_private_origin_and_each_token_gets_another() {
        let own = private_origin("http://127.0.0.1:8080", "one").unwrap();
        assert!(own.starts_with("http://atta-") && own.ends_with(".localhost:8080"), "{own}");
        for origin in ["http://LOCALHOST.:8080", "http://[::1]:8080", "http://known.localhost:8080", &own] {
            assert_eq!(private_origin(origin, "one").as_ref(), Some(&own));
        }
        assert_ne!(private_origin(&own, "two").unwrap(), own);
        for origin in ["https://localhost:8443", "http://192.0.2.1:8080", "http://localhost.example"] {
            assert_eq!(private_origin(origin, "one"), None);
        }
    }
}
