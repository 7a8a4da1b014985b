use anyhow::Result;
use atta_wire::Problem;
use serde_json::json;

use crate::args::Global;
use crate::exit::Exit;
use crate::output::{print, print_json};
use crate::place::Place;

pub async fn run(global: &Global) -> Result<Exit> {
    let place = Place::here().await?;
    if place.remote.is_some() {
        return Err(Problem::new(
            "`atta down` stops only a local colony",
            "unset ATTA_NATS_URL, or stop the workers where they run",
        )
        .into());
    }
    let stopped = place.local_colony()?.shut_down().await?;
    match (global.json, stopped) {
        (true, _) => print_json(&json!({"stopped": stopped})),
        (_, true) => print("The local colony has stopped. The next command starts it again, with its runs."),
        (_, false) => print("The local colony was not running."),
    }
    Ok(Exit::Done)
}
