//! Sends commands to the engine and queries to the edge, for one repository.

use anyhow::{Result, bail};
use atta_bus::{Bus, RunKey, Sender, random_id};
use atta_flow::model::{RepoName, RunId};
use atta_flow::run::Run;
use atta_wire::command::Action;
use atta_wire::query::Kind as Query;
use atta_wire::query_result::Kind as Answer;
use atta_wire::{Command, Diff, Prepare, Prepared, ReadTicket, Refresh, Task, Via};

pub struct RepoClient {
    pub bus: Bus,
    pub repo: RepoName,
    pub pool: String,
    /// This is the caller's own track. On the stable track, each new run may still be drawn for a canary.
    pub track: String,
    /// Commands and new runs are recorded under this name.
    pub requester: String,
    pub via: Via,
}

impl RepoClient {
    /// Sends a command and waits for its receipt. `halt` is the number of the halt that the person saw.
    pub async fn command(&self, sender: Sender, key: &RunKey, halt: u32, action: Action) -> Result<()> {
        let command = Command {
            id: random_id(16),
            by: self.requester.clone(),
            via: self.via.into(),
            halt,
            action: Some(action),
            ..Command::default()
        };
        self.bus.command(sender, key, command).await
    }

    pub async fn ask(&self, query: Query) -> Result<Option<Answer>> {
        self.bus.query(Some(&self.pool), &self.repo, query).await
    }

    /// Sends a query whose answer is a task.
    pub async fn read_task(&self, query: Query) -> Result<ReadTicket> {
        let Some(Answer::Ticket(read)) = self.ask(query).await? else { bail!("the edge returned no task") };
        Ok(read)
    }

    /// Makes the edge fetch the base and pin a release. Without a `run`, no track is drawn and `track` is used.
    pub async fn prepare(&self, flow: &str, base: &str, run: Option<(&RunId, &Task)>, track: &str) -> Result<Prepared> {
        let tickets = run.map(|(_, task)| task);
        let (run, ticket_author) = run.map(|(id, task)| (id.to_string(), task.author.clone())).unwrap_or_default();
        let tickets = tickets.into_iter().flat_map(|task| task.items.iter().chain([task])).filter_map(Task::ticket);
        let tickets = tickets.rev().map(|ticket| ticket.id.clone()).collect();
        let (base, track, requester) = (base.to_owned(), track.to_owned(), self.requester.clone());
        let query = Prepare { flow: flow.to_lowercase(), base, run, track, requester, ticket_author, tickets };
        let Some(Answer::Prepared(prepared)) = self.ask(Query::Prepare(query)).await? else {
            bail!("the edge returned no release")
        };
        Ok(prepared)
    }

    /// Makes the edge publish the limits that atta.toml has now. It fails if that file has a mistake.
    pub async fn refresh_limits(&self) -> Result<()> {
        self.ask(Query::Refresh(Refresh {})).await.map(drop)
    }

    /// Returns the text of the repository's settings, as the edge has them.
    pub async fn settings(&self) -> Result<String> {
        let Some(Answer::Settings(text)) = self.ask(Query::Settings(Refresh {})).await? else {
            bail!("the edge returned no settings")
        };
        Ok(text)
    }

    /// Makes the edge try the credentials of the forge and the tracker.
    pub async fn check_access(&self) -> Result<()> {
        self.ask(Query::CheckAccess(Refresh {})).await.map(drop)
    }

    /// Returns the change of the run's last checkpoint, as a patch.
    pub async fn diff(&self, run: &Run) -> Result<Vec<u8>> {
        let query = Diff { base: Some(run.work.base.clone()), head: Some(run.work.head.clone()) };
        let Some(Answer::Diff(diff)) = self.ask(Query::Diff(query)).await? else { bail!("the edge returned no diff") };
        Ok(diff)
    }
}
