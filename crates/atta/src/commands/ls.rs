use anyhow::Result;
use atta_flow::text::headline;
use atta_flow::view::RunView;

use super::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{dollars, print, print_json, tell};

#[derive(clap::Args)]
pub struct Args {
    /// Only the runs that you started
    #[arg(long)]
    mine: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Look).await?;
    let (mut runs, me) = (client.bus.runs(&client.repo).await?, client.person().await);
    runs.retain(|run| !args.mine || run.requester == me);
    runs.reverse();
    let views: Vec<RunView> = runs.iter().map(RunView::of).collect();
    if global.json {
        print_json(&views);
    } else if views.is_empty() {
        tell("No runs yet. Start one with `atta run task.md`.");
    } else {
        let mut rows = vec![["RUN", "STATE", "STEP/REASON", "COST", "AGE", "TASK"].map(str::to_owned).to_vec()];
        for (run, view) in runs.iter().zip(views) {
            let at = view.reason.or(run.step().map(str::to_owned)).unwrap_or_default();
            rows.push(vec![
                view.id,
                view.state,
                at,
                dollars(view.usage.total.usd),
                age(run.created_at),
                headline(&view.title, 60),
            ]);
        }
        print(&table(&rows, 3..5));
    }
    Ok(Exit::Done)
}

fn age(since: i64) -> String {
    match (atta_colony::now() - since).max(0) / 1_000_000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
