use anyhow::Result;
use atta_flow::view::RunView;

use super::{Global, Which};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::present;
use crate::local::Need;
use crate::output::print;
use crate::output::run::history;

pub async fn run(which: Which, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Look).await?;
    let run = client.find(&which.run).await?.run;
    if !global.json && !run.visits.is_empty() {
        print(&format!("{}\n", history(&RunView::of(&run))));
    }
    present(&client, &run, global)?;
    Ok(Exit::Done)
}
