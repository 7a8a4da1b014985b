//! Posts a notice as JSON to any URL, with an optional signature.

use std::sync::Arc;

use async_trait::async_trait;
use ring::hmac;
use serde_json::json;

use super::{Chat, Notice};
use crate::http::{Client, Method, Request};
use crate::{Result, Throttle};

pub struct Webhook {
    http: Client,
    key: Option<hmac::Key>,
}

impl Webhook {
    pub fn new(url: &str, secret: Option<String>, throttle: Arc<dyn Throttle>) -> Result<Self> {
        let key = secret.map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()));
        Ok(Self { http: Client::new("the webhook", url, throttle)?.secret_url(), key })
    }
}

#[async_trait]
impl Chat for Webhook {
    async fn post(&self, notice: &Notice) -> Result<()> {
        let mut request = Request { plain: true, ..Request::json(Method::POST, "", &json!(notice)) };
        if let (Some(key), Some(body)) = (&self.key, &request.body) {
            let signature = format!("sha256={}", hex::encode(hmac::sign(key, body)));
            request.headers.insert("x-atta-signature-256", signature.parse().expect("hex fits in a header"));
        }
        self.http.send(&request).await.map(drop)
    }
}
