//! The clerk, which acts in the broker for pools whose accounts cannot reach JetStream.
//!
//! A broker's permissions see only subjects. They cannot stop a header that purges a bucket, or tell two workers of a
//! pool apart. The clerk takes the pool from the request's subject, which the account's import sets, and the attempt
//! from a permit. It trusts nothing else in a request.

mod allowance;
mod data;
mod keys;
mod leases;
mod orders;
mod shared;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use atta_wire::clerk_request::Kind;
use atta_wire::{ClerkAnswer, ClerkRequest, Message, Permit};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::shared::Clerk;
pub use self::shared::{Terms, TermsOf};
use crate::clerk_client::PART_BYTES;
use crate::subjects::POOLS;
use crate::unreadable::Unreadable;
use crate::{Bus, Call};

/// The requests of one pool may use this much memory at once, so that a flood of them harms no other pool.
const POOL_BYTES: usize = 160 << 20;
/// A request counts as this large even if it has no body.
const REQUEST_BYTES: usize = 32 << 10;

impl Bus {
    /// Answers the requests of pools until the connection is closed.
    pub async fn serve_pools(&self, terms_of: TermsOf) -> Result<()> {
        let clerk =
            Arc::new(Clerk { bus: self.clone(), terms_of, idle: Mutex::default(), allowances: Mutex::default() });
        let (mut calls, mut answers) = (self.calls(&format!("{POOLS}.*.clerk"), "engine").await?, JoinSet::new());
        let mut budgets = HashMap::<String, Arc<Semaphore>>::new();
        loop {
            let call = calls.next().await?;
            while answers.try_join_next().is_some() {}
            let (pool, Ok(request)) = (call.pool().to_owned(), call.read::<ClerkRequest>()) else { continue };
            let budget = budgets.entry(pool).or_insert_with(|| Arc::new(Semaphore::new(POOL_BYTES))).clone();
            let bytes = call.message.payload.len() + memory_for(&request);
            // The worker sends a request again if it gets no answer.
            let Ok(share) = budget.try_acquire_many_owned(bytes as u32) else { continue };
            let clerk = clerk.clone();
            answers.spawn(async move {
                if let Err(error) = clerk.answer(&call, request).await {
                    tracing::debug!(pool = call.pool(), "cannot answer a pool: {error:#}");
                }
                drop(share);
            });
        }
    }
}

/// A blob is collected in a file, and any other body in memory, where it is also decoded.
fn memory_for(request: &ClerkRequest) -> usize {
    let is_piecewise = matches!(request.kind, Some(Kind::Read(_) | Kind::PutBlob(_)));
    REQUEST_BYTES + PART_BYTES * if is_piecewise { 1 } else { 2 * request.parts.len().min(data::MOST_PARTS) }
}

fn stores(kind: &Kind) -> bool {
    use Kind::*;
    match kind {
        Report(_) | Transcript(_) | Deposit(_) | PutBlob(_) | PutPart(_) | PutKey(_) => true,
        Hello(_) | Pull(_) | TakeOutOfOrder(_) | List(_) | Ack(_) | PutBack(_) | Claim(_) | Renew(_) | Reserve(_) => {
            false
        }
        Read(_) | DropTransfer(_) | GetKey(_) | DeleteKey(_) => false,
    }
}

impl Clerk {
    async fn answer(&self, call: &Call, request: ClerkRequest) -> Result<()> {
        let answer = match self.act(call.pool(), request).await {
            Ok(body) => ClerkAnswer { body, ..ClerkAnswer::default() },
            Err(error) => {
                ClerkAnswer { error: format!("{error:#}"), is_unreadable: error.is::<Unreadable>(), body: Vec::new() }
            }
        };
        call.answer_sealed(&answer).await
    }

    async fn act(&self, pool: &str, mut request: ClerkRequest) -> Result<Vec<u8>> {
        let permit = if request.permit.is_empty() { None } else { Some(self.bus.verify(&request.permit).await?) };
        ensure!(permit.as_ref().is_none_or(|permit| permit.pool == pool), "the permit belongs to another pool");
        let with = |holds_lease: bool| -> Result<&Permit> {
            permit.as_ref().filter(|permit| permit.holds_lease == holds_lease).context("that needs a permit")
        };
        let (offered, held) = (|| with(false), || with(true));
        let in_force = async || self.bus.check_in_force(held()?).await.and(held());
        let is_report = matches!(request.kind, Some(Kind::Report(_)));
        if request.kind.as_ref().is_some_and(stores) {
            self.charge(held()?, request.body.len(), is_report)?;
        }
        Ok(match request.kind.take().context("this engine does not know that request")? {
            Kind::Hello(_) => pool.to_owned().encode_to_vec(),
            Kind::Pull(lane) => self.pull(pool, &lane).await?.encode_to_vec(),
            Kind::TakeOutOfOrder(lane) => self.take_out_of_order(pool, &lane).await?.encode_to_vec(),
            Kind::List(lane) => self.list(pool, &lane).await?.encode_to_vec(),
            Kind::Ack(_) => self.settle(offered()?, "+ACK").await?.encode_to_vec(),
            Kind::PutBack(_) => self.settle(offered()?, "-NAK").await?.encode_to_vec(),
            Kind::Claim(claimant) => self.claim(offered()?, &claimant).await?.encode_to_vec(),
            Kind::Renew(renew) => self.renew(held()?, renew).await?.encode_to_vec(),
            Kind::Reserve(_) => self.reserve(held()?).await?.encode_to_vec(),
            Kind::Report(_) => self.report(held()?, request).await?.encode_to_vec(),
            Kind::Transcript(_) => self.transcript(in_force().await?, &request.body).await?.encode_to_vec(),
            Kind::Deposit(_) => self.deposit(in_force().await?, request).await?.encode_to_vec(),
            Kind::PutBlob(_) => self.put_blob(in_force().await?, request).await?.encode_to_vec(),
            Kind::PutPart(_) => self.put_part(in_force().await?, &request.body).await?.encode_to_vec(),
            // A name is a hash or is random, so only a worker that was given it knows it.
            Kind::Read(read) => self.read(&read).await?.encode_to_vec(),
            Kind::DropTransfer(name) => self.bus.drop_transfer(data::object_name(&name)?).await?.encode_to_vec(),
            Kind::GetKey(key) => self.get_key(pool, in_force().await.ok(), &key).await?.encode_to_vec(),
            Kind::PutKey(write) => self.put_key(pool, in_force().await?, &write, request.body).await?.encode_to_vec(),
            Kind::DeleteKey(key) => self.delete_key(pool, in_force().await.ok(), &key).await?.encode_to_vec(),
        })
    }
}
