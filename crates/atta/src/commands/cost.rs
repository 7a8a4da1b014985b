use anyhow::Result;
use atta_client::costs::{self, By, Row, Spending};
use atta_flow::view::{Breakdown, Totals};
use atta_text::english;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::args::{Global, Records};
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{dollars, print, print_json, span, write};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, or any unambiguous start of it [default: all runs of the repository]
    #[arg(conflicts_with_all = ["by", "since"])]
    run: Option<String>,
    /// Give a row to each of these; `repo` covers the whole colony, and `pr` the merged pull requests
    #[arg(long, value_parser = PossibleValuesParser::new(By::NAMES).try_map(|name| name.parse::<By>()))]
    by: Option<By>,
    #[command(flatten)]
    records: Records,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let repos = match args.by {
        Some(By::Repo) => client.saved().index(None).await?.repos().keys().cloned().collect(),
        _ => vec![client.repo.clone()],
    };
    let spending = async || Spending::read(&client.saved(), &repos, args.records.since_micros()).await;
    let (rows, total) = if let Some(by) = args.by {
        let spending = spending().await?;
        // Pull requests have only a part of the spending, and some of it is from before the period.
        (spending.by(by), (by != By::Pr).then(|| spending.total()))
    } else {
        let usage = match &args.run {
            Some(prefix) => Breakdown::of([&client.find(prefix).await?.into_run()?]),
            None => spending().await?.breakdown(),
        };
        if global.json {
            print_json(&usage);
            return Ok(Exit::Done);
        }
        (usage.by_role.into_iter().map(|(name, usage)| Row { name, usage }).collect(), Some(usage.total))
    };
    if args.records.csv {
        write(costs::csv(&rows).as_bytes());
    } else if global.json {
        print_json(&rows);
    } else {
        print_table(args.by.unwrap_or(By::Role), &rows, total.as_ref());
    }
    Ok(Exit::Done)
}

fn print_table(by: By, rows: &[Row], total: Option<&Totals>) {
    let name = by.to_string().to_uppercase();
    let heading = [&name, "SESSIONS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "HIT RATE", "TIME", "COST"];
    let mut lines = vec![heading.map(str::to_owned).to_vec()];
    lines.extend(rows.iter().map(|one| row(&one.name, &one.usage)).chain(total.map(|total| row("total", total))));
    print(&table(&lines, 1..heading.len()));
    if rows.iter().any(|row| !row.usage.complete) {
        print(&english!("cli.cost_incomplete"));
    }
    let notional: f64 = rows.iter().map(|row| row.usage.notional_usd).sum();
    if notional > 0.0 {
        print(&english!("cli.cost_notional", dollars = dollars(Some(notional))));
    }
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
