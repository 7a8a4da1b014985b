//! Gives a pool its own orders, and takes leases and reports only from the worker that holds the attempt.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use async_nats::HeaderMap;
use atta_flow::model::{RepoName, Sender};
use atta_text::is_name;
use atta_wire::clerk_answer::{Names, Offer};
use atta_wire::{ClerkRequest, Grant, Input, Message, Order, Permit, Reserve, Spend, clerk_request, input};
use tokio::time::sleep;

use super::shared::Clerk;
use crate::blobs::{header, packed};
use crate::consumers::{agents_lane, of_lane};
use crate::permits::run_of;
use crate::queues::TRACE_HEADER;
use crate::scan::next_after;
use crate::subjects::Lane;

/// A lane that this engine has not served yet is looked at this often.
const NEW_LANE_POLL: Duration = Duration::from_millis(250);

fn own_lane<'a>(pool: &'a str, lane: &'a clerk_request::Lane) -> Result<Lane<'a>> {
    agents_lane(pool, &lane.track, &lane.name).context("that names no lane of agents")
}

/// A negative price would take other runs' spending off the day's total.
fn drop_false_prices(spend: &mut Option<Spend>) {
    for usage in spend.iter_mut().flat_map(|spend| &mut spend.models) {
        usage.usd = usage.usd.filter(|usd| usd.is_finite() && *usd >= 0.0);
    }
}

impl Clerk {
    pub async fn pull(&self, pool: &str, lane: &clerk_request::Lane) -> Result<Offer> {
        let (bus, lane) = (&self.bus, own_lane(pool, lane)?);
        let config = of_lane(lane);
        let known = self.idle.lock().get_mut(&lane.subject()).map(Vec::pop);
        // Only a lane that has had an order gets a consumer, so a worker cannot fill the broker with them.
        if known.is_none() && next_after(&bus.0.work, &config.filter_subject, 0).await?.is_none() {
            sleep(NEW_LANE_POLL).await;
            return Ok(Offer::default());
        }
        let mut puller = match known.flatten() {
            Some(puller) => puller,
            None => bus.puller(&bus.0.work, config).await?,
        };
        let pulled = puller.pull().await?;
        self.idle.lock().entry(lane.subject()).or_default().push(puller);
        let Some(message) = pulled else { return Ok(Offer::default()) };
        let ack = message.reply.as_deref().unwrap_or_default();
        match self.offer(pool, &message.subject, message.headers.as_ref(), &message.payload, ack).await? {
            Some(offer) => Ok(offer),
            None => bus.0.client.publish(ack.to_owned(), "+ACK".into()).await.map(|()| Ok(Offer::default()))?,
        }
    }

    pub async fn take_out_of_order(&self, pool: &str, lane: &clerk_request::Lane) -> Result<Offer> {
        ensure!(is_name(&lane.repo), "that names no repository");
        let repo = RepoName::from(&lane.repo);
        let oldest = self.bus.remove_oldest(Lane { repo: Some(&repo), ..own_lane(pool, lane)? }).await?;
        let Some(message) = oldest else { return Ok(Offer::default()) };
        Ok(self.offer(pool, &message.subject, Some(&message.headers), &message.payload, "").await?.unwrap_or_default())
    }

    /// Returns `None` for an order that cannot be read. The sweeper queues a good one in its place.
    async fn offer(
        &self,
        pool: &str,
        subject: &str,
        headers: Option<&HeaderMap>,
        payload: &[u8],
        ack: &str,
    ) -> Result<Option<Offer>> {
        let order = self.bus.unpack::<Order>(headers, payload).await;
        let Ok(order) = order.inspect_err(|error| tracing::warn!("dropping an order: {error:#}")) else {
            return Ok(None);
        };
        let permit = Permit {
            pool: pool.to_owned(),
            repo: order.repo.clone(),
            run: order.run.clone(),
            attempt: order.attempt,
            track: order.track.clone(),
            holds_lease: false,
            ack: ack.to_owned(),
            observes: (self.observes)(order).await,
        };
        Ok(Some(Offer {
            permit: self.bus.sign(&permit).await?,
            subject: subject.to_owned(),
            ack: permit.ack,
            trace: header(headers, TRACE_HEADER).unwrap_or_default().to_owned(),
            order: Some(packed(headers, payload)),
        }))
    }

    pub async fn list(&self, pool: &str, lane: &clerk_request::Lane) -> Result<Names> {
        ensure!(is_name(&lane.track), "that names no track");
        let names = match lane.name.is_empty() {
            true => self.bus.busy_lanes(pool, &lane.track).await?.into_iter().collect(),
            false => self.bus.repos_in(own_lane(pool, lane)?).await?.iter().map(RepoName::to_string).collect(),
        };
        Ok(Names { names })
    }

    pub async fn settle(&self, permit: &Permit, how: &'static str) -> Result<()> {
        ensure!(!permit.ack.is_empty(), "that order has left its queue");
        Ok(self.bus.0.client.publish(permit.ack.clone(), how.into()).await?)
    }

    /// Returns the holder's permit, or nothing if another worker has claimed the attempt.
    pub async fn claim(&self, permit: &Permit, claimant: &str) -> Result<Vec<u8>> {
        ensure!(is_name(claimant), "that names no claimant");
        let (run, attempt) = (run_of(permit), permit.attempt.into());
        if self.bus.claim(&run, attempt, claimant).await?.is_none()
            && self.bus.claimed(&run, attempt).await?.is_none_or(|lease| lease.holder() != claimant)
        {
            return Ok(Vec::new());
        }
        self.bus.sign(&Permit { holds_lease: true, ack: String::new(), ..permit.clone() }).await
    }

    pub async fn renew(&self, permit: &Permit, mut spend: Option<Spend>) -> Result<bool> {
        drop_false_prices(&mut spend);
        match self.bus.claimed(&run_of(permit), permit.attempt.into()).await? {
            Some(mut lease) => lease.renew(spend).await,
            None => Ok(false),
        }
    }

    pub async fn reserve(&self, permit: &Permit, wish: Reserve) -> Result<Grant> {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_micros() as i64;
        self.bus.reserve(&run_of(permit), permit.attempt, wish, now).await
    }

    pub async fn report(&self, permit: &Permit, request: ClerkRequest) -> Result<()> {
        let mut input = Input::decode(self.body(request).await?.as_slice())?;
        let Some(input::Kind::Report(report)) = &mut input.kind else { bail!("a pool may send only reports") };
        ensure!(report.attempt == permit.attempt, "the permit is for another attempt");
        drop_false_prices(&mut report.spend);
        self.bus.send_input(Sender::Agents, &run_of(permit), &input).await
    }
}
