//! An attempt's lease is created once and never freed, so an order that comes again finds it taken.

use anyhow::Result;
use atta_wire::{Lease, Message, Spend};

use crate::state::{Stored, read, swap};
use crate::{Bus, RunKey};

pub struct Held {
    bus: Bus,
    key: String,
    worker: String,
    revision: u64,
}

pub enum LeaseState {
    Unclaimed,
    Held { revision: u64, spend: Option<Spend> },
    Revoked { spend: Option<Spend> },
}

impl Bus {
    /// `None` when the attempt has been taken or revoked.
    pub async fn claim(&self, run: &RunKey, attempt: u32, worker: &str) -> Result<Option<Held>> {
        let (key, worker) = (format!("{run}.{attempt}"), worker.to_owned());
        let revision = swap(&self.0.leases, &key, &Lease { worker: worker.clone(), spend: None }, 0).await?;
        Ok(revision.map(|revision| Held { bus: self.clone(), key, worker, revision }))
    }

    pub async fn lease(&self, run: &RunKey, attempt: u32) -> Result<LeaseState> {
        let Stored { value, revision } = read::<Lease>(&self.0.leases, &format!("{run}.{attempt}")).await?;
        Ok(match value {
            None => LeaseState::Unclaimed,
            Some(lease) if lease.worker.is_empty() => LeaseState::Revoked { spend: lease.spend },
            Some(lease) => LeaseState::Held { revision, spend: lease.spend },
        })
    }

    /// Takes the lease away, unless it has been renewed since `revision`.
    pub async fn expire(&self, run: &RunKey, attempt: u32, revision: u64, spend: Option<Spend>) -> Result<bool> {
        Ok(swap(&self.0.leases, &format!("{run}.{attempt}"), &Lease { worker: String::new(), spend }, revision)
            .await?
            .is_some())
    }

    pub async fn revoke(&self, run: &RunKey, attempt: u32) -> Result<()> {
        self.0.leases.put(format!("{run}.{attempt}"), Lease::default().encode_to_vec().into()).await?;
        Ok(())
    }
}

impl Held {
    /// False once the lease is lost.
    pub async fn renew(&mut self, spend: Option<Spend>) -> Result<bool> {
        let leases = &self.bus.0.leases;
        if let Some(revision) =
            swap(leases, &self.key, &Lease { worker: self.worker.clone(), spend }, self.revision).await?
        {
            self.revision = revision;
            return Ok(true);
        }
        // An earlier renewal may have been stored although its answer never came.
        let stored: Stored<Lease> = read(leases, &self.key).await?;
        self.revision = stored.revision;
        Ok(stored.value.is_some_and(|lease| lease.worker == self.worker))
    }
}
