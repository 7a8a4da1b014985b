use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_client::observe::read_deposits;
use atta_field::Deposit;
use atta_field::limits::FILE_BYTES;
use atta_screen::secrets::Secrets;
use atta_text::english;
use atta_wire::Problem;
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
    let deposits = read(&args.file, &place.secrets()?)?;
    if !args.dry_run {
        let client = Client::connect_from(place, global, Need::AnyWorker).await?;
        client.bus.deposit(&client.repo, &deposits).await?;
    }
    let count = deposits.len();
    if global.json {
        print_json(&json!({"deposits": count, "dry_run": args.dry_run}));
    } else {
        print(&english!("cli.deposited", dry_run = args.dry_run, count));
    }
    Ok(Exit::Done)
}

fn read(path: &Path, secrets: &Secrets) -> Result<Vec<Deposit>, Problem> {
    let (name, read) = crate::input::read(path, FILE_BYTES, &english!("cli.type_deposits"));
    read.map_err(|error| Problem::new(english!("cli.cannot_read", error), english!("cli.deposits_hint")))
        .and_then(|bytes| read_deposits(&bytes, Timestamp::now(), secrets))
        .map_err(|problem| Problem { file: name, ..problem })
}
