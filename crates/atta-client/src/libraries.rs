//! Moves an error to the library that it lies in, if the colony serves that library's repository too.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::Bus;
use atta_field::{Deposit, Frame, meta};
use atta_flow::model::RepoName;
use futures_util::future::try_join_all;
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::json;

/// In a larger colony, only the repositories whose name is in a frame's path are asked.
const MOST_ASKED: usize = 50;
const MOST_FRAMES: usize = 2000;
const REMEMBERED: Duration = Duration::from_secs(5 * 60);
/// An error stays with its caller rather than wait longer.
const PATIENCE: Duration = Duration::from_secs(8);

/// The repositories that have a frame's file, with its path in each.
type Homes = Vec<(RepoName, String)>;

static KNOWN: LazyLock<Mutex<LruCache<String, (Instant, Homes)>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(NonZeroUsize::MIN.saturating_add(2 * MOST_FRAMES))));

/// An error, and the libraries' frames between its failure and the application.
pub(crate) struct InLibrary {
    pub deposit: Deposit,
    pub frames: Vec<Frame>,
}

async fn homes(bus: &Bus, caller: &RepoName, mut paths: Vec<String>) -> Result<BTreeMap<String, Homes>> {
    let (mut repos, mut homes) = (bus.repos().await?, BTreeMap::new());
    if repos.iter().all(|repo| repo == caller) {
        return Ok(homes);
    }
    paths.retain(|path| {
        let known = KNOWN.lock().get(path).filter(|(at, _)| at.elapsed() < REMEMBERED).map(|(_, homes)| homes.clone());
        known.map(|known| homes.insert(path.clone(), known)).is_none()
    });
    if repos.len() > MOST_ASKED {
        let plain = |text: &str| text.to_lowercase().replace('-', "_");
        let all = plain(&paths.join("\n"));
        repos.retain(|repo| repo == caller || all.contains(&plain(repo)));
    }
    let asked = repos.iter().filter(|_| !paths.is_empty()).map(|repo| bus.library_files(repo, &paths));
    let answers = try_join_all(asked).await?;
    for (number, path) in paths.into_iter().enumerate() {
        let found =
            repos.iter().zip(&answers).filter_map(|(repo, files)| Some((repo.clone(), files.get(number)?.clone()?)));
        let found = Vec::from_iter(found);
        KNOWN.lock().put(path.clone(), (Instant::now(), found.clone()));
        homes.insert(path, found);
    }
    Ok(homes)
}

fn moved(mut deposit: Deposit, stack: Vec<Frame>) -> Deposit {
    let scope = if stack[0].function.is_empty() { "file" } else { "function" };
    (deposit.scope, deposit.location) = (scope.to_owned(), stack[0].location());
    // These describe the caller's code.
    deposit.metadata.retain(|key, _| ![meta::ENDPOINT, meta::SQL, meta::LINE].contains(&key.as_str()));
    deposit.metadata.extend(stack[0].line.map(|line| (meta::LINE.to_owned(), line.into())));
    deposit.metadata.insert(meta::STACK.to_owned(), json!(stack));
    deposit
}

/// Returns each error with the repository that it belongs to. If that cannot be found out, it stays the caller's.
pub(crate) async fn place(bus: &Bus, caller: &RepoName, errors: Vec<InLibrary>) -> Vec<(RepoName, Deposit)> {
    let paths = BTreeSet::from_iter(errors.iter().flat_map(|error| &error.frames).map(|frame| frame.path.clone()));
    let asked = tokio::time::timeout(PATIENCE, homes(bus, caller, paths.into_iter().take(MOST_FRAMES).collect())).await;
    let homes = asked.map_err(anyhow::Error::from).flatten().unwrap_or_else(|error| {
        tracing::warn!(repo = caller.as_str(), "errors in libraries stay with their caller: {error:#}");
        BTreeMap::new()
    });
    let place = |InLibrary { deposit, frames }| {
        let homes_of = |frame: &Frame| homes.get(&frame.path).map_or(&[][..], Vec::as_slice);
        match frames.iter().map(homes_of).find(|homes| !homes.is_empty()) {
            Some([(repo, _)]) if repo != caller => {
                let own = |frame: &Frame| {
                    let (_, path) = homes_of(frame).iter().find(|(home, _)| home == repo)?;
                    Some(Frame { path: path.clone(), ..frame.clone() })
                };
                (repo.clone(), moved(deposit, frames.iter().filter_map(own).collect()))
            }
            Some(_) | None => (caller.clone(), deposit),
        }
    };
    errors.into_iter().map(place).collect()
}
