use anyhow::Result;
use atta_bus::{RunKey, Unreadable};
use atta_flow::model::RunId;
use atta_flow::view::RunView;
use atta_text::{english, headline};
use futures_util::{StreamExt, stream};

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{age, dollars, print, print_json, tell, warning};

const AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// Only the runs that you started
    #[arg(long)]
    mine: bool,
    /// Only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let (index, me) = (client.index().await?, if args.mine { client.person().await } else { String::new() });
    let wanted = index.of(&client.repo).into_iter().rev().filter(|(_, run)| !args.mine || run.requester == me);
    let runs: Vec<_> = wanted.take(args.limit.unwrap_or(usize::MAX)).collect();
    if global.json {
        let read = |(id, _): &(&RunId, _)| client.bus.journal(RunKey::new(&client.repo, *id));
        let (mut journals, mut views) = (stream::iter(&runs).map(read).buffered(AT_ONCE), Vec::new());
        while let Some(journal) = journals.next().await {
            match journal {
                Err(error) if error.is::<Unreadable>() => tell(&warning(&error.to_string())),
                journal => views.push(RunView::of(journal?.run()?)),
            }
        }
        print_json(&views);
    } else if runs.is_empty() && client.bus.limits(&client.repo).await?.is_none() && global.repo.is_some() {
        tell(&english!("cli.repository_not_served", repo = client.repo));
    } else if runs.is_empty() {
        tell(&english!("cli.no_runs"));
    } else {
        let mut rows = vec![["RUN", "STATE", "STEP/REASON", "COST", "AGE", "TASK"].map(str::to_owned).to_vec()];
        for (id, run) in runs {
            let at = if run.reason.is_empty() { &run.step } else { &run.reason };
            rows.push(vec![
                id.to_owned().into(),
                run.state().word(),
                at.clone(),
                dollars(run.usd),
                age(run.created_at),
                headline(&run.title, 60),
            ]);
        }
        print(&table(&rows, 3..5));
    }
    Ok(Exit::Done)
}
