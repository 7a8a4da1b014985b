//! Fills a worker's mirror with the commits that an attempt needs.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use atta_flow::model::CommitId;
use atta_git::Mirror;
use atta_supervisor::activity;
use atta_text::english;
use atta_wire::{Fetch, query, query_result};

use crate::queue::attempt::ActiveAttempt;

/// Returns the mirror, with the attempt's base and its work in it.
pub(crate) async fn open(attempt: &ActiveAttempt) -> Result<Mirror> {
    let (worker, base, head) = (&attempt.worker, &attempt.base, &attempt.head);
    let cache = attempt.cache().await?;
    let enter = attempt.cache_use.get_or_try_init(|| activity::idle(cache.enter()));
    // A damaged mirror is replaced only after the steps that use it have ended.
    tokio::select! {
        biased;
        entered = enter => entered?,
        () = attempt.stop.cancelled() => bail!(english!("worker.command_stopped")),
    };
    let mirror = Mirror::open(&cache.mirror_dir()).await?;
    // New tags may lie in history that the user has fetched since this mirror was cut short.
    let may_deepen = !mirror.has_tags(&base.tags) && !mirror.shallow_ends().is_empty();
    fetch(attempt, &mirror, &attempt.base_commit(), base.lfs_content, may_deepen).await?;
    for submodule in &base.submodules {
        fetch(attempt, &mirror, &submodule.commit_id(), false, false).await?;
    }
    if !mirror.has_tags(&base.tags) {
        mirror.import_tags(&worker.bus.blob(&base.tags).await?).await?;
    }
    // Other trials share the mirror of the base, and must not find this one's work in it.
    let mirror = match attempt.order.seal {
        Some(_) => attempt.private_mirror.get_or_try_init(|| mirror.private_copy()).await?.mirror.clone(),
        None => mirror,
    };
    // After signing, a work item's commit may no longer be an ancestor of the head.
    for checkpoint in [head, &attempt.parent()] {
        if !mirror.has(&checkpoint.commit_id()) {
            mirror.import_checkpoint(&checkpoint.commit_id(), &attempt.pack_of(checkpoint).await?).await?;
        }
    }
    Ok(mirror)
}

async fn fetch(
    attempt: &ActiveAttempt,
    mirror: &Mirror,
    commit: &CommitId,
    lfs_content: bool,
    again: bool,
) -> Result<()> {
    let (worker, repo) = (&attempt.worker, &attempt.key.repo);
    let _exclusive = worker.exclusive(format!("fetch {repo}")).await;
    let lfs_mark = mirror.dir().join(format!("lfs-{commit}"));
    if !again && mirror.has(commit) && (!lfs_content || lfs_mark.exists()) {
        return Ok(());
    }
    let fetch = Fetch {
        commit: commit.to_string(),
        haves: mirror.recent_bases().await?.into_iter().map(String::from).collect(),
        lfs_content,
        run: attempt.order.run.clone(),
        shallow: mirror.shallow_ends(),
    };
    let Some(query_result::Kind::Fetched(fetched)) =
        worker.bus.query(Some(&worker.settings.pool), repo, query::Kind::Fetch(fetch)).await?
    else {
        bail!("the edge sent no pack");
    };
    let download = async |name: &str| {
        let file = tempfile::NamedTempFile::new_in(mirror.dir())?;
        worker.bus.save_transfer(name, file.path()).await?;
        worker.bus.drop_transfer(name).await?;
        anyhow::Ok(file)
    };
    for id in &fetched.lfs_objects {
        ensure!(id.len() == 64 && atta_text::is_hex(id), "`{id}` is no LFS id");
        let target = mirror.lfs_object(id);
        std::fs::create_dir_all(target.parent().unwrap_or(Path::new("")))?;
        download(&format!("{}-{id}", fetched.pack)).await?.persist(target)?;
    }
    mirror.import_base(commit, download(&fetched.pack).await?.path(), &fetched).await?;
    if lfs_content {
        std::fs::write(lfs_mark, "")?;
    }
    Ok(())
}
