//! Reads a webhook's body, within its limit.

use std::io::{Read, Write};
use std::time::Duration;

use atta_connectors::signals::{LARGEST_INPUT, Report};
use atta_text::english;
use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode};
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::refusal::{Refusal, bad_request, unavailable};

/// A signed body is read before its sender is known, so it has this lower limit. A body of this size takes no turn, so
/// that a stranger cannot hold up the senders who have the token.
pub(super) const SMALL_BYTES: usize = 2 << 20;
const SILENCE: Duration = Duration::from_secs(30);

/// Large bodies take turns, so that their temporary files together are never larger than one body may be.
static ROOM: Semaphore = Semaphore::const_new(LARGEST_INPUT);

pub(super) struct Received {
    pub report: Report,
    _room: SemaphorePermit<'static>,
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub(super) async fn read(body: Body, largest: usize) -> Result<Received, Refusal> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, english!("edge.webhook_too_large", mib = largest >> 20));
    let stated = body.size_hint().exact().and_then(|bytes| usize::try_from(bytes).ok());
    let most = Some(stated.unwrap_or(largest)).filter(|bytes| *bytes <= largest).ok_or_else(too_large)?;
    let _room = ROOM.acquire_many(if most <= SMALL_BYTES { 0 } else { most as u32 }).await.map_err(unavailable)?;
    let (mut pieces, mut spool, mut bytes) = (body.into_data_stream(), Report::spool(), 0);
    let broken = |cause: String| bad_request(english!("edge.webhook_cut_short", cause));
    while let Some(piece) = timeout(SILENCE, pieces.next()).await.map_err(|error| broken(error.to_string()))? {
        let piece = piece.map_err(|error| broken(error.to_string()))?;
        bytes += piece.len();
        if bytes > largest {
            return Err(too_large());
        }
        spool.write_all(&piece).map_err(unavailable)?;
    }
    Ok(Received { report: Report::new(spool).map_err(unavailable)?, _room })
}

impl Received {
    /// Only a small body is fit for this.
    pub fn whole(&self) -> Result<Vec<u8>, Refusal> {
        let mut bytes = Vec::new();
        self.report.reader().read_to_end(&mut bytes).map(|_| bytes).map_err(unavailable)
    }
}
