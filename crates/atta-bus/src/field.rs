//! Questions to the keepers of the field. Each answer reflects every deposit acknowledged before the call.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use async_nats::{Request, RequestErrorKind};
use atta_field::{Address, Candidate, Deposit, Hotspot, Question};
use atta_wire::{FieldQuery, Message, Problem, Problems, QueryResult, query_result};
use bytes::Bytes;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::Bus;
use crate::subjects::FIELD;

const KEEPER_WAIT: Duration = Duration::from_secs(10);
/// A question changes nothing, so one that a dying keeper took is simply asked again.
const ANSWER_WAIT: Duration = Duration::from_secs(15);
const TRIES: u32 = 8;

impl Bus {
    /// Hottest first. With `at`, deposits that are later are left out.
    pub async fn field(
        &self,
        repo: &str,
        top: usize,
        scope: Option<&str>,
        at: Option<Timestamp>,
    ) -> Result<Vec<Hotspot>> {
        let question = Question::Hotspots { top, scope: scope.map(str::to_owned), at };
        Ok(serde_json::from_slice(&self.ask_keeper(repo, &question).await?)?)
    }

    /// Each place that `location` can mean, with its `limit` newest deposits and those that add up into it.
    pub async fn history(
        &self,
        repo: &str,
        scope: Option<&str>,
        location: &str,
        limit: usize,
    ) -> Result<Vec<(Hotspot, Vec<Deposit>)>> {
        let question = Question::History { scope: scope.map(str::to_owned), location: location.to_owned(), limit };
        let places: Vec<(Hotspot, Vec<Address>)> = serde_json::from_slice(&self.ask_keeper(repo, &question).await?)?;
        let mut history = Vec::new();
        for (hotspot, addresses) in places {
            history.push((hotspot, self.deposits_at(repo, &addresses).await?));
        }
        Ok(history)
    }

    /// The outermost locations whose live findings reach the threshold, hottest first.
    pub async fn candidates(&self, repo: &str, limit: usize) -> Result<Vec<Candidate>> {
        Ok(serde_json::from_slice(&self.ask_keeper(repo, &Question::Candidates { limit }).await?)?)
    }

    /// Source files, each with why it was chosen. `shares` are for recently changed, random, hot and cooling files.
    pub async fn explore(
        &self,
        repo: &str,
        budget: usize,
        shares: [f64; 4],
        seed: u64,
    ) -> Result<Vec<(String, String)>> {
        Ok(serde_json::from_slice(&self.ask_keeper(repo, &Question::Explore { budget, shares, seed }).await?)?)
    }

    async fn ask_keeper(&self, repo: &str, question: &Question) -> Result<Vec<u8>> {
        let first = !self.0.asked_keeper.swap(true, Ordering::Relaxed);
        let payload = Bytes::from(FieldQuery { question: serde_json::to_vec(question)?, first }.encode_to_vec());
        let (mut patience, mut tries) = (Instant::now() + KEEPER_WAIT, 1);
        let reply = loop {
            let request = Request::new().payload(payload.clone()).timeout(Some(ANSWER_WAIT));
            match self.0.client.send_request(format!("{FIELD}.{repo}"), request).await {
                Ok(reply) => break reply,
                Err(error) => match error.kind() {
                    RequestErrorKind::NoResponders if Instant::now() < patience => {
                        sleep(Duration::from_millis(10)).await
                    }
                    RequestErrorKind::NoResponders => {
                        let hint = "start `atta serve` with the group `field`";
                        return Err(Problem::new("no worker keeps the field", hint).into());
                    }
                    RequestErrorKind::TimedOut if tries < TRIES => {
                        (patience, tries) = (Instant::now() + KEEPER_WAIT, tries + 1);
                    }
                    _ => return Err(error.into()),
                },
            }
        };
        match self.unpack::<QueryResult>(reply.headers.as_ref(), &reply.payload).await? {
            QueryResult { kind: Some(query_result::Kind::Field(json)), .. } => Ok(json),
            result if !result.problems.is_empty() => Err(Problems(result.problems).into()),
            result => bail!("{}", result.error),
        }
    }
}
