//! The sealed runs that a command waits for.

use anyhow::Result;
use atta_bus::{Journal, RunKey};
use atta_flow::model::Halt;
use atta_flow::run::Run;
use atta_wire::command::Action;
use atta_wire::{Resume, STABLE_TRACK, Started};

use crate::client::Client;
use crate::follow::Poller;

/// Each run has a value by which the caller knows it.
pub struct Batch<T> {
    running: Vec<(Journal, T)>,
    poller: Poller,
}

impl<T> Batch<T> {
    pub fn new() -> Self {
        Self { running: Vec::new(), poller: Poller::default() }
    }

    pub fn len(&self) -> usize {
        self.running.len()
    }

    /// Returns what the runs may still have spent when they end.
    pub fn most_usd(&self) -> f64 {
        let seals = self.running.iter().filter_map(|(journal, _)| journal.run.as_ref()?.header.seal.as_ref());
        seals.map(|seal| seal.usd).sum()
    }

    /// Starts the run, unless an earlier command has. A run that met a shared stop continues.
    pub async fn add(&mut self, client: &mut Client, started: Started, value: T) -> Result<()> {
        let mut journal = client.bus.journal(RunKey::new(&client.repo, &started.id)).await?;
        let (repo, pool, track) = (client.repo.to_string(), client.pool.clone(), STABLE_TRACK.to_owned());
        let action = match &journal.run {
            None => Some(Action::Start(Started { repo, pool, track, ..started })),
            Some(run) => is_held_up(run).then(|| Action::Resume(Resume::default())),
        };
        if let Some(action) = action {
            let sent = client.send(&journal.key, 0, action).await;
            // Another command that carries on the same work may have been quicker.
            if !client.bus.catch_up(&mut journal).await? {
                sent?;
            }
        }
        self.running.push((journal, value));
        Ok(())
    }

    /// Waits until a run halts. Returns `None` if there is no run.
    pub async fn next(&mut self, client: &mut Client) -> Result<Option<(Run, T)>> {
        while !self.running.is_empty() {
            for place in 0..self.running.len() {
                let journal = &mut self.running[place].0;
                match client.bus.catch_up(journal).await {
                    Ok(true) => self.poller.reset(),
                    Err(error) if error.is::<atta_wire::Problem>() => return Err(error),
                    // The broker may be unreachable for a moment, and the poller gives up if that lasts.
                    Ok(false) | Err(_) => {}
                }
                if journal.run()?.status.halt().is_some() {
                    let (journal, value) = self.running.remove(place);
                    return Ok(Some((journal.into_run()?, value)));
                }
            }
            self.poller.wait(client).await?;
        }
        Ok(None)
    }
}

/// Returns true if a limit that all runs share has stopped the run. The next run would meet it too.
pub fn is_held_up(run: &Run) -> bool {
    run.status.halt().is_some_and(Halt::is_shared_stop)
}

/// Two runs for each worker keep it busy, because one can run its checks while the other has an agent.
pub async fn usual_size(client: &Client) -> Result<usize> {
    Ok(2 * client.bus.workers().await?.iter().filter(|worker| atta_warden::canary::runs_agents(worker)).count().max(1))
}
