//! Lists, renews and deletes blobs.
//!
//! A blob is its chunks, and an entry that names them. Whoever stores the same bytes again appends a newer entry by
//! compare-and-set. A deletion removes only the entries that it has seen, so of two that race, the storing wins.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::object_store::ObjectInfo;
use async_nats::jetstream::stream::DirectGetErrorKind;
use base64::prelude::{BASE64_URL_SAFE, Engine};
use bytes::Bytes;
use futures_util::TryStreamExt;

use crate::Bus;
use crate::scan::{last, micros, next_after, read_all};

const ENTRIES: &str = "$O.atta_blobs.M";
const CHUNKS: &str = "$O.atta_blobs.C";

#[derive(Debug, Default)]
pub struct StoredBlob {
    /// This is empty for chunks that have no entry, as after an upload that broke off.
    pub name: String,
    pub bytes: u64,
    /// The last time at which someone stored these bytes.
    pub stored_at: i64,
    chunks: String,
    sequence: u64,
}

impl StoredBlob {
    fn new(object: ObjectInfo, sequence: u64) -> Self {
        let (bytes, stored_at) = (object.size as u64, object.modified.map_or(i64::MAX, micros));
        Self { name: object.name, bytes, stored_at, chunks: chunks_of(&object.nuid), sequence }
    }
}

fn entry_of(name: &str) -> String {
    format!("{ENTRIES}.{}", BASE64_URL_SAFE.encode(name))
}

fn chunks_of(nuid: &str) -> String {
    format!("{CHUNKS}.{nuid}")
}

impl Bus {
    /// Records that the blob has been stored now. Returns false if the broker does not have all of it.
    pub(crate) async fn renew_blob(&self, name: &str) -> Result<bool> {
        let (stream, subject) = (&self.0.blobs.chunks, entry_of(name));
        loop {
            let entry = match stream.direct_get_last_for_subject(&subject).await {
                Err(error) if error.kind() == DirectGetErrorKind::NotFound => return Ok(false),
                entry => entry?,
            };
            let object: ObjectInfo = serde_json::from_slice(&entry.payload)?;
            // After a crash, the broker may bring back an entry whose chunks are gone.
            let counted = stream.info_with_subjects(chunks_of(&object.nuid)).await?.try_next().await?;
            if object.deleted || counted.map_or(0, |(_, count)| count) != object.chunks {
                return Ok(false);
            }
            let mut renewed = serde_json::to_value(object)?;
            renewed["mtime"] = jiff::Timestamp::now().to_string().into();
            // The older entry stays, because a backup that is under way may not get the new one.
            let mut headers = HeaderMap::new();
            headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, entry.sequence.to_string());
            let sent = self.0.jetstream.publish_with_headers(subject.clone(), headers, renewed.to_string().into());
            match sent.await?.await {
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => {}
                stored => return Ok(stored.map(|_| true)?),
            }
        }
    }

    pub async fn stored_blobs(&self) -> Result<Vec<StoredBlob>> {
        let (stream, mut named) = (&self.0.blobs.chunks, BTreeMap::new());
        let uploads: Vec<_> = stream.info_with_subjects(chunks_of("*")).await?.try_collect().await?;
        read_all(stream, format!("{ENTRIES}.>"), |entry| {
            if let Ok(object) = serde_json::from_slice(&entry.payload) {
                named.insert(entry.subject, StoredBlob::new(object, entry.sequence));
            }
        })
        .await?;
        let (known, mut strays): (HashSet<_>, _) = (named.values().map(|blob| &blob.chunks).collect(), Vec::new());
        for (chunks, count) in uploads.into_iter().filter(|(chunks, _)| !known.contains(chunks)) {
            if let Some((first, last)) = next_after(stream, &chunks, 0).await?.zip(last(stream, &chunks).await?) {
                let bytes = (first.payload.len() * count.saturating_sub(1) + last.payload.len()) as u64;
                strays.push(StoredBlob { bytes, stored_at: micros(last.time), chunks, ..StoredBlob::default() });
            }
        }
        Ok(named.into_values().chain(strays).collect())
    }

    pub async fn first_chunk(&self, blob: &StoredBlob) -> Result<Bytes> {
        Ok(next_after(&self.0.blobs.chunks, &blob.chunks, 0).await?.map(|chunk| chunk.payload).unwrap_or_default())
    }

    /// Returns false, and keeps the blob, if someone has stored it again since it was listed.
    pub async fn drop_blob(&self, blob: &StoredBlob) -> Result<bool> {
        let stream = &self.0.blobs.chunks;
        if !blob.name.is_empty() {
            stream.purge().filter(entry_of(&blob.name)).sequence(blob.sequence + 1).await?;
            if last(stream, &entry_of(&blob.name)).await?.is_some() {
                return Ok(false);
            }
        }
        stream.purge().filter(&blob.chunks).await?;
        Ok(true)
    }
}
