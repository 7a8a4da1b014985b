//! Questions to the field servers. Each answer includes every deposit that was acknowledged before the call.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use async_nats::Request;
use atta_field::{Activity, Address, Candidate, Conflict, Curve, Deposit, Folder, Hotspot, Question, Situation};
use atta_flow::model::RepoName;
use atta_text::english;
use atta_wire::{FieldQuery, Message, Problem, query_result};
use backon::Retryable;
use bytes::Bytes;
use jiff::Timestamp;

use crate::Bus;
use crate::calls::{at_once, nobody_answers, timed_out, while_starting};
use crate::subjects::FIELD;
use crate::waits::waiting_for;

const SERVER_WAIT: Duration = Duration::from_secs(10);
/// A question changes nothing, so it is asked again if a field server dies before it answers.
const ANSWER_WAIT: Duration = Duration::from_secs(15);
const RETRIES: usize = 7;

impl Bus {
    /// Returns the hottest locations first. With `at`, later deposits are left out.
    pub async fn field(
        &self,
        repo: &RepoName,
        top: usize,
        scope: Option<&str>,
        at: Option<Timestamp>,
    ) -> Result<Vec<Hotspot>> {
        let question = Question::Hotspots { top, scope: scope.map(str::to_owned), at };
        Ok(serde_json::from_slice(&self.ask_field(repo, &question).await?)?)
    }

    /// Returns each place that `location` can mean, with `limit` of its newest and strongest deposits, including those of the places
    /// inside it.
    pub async fn history(
        &self,
        repo: &RepoName,
        scope: Option<&str>,
        location: &str,
        limit: usize,
    ) -> Result<Vec<(Hotspot, Vec<Deposit>)>> {
        let question = Question::History { scope: scope.map(str::to_owned), location: location.to_owned(), limit };
        let places: Vec<(Hotspot, Vec<Address>)> = serde_json::from_slice(&self.ask_field(repo, &question).await?)?;
        let mut history = Vec::new();
        for (hotspot, addresses) in places {
            history.push((hotspot, self.deposits_at(repo, &addresses).await?));
        }
        Ok(history)
    }

    /// Returns the outermost locations whose live findings reach the threshold, hottest first. The fixes and
    /// refusals in `after` count as if they were stored. The folders that keep drawing trouble follow.
    pub async fn candidates(&self, repo: &RepoName, limit: usize, after: Vec<Deposit>) -> Result<Vec<Candidate>> {
        Ok(serde_json::from_slice(&self.ask_field(repo, &Question::Candidates { limit, after }).await?)?)
    }

    /// Returns the candidate that a location's other findings make without these, if they make one.
    pub async fn candidate_without(
        &self,
        repo: &RepoName,
        place: &Hotspot,
        findings: Vec<String>,
    ) -> Result<Option<Candidate>> {
        let question =
            Question::CandidateWithout { scope: place.scope.clone(), location: place.location.clone(), findings };
        Ok(serde_json::from_slice(&self.ask_field(repo, &question).await?)?)
    }

    /// Returns what is live and what is refused at a location, whatever its score is.
    pub async fn situation(&self, repo: &RepoName, scope: &str, location: &str) -> Result<Situation> {
        let question = Question::Situation { scope: scope.to_owned(), location: location.to_owned() };
        Ok(serde_json::from_slice(&self.ask_field(repo, &question).await?)?)
    }

    pub async fn curve(&self, repo: &RepoName, scope: &str, location: &str) -> Result<Curve> {
        let question = Question::Curve { scope: scope.to_owned(), location: location.to_owned() };
        Ok(serde_json::from_slice(&self.ask_field(repo, &question).await?)?)
    }

    /// Returns the locations where strong evidence meets a strong refusal.
    pub async fn conflicts(
        &self,
        repo: &RepoName,
        top: usize,
        scope: Option<&str>,
        at: Option<Timestamp>,
    ) -> Result<Vec<Conflict>> {
        let question = Question::Conflicts { top, scope: scope.map(str::to_owned), at };
        Ok(serde_json::from_slice(&self.ask_field(repo, &question).await?)?)
    }

    /// Returns the hottest folders. Their past scores are dear, and are left out without `with_scores`.
    pub async fn folders(
        &self,
        repo: &RepoName,
        top: usize,
        at: Option<Timestamp>,
        with_scores: bool,
    ) -> Result<Vec<Folder>> {
        let question = Question::Folders { top, name: None, at, with_scores };
        Ok(serde_json::from_slice(&self.ask_field(repo, &question).await?)?)
    }

    /// Returns `None` if the repository has no such folder.
    pub async fn folder(&self, repo: &RepoName, name: &str) -> Result<Option<Folder>> {
        let question = Question::Folders { top: 1, name: Some(name.to_owned()), at: None, with_scores: true };
        Ok(serde_json::from_slice::<Vec<Folder>>(&self.ask_field(repo, &question).await?)?.pop())
    }

    pub async fn activity(&self, repo: &RepoName, since: Timestamp) -> Result<Activity> {
        Ok(serde_json::from_slice(&self.ask_field(repo, &Question::Activity { since }).await?)?)
    }

    /// Returns the hot endpoints and queries whose code is not known.
    pub async fn unlocated(&self, repo: &RepoName, limit: usize) -> Result<Vec<Hotspot>> {
        Ok(serde_json::from_slice(&self.ask_field(repo, &Question::Unlocated { limit }).await?)?)
    }

    /// Returns source files, each with the reason for choosing it. `shares` are for recently changed, random, hot and
    /// recently fixed files.
    pub async fn explore(
        &self,
        repo: &RepoName,
        budget: usize,
        shares: [f64; 4],
        seed: u64,
    ) -> Result<Vec<(String, String)>> {
        Ok(serde_json::from_slice(&self.ask_field(repo, &Question::Explore { budget, shares, seed }).await?)?)
    }

    /// Returns the file of each frame, if the repository is the library that the frame is in.
    pub async fn library_files(&self, repo: &RepoName, frames: &[String]) -> Result<Vec<Option<String>>> {
        let question = serde_json::to_vec(&Question::LibraryFiles { frames: frames.to_vec() })?;
        Ok(serde_json::from_slice(&self.send_to_field(repo, FieldQuery { question, ..Default::default() }).await?)?)
    }

    /// Has a field server do something that needs an observer's key. It may start a run, so it is never repeated.
    pub async fn errand(&self, repo: &RepoName, question: Vec<u8>) -> Result<Vec<u8>> {
        self.send_to_field(repo, FieldQuery { question, first: false, is_errand: true }).await
    }

    async fn ask_field(&self, repo: &RepoName, question: &Question) -> Result<Vec<u8>> {
        let first = !self.0.asked_field.swap(true, Ordering::Relaxed);
        self.send_to_field(repo, FieldQuery { question: serde_json::to_vec(question)?, first, is_errand: false }).await
    }

    async fn send_to_field(&self, repo: &RepoName, query: FieldQuery) -> Result<Vec<u8>> {
        let (wait, retries) = if query.is_errand { (crate::QUERY_TIMEOUT, 0) } else { (ANSWER_WAIT, RETRIES) };
        let payload = Bytes::from(query.encode_to_vec());
        let send = || {
            let request = Request::new().payload(payload.clone()).timeout(Some(wait));
            self.0.client.send_request(format!("{FIELD}.{repo}"), request)
        };
        let ask = || send.retry(while_starting(SERVER_WAIT)).when(nobody_answers);
        let reply = match waiting_for(|| english!("waits.field"), ask.retry(at_once(retries)).when(timed_out)).await {
            Err(error) if nobody_answers(&error) => {
                return Err(
                    Problem::new("no worker keeps the field", "start `atta serve` with the group `field`").into()
                );
            }
            reply => reply?,
        };
        match self.read_answer(reply.headers.as_ref(), &reply.payload).await? {
            Some(query_result::Kind::Field(json)) => Ok(json),
            _ => bail!("the field server sent no answer"),
        }
    }
}
