//! Requests whose answers only the sender can read.
//!
//! The workers of a pool share a user, so each can subscribe to the others' inboxes, but not to their requests. A
//! request therefore has an inbox and a key that are used once, and the answer is encrypted with that key.

use anyhow::{Context, Result, anyhow};
use async_nats::{Client, HeaderMap, StatusCode};
use atta_wire::digest;
use bytes::Bytes;
use futures_util::StreamExt;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};

use crate::random_id;

pub(crate) const KEY_HEADER: &str = "Atta-Answer-Key";
/// This many letters and digits have far more than 128 random bits.
const KEY_BYTES: usize = 32;

/// Each key encrypts one answer, so the nonce need not vary.
fn cipher(key: &str) -> Option<(LessSafeKey, Nonce)> {
    let key = UnboundKey::new(&CHACHA20_POLY1305, key.as_bytes()).ok()?;
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
}

pub(crate) fn seal(key: &str, mut answer: Vec<u8>) -> Result<Vec<u8>> {
    let (key, nonce) = cipher(key).context("a request has no key for its answer")?;
    key.seal_in_place_append_tag(nonce, Aad::empty(), &mut answer).map_err(|_| anyhow!("an answer is too large"))?;
    Ok(answer)
}

fn open(key: &str, mut answer: Vec<u8>) -> Option<Vec<u8>> {
    let (key, nonce) = cipher(key)?;
    let length = key.open_in_place(nonce, Aad::empty(), &mut answer).ok()?.len();
    answer.truncate(length);
    Some(answer)
}

/// Returns `None` if nobody listens. It has no time limit.
pub(crate) async fn request(client: &Client, subject: String, payload: Bytes) -> Result<Option<Vec<u8>>> {
    let (key, mut headers) = (random_id(KEY_BYTES), HeaderMap::new());
    // The end of the client's own inbox names can be predicted from earlier ones.
    let inbox = format!("{}{:.26}", client.new_inbox(), digest(&key));
    let mut replies = client.subscribe(inbox.clone()).await?;
    headers.insert(KEY_HEADER, key.as_str());
    client.publish_with_reply_and_headers(subject, inbox, headers, payload).await?;
    loop {
        let reply = replies.next().await.context("the connection to the broker was closed")?;
        if reply.status == Some(StatusCode::NO_RESPONDERS) {
            return Ok(None);
        } else if let Some(answer) = open(&key, reply.payload.into()) {
            return Ok(Some(answer));
        }
    }
}
