use anyhow::Result;
use atta_flow::view::{Breakdown, Totals};
use atta_text::english;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{dollars, print, print_json, span};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, or any unambiguous start of it [default: all runs of the repository]
    run: Option<String>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let usage = match &args.run {
        Some(prefix) => Breakdown::of([&client.find(prefix).await?.into_run()?]),
        None => atta_client::costs::of_all_runs(&client.saved(), &client.repo).await?,
    };
    if global.json {
        print_json(&usage);
        return Ok(Exit::Done);
    }
    let heading = ["ROLE", "SESSIONS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "HIT RATE", "TIME", "COST"];
    let mut rows = vec![heading.map(str::to_owned).to_vec()];
    rows.extend(usage.by_role.iter().map(|(role, totals)| row(role, totals)).chain([row("total", &usage.total)]));
    print(&table(&rows, 1..heading.len()));
    if !usage.total.complete {
        print(&english!("cli.cost_incomplete"));
    }
    if usage.total.notional_usd > 0.0 {
        print(&english!("cli.cost_notional", dollars = dollars(Some(usage.total.notional_usd))));
    }
    Ok(Exit::Done)
}

fn row(name: &str, totals: &Totals) -> Vec<String> {
    let unknown = || "?".to_owned();
    let mut row = vec![format!("{name}{}", if totals.complete { "" } else { " *" }), totals.attempts.to_string()];
    row.extend(
        [totals.input, totals.output, totals.cache_read, totals.cache_write]
            .map(|count| count.map_or_else(unknown, |count| count.to_string())),
    );
    row.extend([
        totals.cache_hit_rate.map_or_else(unknown, |rate| format!("{:.1}%", rate * 100.0)),
        span(totals.seconds),
        dollars(totals.usd),
    ]);
    row
}
