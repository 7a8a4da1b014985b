use anyhow::Result;
use atta_flow::view::{PullStats, Tally};
use atta_text::english;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{dollars, print, print_json, span, tell};

const LATEST: usize = 20;

pub async fn run(global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let stats = atta_client::status::pull_request_stats(&client.index().await?, &client.repo);
    if global.json {
        print_json(&stats);
    } else if stats.pull_requests.is_empty() {
        tell(&english!("cli.no_pull_requests"));
    } else {
        let weeks = tallies("WEEK OF", stats.by_week.iter().chain([&stats.total]));
        print(&[pulls(&stats.pull_requests), weeks, tallies("RELEASE", &stats.by_release)].join("\n\n"));
        tell(&english!("cli.stats_legend"));
    }
    Ok(Exit::Done)
}

fn time(seconds: Option<f64>) -> String {
    seconds.map_or("-".to_owned(), span)
}

fn pulls(pulls: &[PullStats]) -> String {
    let mut rows = vec![["RUN", "OUTCOME", "ROUNDS", "TIME", "COST", "PULL REQUEST"].map(str::to_owned).to_vec()];
    for PullStats { run, outcome, rounds, seconds, usd, pr_url, .. } in pulls.iter().rev().take(LATEST).cloned() {
        rows.push(vec![run, outcome.replace('_', " "), rounds.to_string(), time(seconds), dollars(usd), pr_url]);
    }
    table(&rows, 2..5)
}

fn tallies<'a>(by: &str, tallies: impl IntoIterator<Item = &'a Tally>) -> String {
    let mut rows = vec![
        [by, "UNTOUCHED", "CHANGED", "REJECTED", "OPEN", "SHARE", "ROUNDS", "TIME", "COST"].map(str::to_owned).to_vec(),
    ];
    for one in tallies {
        let counts =
            [one.merged_untouched, one.merged_after_changes, one.rejected, one.open].map(|count| count.to_string());
        let share = one.untouched_share.map_or("-".to_owned(), |share| format!("{:.0}%", share * 100.0));
        let medians = [
            share,
            one.median_rounds.unwrap_or_default().to_string(),
            time(one.median_seconds),
            dollars(one.median_usd),
        ];
        rows.push([one.name.clone()].into_iter().chain(counts).chain(medians).collect());
    }
    table(&rows, 1..9)
}
