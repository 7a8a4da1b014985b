//! `atta field --conflicts` and `atta field --folders`.

use anyhow::Result;
use atta_field::{Conflict, Folder, PACE_DAYS, Pace};
use atta_text::{english, headline, some_of};
use jiff::Timestamp;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::output::table::table;
use crate::output::{print, print_json, tell};

/// `list` has one more than `top` if there are more.
fn show<T: serde::Serialize>(
    mut list: Vec<T>,
    top: usize,
    (heading, figures): (&[&str], std::ops::Range<usize>),
    row: fn(&T) -> Vec<String>,
    global: &Global,
) {
    let more = list.len() > top;
    list.truncate(top);
    if global.json {
        return print_json(&list);
    }
    let heading = heading.iter().map(|name| (*name).to_owned()).collect();
    print(&table(&Vec::from_iter([heading].into_iter().chain(list.iter().map(row))), figures));
    if more {
        tell(&english!("cli.more_locations"));
    }
}

pub async fn conflicts(
    client: &Client,
    top: usize,
    scope: Option<&str>,
    at: Option<Timestamp>,
    global: &Global,
) -> Result<Exit> {
    let conflicts = client.bus.conflicts(&client.repo, top.saturating_add(1), scope, at).await?;
    let row = |Conflict { hotspot, reported_by, refused_by, .. }: &Conflict| {
        let numbers = [hotspot.positive_strength, hotspot.negative_mass].map(|number| format!("{number:.2}"));
        let words =
            [hotspot.scope.clone(), headline(&hotspot.location, 100), some_of(reported_by), some_of(refused_by)];
        numbers.into_iter().chain(words).collect()
    };
    match conflicts.is_empty() && !global.json {
        true => tell(&english!("cli.no_conflicts")),
        false => show(
            conflicts,
            top,
            (&["FOR", "AGAINST", "SCOPE", "LOCATION", "REPORTED BY", "REFUSED BY"], 0..2),
            row,
            global,
        ),
    }
    Ok(Exit::Done)
}

pub async fn folders(client: &Client, top: usize, at: Option<Timestamp>, global: &Global) -> Result<Exit> {
    let mut folders = client.bus.folders(&client.repo, top.saturating_add(1), at, true).await?;
    // The growth is that of today's files.
    if at.is_none() {
        atta_client::folders::add_growth(&client.unnamed(), &mut folders).await;
    }
    if folders.is_empty() && !global.json {
        tell(&english!("cli.no_folders"));
        return Ok(Exit::Done);
    }
    let heading = ["SCORE", "FILES", "FOLDER", "8 WEEKS", "SIGNALS", "REFUSALS", "CODE", "RETURNING"];
    show(folders, top, (&heading, 0..2), folder_row, global);
    if !global.json {
        tell(&english!("cli.folders_legend", days = PACE_DAYS));
    }
    Ok(Exit::Done)
}

fn folder_row(folder: &Folder) -> Vec<String> {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let most = folder.scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let pace = |pace: &Pace| format!("{:.1} ({:.1})", pace.per_file, pace.rest_per_file);
    let growth = folder.growth.as_ref().map(|growth| {
        let [own, rest] = growth.percentages().map(|gain| gain.unwrap_or("new".to_owned()));
        format!("{own} ({rest})")
    });
    vec![
        format!("{:.2}", folder.hotspot.score),
        folder.files.to_string(),
        format!("{}/", headline(&folder.hotspot.location, 100)),
        folder.scores.iter().map(|score| BARS[(score / most * 7.0).round() as usize]).collect(),
        pace(&folder.signals),
        pace(&folder.refusals),
        growth.unwrap_or("-".to_owned()),
        some_of(&Vec::from_iter(folder.returning.iter().map(|source| source.worker.clone()))),
    ]
}
