use anyhow::Result;
use atta_wire::Cancel;
use atta_wire::command::Action;

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::watch;
use crate::local::Need;
use crate::output::print_run;
use crate::output::progress::Progress;

pub async fn run(id: RunArg, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::AnyWorker).await?;
    let mut journal = client.find(&id.run).await?;
    client.send(&journal.key, journal.run.halts, Action::Cancel(Cancel {})).await?;
    let mut progress = Progress::new(&journal.run);
    watch(&mut client, &mut journal, &mut progress).await?;
    drop(progress);
    print_run(&journal.run, global);
    Ok(Exit::Done)
}
