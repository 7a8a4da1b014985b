//! Reads everything in the broker that can name a blob, and says how much the broker holds.

use std::collections::BTreeMap;

use anyhow::Result;
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::kv::UpdateErrorKind;
use async_nats::jetstream::message::StreamMessage;
use atta_flow::model::RepoName;
use atta_wire::{Limits, Message};
use bytes::Bytes;

use crate::blobs::{BLOB_HEADER, header};
use crate::scan::{Scan, micros, read_all, read_rest, sequence};
use crate::subjects::{INPUT, LOG, TRANSCRIPT};
use crate::{Bus, RepoKey, RunKey};

/// The body of a stored message.
pub enum Body {
    Inline(Bytes),
    Blob(String),
}

impl Body {
    fn of(message: StreamMessage) -> Self {
        header(Some(&message.headers), BLOB_HEADER)
            .map(|name| Self::Blob(name.into()))
            .unwrap_or(Self::Inline(message.payload))
    }
}

pub struct StateEntry {
    key: String,
    revision: u64,
    pub stored_at: i64,
    pub value: Bytes,
}

impl StateEntry {
    /// Returns the repository, if this is a baseline.
    pub fn baseline_of(&self) -> Option<RepoName> {
        let ["baseline", repo, key, ..] = self.key.split('.').collect::<Vec<_>>()[..] else { return None };
        (key.len() == 64).then(|| repo.into())
    }
}

#[derive(Default)]
pub struct StoredTranscript {
    pub bytes: u64,
    /// Earlier versions stored a large chunk as a blob.
    pub blobs: Vec<String>,
    last: u64,
}

impl Bus {
    /// Returns the size of each stream. Each server of the broker has a copy.
    pub async fn stream_bytes(&self) -> Result<Vec<(String, u64)>> {
        let (own, mut infos) = (&self.0, Vec::new());
        let stores = [&own.blobs, &own.transfers, &own.snapshots].map(|store| &store.chunks);
        for stream in [&own.logs, &own.inputs, &own.work, &own.transcripts, &own.deposits].into_iter().chain(stores) {
            infos.push(stream.get_info().await?);
        }
        for bucket in [&own.state, &own.leases] {
            infos.push(bucket.direct()?.stream.get_info().await?);
        }
        Ok(infos.into_iter().map(|info| (info.config.name, info.state.bytes)).collect())
    }

    pub async fn all_limits(&self) -> Result<BTreeMap<RepoName, Limits>> {
        let (state, mut all) = (self.0.state.direct()?, BTreeMap::new());
        let prefix = format!("{}{}.", state.prefix, RepoKey::Limits);
        read_all(&state.stream, format!("{prefix}*"), |entry| {
            all.extend(Limits::decode(entry.payload).ok().map(|limits| (entry.subject[prefix.len()..].into(), limits)));
        })
        .await?;
        Ok(all)
    }

    /// Returns the inputs that the engine has not finished with.
    pub async fn queued_inputs(&self) -> Result<Vec<Body>> {
        let mut inputs = Vec::new();
        // A queue allows no second consumer.
        read_rest(&self.0.inputs, &format!("{INPUT}.>"), 0, |input| inputs.push(Body::of(input))).await?;
        Ok(inputs)
    }

    pub async fn state_entries(&self) -> Result<Vec<StateEntry>> {
        let (state, mut entries) = (self.0.state.direct()?, Vec::new());
        read_all(&state.stream, format!("{}>", state.prefix), |entry| {
            let (key, stored_at) = (entry.subject[state.prefix.len()..].to_owned(), micros(entry.time));
            entries.push(StateEntry { key, revision: entry.sequence, stored_at, value: entry.payload });
        })
        .await?;
        entries.retain(|entry| !entry.value.is_empty());
        Ok(entries)
    }

    /// Deletes the entry, unless it has been replaced.
    pub async fn drop_entry(&self, entry: &StateEntry) -> Result<()> {
        match self.0.state.direct()?.delete_expect_revision(&entry.key, Some(entry.revision)).await {
            Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    /// Passes on the records of all logs, whether or not this version can read them.
    pub async fn each_record(&self, mut take: impl FnMut(RunKey, Body)) -> Result<()> {
        read_all(&self.0.logs, format!("{LOG}.>"), |record| take(RunKey::ending(&record.subject), Body::of(record)))
            .await
    }

    pub async fn stored_transcripts(&self) -> Result<BTreeMap<RunKey, StoredTranscript>> {
        let config = pull::Config { headers_only: true, ..Default::default() };
        let (mut scan, mut all) = (Scan::new(&self.0.transcripts, config).await?, BTreeMap::new());
        while let Some(page) = scan.page().await? {
            for chunk in page {
                let own: &mut StoredTranscript = all.entry(RunKey::ending(&chunk.subject)).or_default();
                let headers = chunk.headers.as_ref();
                own.bytes += header(headers, "Nats-Msg-Size").and_then(|size| size.parse().ok()).unwrap_or(0);
                own.blobs.extend(header(headers, BLOB_HEADER).map(str::to_owned));
                own.last = sequence(&chunk)?;
            }
        }
        Ok(all)
    }

    /// Deletes the chunks that were listed. The run may have been continued since then.
    pub async fn drop_transcript(&self, key: &RunKey, transcript: &StoredTranscript) -> Result<()> {
        self.0.transcripts.purge().filter(format!("{TRANSCRIPT}.{key}")).sequence(transcript.last + 1).await?;
        Ok(())
    }
}
