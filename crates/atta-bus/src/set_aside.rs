//! Stores the inputs that the engine could not handle, and queues them again.

use anyhow::Result;
use async_nats::HeaderMap;
use atta_wire::{SetAside, SetAsideInput, digest};
use bytes::Bytes;

use crate::blobs::{BLOB_HEADER, header};
use crate::queues::QueuedMessage;
use crate::state::read;
use crate::{Bus, RunKey};

const RETRY_HEADER: &str = "Atta-Retry";

fn key(run: Option<&RunKey>) -> String {
    run.map_or_else(|| "aside".to_owned(), |run| format!("aside.{run}"))
}

impl Bus {
    /// Returns the inputs of a run that were set aside. `None` stands for the inputs that belong to no run.
    pub async fn set_aside(&self, run: Option<&RunKey>) -> Result<SetAside> {
        Ok(read(&self.0.state, &key(run)).await?.value.unwrap_or_default())
    }

    pub async fn update_set_aside<T>(&self, run: Option<&RunKey>, change: impl Fn(&mut SetAside) -> T) -> Result<T> {
        self.update(&key(run), change).await
    }

    /// Stores an input's bytes, and returns an entry that names them.
    pub async fn keep_input(&self, input: &QueuedMessage) -> Result<SetAsideInput> {
        if input.blob().is_none() {
            self.put_blob(&input.message.payload).await?;
        }
        Ok(input.identity())
    }

    /// Queues an input again, on its own subject, so that it has the rights of its first sender.
    pub async fn retry_input(&self, input: &SetAsideInput) -> Result<()> {
        let mut headers = HeaderMap::new();
        headers.insert(BLOB_HEADER, input.blob.as_str());
        headers.insert(RETRY_HEADER, "yes");
        self.0.jetstream.publish_with_headers(input.subject.clone(), headers, Bytes::new()).await?.await?;
        Ok(())
    }
}

impl QueuedMessage {
    /// Returns true if `retry_input` has queued this message.
    pub fn is_retry(&self) -> bool {
        header(self.message.headers.as_ref(), RETRY_HEADER).is_some()
    }

    /// Returns an entry with only its subject and blob. A retry has the same ones as the first message.
    pub fn identity(&self) -> SetAsideInput {
        let blob = self.blob().map_or_else(|| digest(&self.message.payload), str::to_owned);
        SetAsideInput { subject: self.message.subject.to_string(), blob, ..SetAsideInput::default() }
    }

    fn blob(&self) -> Option<&str> {
        header(self.message.headers.as_ref(), BLOB_HEADER).filter(|name| name.len() == 64 && atta_text::is_hex(name))
    }
}
