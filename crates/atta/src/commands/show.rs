use anyhow::Result;
use atta_flow::view::RunView;

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::present;
use crate::local::Need;
use crate::output::print;
use crate::output::run::history;

pub async fn run(id: RunArg, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let run = client.find(&id.run).await?.into_run()?;
    if !global.json && !run.history.rounds.is_empty() {
        print(&format!("{}\n", history(&RunView::of(&run))));
    }
    present(&client, &run, global)?;
    Ok(Exit::Done)
}
