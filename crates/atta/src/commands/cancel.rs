use anyhow::Result;
use atta_bus::waits::LONG_WAIT;
use atta_wire::Cancel;
use atta_wire::command::Action;
use tokio::time::timeout;

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::watch;
use crate::local::Need;
use crate::output::print_run;
use crate::output::progress::Progress;

pub async fn run(id: RunArg, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::AnyWorker).await?;
    // The log is read only afterwards, so that a run with a damaged log can be cancelled too.
    let key = client.find_key(&id.run).await?;
    client.send(&key, 0, Action::Cancel(Cancel::default())).await?;
    let mut journal = client.bus.journal(key).await?;
    let mut progress = Progress::new(journal.run.as_ref());
    // The cancellation is stored, so a forge or a worker that hangs need not be waited for.
    loop {
        let known = journal.run()?.status.updated_at;
        match timeout(LONG_WAIT, watch(&mut client, &mut journal, &mut progress)).await {
            Err(_) if journal.run()?.status.updated_at != known => {}
            ended => break ended.unwrap_or(Ok(()))?,
        }
    }
    drop(progress);
    print_run(journal.run()?, global);
    Ok(Exit::Done)
}
