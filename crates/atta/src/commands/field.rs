use anyhow::Result;
use atta_field::{Hotspot, Mapping, parse_time};
use atta_text::{english, headline, some_of};
use jiff::Timestamp;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, tell};

/// A smaller conflict is not worth a note.
const MIN_CONFLICT: f64 = 0.1;

#[derive(clap::Args)]
pub struct Args {
    /// How many locations to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Only this scope: file, function, endpoint, sql, fingerprint or any other
    #[arg(long, value_name = "S")]
    scope: Option<String>,
    /// Show the field at this time, without later deposits; UTC unless it has an offset [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Option<Timestamp>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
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
    } else {
        let heading = ["SCORE", "NET", "FOR", "AGAINST", "SCOPE", "LOCATION", "SOURCES", "NOTE"];
        let rows: Vec<_> = [heading.map(str::to_owned).to_vec()].into_iter().chain(hotspots.iter().map(row)).collect();
        print(&table(&rows, 0..4));
        if more {
            tell(&english!("cli.more_locations"));
        }
    }
    Ok(Exit::Done)
}

fn row(hotspot: &Hotspot) -> Vec<String> {
    let conflict =
        (hotspot.conflict_ratio >= MIN_CONFLICT).then(|| format!("conflict {:.0}%", hotspot.conflict_ratio * 100.0));
    let mapping = match hotspot.mapping {
        Mapping::Mapped => None,
        Mapping::Unmapped => Some("unmapped".to_owned()),
        Mapping::Ambiguous => Some("ambiguous".to_owned()),
    };
    let notes: Vec<String> = conflict.into_iter().chain(mapping).collect();
    let numbers = [hotspot.score, hotspot.current_strength, hotspot.positive_strength, hotspot.negative_mass];
    let words = [hotspot.scope.clone(), headline(&hotspot.location, 100), some_of(&hotspot.workers), notes.join(", ")];
    numbers.map(|number| format!("{number:.2}").replace("-0.00", "0.00")).into_iter().chain(words).collect()
}
