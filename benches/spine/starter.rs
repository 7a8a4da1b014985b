//! Starts runs through the broker, faster than a command for each could.

use std::time::Duration;

use anyhow::{Result, ensure};
use atta_bus::{Bus, Index, RunKey, Sender};
use atta_client::{DEFAULT_POOL, RepoClient};
use atta_flow::model::RepoName;
use atta_flow::model::RunId;
use atta_wire::command::Action;
use atta_wire::{STABLE_TRACK, Started, State, Task};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::rig::REPO;

pub struct Starter {
    client: RepoClient,
    draft: Started,
}

impl Starter {
    /// This waits until an edge worker answers.
    pub async fn of(bus: &Bus, flow: &str) -> Result<Self> {
        let [pool, track, requester] = [DEFAULT_POOL, STABLE_TRACK, "bench"].map(str::to_owned);
        let client =
            RepoClient { bus: bus.clone(), repo: REPO.into(), pool, track, requester, via: atta_wire::Via::Cli };
        let task = Task { title: "Do nothing much".to_owned(), body: "It is done.".to_owned(), ..Task::default() };
        for _ in 0..30 {
            if let Ok((draft, _)) = client.draft(String::new(), task.clone(), flow, "").await {
                return Ok(Self { client, draft });
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(Self { draft: client.draft(String::new(), task, flow, "").await?.0, client })
    }

    pub fn id(&self, number: usize) -> String {
        format!("{}{number:05}", self.draft.flow.replace('-', ""))
    }

    pub async fn start(&self, number: usize) -> Result<()> {
        let (id, branch) = (self.id(number), format!("atta/{}", self.id(number)));
        let (key, started) = (RunKey::new(&RepoName::from(REPO), &id), Started { id, branch, ..self.draft.clone() });
        self.client.command(Sender::Operator, &key, 0, Action::Start(started)).await
    }

    /// Returns once all the runs have reached `state`.
    pub async fn bring(&self, numbers: std::ops::Range<usize>, state: State, index: &mut Index) -> Result<()> {
        stream::iter(numbers.clone()).map(|number| self.start(number)).buffer_unordered(32).try_collect::<()>().await?;
        for id in numbers.map(|number| self.id(number)) {
            while index.get(&self.client.repo, &RunId::from(&id)).is_none_or(|run| run.state() == State::Running) {
                tokio::time::sleep(Duration::from_millis(50)).await;
                index.refresh(&self.client.bus, Some(&self.client.repo)).await?;
            }
            ensure!(
                index.get(&self.client.repo, &RunId::from(&id)).is_some_and(|run| run.state() == state),
                "{:?}",
                index.get(&self.client.repo, &RunId::from(&id))
            );
        }
        Ok(())
    }
}
