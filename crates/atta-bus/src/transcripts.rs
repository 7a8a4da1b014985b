//! Transcripts: the prompts and the output of agents and checks, in chunks.

use anyhow::Result;
use atta_wire::clerk_request::{Kind, Nothing};
use atta_wire::{Message, TranscriptChunk};

use crate::blobs::{Lifetime, MAX_INLINE_BYTES};
use crate::clerk_client::request;
use crate::scan::next_after;
use crate::subjects::TRANSCRIPT;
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
    /// Stores `text` in chunks that have the other fields of `heading`. No chunk needs a blob.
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
