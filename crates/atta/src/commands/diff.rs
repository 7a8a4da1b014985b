use std::io::IsTerminal;

use anyhow::{Result, bail};
use atta_wire::{Diff, query, query_result};
use serde_json::json;

use super::{Global, Which};
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print_json, safe, write};

pub async fn run(which: Which, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Look).await?;
    let run = client.find(&which.run).await?.run;
    let query = Diff { base: Some(run.base.clone()), head: Some(run.head.clone()) };
    let Some(query_result::Kind::Diff(diff)) = client.ask(query::Kind::Diff(query)).await? else {
        bail!("the edge gave no diff")
    };
    let text = String::from_utf8_lossy(&diff);
    if global.json {
        print_json(&json!({"run": run.id, "base_commit": run.base.commit, "commit": run.head.commit, "diff": text}));
    } else if std::io::stdout().is_terminal() {
        write(safe(&text).as_bytes());
    } else {
        // Byte for byte, so that git can apply it.
        write(&diff);
    }
    Ok(Exit::Done)
}
