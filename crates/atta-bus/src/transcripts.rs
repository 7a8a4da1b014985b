//! Transcripts: the prompts and the output of agents and checks, in chunks.

use std::collections::BTreeSet;

use anyhow::Result;
use async_nats::jetstream::consumer::pull;
use atta_flow::model::RepoName;
use atta_wire::clerk_request::{Kind, Nothing};
use atta_wire::{Message, TranscriptChunk};
use futures_util::TryStreamExt;

use crate::blobs::{BLOB_HEADER, Lifetime, MAX_INLINE_BYTES, header};
use crate::clerk_client::request;
use crate::scan::{Scan, next_after};
use crate::subjects::TRANSCRIPT;
use crate::unreadable::Unreadable;
use crate::{Bus, RunKey};

/// This leaves room for a chunk's other fields.
const TEXT_BYTES: usize = MAX_INLINE_BYTES - 2048;

/// Cuts text into pieces that each fit into one message, at the end of a line where it can.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = text.floor_char_boundary(TEXT_BYTES);
        let line_end = text[..most].rfind('\n').filter(|_| most < text.len());
        let piece;
        (piece, text) = text.split_at(line_end.map_or(most, |end| end + 1));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

impl Bus {
    /// Stores `text` in chunks that have the other fields of `heading`. No chunk needs a blob, which would outlive
    /// the transcript.
    pub async fn send_transcript(&self, key: &RunKey, heading: &TranscriptChunk, text: &str) -> Result<()> {
        for piece in pieces(text) {
            let chunk = TranscriptChunk { text: piece.to_owned(), ..heading.clone() };
            match &self.0.clerk {
                Some(clerk) => {
                    let send = request(Kind::Transcript(Nothing {}), clerk.permit(key, chunk.attempt)?);
                    clerk.send(send, &chunk.encode_to_vec()).await?
                }
                None => self.store(format!("{TRANSCRIPT}.{key}"), &chunk, Lifetime::Forever).await?,
            }
        }
        Ok(())
    }

    /// Returns the runs that have a transcript.
    pub async fn transcripts(&self, repo: &RepoName) -> Result<Vec<RunKey>> {
        let subjects = self.0.transcripts.info_with_subjects(format!("{TRANSCRIPT}.{repo}.*")).await?;
        Ok(subjects.map_ok(|(subject, _)| RunKey::ending(&subject)).try_collect().await?)
    }

    /// Deletes transcripts, and the blobs in which earlier versions stored their large chunks.
    pub async fn drop_transcripts(&self, keys: &[RunKey]) -> Result<()> {
        let mut blobs = BTreeSet::new();
        for key in keys {
            blobs.extend(self.chunk_blobs(format!("{TRANSCRIPT}.{key}"), &BTreeSet::new()).await?);
        }
        if !blobs.is_empty() {
            // A blob is named by its content, so another run with the same output shares it.
            let in_use = self.chunk_blobs(format!("{TRANSCRIPT}.>"), &keys.iter().collect()).await?;
            for name in blobs.difference(&in_use) {
                self.drop_chunk_blob(name).await?;
            }
        }
        // The chunks go last, so that the next call can still find the blobs if this one fails.
        for key in keys {
            self.purge("ATTA_TRANSCRIPTS", format!("{TRANSCRIPT}.{key}")).await?;
            atta_supervisor::activity::progress();
        }
        Ok(())
    }

    /// Returns the blobs that the chunks on a subject refer to, leaving out the chunks of the runs in `except`.
    async fn chunk_blobs(&self, filter_subject: String, except: &BTreeSet<&RunKey>) -> Result<BTreeSet<String>> {
        let config = pull::Config { filter_subject, headers_only: true, ..Default::default() };
        let (mut scan, mut blobs) = (Scan::new(&self.0.transcripts, config).await?, BTreeSet::new());
        while let Some(page) = scan.page().await? {
            let chunks = page.iter().filter(|chunk| !except.contains(&RunKey::ending(&chunk.subject)));
            blobs.extend(chunks.filter_map(|chunk| header(chunk.headers.as_ref(), BLOB_HEADER)).map(str::to_owned));
        }
        Ok(blobs)
    }

    /// Agents' workers write the chunks' headers, so a blob is deleted only if it really holds a chunk.
    async fn drop_chunk_blob(&self, name: &str) -> Result<()> {
        let bytes = match self.blob(name).await {
            Err(error) if error.is::<Unreadable>() => return Ok(()),
            bytes => bytes?,
        };
        let is_chunk = |chunk: TranscriptChunk| !chunk.text.is_empty() && chunk.encode_to_vec() == bytes;
        if TranscriptChunk::decode(bytes.as_slice()).is_ok_and(is_chunk) {
            self.0.blobs.objects()?.delete(name).await?;
        }
        Ok(())
    }

    pub(crate) async fn purge(&self, stream: &str, subject: String) -> Result<()> {
        self.0.jetstream.get_stream(stream).await?.purge().filter(subject).await?;
        Ok(())
    }

    /// Returns the chunk after `cursor`, and advances the cursor. A cursor starts at 0.
    pub async fn next_transcript(&self, key: &RunKey, cursor: &mut u64) -> Result<Option<TranscriptChunk>> {
        let Some(message) = next_after(&self.0.transcripts, &format!("{TRANSCRIPT}.{key}"), *cursor).await? else {
            return Ok(None);
        };
        let chunk = self.unpack(Some(&message.headers), &message.payload).await?;
        *cursor = message.sequence;
        Ok(Some(chunk))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_fit_into_a_message_and_lose_nothing() {
        for text in [String::new(), "short".to_owned(), "a line\n".repeat(20_000), "障".repeat(50_000)] {
            assert_eq!(pieces(&text).collect::<String>(), text);
            let ends_well = |piece: &str| piece.ends_with('\n') == text.ends_with('\n');
            assert!(pieces(&text).all(|piece| piece.len() <= TEXT_BYTES && ends_well(piece)));
        }
    }
}
