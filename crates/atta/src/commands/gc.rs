use std::time::Duration;

use anyhow::Result;
use atta_bus::Bus;
use atta_client::storage;
use atta_git::{Cache, Pruned, Pruning};
use atta_text::english;
use serde_json::json;

use crate::args::Global;
use crate::exit::Exit;
use crate::output::table::table;
use crate::output::{print, print_json, tell, warning};
use crate::place::Place;

#[derive(clap::Args)]
pub struct Args {
    /// Only say how much would be freed
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(Args { dry_run }: Args, global: &Global) -> Result<Exit> {
    let place = Place::here().await?;
    // A mistake in atta.toml is an error here, because the defaults may keep less than the person wants.
    let config = place.config()?;
    let (keep, quota_bytes) = (config.colony.keep_checkouts(), config.colony.checkouts_bytes());
    // The broker may need this space to start.
    let mut pruned = Pruned::default();
    Cache::all_in(&place.dir())
        .iter()
        .for_each(|cache| cache.prune(Pruning { keep, quota_bytes, dry_run }, &mut pruned));

    let free = async |bus: &Bus| {
        let mut keeps = storage::keeps(bus).await?;
        // A local colony's limits in the broker are those of its last worker.
        if let (None, Ok(repository)) = (&place.remote, &place.repository) {
            keeps.insert(repository.name.clone(), Duration::from_millis(config.limits().keep_transcripts_millis));
        }
        storage::free(bus, &keeps, dry_run).await
    };
    let freed = place.with_broker(free).await?;

    let mut kinds = vec![
        ("transcripts", freed.transcripts),
        ("output", freed.output),
        ("blobs", freed.blobs),
        ("checkouts", pruned.checkouts),
        ("mirrors", pruned.mirrors),
    ];
    kinds.push(("total", kinds.iter().map(|(_, bytes)| bytes).sum()));
    if global.json {
        print_json(&serde_json::Map::from_iter(kinds.iter().map(|(kind, bytes)| ((*kind).to_owned(), json!(bytes)))));
    } else {
        let rows = kinds.iter().map(|(kind, bytes)| vec![(*kind).to_owned(), format!("{:.1}", *bytes as f64 / 1e6)]);
        print(&table(&Vec::from_iter([vec!["KIND".to_owned(), "MB".to_owned()]].into_iter().chain(rows)), 1..2));
        if dry_run {
            tell(&english!("storage.dry_run"));
        }
    }
    pruned.errors.iter().for_each(|error| tell(&warning(&format!("{error:#}"))));
    Ok(if pruned.errors.is_empty() { Exit::Done } else { Exit::Failed })
}
