//! Pins the base and the release that a run would start with now.

use std::path::Path;

use anyhow::{Result, bail};
use atta_client::Repository;
use atta_config::{CONFIG_FILE, Config, Lfs, RELEASE_PLACES, Release, is_release_path, with_own_checks};
use atta_connectors::Error;
use atta_git::origin::{Origin, ResolvedBase};
use atta_text::english;
use atta_wire::{Base, Problem, ReleaseFiles};

use super::authorship;
use super::connections::Connections;
use super::errors::unless_down;

pub struct Pinned {
    pub base: Base,
    /// Holds the content of the blob that `base.tags` names.
    pub tags: Vec<u8>,
    pub files: ReleaseFiles,
    pub release: Release,
    pub notes: Vec<atta_wire::Note>,
}

/// Fetches the base and assembles its release. The commits of submodules are stored under `dir`.
pub async fn pin(repository: &Repository, base: &str, dir: &Path, connections: &Connections) -> Result<Pinned> {
    let mut text = repository.config_text()?;
    let config = Config::from_text(&text)?;
    let wanted = if base.is_empty() { &config.base } else { base };
    let origin = origin_for_runs(repository, connections).await?.unwrap_or_else(|| repository.origin.clone());
    if repository.listed {
        origin.fetch_default_branch().await;
    }
    let ResolvedBase { base, tags, notes } =
        origin.base(wanted, config.git.lfs == Lfs::Content, &repository.submodule_store(dir)).await?;
    if repository.listed {
        let committed = repository.origin.files(&base.commit_id(), &[CONFIG_FILE], |path| path == CONFIG_FILE).await?;
        text = with_own_checks(text, committed.get(CONFIG_FILE).map_or(&[], Vec::as_slice))?;
    }
    let own = repository.origin.files(&base.commit_id(), &RELEASE_PLACES, is_release_path).await?;
    let files = Release::assemble(own.into_iter().chain([(CONFIG_FILE.to_owned(), text.into_bytes())]))?;
    Ok(Pinned { base, tags, release: Release::parse(files.clone())?, files, notes })
}

/// Returns the origin as runs use it. It returns `None` if the forge is down, which only delays a run later.
async fn origin_for_runs(repository: &Repository, connections: &Connections) -> Result<Option<Origin>> {
    match connections.config.forge {
        Some(_) => unless_down(connections.at_forge(&repository.origin, false).await),
        None => Ok(Some(repository.origin.clone())),
    }
}

/// What a successful check has found out about the delivery.
pub struct Delivery {
    pub signs: bool,
    pub has_read_rules: bool,
}

/// Fails if something would keep a run's result from being delivered.
pub async fn check_delivery(
    repository: &Repository,
    base: &Base,
    config: &Config,
    connections: &Connections,
    opens_pull: bool,
) -> Result<Delivery> {
    let signer = authorship::signer(&repository.origin, base, config, None).await?;
    if let Some(signer) = &signer {
        signer.check(base).await?;
    }
    let mut delivery = Delivery { signs: signer.is_some(), has_read_rules: false };
    let Some(origin) = origin_for_runs(repository, connections).await? else { return Ok(delivery) };
    let branch = config.branch_for(&atta_bus::random_id(10).into(), None, "check");
    origin.check_can_publish(base, &branch, opens_pull).await?;
    if connections.config.forge.is_some()
        && let Some(Some(rules)) = unless_down(connections.forge()?.branch_rules(&branch).await.map_err(Into::into))?
    {
        delivery.has_read_rules = true;
        if rules.forbids_push {
            bail!(Problem::new(english!("edge.rules_forbid_push", branch), english!("edge.rules_forbid_push_hint")));
        } else if rules.requires_signatures && !delivery.signs {
            let hint = english!("edge.rules_need_signatures_hint");
            bail!(Problem::new(english!("edge.rules_need_signatures", branch), hint));
        }
    }
    if opens_pull && connections.config.forge.is_some() {
        unless_down(connections.forge()?.recent_pulls(1).await.map_err(Into::into)).map_err(|error| {
            let hint = english!("edge.cannot_open_pull_hint");
            Problem::new(english!("edge.cannot_open_pull", error), hint)
        })?;
        if config.reads_ci()
            && let Err(error @ Error::Forbidden(_)) = connections.forge()?.ci(&base.commit, None).await
        {
            bail!(Problem::new(
                english!("edge.cannot_read_ci", error = error.to_string()),
                english!("edge.cannot_read_ci_hint")
            ));
        }
    }
    Ok(delivery)
}

/// Makes sure that the clone has a run's base. atta's own clone is lost with its pod, so this edge may never have seen
/// it.
pub(crate) async fn fetch_base_again(
    repository: &Repository,
    base: &Base,
    dir: &Path,
    connections: &Connections,
) -> Result<()> {
    if !repository.listed {
        return Ok(());
    }
    connections
        .at_forge(&repository.origin, false)
        .await?
        .fetch_base_again(base, &repository.submodule_store(dir))
        .await
}
