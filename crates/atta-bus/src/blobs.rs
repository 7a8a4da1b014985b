//! Large data. Blobs stay while something needs them, and transfers expire.
//! A message that is too large travels as one of them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use async_nats::HeaderMap;
use async_nats::jetstream::object_store::{InfoErrorKind, ObjectInfo};
use atta_wire::clerk_answer::Piece;
use atta_wire::clerk_request::{Kind, Nothing, Read};
use atta_wire::{Message, Packed, digest};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use bytes::Bytes;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::Bus;
use crate::clerk_client::{PART_BYTES, request};
use crate::handles::Store;
use crate::scan::next_after;
use crate::unreadable::Unreadable;

pub(crate) const MAX_INLINE_BYTES: usize = 32 << 10;
pub(crate) const BLOB_HEADER: &str = "Atta-Blob";
const TRANSFER_HEADER: &str = "Atta-Transfer";

#[derive(Clone, Copy)]
pub(crate) enum Lifetime {
    Forever,
    Short,
}

fn bad_blob(name: &str, what: &str) -> Unreadable {
    Unreadable(format!("blob {name} {what}"))
}

fn unless_unreadable<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Unreadable>() => Ok(None),
        other => other.map(Some),
    }
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    Ok(M::decode(bytes).map_err(|error| Unreadable(error.to_string()))?)
}

pub(crate) fn header<'a>(headers: Option<&'a HeaderMap>, name: &str) -> Option<&'a str> {
    headers?.get(name).map(|value| value.as_str())
}

/// Converts what [`Bus::pack`] made with a short lifetime, so that it can travel inside another message.
pub(crate) fn packed(headers: Option<&HeaderMap>, payload: &[u8]) -> Packed {
    Packed { payload: payload.to_vec(), transfer: header(headers, TRANSFER_HEADER).unwrap_or_default().to_owned() }
}

/// Does the reverse of [`packed`].
pub(crate) fn unpacked(Packed { payload, transfer }: Packed) -> (HeaderMap, Bytes) {
    let mut headers = HeaderMap::new();
    if !transfer.is_empty() {
        headers.insert(TRANSFER_HEADER, transfer);
    }
    (headers, payload.into())
}

impl Bus {
    pub async fn put_blob(&self, bytes: &[u8]) -> Result<String> {
        match &self.0.clerk {
            Some(clerk) => clerk.send(request(Kind::PutBlob(Nothing {}), clerk.permit_in(None)), bytes).await,
            None => self.put_named_blob(digest(bytes), &mut &*bytes).await,
        }
    }

    /// `name` must be the digest of `content`.
    pub(crate) async fn put_named_blob(&self, name: String, content: &mut (impl AsyncRead + Unpin)) -> Result<String> {
        let objects = self.0.blobs.objects()?;
        if !self.renew_blob(&name).await? {
            objects.put(name.as_str(), content).await?;
        }
        Ok(name)
    }

    pub async fn blob(&self, name: &str) -> Result<Vec<u8>> {
        self.read_checked(&self.0.blobs, name, name).await
    }

    /// Returns `None` for a blob that has been freed or is damaged.
    pub async fn blob_if_kept(&self, name: &str) -> Result<Option<Vec<u8>>> {
        unless_unreadable(self.blob(name).await)
    }

    pub async fn has_blob(&self, name: &str) -> Result<bool> {
        let found = match &self.0.clerk {
            Some(clerk) => {
                // This asks for what comes after the last chunk.
                let read = Read { name: name.to_owned(), chunks: u64::MAX, ..Read::default() };
                clerk.ask::<Piece>(request(Kind::Read(read), Vec::new())).await.map(drop)
            }
            None => object(&self.0.blobs, name).await.map(drop),
        };
        Ok(unless_unreadable(found)?.is_some())
    }

    pub async fn put_transfer(&self, name: &str, file: &Path) -> Result<()> {
        self.0.transfers.objects()?.put(name, &mut tokio::fs::File::open(file).await?).await?;
        Ok(())
    }

    pub async fn save_transfer(&self, name: &str, file: &Path) -> Result<()> {
        self.download(&self.0.transfers, name, &mut tokio::fs::File::create(file).await?).await
    }

    pub async fn drop_transfer(&self, name: &str) -> Result<()> {
        match &self.0.clerk {
            Some(clerk) => clerk.ask(request(Kind::DropTransfer(name.to_owned()), Vec::new())).await,
            None => Ok(self.0.transfers.objects()?.delete(name).await?),
        }
    }

    /// Stores a transfer, and returns its name. The name has a random part, because storing the same name again would
    /// delete the first copy while it is being read.
    pub(crate) async fn put_short(&self, bytes: &[u8]) -> Result<String> {
        let name = format!("{}-{}", crate::random_id(26), digest(bytes));
        self.0.transfers.objects()?.put(name.as_str(), &mut &*bytes).await?;
        Ok(name)
    }

    pub(crate) async fn read_short(&self, name: &str) -> Result<Vec<u8>> {
        self.read_checked(&self.0.transfers, name, name.rsplit('-').next().unwrap_or_default()).await
    }

    pub(crate) async fn pack(&self, message: &impl Message, life: Lifetime) -> Result<(HeaderMap, Bytes)> {
        let (mut headers, bytes) = (HeaderMap::new(), message.encode_to_vec());
        match life {
            _ if bytes.len() <= MAX_INLINE_BYTES => return Ok((headers, bytes.into())),
            Lifetime::Forever => headers.insert(BLOB_HEADER, self.put_blob(&bytes).await?),
            Lifetime::Short => headers.insert(TRANSFER_HEADER, self.put_short(&bytes).await?),
        }
        Ok((headers, Bytes::new()))
    }

    pub(crate) async fn unpack<M: Message + Default>(&self, headers: Option<&HeaderMap>, payload: &[u8]) -> Result<M> {
        match (header(headers, BLOB_HEADER), header(headers, TRANSFER_HEADER)) {
            (Some(name), _) => decode(&self.blob(name).await?),
            (_, Some(name)) => decode(&self.read_short(name).await?),
            _ => decode(payload),
        }
    }

    pub(crate) async fn read_object(&self, store: &Store, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.download(store, name, &mut bytes).await?;
        Ok(bytes)
    }

    /// Checks the content's hash, because other workers write to the same stores and could replace an object.
    async fn read_checked(&self, store: &Store, name: &str, sum: &str) -> Result<Vec<u8>> {
        let bytes = self.read_object(store, name).await?;
        ensure!(digest(&bytes) == sum, bad_blob(name, "has been replaced"));
        Ok(bytes)
    }

    async fn download(&self, store: &Store, name: &str, to: &mut (impl AsyncWrite + Unpin)) -> Result<()> {
        let (mut last, mut sum, mut found) = (Piece::default(), Sha256::new(), None);
        while last.digest.is_none() {
            let Piece { sequence, chunks, .. } = last;
            last = match (&self.0.clerk, &found) {
                (Some(clerk), _) => {
                    let is_transfer = std::ptr::eq(store, &self.0.transfers);
                    let read = Read { name: name.to_owned(), is_transfer, sequence, chunks };
                    clerk.ask(request(Kind::Read(read), Vec::new())).await?
                }
                (None, Some(object)) => piece(store, object, sequence, chunks).await?,
                (None, None) => piece(store, found.insert(object(store, name).await?), sequence, chunks).await?,
            };
            atta_supervisor::activity::progress();
            to.write_all(&last.bytes).await?;
            sum.update(&last.bytes);
        }
        let sum = format!("SHA-256={}", BASE64_URL_SAFE.encode(sum.finalize()));
        ensure!(last.digest == Some(sum), bad_blob(name, "is damaged"));
        Ok(to.flush().await?)
    }
}

pub(crate) async fn object(store: &Store, name: &str) -> Result<ObjectInfo> {
    let object = match store.objects()?.info(name).await {
        Err(error) if error.kind() == InfoErrorKind::NotFound => bail!(bad_blob(name, "is missing")),
        object => object.with_context(|| format!("cannot read blob {name}"))?,
    };
    ensure!(!object.deleted, bad_blob(name, "has been deleted"));
    Ok(object)
}

/// Reads the chunks after the first `chunks`, which end at `sequence`. It asks for each chunk by itself, because the
/// client's own download needs a consumer.
pub(crate) async fn piece(store: &Store, object: &ObjectInfo, sequence: u64, chunks: u64) -> Result<Piece> {
    let subject = format!("$O.{}.C.{}", object.bucket, object.nuid);
    let mut piece = Piece { sequence, chunks, ..Piece::default() };
    while piece.chunks < object.chunks as u64 && piece.bytes.len() < PART_BYTES {
        let next = piece.sequence.checked_add(1).context("that is no sequence number")?;
        let chunk = match store.chunks.direct_get_next_for_subject(&subject, Some(next)).await {
            Ok(chunk) => Some(chunk),
            // The replica that answered may be behind. The leader's answer is slower to decode.
            Err(_) => next_after(&store.chunks, &subject, piece.sequence).await?,
        };
        let chunk = chunk.with_context(|| bad_blob(&object.name, "is cut short"))?;
        piece.bytes.extend_from_slice(&chunk.payload);
        (piece.sequence, piece.chunks) = (chunk.sequence, piece.chunks + 1);
    }
    piece.digest = (piece.chunks >= object.chunks as u64).then(|| object.digest.clone().unwrap_or_default());
    Ok(piece)
}
