use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_client::history::checkout_layout;
use atta_client::intake::Intake;
use atta_client::observe::strengths;
use atta_connectors::signals::{Context, LARGEST_INPUT};
use atta_field::Layout;
use atta_text::{NotText, english};
use atta_wire::{Problem, STABLE_TRACK};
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

fn folder_around(path: &Path, layout: &Layout) -> String {
    path.canonicalize().map(|path| layout.folder_around(&path.to_string_lossy())).unwrap_or_default()
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let (config, secrets) = (client.settings().await?, &client.place.secrets()?);
    let (strengths, layout) = match client.place.repository() {
        Ok(repository) => (strengths(&config), &checkout_layout(&repository.origin).await?),
        Err(_) => (strengths(&config), Layout::UNKNOWN),
    };
    let context =
        Context { worker: args.worker.as_deref(), layout, ..Context::new(Timestamp::now(), &strengths, secrets) };
    let mut intake = Intake::new(format!("ingest at {:.0}", context.now), secrets);
    let (mut files, mut lines) = (Vec::new(), Vec::new());
    for path in &args.files {
        let ((name, report), before) = (crate::input::open(path, LARGEST_INPUT, ""), intake.count());
        // A report belongs to the package that it lies in, or else to the one in which the command runs.
        let own = folder_around(path, layout);
        let is_folder_guessed = own.is_empty();
        let folder = &if is_folder_guessed { folder_around(Path::new("."), layout) } else { own };
        let context = Context { folder, is_folder_guessed, ..context };
        let format = report
            .map_err(|error| Problem::new(NotText::explain(&error), ""))
            .and_then(|report| intake.read_signals(&report, None, &context))
            .map_err(|problem| problem.at(&name, 0))?;
        let count = intake.count() - before;
        lines.push(safe(&english!("cli.ingested", dry_run = args.dry_run, count, name)));
        let notes = std::mem::take(&mut intake.gaps);
        lines.extend(notes.iter().map(|note| safe(note)));
        files.push(json!({"file": name, "format": format, "deposits": count, "notes": notes}));
    }
    let count = intake.count();
    if !args.dry_run {
        intake.store(&client.bus, &client.repo, STABLE_TRACK).await?;
    }
    match global.json {
        true => print_json(&json!({"deposits": count, "files": files, "dry_run": args.dry_run})),
        false => print(&lines.join("\n")),
    }
    Ok(Exit::Done)
}
