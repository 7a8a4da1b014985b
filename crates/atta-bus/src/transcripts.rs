//! What agents and checks printed, in chunks.

use anyhow::Result;
use atta_wire::TranscriptChunk;
use futures_util::TryStreamExt;

use crate::blobs::Life;
use crate::scan::next_after;
use crate::subjects::TRANSCRIPT;
use crate::{Bus, RunKey};

impl Bus {
    pub async fn send_transcript(&self, key: &RunKey, chunk: &TranscriptChunk) -> Result<()> {
        self.store(format!("{TRANSCRIPT}.{key}"), chunk, Life::Kept).await
    }

    /// The runs that have one.
    pub async fn transcripts(&self, repo: &str) -> Result<Vec<RunKey>> {
        let subjects = self.0.transcripts.info_with_subjects(format!("{TRANSCRIPT}.{repo}.*")).await?;
        Ok(subjects.map_ok(|(subject, _)| RunKey::ending(&subject)).try_collect().await?)
    }

    pub async fn drop_transcript(&self, key: &RunKey) -> Result<()> {
        self.purge("ATTA_TRANSCRIPTS", format!("{TRANSCRIPT}.{key}")).await
    }

    pub(crate) async fn purge(&self, stream: &str, subject: String) -> Result<()> {
        self.0.jetstream.get_stream(stream).await?.purge().filter(subject).await?;
        Ok(())
    }

    /// The chunk after `cursor`, which starts at 0 and is moved on.
    pub async fn next_transcript(&self, key: &RunKey, cursor: &mut u64) -> Result<Option<TranscriptChunk>> {
        let Some(message) = next_after(&self.0.transcripts, &format!("{TRANSCRIPT}.{key}"), *cursor).await? else {
            return Ok(None);
        };
        let chunk = self.unpack(Some(&message.headers), &message.payload).await?;
        *cursor = message.sequence;
        Ok(Some(chunk))
    }
}
