use anyhow::Result;

use super::{Global, Which};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::follow;
use crate::local::Need;

pub async fn run(which: Which, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::Look).await?;
    let journal = client.find(&which.run).await?;
    follow(&mut client, journal, global).await
}
