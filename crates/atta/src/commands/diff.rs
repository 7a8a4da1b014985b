use std::io::IsTerminal;

use anyhow::Result;
use atta_client::work_so_far::{Source, WorkSoFar};
use atta_text::english;
use serde_json::json;

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print_json, safe, tell, warning, write};

pub async fn run(id: RunArg, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let run = client.find(&id.run).await?.into_run()?;
    let WorkSoFar { patch: diff, source } = client.unnamed().work_so_far(&run).await?;
    match source {
        Source::Checkpoint => {}
        Source::Session => tell(&english!("steering.mid_step")),
        Source::BeforeSession => tell(&warning(&english!("steering.no_preview"))),
    }
    let text = atta_text::decode_lossy(&diff);
    if global.json {
        print_json(
            &json!({"run": run.header.id, "base_commit": run.work.base.commit, "commit": run.work.head.commit, "diff": text, "mid_step": source == Source::Session}),
        );
    } else if std::io::stdout().is_terminal() {
        write(safe(&text).as_bytes());
    } else {
        // The bytes are written unchanged, so that git can apply it.
        write(&diff);
    }
    Ok(Exit::Done)
}
