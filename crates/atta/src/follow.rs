//! Follows a run until it ends or waits for a person. The run does not depend on its follower.

use std::time::Duration;

use anyhow::Result;
use atta_bus::Journal;
use atta_flow::features::investigation;
use atta_flow::run::Run;
use atta_flow::view::RunView;
use serde_json::json;

use atta_warden::stops::paused;
use atta_wire::State;
use tokio::time::{Instant, sleep};

use crate::client::Client;
use crate::commands::Global;
use crate::exit::{Exit, ShutDown};
use crate::output::progress::Progress;
use crate::output::{print, print_json, print_run, tell, warning};
use crate::report;

const QUICKEST: Duration = Duration::from_millis(10);
const SLOWEST: Duration = Duration::from_millis(200);
/// A busy disk can keep the broker from answering for a while, and the run goes on meanwhile.
const COLONY_PATIENCE: Duration = Duration::from_secs(120);
const CHECK_COLONY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Detach {
    /// Return at once; the run goes on in the colony
    #[arg(long)]
    detach: bool,
}

impl Detach {
    pub fn wanted(&self) -> bool {
        self.detach
    }

    /// What follows a command that has set a run going. `journal` is from before that command.
    pub async fn then(&self, mut client: Client, mut journal: Journal, global: &Global) -> Result<Exit> {
        if !self.detach {
            return follow(&mut client, journal, global).await;
        }
        client.bus.catch_up(&mut journal).await?;
        if global.json {
            print_run(&journal.run, global)
        } else {
            print(&journal.run.id)
        }
        Ok(Exit::Done)
    }
}

pub async fn follow(client: &mut Client, mut journal: Journal, global: &Global) -> Result<Exit> {
    let id = journal.key.run.clone();
    let mut progress = Progress::new(&journal.run);
    let followed = tokio::select! {
        followed = watch(client, &mut journal, &mut progress) => followed,
        _ = tokio::signal::ctrl_c() => {
            drop(progress);
            tell(&format!("The run goes on. Follow it with `atta wait {id}`, or end it with `atta cancel {id}`."));
            return Ok(Exit::Interrupted);
        }
    };
    drop(progress);
    followed?;
    present(client, &journal.run, global)?;
    Ok(Exit::of(journal.run.state()))
}

/// How a run stands. If it has a report, that is saved.
pub fn present(client: &Client, run: &Run, global: &Global) -> Result<()> {
    let Some(path) = report::save(&client.place, run)? else {
        print_run(run, global);
        return Ok(());
    };
    let unwritten = investigation::posting(run).filter(|_| investigation::is_dry(run));
    if global.json {
        let mut view = json!(RunView::of(run));
        view["report"]["path"] = json!(path);
        view["report"]["would_write"] = json!(unwritten.as_ref().map(report::write_as_json));
        print_json(&view);
    } else {
        print_run(run, global);
        print(&format!("Report: {}", path.display()));
        unwritten.iter().for_each(|posting| print(&format!("\n{}", report::describe_write(posting))));
    }
    Ok(())
}

pub async fn watch(client: &mut Client, journal: &mut Journal, progress: &mut Progress) -> Result<()> {
    let mut pace = Pace::default();
    loop {
        match client.bus.read_next(journal).await {
            Ok(Some(record)) => {
                progress.show(&journal.run, &record);
                pace.hurry();
            }
            Ok(None) if journal.run.state() != State::Running => return Ok(()),
            Err(error) if error.is::<atta_wire::Problem>() => return Err(error),
            // A broker that is away is no reason to stop following.
            Ok(None) | Err(_) => pace.rest(client).await?,
        }
    }
}

/// Polls quickly after news and slowly without, and meanwhile keeps the colony alive.
pub struct Pace {
    pause: Duration,
    checked: Instant,
    /// When the colony first failed to answer, if it still does not.
    silent_since: Option<Instant>,
    told_of_pause: bool,
}

impl Default for Pace {
    fn default() -> Self {
        Self { pause: QUICKEST, checked: Instant::now(), silent_since: None, told_of_pause: false }
    }
}

impl Pace {
    pub fn hurry(&mut self) {
        self.pause = QUICKEST;
    }

    pub async fn rest(&mut self, client: &mut Client) -> Result<()> {
        sleep(self.pause).await;
        self.pause = self.pause.mul_f32(1.2).min(SLOWEST);
        if self.checked.elapsed() > CHECK_COLONY {
            match client.revive().await {
                Ok(()) => self.silent_since = None,
                Err(error) => {
                    let is_final = error.is::<atta_wire::Problem>() || error.is::<ShutDown>();
                    if is_final || self.silent_since.get_or_insert_with(Instant::now).elapsed() > COLONY_PATIENCE {
                        return Err(error);
                    }
                }
            }
            if let Some(pause) = client.bus.stops().await.ok().as_ref().and_then(paused).filter(|_| !self.told_of_pause)
            {
                tell(&warning(&format!("{}; that lifts {}", pause.message, pause.lifts)));
                self.told_of_pause = true;
            }
            self.checked = Instant::now();
        }
        Ok(())
    }
}
