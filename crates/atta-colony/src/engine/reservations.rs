//! Returns the money of sessions that have ended unseen by a conductor, as with a damaged log or after a restore.

use std::sync::Arc;

use anyhow::Result;
use atta_bus::RunKey;
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use atta_supervisor::activity::{self, sleep};

use crate::runtime::process::Process;

const LEASES_OF_A_ROUND: u32 = 3;

pub(super) async fn run(worker: Arc<Process>) -> Result<()> {
    let (bus, mut seen_ended) = (&worker.bus, Vec::new());
    loop {
        sleep(LEASES_OF_A_ROUND * worker.settings.config.colony.lease()).await;
        let (_working, mut ended) = (activity::working("a round"), Vec::new());
        for reservation in bus.accounts().await?.reservations {
            let journal = bus.salvage(RunKey::new(&RepoName::from(&reservation.repo), &reservation.run)).await?;
            let is_open = |run: &Run| run.open_attempts().any(|own| own.number.get() == reservation.attempt);
            ended.extend((journal.is_salvaged || !journal.run.as_ref().is_some_and(is_open)).then_some(reservation));
            activity::progress();
        }
        // A conductor gets one round to record the spending first.
        let forgotten = std::mem::replace(&mut seen_ended, ended);
        if !forgotten.is_empty() {
            bus.update_accounts(|accounts| accounts.reservations.retain(|own| !forgotten.contains(own))).await?;
        }
    }
}
