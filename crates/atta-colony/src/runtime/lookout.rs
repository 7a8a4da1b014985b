//! Watches the settings and the broker for all of a process's repositories at once, and tells them of what concerns
//! them. Its cost does not depend on their number.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use atta_bus::Lane;
use atta_config::read_config;
use atta_flow::model::{LaneName, RepoName};
use atta_supervisor::activity::sleep;

use super::process::Process;
use super::settings::Group;
use super::suspend::SuspendWatch;

const TICK: Duration = Duration::from_secs(1);

/// What the last look at the broker showed.
#[derive(Default)]
struct Seen {
    logs: BTreeMap<RepoName, u64>,
    announcements: BTreeSet<String>,
}

pub(crate) async fn run(worker: Arc<Process>) -> Result<()> {
    let (settings, mut seen, mut known_text) = (&worker.settings, Seen::default(), None);
    loop {
        // All repositories of a process have their settings in the same file.
        let text = settings.repositories.first().map(|repository| read_config(&repository.config_file));
        if text != known_text {
            known_text = text;
            worker.news.tell_all();
        }
        if settings.runs(Group::Edge) {
            look_at_broker(&worker, &mut seen).await?;
        }
        let suspend = SuspendWatch::new();
        sleep(TICK.min(settings.config.poll())).await;
        // Timers stand still while the machine sleeps, so a schedule may be overdue.
        if suspend.has_slept() {
            worker.news.tell_all();
        }
    }
}

async fn look_at_broker(worker: &Process, seen: &mut Seen) -> Result<()> {
    let (bus, news) = (&worker.bus, &worker.news);
    let effects = Lane { pool: None, track: &worker.settings.track, name: LaneName::Effects.as_str(), repo: None };
    let (index, with_orders, stops) = tokio::try_join!(worker.index(), bus.repos_in(effects), bus.stops())?;
    with_orders.iter().for_each(|repo| news.tell(repo));
    if *index.repos() != seen.logs {
        let moved = index.repos().iter().filter(|(repo, number)| seen.logs.get(*repo) != Some(number));
        moved.for_each(|(repo, _)| news.tell(repo));
        seen.logs.clone_from(index.repos());
    }
    for new in stops.unsent.iter().filter(|one| !seen.announcements.contains(&one.key)) {
        if new.repo.is_empty() { news.tell_all() } else { news.tell(&RepoName::from(&new.repo)) }
    }
    seen.announcements = stops.unsent.into_iter().map(|one| one.key).collect();
    Ok(())
}
