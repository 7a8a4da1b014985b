use anyhow::Result;

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::follow;
use crate::local::Need;

pub async fn run(id: RunArg, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::AnyWorker).await?;
    let journal = client.find(&id.run).await?;
    follow(&mut client, journal, global).await
}
