//! Saves a colony's whole state in one file. It uses the broker's own snapshot of each stream, which keeps sequence
//! numbers and times.
//!
//! The file is a line that names its format, then frames of a four-byte length and that many bytes, and last the
//! SHA-256 of all before it. Each stream is a frame of JSON, its chunks, and an empty frame.

use std::fs::File;
use std::io::{BufReader, Read, Seek, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_nats::Request;
use atta_wire::Problem;
use bytes::Bytes;
use futures_util::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};

use crate::streams::{RESTORING, WORK_STREAM, is_marked};
use crate::{Bus, Schedule};

const HEADING: &[u8] = b"atta backup 1\n";
/// Each stream comes before the streams that it refers to, so a colony may keep working during a backup. Orders and
/// leases are left out, because the sweeper finds the pending work.
const STREAMS: [&str; 7] = [
    "ATTA_INPUTS",
    "ATTA_LOGS",
    "KV_atta_state",
    "OBJ_atta_field",
    "ATTA_DEPOSITS",
    "ATTA_TRANSCRIPTS",
    "OBJ_atta_blobs",
];
const CHUNK_BYTES: usize = 128 << 10;
const TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// A backup says this often that it is under way. After five such periods, it counts as interrupted.
const MARK_EVERY: Duration = Duration::from_secs(60);

struct Frames<W> {
    to: W,
    sum: Sha256,
}

impl<W: Write> Frames<W> {
    fn raw(&mut self, bytes: &[u8]) -> Result<()> {
        self.sum.update(bytes);
        Ok(self.to.write_all(bytes)?)
    }

    fn frame(&mut self, bytes: &[u8]) -> Result<()> {
        self.raw(&(bytes.len() as u32).to_be_bytes()).and_then(|()| self.raw(bytes))
    }
}

fn frame(from: &mut impl Read) -> Result<Vec<u8>> {
    let (mut length, mut bytes) = ([0; 4], Vec::new());
    from.read_exact(&mut length)?;
    from.take(u32::from_be_bytes(length).into()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A backup file whose format and checksum have been verified.
pub struct Backup(BufReader<File>);

impl Backup {
    pub fn open(file: File) -> Result<Self> {
        let (mut left, mut file, mut sum) =
            (file.metadata()?.len().saturating_sub(32), BufReader::new(file), Sha256::new());
        let mut chunk = Vec::new();
        file.by_ref().take(HEADING.len() as u64).read_to_end(&mut chunk)?;
        if chunk != HEADING {
            let newer = chunk.starts_with(b"atta backup ");
            let (message, hint) = if newer {
                ("a newer atta made this backup", "upgrade atta")
            } else {
                ("this is no backup", "`atta backup FILE` makes one")
            };
            return Err(Problem::new(message, hint).into());
        }
        while !chunk.is_empty() {
            sum.update(&chunk);
            left = left.saturating_sub(chunk.len() as u64);
            chunk.clear();
            file.by_ref().take(left.min(CHUNK_BYTES as u64)).read_to_end(&mut chunk)?;
        }
        file.read_to_end(&mut chunk)?;
        ensure!(
            chunk == sum.finalize().as_slice(),
            Problem::new("the backup is damaged or cut short", "copy it again")
        );
        file.seek(std::io::SeekFrom::Start(HEADING.len() as u64))?;
        Ok(Self(file))
    }
}

fn checked(reply: Value) -> Result<Value> {
    match reply["error"]["description"].as_str() {
        Some(cause) => bail!("the broker says: {cause}"),
        None => Ok(reply),
    }
}

impl Bus {
    async fn api(&self, subject: String, body: &Value) -> Result<Value> {
        checked(self.0.jetstream.request(subject, body).await?)
    }

    /// While this is true, nothing is freed.
    pub async fn is_backing_up(&self) -> Result<bool> {
        let marked_at = self.time(&Schedule::backup()).await?;
        Ok(Timestamp::now().as_microsecond().abs_diff(marked_at) < 5 * MARK_EVERY.as_micros() as u64)
    }

    /// A failure is ignored, because a broker whose disk is full must still give a backup.
    async fn mark_backup(&self, at: i64) {
        let _ = self.move_time(&Schedule::backup(), |_| Some(at)).await;
    }

    pub async fn back_up(&self, to: impl Write) -> Result<()> {
        let mark = || self.mark_backup(Timestamp::now().as_microsecond());
        let renew = async {
            loop {
                sleep(MARK_EVERY).await;
                mark().await;
            }
        };
        mark().await;
        let written = tokio::select! {
            written = self.write_streams(to) => written,
            never = renew => never,
        };
        self.mark_backup(0).await;
        written
    }

    async fn write_streams(&self, to: impl Write) -> Result<()> {
        let (client, mut frames) = (&self.0.client, Frames { to, sum: Sha256::new() });
        frames.raw(HEADING)?;
        for stream in STREAMS {
            let inbox = client.new_inbox();
            let mut chunks = client.subscribe(inbox.clone()).await?;
            let request = json!({"deliver_subject": inbox, "no_consumers": true, "chunk_size": CHUNK_BYTES});
            let about = self.api(format!("STREAM.SNAPSHOT.{stream}"), &request).await?;
            frames.frame(json!({"config": about["config"], "state": about["state"]}).to_string().as_bytes())?;
            loop {
                let chunk =
                    timeout(TIMEOUT, chunks.next()).await?.context("the connection to the broker was closed")?;
                ensure!(
                    chunk.status.is_none_or(|status| status.is_success()),
                    "the broker broke off: {}",
                    chunk.description.unwrap_or_default()
                );
                frames.frame(&chunk.payload)?;
                match chunk.reply {
                    _ if chunk.payload.is_empty() => break,
                    Some(reply) => client.publish(reply, Bytes::new()).await?,
                    None => {}
                }
            }
        }
        let Frames { mut to, sum } = frames;
        Ok(to.write_all(&sum.finalize()).and_then(|()| to.flush())?)
    }

    /// Returns true if the colony has no run and no deposit, apart from those of a restore that did not finish.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(is_marked(&self.0.work.get_info().await?)
            || self.0.logs.get_info().await?.state.messages + self.0.deposits.get_info().await?.state.messages == 0)
    }

    async fn mark_restoring(&self, is_restoring: bool) -> Result<()> {
        let mut config = self.0.work.get_info().await?.config;
        config.description = is_restoring.then(|| RESTORING.to_owned());
        Ok(self.0.jetstream.update_stream(config).await.map(drop)?)
    }

    /// Replaces the colony's state. No worker may be running. If this is interrupted, no command opens the colony.
    pub async fn restore(&self, Backup(mut file): Backup) -> Result<()> {
        self.mark_restoring(true).await?;
        for stream in STREAMS {
            let mut about: Value = serde_json::from_slice(&frame(&mut file)?)?;
            // A backup may be restored on a broker with another number of replicas.
            about["config"]["num_replicas"] =
                json!(self.0.jetstream.get_stream(stream).await?.cached_info().config.num_replicas);
            self.0.jetstream.delete_stream(stream).await?;
            let subject = self.api(format!("STREAM.RESTORE.{stream}"), &about).await?["deliver_subject"]
                .as_str()
                .unwrap_or_default()
                .to_owned();
            loop {
                let chunk = frame(&mut file)?;
                let last = chunk.is_empty();
                let reply = self
                    .0
                    .client
                    .send_request(subject.clone(), Request::new().payload(chunk.into()).timeout(Some(TIMEOUT)))
                    .await?;
                if last {
                    checked(serde_json::from_slice(&reply.payload)?)?;
                    break;
                }
                ensure!(reply.payload.is_empty(), "the broker says: {}", String::from_utf8_lossy(&reply.payload));
            }
        }
        self.purge(WORK_STREAM, format!("{}.>", crate::subjects::WORK)).await?;
        self.purge("KV_atta_leases", "$KV.atta_leases.>".to_owned()).await?;
        self.mark_backup(0).await;
        self.begin_generation().await?;
        self.mark_restoring(false).await
    }
}
