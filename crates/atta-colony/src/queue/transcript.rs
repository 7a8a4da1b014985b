//! Collects what an attempt prints, and sends it in chunks. Losing a chunk never fails a step.

use std::time::Duration;

use atta_bus::{Bus, RunKey};
use atta_flow::model::RepoName;
use atta_text::english;
use atta_wire::order::Work;
use atta_wire::{Order, TranscriptChunk};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

const MAX_BYTES: usize = 8 << 20;
const INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Transcript {
    bus: Bus,
    key: RunKey,
    heading: TranscriptChunk,
    unsent: Mutex<Unsent>,
}

#[derive(Default)]
struct Unsent {
    prompt: String,
    text: String,
    /// The size of all output so far, sent or not.
    bytes: usize,
}

impl Transcript {
    pub fn new(bus: Bus, order: &Order) -> Self {
        let role = if let Some(Work::Role(brief)) = &order.work { brief.role.clone() } else { String::new() };
        let heading =
            TranscriptChunk { attempt: order.attempt, path: order.path.clone(), role, ..TranscriptChunk::default() };
        Self { bus, key: RunKey::new(&RepoName::from(&order.repo), &order.run), heading, unsent: Mutex::default() }
    }

    pub fn prompt(&self, prompt: String) {
        self.unsent.lock().prompt = prompt;
    }

    pub fn say(&self, line: &str) {
        atta_supervisor::activity::progress();
        let mut unsent = self.unsent.lock();
        let Some(room) = MAX_BYTES.checked_sub(unsent.bytes).filter(|_| !line.is_empty()) else { return };
        unsent.text.extend([&line[..line.floor_char_boundary(room)], "\n"]);
        unsent.bytes += line.len() + 1;
        if unsent.bytes > MAX_BYTES {
            unsent.text += &(english!("worker.output_cut", mebibytes = MAX_BYTES >> 20) + "\n");
        }
    }

    pub async fn streamed_during<T>(&self, work: impl Future<Output = T>, mask: impl Fn(&mut String)) -> T {
        let done = CancellationToken::new();
        let work = async {
            let _done = done.drop_guard_ref();
            work.await
        };
        let stream = async {
            while timeout(INTERVAL, done.cancelled()).await.is_err() {
                self.send(&mask).await;
            }
            self.send(&mask).await;
        };
        tokio::join!(work, stream).0
    }

    async fn send(&self, mask: &impl Fn(&mut String)) {
        let parts = {
            let mut unsent = self.unsent.lock();
            [(true, std::mem::take(&mut unsent.prompt)), (false, std::mem::take(&mut unsent.text))]
        };
        for (prompt, mut text) in parts.into_iter().filter(|(_, text)| !text.is_empty()) {
            mask(&mut text);
            let heading = TranscriptChunk { prompt, ..self.heading.clone() };
            if let Err(error) = self.bus.send_transcript(&self.key, &heading, &text).await {
                tracing::warn!(run = self.key.run.as_str(), "part of a transcript was lost: {error:#}");
            }
        }
    }
}
