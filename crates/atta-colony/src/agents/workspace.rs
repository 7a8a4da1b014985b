//! Gets an attempt a checkout of its commit, from the broker alone.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use atta_config::Config;
use atta_git::{Checkout, Mirror, Purpose};
use atta_wire::{CheckResult, CheckStatus, Failure, FailureKind, Fetch, digest, query, query_result};

use super::check;
use crate::attempt::Attempt;

pub(super) struct Workspace {
    pub mirror: Mirror,
    pub checkout: Checkout,
    commit: String,
}

impl Workspace {
    pub async fn open(
        attempt: &Attempt,
        purpose: Purpose,
        commit: &str,
        config: &Config,
    ) -> Result<Result<Self, Failure>> {
        let (worker, base, head) = (&attempt.worker, &attempt.base, &attempt.head);
        let shelf = worker.shelf(&attempt.order.repo);
        let (free_mb, wanted_mb) = (shelf.free_bytes()? / 1_000_000, config.colony.min_free_mb);
        if free_mb < wanted_mb {
            let message = format!(
                "only {free_mb} MB are free under {}, and min_free_mb is {wanted_mb}",
                worker.settings.dir.display()
            );
            return Ok(Err(Failure::new(FailureKind::LowDisk, message)));
        }
        let mirror = Mirror::open(&worker.repo_dir(&attempt.order.repo).join("mirror.git")).await?;
        fetch(attempt, &mirror, &base.commit, base.lfs_content).await?;
        for submodule in &base.submodules {
            fetch(attempt, &mirror, &submodule.commit, false).await?;
        }
        if !mirror.has(&head.commit) {
            mirror.import_checkpoint(&head.commit, &attempt.pack_of(head).await?).await?;
        }
        let mut checkout = Checkout::open(&shelf, purpose, &mirror, base, commit).await?;
        checkout.never_commit(config.checks.all().iter().filter_map(|check| check.junit));
        Ok(Ok(Self { mirror, checkout, commit: commit.to_owned() }))
    }

    /// Runs set-up unless this checkout has had it for the same manifests. Gives its result if it failed.
    pub async fn set_up(&self, attempt: &Attempt, config: &Config) -> Result<Option<CheckResult>> {
        let Some(setup) = config.checks.setup() else { return self.checkout.forget_setup().await.map(|()| None) };
        let mut manifests = self.mirror.files(&self.commit).await?;
        manifests.retain(|(path, _)| config.checks.setup_reads(path));
        let key = digest(format!("{} {} {manifests:?}", attempt.worker.settings.pool, setup.run));
        if self.checkout.setup_key().as_ref() == Some(&key) {
            return Ok(None);
        }
        self.checkout.forget_setup().await?;
        let result = check::run(attempt, &self.checkout, &setup, config, None).await?;
        let passed = result.status() == CheckStatus::Passed;
        self.checkout.end_setup(&self.commit, passed.then_some(&key)).await?;
        Ok((!passed).then_some(result))
    }
}

async fn fetch(attempt: &Attempt, mirror: &Mirror, commit: &str, lfs_content: bool) -> Result<()> {
    let (worker, repo) = (&attempt.worker, &attempt.order.repo);
    let _turn = worker.turn(format!("fetch {repo}")).await;
    let lfs_mark = mirror.dir().join(format!("lfs-{commit}"));
    if mirror.has(commit) && (!lfs_content || lfs_mark.exists()) {
        return Ok(());
    }
    let fetch = Fetch { commit: commit.to_owned(), haves: mirror.haves().await?, lfs_content };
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
        ensure!(id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()), "`{id}` is no LFS id");
        let target = mirror.lfs_object(id);
        std::fs::create_dir_all(target.parent().unwrap_or(Path::new("")))?;
        download(&format!("{}-{id}", fetched.pack)).await?.persist(target)?;
    }
    mirror.import_base(commit, download(&fetched.pack).await?.path(), &fetched.shallow).await?;
    if lfs_content {
        std::fs::write(lfs_mark, "")?;
    }
    Ok(())
}
