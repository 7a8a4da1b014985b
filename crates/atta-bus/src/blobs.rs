//! Blobs, which are kept; transfers, which expire; and messages too large to travel whole.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use async_nats::HeaderMap;
use async_nats::jetstream::object_store::ObjectStore;
use async_nats::jetstream::stream::Stream;
use atta_wire::{Message, digest};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use bytes::Bytes;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::Bus;
use crate::scan::next_after;

const MAX_INLINE_BYTES: usize = 32 << 10;
const BLOB_HEADER: &str = "Atta-Blob";
const TRANSFER_HEADER: &str = "Atta-Transfer";

pub(crate) struct Store {
    pub objects: ObjectStore,
    pub chunks: Stream<()>,
}

#[derive(Clone, Copy)]
pub(crate) enum Life {
    Kept,
    Passing,
}

impl Bus {
    pub async fn put_blob(&self, bytes: &[u8]) -> Result<String> {
        let name = digest(bytes);
        if self.0.blobs.objects.info(&name).await.is_err() {
            self.0.blobs.objects.put(name.as_str(), &mut &*bytes).await?;
        }
        Ok(name)
    }

    pub async fn blob(&self, name: &str) -> Result<Vec<u8>> {
        read_checked(&self.0.blobs, name, name).await
    }

    pub async fn put_transfer(&self, name: &str, file: &Path) -> Result<()> {
        self.0.transfers.objects.put(name, &mut tokio::fs::File::open(file).await?).await?;
        Ok(())
    }

    pub async fn save_transfer(&self, name: &str, file: &Path) -> Result<()> {
        download(&self.0.transfers, name, &mut tokio::fs::File::create(file).await?).await
    }

    pub async fn drop_transfer(&self, name: &str) -> Result<()> {
        Ok(self.0.transfers.objects.delete(name).await?)
    }

    pub(crate) async fn pack(&self, message: &impl Message, life: Life) -> Result<(HeaderMap, Bytes)> {
        let (mut headers, bytes) = (HeaderMap::new(), message.encode_to_vec());
        match life {
            _ if bytes.len() <= MAX_INLINE_BYTES => return Ok((headers, bytes.into())),
            Life::Kept => headers.insert(BLOB_HEADER, self.put_blob(&bytes).await?),
            Life::Passing => {
                // Not by its hash alone: storing a name again would pull the first copy from under its reader.
                let name = format!("{}-{}", crate::random_id(26), digest(&bytes));
                self.0.transfers.objects.put(name.as_str(), &mut bytes.as_slice()).await?;
                headers.insert(TRANSFER_HEADER, name);
            }
        }
        Ok((headers, Bytes::new()))
    }

    pub(crate) async fn unpack<M: Message + Default>(&self, headers: Option<&HeaderMap>, payload: &[u8]) -> Result<M> {
        let header = |name: &str| headers.and_then(|headers| headers.get(name));
        Ok(match (header(BLOB_HEADER), header(TRANSFER_HEADER)) {
            (Some(name), _) => M::decode(self.blob(name.as_str()).await?.as_slice())?,
            (_, Some(name)) => {
                let sum = name.as_str().rsplit('-').next().unwrap_or_default();
                M::decode(read_checked(&self.0.transfers, name.as_str(), sum).await?.as_slice())?
            }
            _ => M::decode(payload)?,
        })
    }
}

pub(crate) async fn read(store: &Store, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    download(store, name, &mut bytes).await?;
    Ok(bytes)
}

/// Agents' workers write to the same stores, and must not be able to put something else under a name.
async fn read_checked(store: &Store, name: &str, sum: &str) -> Result<Vec<u8>> {
    let bytes = read(store, name).await?;
    ensure!(digest(&bytes) == sum, "blob {name} has been replaced");
    Ok(bytes)
}

/// Asks for each chunk, since the client's own download needs a consumer, which agents may not make.
async fn download(store: &Store, name: &str, to: &mut (impl AsyncWrite + Unpin)) -> Result<()> {
    let object = store.objects.info(name).await.with_context(|| format!("cannot read blob {name}"))?;
    ensure!(!object.deleted, "blob {name} has been deleted");
    let (subject, mut sequence) = (format!("$O.{}.C.{}", object.bucket, object.nuid), 0);
    let mut sum = Sha256::new();
    for _ in 0..object.chunks {
        let chunk = match store.chunks.direct_get_next_for_subject(&subject, Some(sequence + 1)).await {
            Ok(chunk) => Some(chunk),
            // The replica that answered may be behind. The leader's answer is slower to decode.
            Err(_) => next_after(&store.chunks, &subject, sequence).await?,
        };
        let chunk = chunk.with_context(|| format!("blob {name} is cut short"))?;
        to.write_all(&chunk.payload).await?;
        sum.update(&chunk.payload);
        sequence = chunk.sequence;
    }
    let sum = format!("SHA-256={}", BASE64_URL_SAFE.encode(sum.finalize()));
    ensure!(object.digest == Some(sum), "blob {name} is damaged");
    Ok(to.flush().await?)
}
