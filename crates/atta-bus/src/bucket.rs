//! A bucket of keys and values, which a process reaches by itself or through the clerk.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_nats::jetstream::kv::{Operation, Store, UpdateErrorKind};
use atta_wire::clerk_answer::Entry;
use atta_wire::clerk_request::{Kind, Write};
use atta_wire::{ClerkRequest, Message};
use bytes::Bytes;

use crate::clerk_client::{ClerkClient, request};

pub(crate) enum Bucket {
    Direct(Box<Store>),
    Relayed(Arc<ClerkClient>),
}

/// A baseline's key needs a permit for its repository. Any permit serves for the others.
async fn relay<M: Message + Default>(clerk: &ClerkClient, key: &str, kind: Kind, body: Vec<u8>) -> Result<M> {
    let repo = key.strip_prefix("baseline.").and_then(|rest| rest.split('.').next());
    clerk.ask(ClerkRequest { body, ..request(kind, clerk.permit_in(repo)) }).await
}

impl Bucket {
    pub fn direct(&self) -> Result<&Store> {
        match self {
            Self::Direct(store) => Ok(store),
            Self::Relayed(_) => bail!("a pool's account may not list keys"),
        }
    }

    pub async fn get(&self, key: &str) -> Result<Entry> {
        match self {
            Self::Direct(store) => Ok(store.entry(key).await?.map_or_else(Entry::default, |entry| Entry {
                value: (entry.operation == Operation::Put).then(|| entry.value.into()),
                revision: entry.revision,
            })),
            Self::Relayed(clerk) => relay(clerk, key, Kind::GetKey(key.to_owned()), Vec::new()).await,
        }
    }

    pub async fn put(&self, key: impl AsRef<str>, value: Bytes) -> Result<()> {
        self.write(key.as_ref(), value, None).await.map(drop)
    }

    /// Returns the new revision, or `None` if the key is no longer at `revision`.
    pub async fn write(&self, key: &str, value: Bytes, revision: Option<u64>) -> Result<Option<u64>> {
        match (self, revision) {
            (Self::Direct(store), None) => Ok(Some(store.put(key, value).await?)),
            (Self::Direct(store), Some(revision)) => match store.update(key, value, revision).await {
                Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => Ok(None),
                other => Ok(Some(other?)),
            },
            (Self::Relayed(clerk), _) => {
                let put = Kind::PutKey(Write { key: key.to_owned(), revision });
                Ok(Some(relay(clerk, key, put, value.into()).await?).filter(|revision| *revision > 0))
            }
        }
    }

    pub async fn delete(&self, key: String) -> Result<()> {
        match self {
            Self::Direct(store) => Ok(store.delete(key).await?),
            Self::Relayed(clerk) => relay(clerk, &key, Kind::DeleteKey(key.clone()), Vec::new()).await,
        }
    }
}
