use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_client::observe::{read_signals, store_deposits, strengths};
use atta_text::english;

use atta_connectors::signals::Context;
use jiff::Timestamp;
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// The files to read; their content decides the format, and `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The source to count the deposits for [default: taken from the file]
    #[arg(long, value_name = "NAME")]
    worker: Option<String>,
    /// Check the files, and add nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let (config, secrets) = (client.config()?, &client.place.secrets()?);
    let context =
        Context { now: Timestamp::now(), strengths: &strengths(&config), worker: args.worker.as_deref(), secrets };
    let (mut all, mut files, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    for path in &args.files {
        let name = path.display().to_string();
        let (format, deposits) = match path == Path::new("-") {
            true => read_signals("standard input", Ok(std::io::stdin()), None, &context)?,
            false => read_signals(&name, File::open(path), None, &context)?,
        };
        let count = deposits.len();
        lines.push(safe(&english!("cli.ingested", dry_run = args.dry_run, count, name)));
        files.push(json!({"file": name, "format": format, "deposits": count}));
        all.extend(deposits);
    }
    let count = all.len();
    if !args.dry_run {
        store_deposits(
            &client.bus,
            &client.repo,
            atta_wire::STABLE_TRACK,
            &format!("ingest at {:.0}", context.now),
            all,
            secrets,
        )
        .await?;
    }
    match global.json {
        true => print_json(&json!({"deposits": count, "files": files, "dry_run": args.dry_run})),
        false => print(&lines.join("\n")),
    }
    Ok(Exit::Done)
}
