//! Follows a run until it ends or waits for a person. The run does not depend on this process.

use std::time::Duration;

use anyhow::Result;
use atta_bus::Journal;
use atta_flow::features::investigation;
use atta_flow::run::Run;
use atta_flow::view::RunView;
use atta_text::english;
use serde_json::json;

use atta_warden::stops::paused_for;

use tokio::time::{Instant, sleep};

use crate::args::Global;
use crate::client::Client;
use crate::exit::{Exit, ShutDown};
use crate::output::progress::Progress;
use crate::output::{print, print_json, print_run, tell, warning};
use crate::report;

const MIN_INTERVAL: Duration = Duration::from_millis(10);
const MAX_INTERVAL: Duration = Duration::from_millis(200);
/// A busy disk can keep the broker from answering for a while. The run continues meanwhile.
const COLONY_TIMEOUT: Duration = Duration::from_secs(120);
const CHECK_COLONY_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Detach {
    /// Return at once; the run continues in the colony
    #[arg(long)]
    detach: bool,
}

impl Detach {
    pub fn wanted(&self) -> bool {
        self.detach
    }

    /// Follows the run that a command has started or continued, or only names it. `journal` is from before that
    /// command.
    pub async fn then(&self, mut client: Client, mut journal: Journal, global: &Global) -> Result<Exit> {
        if !self.detach {
            return follow(&mut client, journal, global).await;
        }
        client.bus.catch_up(&mut journal).await?;
        if global.json {
            print_run(journal.run()?, global)
        } else {
            print(&journal.run()?.header.id)
        }
        Ok(Exit::Done)
    }
}

pub async fn follow(client: &mut Client, mut journal: Journal, global: &Global) -> Result<Exit> {
    let id = journal.key.run.clone();
    let mut progress = Progress::new(journal.run.as_ref());
    let followed = tokio::select! {
        followed = watch(client, &mut journal, &mut progress) => followed,
        _ = tokio::signal::ctrl_c() => {
            drop(progress);
            tell(&english!("progress.run_continues", id));
            return Ok(Exit::Interrupted);
        }
    };
    drop(progress);
    followed?;
    present(client, journal.run()?, global)?;
    Ok(Exit::of(journal.run()?.state()))
}

/// Prints a run's state. If the run has a report, that is saved to a file.
pub fn present(client: &Client, run: &Run, global: &Global) -> Result<()> {
    let Some(path) = report::save(&client.place, run)? else {
        print_run(run, global);
        return Ok(());
    };
    let would_post = investigation::posting(run).filter(|_| investigation::is_dry(run));
    if global.json {
        let mut view = json!(RunView::of(run));
        view["report"]["path"] = json!(path);
        view["report"]["would_write"] = json!(would_post.as_ref().map(report::write_as_json));
        print_json(&view);
    } else {
        print_run(run, global);
        print(&format!("Report: {}", path.display()));
        would_post.iter().for_each(|posting| print(&format!("\n{}", report::describe_write(posting))));
    }
    Ok(())
}

pub async fn watch(client: &mut Client, journal: &mut Journal, progress: &mut Progress) -> Result<()> {
    let mut poller = Poller::default();
    loop {
        match client.bus.read_next(journal).await {
            Ok(Some(record)) => {
                progress.show(journal.run()?, &record);
                poller.reset();
            }
            Ok(None) if journal.run.as_ref().is_some_and(|run| run.status.halt().is_some()) => return Ok(()),
            Err(error) if error.is::<atta_wire::Problem>() => return Err(error),
            // The broker may be unreachable for a moment, so an error does not end the loop.
            Ok(None) | Err(_) => poller.wait(client).await?,
        }
    }
}

/// Polls quickly after a change and slowly without one. Meanwhile it keeps a local colony running.
pub struct Poller {
    interval: Duration,
    checked: Instant,
    /// Holds the time when the colony first failed to answer, if it still does not answer.
    silent_since: Option<Instant>,
    warned_of_pause: bool,
}

impl Default for Poller {
    fn default() -> Self {
        Self { interval: MIN_INTERVAL, checked: Instant::now(), silent_since: None, warned_of_pause: false }
    }
}

impl Poller {
    pub fn reset(&mut self) {
        self.interval = MIN_INTERVAL;
    }

    pub async fn wait(&mut self, client: &mut Client) -> Result<()> {
        sleep(self.interval).await;
        self.interval = self.interval.mul_f32(1.2).min(MAX_INTERVAL);
        if self.checked.elapsed() > CHECK_COLONY_EVERY {
            match client.restart_if_down().await {
                Ok(()) => self.silent_since = None,
                Err(error) => {
                    let is_final = error.is::<atta_wire::Problem>() || error.is::<ShutDown>();
                    if is_final || self.silent_since.get_or_insert_with(Instant::now).elapsed() > COLONY_TIMEOUT {
                        return Err(error);
                    }
                }
            }
            if let Some(pause) = client
                .bus
                .stops()
                .await
                .ok()
                .as_ref()
                .and_then(|stops| paused_for(stops, &client.repo))
                .filter(|_| !self.warned_of_pause)
            {
                tell(&warning(&english!("progress.stop", message = pause.message, lifts = pause.lifts)));
                self.warned_of_pause = true;
            }
            self.checked = Instant::now();
        }
        Ok(())
    }
}
