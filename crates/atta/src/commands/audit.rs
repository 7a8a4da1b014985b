use anyhow::Result;
use atta_client::audit::{self, Entry};
use atta_text::{english, headline};

use crate::args::{Global, Records};
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, write};

pub async fn run(args: Records, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let mut acts = audit::list(&client.bus, &client.saved(), &client.repo, client.bus.all_acts().await?).await?;
    acts.retain(|act| act.at >= args.since_micros());
    if args.csv {
        write(audit::csv(acts).as_bytes());
    } else if global.json {
        print_json(&Vec::from_iter(acts.into_iter().map(Entry::from)));
    } else if acts.is_empty() {
        print(&english!("audit.empty"));
    } else {
        let heading = ["TIME (UTC)", "BY", "VIA", "REPO", "RUN", "WHAT", "ABOUT", "WORDS"].map(str::to_owned).to_vec();
        let rows = [heading].into_iter().chain(acts.into_iter().map(|act| row(act.into())));
        print(&table(&Vec::from_iter(rows), 0..0));
    }
    Ok(Exit::Done)
}

fn row(Entry { at, by, via, repo, run, what, subject, text, .. }: Entry) -> Vec<String> {
    let short = |text: Option<String>| headline(&text.unwrap_or_default().replace('\n', " "), 60);
    vec![
        format!("{at:.19}").replace('T', " "),
        by,
        short(via),
        short(repo),
        short(run),
        what,
        short(subject),
        short(text),
    ]
}
