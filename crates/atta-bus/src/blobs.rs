//! Large data. Blobs are kept forever, and transfers expire. A message that is too large travels as one of them.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use async_nats::HeaderMap;
use async_nats::jetstream::object_store::InfoErrorKind;
use atta_wire::{Message, digest};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use bytes::Bytes;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::Bus;
use crate::handles::Store;
use crate::scan::next_after;

pub(crate) const MAX_INLINE_BYTES: usize = 32 << 10;
pub(crate) const BLOB_HEADER: &str = "Atta-Blob";
const TRANSFER_HEADER: &str = "Atta-Transfer";

#[derive(Clone, Copy)]
pub(crate) enum Lifetime {
    Forever,
    Short,
}

/// The error for stored bytes that are missing or make no sense. Reading them again will not help.
#[derive(Debug)]
pub struct Unreadable(pub String);

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unreadable {}

fn bad_blob(name: &str, what: &str) -> Unreadable {
    Unreadable(format!("blob {name} {what}"))
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    Ok(M::decode(bytes).map_err(|error| Unreadable(error.to_string()))?)
}

pub(crate) fn header<'a>(headers: Option<&'a HeaderMap>, name: &str) -> Option<&'a str> {
    headers?.get(name).map(|value| value.as_str())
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

    pub(crate) async fn pack(&self, message: &impl Message, life: Lifetime) -> Result<(HeaderMap, Bytes)> {
        let (mut headers, bytes) = (HeaderMap::new(), message.encode_to_vec());
        match life {
            _ if bytes.len() <= MAX_INLINE_BYTES => return Ok((headers, bytes.into())),
            Lifetime::Forever => headers.insert(BLOB_HEADER, self.put_blob(&bytes).await?),
            Lifetime::Short => {
                // The name has a random part, because storing the same name again would delete the first copy while it
                // is being read.
                let name = format!("{}-{}", crate::random_id(26), digest(&bytes));
                self.0.transfers.objects.put(name.as_str(), &mut bytes.as_slice()).await?;
                headers.insert(TRANSFER_HEADER, name);
            }
        }
        Ok((headers, Bytes::new()))
    }

    pub(crate) async fn unpack<M: Message + Default>(&self, headers: Option<&HeaderMap>, payload: &[u8]) -> Result<M> {
        match (header(headers, BLOB_HEADER), header(headers, TRANSFER_HEADER)) {
            (Some(name), _) => decode(&self.blob(name).await?),
            (_, Some(name)) => {
                let sum = name.rsplit('-').next().unwrap_or_default();
                decode(&read_checked(&self.0.transfers, name, sum).await?)
            }
            _ => decode(payload),
        }
    }
}

pub(crate) async fn read(store: &Store, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    download(store, name, &mut bytes).await?;
    Ok(bytes)
}

/// Checks the content's hash, because agents' workers write to the same stores and could replace an object.
async fn read_checked(store: &Store, name: &str, sum: &str) -> Result<Vec<u8>> {
    let bytes = read(store, name).await?;
    ensure!(digest(&bytes) == sum, bad_blob(name, "has been replaced"));
    Ok(bytes)
}

/// Asks for each chunk by itself. The client's own download needs a consumer, which agents' workers may not create.
async fn download(store: &Store, name: &str, to: &mut (impl AsyncWrite + Unpin)) -> Result<()> {
    let object = match store.objects.info(name).await {
        Err(error) if error.kind() == InfoErrorKind::NotFound => bail!(bad_blob(name, "is missing")),
        object => object.with_context(|| format!("cannot read blob {name}"))?,
    };
    ensure!(!object.deleted, bad_blob(name, "has been deleted"));
    let (subject, mut sequence) = (format!("$O.{}.C.{}", object.bucket, object.nuid), 0);
    let mut sum = Sha256::new();
    for _ in 0..object.chunks {
        let chunk = match store.chunks.direct_get_next_for_subject(&subject, Some(sequence + 1)).await {
            Ok(chunk) => Some(chunk),
            // The replica that answered may be behind. The leader's answer is slower to decode.
            Err(_) => next_after(&store.chunks, &subject, sequence).await?,
        };
        let chunk = chunk.with_context(|| bad_blob(name, "is cut short"))?;
        atta_supervisor::activity::progress();
        to.write_all(&chunk.payload).await?;
        sum.update(&chunk.payload);
        sequence = chunk.sequence;
    }
    let sum = format!("SHA-256={}", BASE64_URL_SAFE.encode(sum.finalize()));
    ensure!(object.digest == Some(sum), bad_blob(name, "is damaged"));
    Ok(to.flush().await?)
}
