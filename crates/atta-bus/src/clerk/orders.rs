//! Gives a pool its own orders.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_nats::HeaderMap;
use atta_flow::engine::accounts::wish;
use atta_flow::model::RepoName;
use atta_text::is_name;
use atta_wire::clerk_answer::{Names, Offer};
use atta_wire::order::Work;
use atta_wire::{Order, Permit, clerk_request};
use tokio::time::sleep;

use super::shared::{Clerk, Terms};
use crate::blobs::{header, packed};
use crate::consumers::{agents_lane, of_lane};
use crate::permits::now;
use crate::queues::TRACE_HEADER;
use crate::scan::next_after;
use crate::subjects::Lane;

/// A lane that this engine has not served yet is looked at this often.
const NEW_LANE_POLL: Duration = Duration::from_millis(250);

fn own_lane<'a>(pool: &'a str, lane: &'a clerk_request::Lane) -> Result<Lane<'a>> {
    agents_lane(pool, &lane.track, &lane.name).context("that names no lane of agents")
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
        ensure!(lane.repo.is_empty() || is_name(&lane.repo), "that names no repository");
        let repo = (!lane.repo.is_empty()).then(|| RepoName::from(&lane.repo));
        let oldest = self.bus.remove_oldest(Lane { repo: repo.as_ref(), ..own_lane(pool, lane)? }).await?;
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
        let Terms { observes, longest } = (self.terms_of)(order.clone()).await;
        let permit = Permit {
            pool: pool.to_owned(),
            repo: order.repo.clone(),
            run: order.run.clone(),
            attempt: order.attempt,
            track: order.track.clone(),
            holds_lease: false,
            ack: ack.to_owned(),
            observes,
            wish: if let Some(Work::Role(brief)) = &order.work { Some(wish(brief)) } else { None },
            longest_millis: longest.as_millis() as u64,
            offered_at: now().0,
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
}
