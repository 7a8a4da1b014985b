//! Checks that the colony knows a repository, and makes it forget one.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use atta_bus::{Index, RunKey, Sender};
use atta_flow::model::RepoName;
use atta_text::{english, suggest};
use atta_wire::command::Action;
use atta_wire::{Cancel, Problem, State};
use tokio::time::{Instant, sleep};

use crate::{RepoClient, now};

/// A script may start an edge and a command at the same moment.
const START_WAIT: Duration = Duration::from_secs(3);

/// Refuses a repository that no edge has served. While the colony has none at all, one that `may_be_first` is taken,
/// because its edge may start later.
pub async fn check_known(bus: &atta_bus::Bus, repo: &RepoName, may_be_first: bool) -> Result<()> {
    let deadline = Instant::now() + START_WAIT;
    while bus.limits(repo).await?.is_none() {
        let known = bus.repos().await?;
        if may_be_first && known.is_empty() {
            break;
        } else if Instant::now() > deadline {
            let hint = match known.is_empty() {
                true => english!("cli.no_repository_hint"),
                false => suggest(repo, known.iter().map(RepoName::as_str)),
            };
            bail!(Problem::new(english!("cli.unknown_repository", repo), hint));
        }
        sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

/// Ends the runs and stops of a repository that no edge serves. It writes nothing outside. Returns the ended runs.
pub async fn forget(client: &RepoClient, index: &Index) -> Result<Vec<RunKey>> {
    let RepoClient { bus, repo, .. } = client;
    let is_served = bus.workers().await?.iter().any(|worker| worker.repos.iter().any(|own| own == repo));
    ensure!(!is_served, Problem::new(english!("cli.still_served", repo), english!("cli.still_served_hint", repo)));
    bus.set_forgotten(repo, now()).await?;
    let unfinished =
        index.of(repo).into_iter().filter(|(_, run)| ![State::Done, State::Cancelled].contains(&run.state()));
    let keys = Vec::from_iter(unfinished.map(|(id, _)| RunKey::new(repo, id)));
    for key in &keys {
        client.command(Sender::Operator, key, 0, Action::Cancel(Cancel::default())).await?;
    }
    bus.drop_orders(repo).await?;
    bus.update_observers(repo, |known| known.observers.clear()).await?;
    bus.set_loop_trouble(repo, String::new()).await?;
    bus.update_stops(|stops| atta_warden::stops::forget(stops, repo)).await?;
    Ok(keys)
}
