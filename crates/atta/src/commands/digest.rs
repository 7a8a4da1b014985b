use anyhow::Result;
use atta_client::digest::Digest;
use atta_text::{Language, english};
use jiff::Timestamp;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// The start of the period: a span before now, such as 30d, or a day, such as 2026-01-31
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = since)]
    since: Timestamp,
}

fn since(text: &str) -> Result<Timestamp, String> {
    let ago = || Timestamp::now().checked_sub(humantime::parse_duration(&text.trim().to_lowercase()).ok()?).ok();
    let time = atta_field::parse_time(text).ok().or_else(ago).filter(|time| *time <= Timestamp::now());
    time.map(|time| time.max(Timestamp::UNIX_EPOCH)).ok_or_else(|| english!("cli.bad_since"))
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let config = client.settings().await?;
    let observers = match client.place.repository().ok().filter(|_| !client.is_elsewhere()) {
        Some(repository) => atta_client::observe::observers(repository, &config),
        None => config.observers().map(|(name, observer)| (name.to_lowercase(), observer.clone())).collect(),
    };
    let index = client.index().await?;
    let digest = Digest::gather(&client.bus, &client.repo, &index, &observers, args.since).await?;
    let language = Language::named(&config.language);
    match global.json {
        true => print_json(&digest),
        false => print(&safe(&format!("{}\n{}", digest.title(language), digest.text(language, usize::MAX)))),
    }
    Ok(Exit::Done)
}
