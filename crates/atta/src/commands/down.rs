use anyhow::Result;
use atta_text::english;
use atta_wire::Problem;
use serde_json::json;

use crate::args::Global;
use crate::exit::Exit;
use crate::output::{print, print_json};
use crate::place::Place;

pub async fn run(global: &Global) -> Result<Exit> {
    let place = Place::here().await?;
    if place.remote.is_some() {
        return Err(Problem::new(english!("local.not_local"), english!("local.not_local_hint")).into());
    }
    let stopped = place.local_colony()?.shut_down().await?;
    match (global.json, stopped) {
        (true, _) => print_json(&json!({"stopped": stopped})),
        (_, true) => print(&english!("local.stopped")),
        (_, false) => print(&english!("local.was_not_running")),
    }
    Ok(Exit::Done)
}
