//! The base and the release that a run would pin now.

use std::path::Path;

use anyhow::Result;
use atta_client::Repository;
use atta_config::{CONFIG_FILE, Config, Lfs, RELEASE_PLACES, Release, is_release_path, with_own_checks};
use atta_connectors::Error;
use atta_git::origin::{Origin, Start};
use atta_wire::{Base, Problem, ReleaseFiles};

use super::connections::Connections;

pub struct Pinned {
    pub base: Base,
    /// The blob that `base.tags` names.
    pub tags: Vec<u8>,
    pub files: ReleaseFiles,
    pub release: Release,
    pub notes: Vec<String>,
}

pub(super) fn unless_down<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.downcast_ref(), Some(Error::Down(_) | Error::Limited { .. })) => Ok(None),
        result => result.map(Some),
    }
}

/// Submodules' commits are kept under `dir`.
pub async fn pin(repository: &Repository, base: &str, dir: &Path, connections: &Connections) -> Result<Pinned> {
    let mut text = repository.config_text()?;
    let config = Config::from_text(&text)?;
    let wanted = if base.is_empty() { &config.base } else { base };
    let origin = reach(repository, connections).await?.unwrap_or_else(|| repository.origin.clone());
    if repository.listed {
        origin.track().await;
    }
    let Start { base, tags, notes } =
        origin.base(wanted, config.git.lfs == Lfs::Content, &repository.sources(dir)).await?;
    if repository.listed {
        let committed = repository.origin.files(&base.commit, &[CONFIG_FILE], |path| path == CONFIG_FILE).await?;
        text = with_own_checks(text, committed.get(CONFIG_FILE).map_or(&[], Vec::as_slice))?;
    }
    let own = repository.origin.files(&base.commit, &RELEASE_PLACES, is_release_path).await?;
    let files = Release::assemble(own.into_iter().chain([(CONFIG_FILE.to_owned(), text.into_bytes())]))?;
    Ok(Pinned { base, tags, release: Release::parse(files.clone())?, files, notes })
}

/// The origin as runs use it. Gives `None` for a forge that is down, which delays a run later on.
async fn reach(repository: &Repository, connections: &Connections) -> Result<Option<Origin>> {
    match connections.config.forge {
        Some(_) => unless_down(connections.at_forge(&repository.origin, false).await),
        None => Ok(Some(repository.origin.clone())),
    }
}

/// Fails with what would keep a run's result from being delivered.
pub async fn check_delivery(
    repository: &Repository,
    base: &Base,
    config: &Config,
    connections: &Connections,
    opens_pull: bool,
) -> Result<()> {
    let Some(origin) = reach(repository, connections).await? else { return Ok(()) };
    origin.check_delivery(base, &config.branch_for(&atta_bus::random_id(10), None, "check"), opens_pull).await?;
    if opens_pull && connections.config.forge.is_some() {
        unless_down(connections.forge()?.recent_pulls(1).await.map_err(Into::into)).map_err(|error| {
            let hint = "switch pull requests on for the repository, and give the token access to them";
            Problem::new(format!("no pull request could be opened: {error}"), hint)
        })?;
    }
    Ok(())
}

/// A clone of atta's own goes with its pod, so the edge that carries a run on may never have seen its base.
pub(crate) async fn regain(repository: &Repository, base: &Base, dir: &Path, connections: &Connections) -> Result<()> {
    if !repository.listed {
        return Ok(());
    }
    connections.at_forge(&repository.origin, false).await?.regain(base, &repository.sources(dir)).await
}
