//! Leases. An attempt's lease is created once and never freed, so an order that comes twice runs once.

use std::sync::Arc;

use anyhow::Result;
use atta_flow::model::AttemptNo;
use atta_wire::clerk_answer::Renewed;
use atta_wire::clerk_request::{Kind, Renew};
use atta_wire::{Lease, Preview, Reply, Spend, Wishes};

use crate::clerk_client::{ClerkClient, request};
use crate::state::{Stored, read, swap, update};
use crate::{Bus, RunKey, random_id};

pub struct HeldLease {
    bus: Bus,
    key: String,
    lease: Lease,
    revision: u64,
    /// In a pool's account, the clerk keeps the lease, and the worker has only this permit.
    permit: Arc<[u8]>,
}

pub enum LeaseState {
    Unclaimed,
    Held { revision: u64, spend: Option<Spend> },
    Revoked { spend: Option<Spend> },
}

impl Bus {
    /// Returns `None` if the attempt has been claimed or revoked.
    pub async fn claim(&self, run: &RunKey, attempt: AttemptNo, worker: &str) -> Result<Option<HeldLease>> {
        let (key, lease) = (format!("{run}.{attempt}"), Lease { worker: worker.to_owned(), ..Lease::default() });
        if let Some(clerk) = &self.0.clerk {
            let permit = claim_through(clerk, (run.clone(), attempt.get())).await?;
            return Ok(permit.map(|permit| HeldLease { bus: self.clone(), key, lease, revision: 0, permit }));
        }
        let revision = swap(&self.0.leases, &key, &lease, 0).await?;
        Ok(revision.map(|revision| HeldLease { bus: self.clone(), key, lease, revision, permit: Arc::default() }))
    }

    /// Returns true if the attempt's lease belongs to the worker of `own`, now or since an earlier call.
    pub(crate) async fn create_lease(&self, run: &RunKey, attempt: u32, own: &Lease) -> Result<bool> {
        Ok(swap(&self.0.leases, &format!("{run}.{attempt}"), own, 0).await?.is_some()
            || self.stored_lease(run, attempt).await?.worker == own.worker)
    }

    /// The lease is empty if the attempt has none.
    pub(crate) async fn stored_lease(&self, run: &RunKey, attempt: u32) -> Result<Lease> {
        Ok(read(&self.0.leases, &format!("{run}.{attempt}")).await?.value.unwrap_or_default())
    }

    pub(crate) async fn update_lease<T>(
        &self,
        run: &RunKey,
        attempt: u32,
        change: impl Fn(&mut Lease) -> T,
    ) -> Result<T> {
        update(&self.0.leases, &format!("{run}.{attempt}"), change).await
    }

    pub async fn lease(&self, run: &RunKey, attempt: AttemptNo) -> Result<LeaseState> {
        let Stored { value, revision } = read::<Lease>(&self.0.leases, &format!("{run}.{attempt}")).await?;
        Ok(match value {
            None => LeaseState::Unclaimed,
            Some(lease) if lease.worker.is_empty() => LeaseState::Revoked { spend: lease.spend },
            Some(lease) => LeaseState::Held { revision, spend: lease.spend },
        })
    }

    /// Revokes the lease, unless it has been renewed since `revision`. Returns true if it did.
    pub async fn expire(&self, run: &RunKey, attempt: AttemptNo, revision: u64, spend: Option<Spend>) -> Result<bool> {
        // The rest of the lease says what a late report may still count.
        let revoked = Lease { worker: String::new(), spend, ..self.stored_lease(run, attempt.get()).await? };
        Ok(swap(&self.0.leases, &format!("{run}.{attempt}"), &revoked, revision).await?.is_some())
    }

    /// Asks the attempt's worker to stop. If the attempt has no worker yet, none will start it.
    pub async fn recall(&self, run: &RunKey, attempt: AttemptNo) -> Result<()> {
        self.update_lease(run, attempt.get(), |lease| lease.recalled = true).await
    }

    /// Leaves these steers for the attempt's worker.
    pub async fn pass_on_steers(&self, run: &RunKey, attempt: AttemptNo, steers: &[Reply]) -> Result<()> {
        self.wish(run, attempt, |wishes, _| steers.clone_into(&mut wishes.steers)).await.map(drop)
    }

    /// Asks the attempt's worker for a preview, and returns its number. Returns `None` if the attempt has no worker.
    pub async fn ask_for_preview(&self, run: &RunKey, attempt: AttemptNo) -> Result<Option<u32>> {
        // Asking again before the answer changes nothing, so it cannot keep a lost worker's lease alive.
        let ask = |wishes: &mut Wishes, last: u32| wishes.preview = wishes.preview.max(last.saturating_add(1));
        Ok(self.wish(run, attempt, ask).await?.map(|wishes| wishes.preview))
    }

    /// Returns the last preview that the attempt's worker has made.
    pub async fn preview(&self, run: &RunKey, attempt: AttemptNo) -> Result<Preview> {
        Ok(self.stored_lease(run, attempt.get()).await?.preview.unwrap_or_default())
    }

    /// `change` also gets the number of the last preview. A lease that nobody holds is left alone, because creating it
    /// would revoke it.
    async fn wish(
        &self,
        run: &RunKey,
        attempt: AttemptNo,
        change: impl Fn(&mut Wishes, u32),
    ) -> Result<Option<Wishes>> {
        let change = |lease: &mut Lease| {
            let last = lease.preview.as_ref().map_or(0, |preview| preview.number);
            let wishes = (!lease.worker.is_empty()).then(|| lease.wishes.get_or_insert_default())?;
            change(wishes, last);
            Some(wishes.clone())
        };
        self.update_lease(run, attempt.get(), change).await
    }
}

/// The claimant's name is random, because the clerk gives the permit to anyone who repeats the claim.
async fn claim_through(clerk: &ClerkClient, attempt: (RunKey, u32)) -> Result<Option<Arc<[u8]>>> {
    let Some(offered) = clerk.offered.lock().remove(&attempt) else { return Ok(None) };
    let permit: Vec<u8> = clerk.ask(request(Kind::Claim(random_id(26)), offered)).await?;
    Ok(Some(Arc::<[u8]>::from(permit)).filter(|permit| !permit.is_empty()).inspect(|permit| {
        clerk.held.lock().insert(attempt, permit.clone());
    }))
}

impl HeldLease {
    /// Returns the wishes as they were at the last renewal.
    pub fn wishes(&self) -> Wishes {
        self.lease.wishes.clone().unwrap_or_default()
    }

    /// The next renewal stores this preview.
    pub fn show(&mut self, preview: Option<Preview>) {
        self.lease.preview = preview;
    }

    /// Returns false once the lease is lost or recalled. A recalled lease is still renewed, until the report is sent.
    pub async fn renew(&mut self, spend: Option<Spend>) -> Result<bool> {
        if let Some(clerk) = &self.bus.0.clerk {
            let renew = Renew { spend, preview: self.lease.preview.clone() };
            let renewed: Renewed = clerk.ask(request(Kind::Renew(renew), self.permit.to_vec())).await?;
            self.lease.wishes = renewed.wishes;
            return Ok(renewed.goes_on);
        }
        let leases = &self.bus.0.leases;
        self.lease.spend = spend;
        if let Some(revision) = swap(leases, &self.key, &self.lease, self.revision).await? {
            self.revision = revision;
            return Ok(!self.lease.recalled);
        }
        // Someone else has changed the lease, or an earlier renewal was stored but its answer was lost.
        let stored: Stored<Lease> = read(leases, &self.key).await?;
        let Some(lease) = stored.value.filter(|lease| lease.worker == self.lease.worker) else { return Ok(false) };
        (self.revision, self.lease) = (stored.revision, lease);
        Ok(!self.lease.recalled)
    }
}
