use anyhow::Result;
use atta_client::observe::strengths;
use atta_field::{Field, Hotspot, Mapping, Tree, parse_time};
use atta_text::{english, headline, some_of};
use atta_wire::BaseFiles;
use jiff::Timestamp;

use super::field_views;
use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, tell};

/// A smaller conflict is not worth a note.
const MIN_CONFLICT: f64 = 0.1;

#[derive(clap::Subcommand)]
enum Action {
    /// Propose weights and a threshold from the issues that were fixed, refused or ignored
    Tune,
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// How many locations to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Only this scope: file, function, endpoint, sql, fingerprint or any other
    #[arg(long, value_name = "S")]
    scope: Option<String>,
    /// Show the field at this time, without later deposits; UTC unless it has an offset [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Option<Timestamp>,
    /// List only the locations where strong evidence meets a strong refusal
    #[arg(long, conflicts_with = "folders")]
    conflicts: bool,
    /// List folders in place of files, and how each develops beside the rest
    #[arg(long, conflicts_with = "scope")]
    folders: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    if let Some(Action::Tune) = args.action {
        return super::field_tune::run(&client, global).await;
    }
    if args.conflicts {
        return field_views::conflicts(&client, args.top, args.scope.as_deref(), args.at, global).await;
    } else if args.folders {
        return field_views::folders(&client, args.top, args.at, global).await;
    }
    // One extra location shows whether the list is longer.
    let mut hotspots =
        client.bus.field(&client.repo, args.top.saturating_add(1), args.scope.as_deref(), args.at).await?;
    let more = hotspots.len() > args.top;
    hotspots.truncate(args.top);
    if global.json {
        print_json(&hotspots);
    } else if hotspots.is_empty() && !more {
        let narrowed = args.scope.is_some() || args.at.is_some();
        tell(&if narrowed { english!("cli.no_deposits_match") } else { english!("cli.field_empty") });
        // A clone without old folders cannot give a history, and that is no fault of this command.
        let preview = if narrowed { Vec::new() } else { preview(&client, args.top).await.unwrap_or_default() };
        if !preview.is_empty() {
            tell(&english!("cli.field_preview"));
            show(&preview);
        }
    } else {
        show(&hotspots);
        if more {
            tell(&english!("cli.more_locations"));
        }
    }
    Ok(Exit::Done)
}

/// Ranks the files by the history alone, and stores nothing.
async fn preview(client: &Client, top: usize) -> Result<Vec<Hotspot>> {
    let Ok(repository) = client.place.repository() else { return Ok(Vec::new()) };
    let (config, now, mut field) = (client.config()?, Timestamp::now(), Field::default());
    let deposits = atta_client::history::observe(&repository.origin, &config, &strengths(&config), now).await?.deposits;
    let paths = deposits.iter().map(|deposit| deposit.location.clone()).collect();
    field.set_tree(Tree::new(BaseFiles { paths, ..BaseFiles::default() }));
    field.set_settings(config.field.settings());
    field.add(1, &deposits);
    Ok(field.hotspots(now, top, None, None))
}

fn show(hotspots: &[Hotspot]) {
    let heading = ["SCORE", "NET", "FOR", "AGAINST", "SCOPE", "LOCATION", "SOURCES", "NOTE"];
    let rows: Vec<_> = [heading.map(str::to_owned).to_vec()].into_iter().chain(hotspots.iter().map(row)).collect();
    print(&table(&rows, 0..4));
}

fn row(hotspot: &Hotspot) -> Vec<String> {
    let conflict =
        (hotspot.conflict_ratio >= MIN_CONFLICT).then(|| format!("conflict {:.0}%", hotspot.conflict_ratio * 100.0));
    let mapping = match hotspot.mapping {
        Mapping::Mapped => hotspot
            .code
            .as_ref()
            .map(|code| format!("{} {code}", if code.learnt_from.is_some() { "learnt:" } else { "alias:" })),
        Mapping::Unmapped => Some("unmapped".to_owned()),
        Mapping::Ambiguous => Some("ambiguous".to_owned()),
    };
    let notes: Vec<String> = conflict.into_iter().chain(mapping).collect();
    let numbers = [hotspot.score, hotspot.current_strength, hotspot.positive_strength, hotspot.negative_mass];
    let words = [hotspot.scope.clone(), headline(&hotspot.location, 100), some_of(&hotspot.workers), notes.join(", ")];
    numbers.map(|number| format!("{number:.2}").replace("-0.00", "0.00")).into_iter().chain(words).collect()
}
