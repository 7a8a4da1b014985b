//! Keeps a pool's leases, and takes renewals, reservations and reports only from the worker that holds the attempt.

use anyhow::{Context, Result, bail, ensure};
use atta_flow::engine::pool_lease;
use atta_flow::model::Sender;
use atta_text::is_name;
use atta_wire::clerk_answer::Renewed;
use atta_wire::clerk_request::Renew;
use atta_wire::{ClerkRequest, Grant, Input, Lease, Message, Permit, grant, input};

use super::data::object_name;
use super::shared::Clerk;
use crate::permits::{now, run_of};

impl Clerk {
    /// Returns the holder's permit, or nothing if another worker has claimed the attempt.
    pub async fn claim(&self, permit: &Permit, claimant: &str) -> Result<Vec<u8>> {
        ensure!(is_name(claimant), "that names no claimant");
        ensure!(pool_lease::may_claim(permit, now()), "the permit has expired");
        let own = Lease { worker: claimant.to_owned(), renewed_at: now().0, ..Lease::default() };
        if !self.bus.create_lease(&run_of(permit), permit.attempt, &own).await? {
            return Ok(Vec::new());
        }
        self.bus.sign(&Permit { holds_lease: true, ack: String::new(), ..permit.clone() }).await
    }

    pub async fn renew(&self, permit: &Permit, Renew { spend, preview }: Renew) -> Result<Renewed> {
        preview.iter().try_for_each(|preview| object_name(&preview.patch).map(drop))?;
        let renew = |lease: &mut Lease| {
            let goes_on = pool_lease::renew(lease, spend.clone(), now());
            if goes_on {
                lease.preview.clone_from(&preview);
            }
            Renewed { goes_on, wishes: lease.wishes.clone().filter(|_| goes_on) }
        };
        self.bus.update_lease(&run_of(permit), permit.attempt, renew).await
    }

    /// A session that asks again gets its first grant, and nothing more is reserved.
    pub async fn reserve(&self, permit: &Permit) -> Result<Grant> {
        let (run, wish) = (run_of(permit), permit.wish.context("only a role's attempt may reserve money")?);
        let lease = self.bus.stored_lease(&run, permit.attempt).await?;
        if !pool_lease::is_held(&lease, now()) {
            // The worker then reports that it got no money, which is not counted as a failed session.
            return Ok(Grant { kind: grant::Kind::Spent.into(), usd: None });
        } else if let Some(grant) = lease.grant {
            return Ok(grant);
        }
        let grant = self.bus.reserve(&run, permit.attempt, wish, now().0).await?;
        match grant.kind() {
            grant::Kind::Spent | grant::Kind::Wait => Ok(grant),
            grant::Kind::Full | grant::Kind::Reduced => {
                self.bus
                    .update_lease(&run, permit.attempt, |lease| pool_lease::grant(lease, grant, permit, now()))
                    .await
            }
        }
    }

    /// A worker that was taken for lost may still report. The conductor counts each attempt's spending once.
    pub async fn report(&self, permit: &Permit, request: ClerkRequest) -> Result<()> {
        let (run, mut input) = (run_of(permit), Input::decode(self.body(request).await?.as_slice())?);
        let Some(input::Kind::Report(report)) = &mut input.kind else { bail!("a pool may send only reports") };
        ensure!(report.attempt == permit.attempt, "the permit is for another attempt");
        if report.spend.is_some()
            && let Some(note) =
                pool_lease::bound(&self.bus.stored_lease(&run, permit.attempt).await?, &mut report.spend)
        {
            tracing::warn!(pool = permit.pool, run = permit.run, "{note}");
            report.notes.push(note.into());
        }
        self.bus.send_input(Sender::Agents, &run, &input).await?;
        self.bus.update_lease(&run, permit.attempt, pool_lease::close).await
    }
}
