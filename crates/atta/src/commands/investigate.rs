use std::path::{Path, PathBuf};

use anyhow::Context;
use anyhow::Result;
use atta_bus::{Journal, RunKey, random_id};
use atta_client::bug_report::{BugReport, MAX_ATTACHMENT_BYTES, investigations};
use atta_client::errands::Errand;
use atta_client::observe::{sentry_issue, sentry_of};
use atta_flow::features::investigation::FLOW;
use atta_flow::run::Run;
use atta_text::english;
use atta_wire::{ReadTicket, query};

use super::run::{launch, read_task};
use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Detach;
use crate::local::Need;
use crate::output::tell;

#[derive(clap::Args)]
pub struct Args {
    /// A ticket's URL, a Sentry issue's URL, a Markdown file, or - for standard input
    report: String,
    /// A screenshot or a log that goes with a file or a Sentry issue
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// The branch or commit to read [default: as for `run`]
    #[arg(long)]
    base: Option<String>,
    /// Investigate, show what would be posted, and post nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    detach: Detach,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let is_named = atta_client::names_ticket(&args.report) && !Path::new(&args.report).is_file();
    let typed = (!is_named).then(|| read_task(Path::new(&args.report))).transpose()?.map(|(task, _)| task.body);
    let client = Client::connect(global, Need::OwnWorker).await?;
    let (repo_client, config) = (client.repo_client().await, client.config()?);
    // A file may be a ticket of the files tracker.
    let filed = match std::fs::canonicalize(&args.report) {
        Ok(path) if config.has_tracker() && args.attach.is_empty() => {
            match repo_client.read_task(query::Kind::BugReport(path.display().to_string())).await {
                // The edge refuses a file that is not a ticket.
                Err(error) if error.is::<atta_wire::Problems>() => None,
                read => Some(read?),
            }
        }
        _ => None,
    };
    let by_source = is_named || filed.is_some();
    let text = match is_named {
        false => typed,
        true if client.is_elsewhere() || sentry_of(&config, &args.report).is_none() => {
            let is_sentry = !args.attach.is_empty() && client.place.remote.is_some();
            let errand = Errand::SentryIssue { url: args.report.clone() };
            // Without attachments, the edge reads any kind of report.
            if is_sentry { errand.send(&repo_client).await? } else { None }
        }
        true => sentry_issue(client.place.repository().ok(), &config, &args.report).await?,
    };
    let read = match text {
        _ if let Some(read) = filed => read,
        Some(text) => report_from_text(&client, &args, &text).await?,
        None if args.attach.is_empty() => repo_client.read_task(query::Kind::BugReport(args.report.clone())).await?,
        None => {
            return Err(atta_wire::Problem::new(
                english!("cli.ticket_has_attachments"),
                english!("cli.ticket_has_attachments_hint"),
            )
            .into());
        }
    };
    let mut task = read.task.unwrap_or_default();
    let case = task.bug_report_mut().context("the edge did not read it as a bug report")?;
    case.dry_run = args.dry_run;
    let (latest, next) =
        investigations(&client.bus, &client.repo, if by_source { &case.source } else { &task.body }).await?;
    if let Some(run) = latest.filter(Run::is_unfinished).filter(|_| !args.dry_run) {
        tell(&english!("cli.investigating_already", id = run.header.id));
        let mut journal = Journal::new(RunKey::of(&run));
        client.bus.catch_up(&mut journal).await?;
        return args.detach.then(client, journal, global).await;
    }
    let id = if args.dry_run { random_id(10).into() } else { next.run };
    let (mut started, release) = repo_client.draft(id, task, FLOW, args.base.as_deref().unwrap_or_default()).await?;
    started.notes.extend(read.notes.into_iter().map(Into::into));
    launch(client, started, &release, &args.detach, global).await
}

async fn report_from_text(client: &Client, args: &Args, text: &str) -> Result<ReadTicket> {
    let secrets = atta_client::known_secrets(&client.config()?, None);
    let mut file = BugReport::new(&[], &secrets);
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    for path in &args.attach {
        let (shown, bytes) = crate::input::read(path, MAX_ATTACHMENT_BYTES, "");
        let bytes =
            bytes.map_err(|error| atta_wire::Problem::new(english!("cli.cannot_read", error), "").at(&shown, 0))?;
        file.attach(&client.bus, &name(path), async { Ok(bytes) }).await?;
    }
    if Path::new(&args.report).is_file() {
        file.attach_beside(&client.bus, Path::new(&args.report), text).await?;
    }
    let source = match args.report.contains("://") {
        true => args.report.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/').to_owned(),
        false => name(Path::new(&args.report)),
    };
    file.into_task(source, None, text)
}
