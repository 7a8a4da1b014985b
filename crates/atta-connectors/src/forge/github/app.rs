//! A GitHub App's tokens, which last an hour.

use std::sync::Arc;

use async_trait::async_trait;
use atta_text::english;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use tokio::sync::Mutex;

use super::wire::{AppToken, Installation};
use crate::forge::common::encode_path;
use crate::http::{Client, Method, Request, Secret};
use crate::json::typed;
use crate::{Error, Result};

/// A token is renewed this long before it expires, so that one which git uses outlasts a slow push.
const MARGIN: SignedDuration = SignedDuration::from_mins(10);

struct Signer {
    id: String,
    key: RsaKeyPair,
}

#[async_trait]
impl Secret for Signer {
    async fn reveal(&self) -> Result<String> {
        // The token has a minute of margin at each end, in case the clocks differ.
        let now = Timestamp::now().as_second();
        let issuer = self.id.parse::<u64>().map_or_else(|_| json!(self.id), |number| json!(number));
        let parts =
            [json!({ "alg": "RS256", "typ": "JWT" }), json!({ "iss": issuer, "iat": now - 60, "exp": now + 540 })];
        let claims = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), claims.as_bytes(), &mut signature)
            .map_err(|_| Error::Credential(english!("connector.app_cannot_sign")))?;
        Ok(format!("{claims}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

pub struct App {
    http: Client,
    repo: String,
    token: Mutex<Option<(String, Timestamp)>>,
}

impl App {
    pub fn new(http: Client, repo: &str, id: &str, pem: &str) -> Result<Self> {
        // A key from an environment variable often has a backslash and `n` in place of each line break.
        let key = match PrivateKeyDer::from_pem_slice(pem.trim().replace("\\n", "\n").as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let key = key.ok_or_else(|| Error::Credential(english!("connector.app_bad_key")))?;
        let http = http.credential("authorization", "Bearer ", Arc::new(Signer { id: id.trim().into(), key }));
        Ok(Self { http, repo: repo.into(), token: Mutex::default() })
    }

    pub async fn installation(&self) -> Result<Installation> {
        self.http
            .get_as(&format!("/repos/{}/installation", encode_path(&self.repo)))
            .await
            .map_err(|error| self.absent(error))
    }

    /// Turns these errors into `Credential`, because a caller would think that `NotFound` is about the item it asked
    /// for.
    fn absent(&self, error: Error) -> Error {
        if !error.is_declined() {
            return error;
        }
        Error::Credential(english!("connector.app_not_installed", repo = self.repo))
    }
}

#[async_trait]
impl Secret for App {
    async fn reveal(&self) -> Result<String> {
        let mut held = self.token.lock().await;
        if let Some((token, _)) = held.as_ref().filter(|(_, expires)| *expires > Timestamp::now() + MARGIN) {
            return Ok(token.clone());
        }
        let path = format!("/app/installations/{}/access_tokens", self.installation().await?.id);
        let scope = json!({ "repositories": [self.repo.rsplit('/').next()] });
        let request = Request { write: false, ..Request::json(Method::POST, &path, &scope) };
        let granted: AppToken = typed(self.http.send(&request).await.map_err(|error| self.absent(error))?.json()?)?;
        Ok(held.insert((granted.token, granted.expires_at)).0.clone())
    }

    async fn discard(&self, used: &str) -> bool {
        // Another request may have renewed it already.
        self.token.lock().await.take_if(|(token, _)| token == used);
        true
    }
}
