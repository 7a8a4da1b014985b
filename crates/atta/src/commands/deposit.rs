use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_field::limits::FILE_BYTES;
use atta_field::{Deposit, parse};
use atta_wire::Problem;
use jiff::Timestamp;
use serde_json::json;

use super::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json, tell};

#[derive(clap::Args)]
pub struct Args {
    /// One deposit as JSON, an array of them, or JSON Lines; `-` is standard input
    file: PathBuf,
    /// Check the file, and add nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let deposits = read(&args.file)?;
    if !args.dry_run {
        let client = Client::connect(global, Need::Look).await?;
        client.bus.deposit(&client.repo, &deposits).await?;
    }
    let count = deposits.len();
    if global.json {
        print_json(&json!({"deposits": count, "dry_run": args.dry_run}));
    } else {
        let verb = if args.dry_run { "Would take" } else { "Took" };
        print(&format!("{verb} {count} deposit{}.", if count == 1 { "" } else { "s" }));
    }
    Ok(Exit::Done)
}

fn read(path: &Path) -> Result<Vec<Deposit>, Problem> {
    let (mut bytes, limit) = (Vec::new(), FILE_BYTES as u64 + 1);
    let (name, read) = if path == Path::new("-") {
        if std::io::stdin().is_terminal() {
            tell("Type the deposits, and end them with Ctrl-D.");
        }
        ("standard input".to_owned(), std::io::stdin().take(limit).read_to_end(&mut bytes))
    } else {
        let read = std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        (path.display().to_string(), read)
    };
    read.map_err(|error| Problem::new(format!("cannot read it: {error}"), "name a JSON file, or `-`"))
        .and_then(|_| parse(&bytes, Timestamp::now()))
        .map_err(|problem| Problem { file: name, ..problem })
}
