//! Gives workers the commits that they lack, and people a run's diff.

use anyhow::{Result, ensure};
use atta_bus::{RunKey, random_id};
use atta_git::origin::Exported;
use atta_text::is_name;
use atta_wire::{Base, Diff, Fetch, Fetched};

use crate::edge::base;
use crate::edge::context::RepoContext;

async fn fetch_base_again(context: &RepoContext, base: &Base) -> Result<()> {
    let repository = &context.repository;
    if repository.listed {
        base::fetch_base_again(repository, base, &context.process.settings.dir, &*context.connections()?).await
    } else {
        Ok(())
    }
}

pub(super) async fn fetch(context: &RepoContext, query: Fetch) -> Result<Fetched> {
    let (repository, dir, pack) = (&context.repository, &context.process.settings.dir, random_id(26));
    if repository.listed {
        // The base is taken from the run's log. A base that an agent chose could name any URL as a submodule.
        ensure!(is_name(&query.run), "`{}` names no run", query.run);
        let run = context.process.bus.journal(RunKey::new(&repository.name, &query.run)).await?.into_run()?;
        fetch_base_again(context, &run.work.base).await?;
    }
    let file = tempfile::NamedTempFile::new_in(dir)?;
    let Exported { shallow, deepened } =
        repository.origin.export(&query, &repository.submodule_store(dir), file.path()).await?;
    context.process.bus.put_transfer(&pack, file.path()).await?;
    let objects = if query.lfs_content { repository.origin.lfs_objects(&query.commit_id()).await? } else { Vec::new() };
    for (id, file) in &objects {
        context.process.bus.put_transfer(&format!("{pack}-{id}"), file).await?;
    }
    Ok(Fetched { pack, shallow, deepened, lfs_objects: objects.into_iter().map(|(id, _)| id).collect() })
}

pub(super) async fn diff(context: &RepoContext, query: Diff) -> Result<Vec<u8>> {
    let (base, head) = (query.base.unwrap_or_default(), query.head.unwrap_or_default());
    if head.pack.is_empty() {
        return Ok(Vec::new());
    }
    fetch_base_again(context, &base).await?;
    let pack = atta_client::checkpoints::pack_of(&context.process.bus, &head).await?;
    context.repository.origin.diff(&base.commit_id(), &head.commit_id(), &pack).await
}
