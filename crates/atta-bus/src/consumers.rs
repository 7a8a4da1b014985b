//! The consumers of the queues. An account that may create a consumer can make it deliver to any subject, so the engine
//! creates them for agents' workers.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_nats::RequestErrorKind;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::{ConsumerErrorKind, Stream};
use atta_flow::model::LaneName;
use atta_text::is_name;
use atta_wire::{Message, Problem, Receipt};
use tokio::time::sleep;

use crate::subjects::{INPUT, LANE, Lane};
use crate::{Bus, Call, Calls};

/// This is short, because a message is acknowledged before its step runs. The lease then protects the step.
const ACK_WAIT: Duration = Duration::from_secs(5);
/// The consumer of a pool that is gone expires after this time. Its messages stay.
const UNUSED_EXPIRY: Duration = Duration::from_secs(7 * 24 * 3600);
const ENGINE_POLL: Duration = Duration::from_secs(1);

fn durable(name: String, filter_subject: String) -> pull::Config {
    pull::Config {
        durable_name: Some(name),
        filter_subject,
        ack_wait: ACK_WAIT,
        inactive_threshold: UNUSED_EXPIRY,
        ..Default::default()
    }
}

pub(crate) fn conductor() -> pull::Config {
    durable("conductor".to_owned(), format!("{INPUT}.>"))
}

pub(crate) fn of_lane(lane: Lane<'_>) -> pull::Config {
    // No name contains a `~`, so two lanes never share a consumer.
    let name = lane.tokens().join("~").replace('*', "");
    durable(name, format!("{}.>", lane.subject()))
}

/// Returns the lane, if the names are those of a lane of agents or checks. Such a lane serves all repositories.
pub(crate) fn agents_lane<'a>(pool: &'a str, track: &'a str, name: &'a str) -> Option<Lane<'a>> {
    let lane = LaneName::parse(name).filter(|lane| *lane != LaneName::Effects)?;
    let tokens = [pool, track, lane.agent().unwrap_or(name)];
    tokens.into_iter().all(is_name).then_some(Lane { pool: Some(pool), track, name, repo: None })
}

fn lane_of_consumer(consumer: &str) -> Option<Lane<'_>> {
    let [pool, track, name, ""] = consumer.split('~').collect::<Vec<_>>()[..] else { return None };
    agents_lane(pool, track, name)
}

impl Bus {
    pub(crate) async fn consumer(&self, stream: &Stream<()>, config: &pull::Config) -> Result<PullConsumer> {
        let name = config.durable_name.as_deref().unwrap_or_default();
        match stream.create_consumer(config.clone()).await {
            // A user's own broker may give agents an account in which nothing answers that request.
            Err(error) if error.kind() == ConsumerErrorKind::Request && lane_of_consumer(name).is_some() => {}
            made => return Ok(made?),
        }
        loop {
            if let Ok(consumer) = stream.get_consumer(name).await {
                return Ok(consumer);
            }
            match self.0.client.request(LANE, name.to_owned().into()).await {
                Err(error) if error.kind() == RequestErrorKind::NoResponders => sleep(ENGINE_POLL).await,
                reply => {
                    Receipt::decode(reply?.payload)?.refusal.map_or(Ok(()), Err)?;
                    return stream.get_consumer(name).await.map_err(|error| anyhow!(error));
                }
            }
        }
    }

    pub async fn lane_requests(&self) -> Result<Calls> {
        self.calls(LANE, "engine").await
    }

    pub async fn open_lane(&self, request: Call) -> Result<()> {
        let made = async {
            let lane = lane_of_consumer(str::from_utf8(&request.message.payload)?).context("that names no lane")?;
            anyhow::Ok(self.0.work.create_consumer(of_lane(lane)).await?)
        };
        let refusal = made
            .await
            .err()
            .map(|error| Problem::new(format!("cannot open a lane: {error:#}"), "see the broker's log"));
        request.answer(&Receipt { refusal }).await
    }
}
