use std::path::PathBuf;

use anyhow::Result;
use atta_client::intake::Intake;
use atta_field::limits::FILE_BYTES;
use atta_text::english;
use atta_wire::{Problem, STABLE_TRACK};
use jiff::Timestamp;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json};
use crate::place::Place;

#[derive(clap::Args)]
pub struct Args {
    /// One deposit as JSON, an array of them, or JSON Lines; `-` is standard input
    file: PathBuf,
    /// Check the file, and add nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let place = Place::here().await?;
    let secrets = place.secrets()?;
    let mut intake = Intake::new(String::new(), &secrets);
    let (file, report) = crate::input::open(&args.file, FILE_BYTES, &english!("cli.type_deposits"));
    report
        .map_err(|error| Problem::new(english!("cli.cannot_read", error), english!("cli.deposits_hint")))
        .and_then(|report| intake.read_deposits(&report, Timestamp::now()))
        .map_err(|problem| Problem { file, ..problem })?;
    let count = intake.count();
    if !args.dry_run {
        let client = Client::connect_from(place, global, Need::AnyWorker).await?;
        intake.store(&client.bus, &client.repo, STABLE_TRACK).await?;
    }
    if global.json {
        print_json(&json!({"deposits": count, "dry_run": args.dry_run}));
    } else {
        print(&english!("cli.deposited", dry_run = args.dry_run, count));
    }
    Ok(Exit::Done)
}
