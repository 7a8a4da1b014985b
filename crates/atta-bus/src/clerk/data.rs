//! Stores and reads blobs, transcripts and deposits for a pool.

use std::io::SeekFrom;

use anyhow::{Result, ensure};
use atta_field::Deposit;
use atta_flow::model::RepoName;
use atta_wire::clerk_answer::Piece;
use atta_wire::clerk_request::Read;
use atta_wire::{ClerkRequest, Message, Permit, TranscriptChunk};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use super::shared::Clerk;
use crate::clerk_client::PART_BYTES;
use crate::permits::run_of;
use crate::{Batch, blobs};

/// This limits a report or a batch of deposits, which must fit into memory, to 64 MiB.
pub(super) const MOST_PARTS: usize = 128;
const NAME_BYTES: usize = 256;

/// A name becomes part of a subject, and the broker closes a connection that sends a very long one.
pub(super) fn object_name(name: &str) -> Result<&str> {
    ensure!(name.len() <= NAME_BYTES, "that names no blob");
    Ok(name)
}

impl Clerk {
    pub async fn put_part(&self, _: &Permit, part: &[u8]) -> Result<String> {
        ensure!(part.len() <= PART_BYTES, "the part is too large");
        self.bus.put_short(part).await
    }

    async fn take_part(&self, name: &str) -> Result<Vec<u8>> {
        // The name could be that of a repository's pack, which may not fit into memory.
        let size = blobs::object(&self.bus.0.transfers, object_name(name)?).await?.size;
        ensure!(size <= PART_BYTES, "that names no part");
        let part = self.bus.read_short(name).await?;
        self.bus.drop_transfer(name).await.map(|()| part)
    }

    pub async fn body(&self, request: ClerkRequest) -> Result<Vec<u8>> {
        ensure!(request.parts.len() <= MOST_PARTS, "that is larger than {} MiB", (MOST_PARTS * PART_BYTES) >> 20);
        let mut body = request.body;
        for name in &request.parts {
            body.extend(self.take_part(name).await?);
        }
        Ok(body)
    }

    /// The clerk names a blob by its content, so a worker cannot replace one.
    pub async fn put_blob(&self, _: &Permit, request: ClerkRequest) -> Result<String> {
        if request.parts.is_empty() {
            return self.bus.put_blob(&request.body).await;
        }
        let (mut file, mut sum) = (tokio::fs::File::from_std(tempfile::tempfile()?), Sha256::new());
        for name in &request.parts {
            let part = self.take_part(name).await?;
            sum.update(&part);
            file.write_all(&part).await?;
        }
        file.flush().await?;
        file.seek(SeekFrom::Start(0)).await?;
        self.bus.put_named_blob(hex::encode(sum.finalize()), &mut file).await
    }

    pub async fn read(&self, read: &Read) -> Result<Piece> {
        let store = if read.is_transfer { &self.bus.0.transfers } else { &self.bus.0.blobs };
        blobs::piece(store, &blobs::object(store, object_name(&read.name)?).await?, read.sequence, read.chunks).await
    }

    pub async fn transcript(&self, permit: &Permit, body: &[u8]) -> Result<()> {
        let mut heading = TranscriptChunk::decode(body)?;
        ensure!(heading.attempt == permit.attempt, "the permit is for another attempt");
        let text = std::mem::take(&mut heading.text);
        self.bus.send_transcript(&run_of(permit), &heading, &text).await
    }

    pub async fn deposit(&self, permit: &Permit, request: ClerkRequest) -> Result<()> {
        ensure!(permit.observes, "only an observer's attempt may add deposits");
        let (body, repo) = (self.body(request).await?, RepoName::from(&permit.repo));
        let mut batch = Batch::default();
        for deposit in serde_json::Deserializer::from_slice(&body).into_iter::<Deposit>() {
            batch.add(&deposit?)?;
        }
        drop(body);
        self.bus.deposit_batch(&repo, &permit.track, batch).await
    }
}
