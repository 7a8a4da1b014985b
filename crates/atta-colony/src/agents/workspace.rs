//! Gets an attempt a checkout of its commit, from the broker alone.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use atta_bus::local::Lock;
use atta_config::Config;
use atta_git::{Checkout, Mirror, Purpose};
use atta_sandbox::env::{Env, user_home};
use atta_sandbox::{Cell, Launch, files};
use atta_wire::{CheckResult, CheckStatus, Failure, FailureKind, digest};

use super::{check, confine, mirror, turns};
use crate::attempt::Attempt;

pub(super) struct Workspace {
    pub mirror: Mirror,
    pub checkout: Checkout,
    pub scratch: PathBuf,
    pub cell: Cell,
    /// For agents and checks alike.
    pub env: Env,
    pub commit: String,
    /// A check has run in it.
    used: AtomicBool,
    _slot: Lock,
}

impl Workspace {
    pub async fn open(
        attempt: &Attempt,
        purpose: Purpose,
        commit: &str,
        config: &Config,
    ) -> Result<Result<Self, Failure>> {
        let (worker, base) = (&attempt.worker, &attempt.base);
        let shelf = worker.shelf(&attempt.order.repo);
        if let Some(message) = worker.low_disk() {
            return Ok(Err(Failure::new(FailureKind::LowDisk, message)));
        }
        let mirror = mirror::open(attempt).await?;
        let mut checkout = Checkout::open(&shelf, purpose, &mirror, base, commit).await?;
        let copies = || config.checks.copy.iter().map(|path| path.0.as_str());
        checkout.never_commit(config.checks.all().iter().filter_map(|check| check.junit).chain(copies()));
        if purpose != Purpose::Read
            && let Err(failure) = copies().try_for_each(|path| copy(attempt, path, &checkout))
        {
            return Ok(Err(failure));
        }
        let scratch = checkout.fresh_scratch()?;
        let cell = confine::cell(&worker.settings, config, purpose, &checkout, &mirror, scratch.clone())?;
        let ((slot, lock), mut env) = (turns::slot(&worker.settings.home)?, atta_agents::shared_environment(config));
        env.extend([
            ("ATTA_RUN".into(), attempt.order.run.clone().into()),
            ("ATTA_SLOT".into(), slot.to_string().into()),
        ]);
        Ok(Ok(Self {
            mirror,
            checkout,
            scratch,
            cell,
            env,
            commit: commit.to_owned(),
            used: false.into(),
            _slot: lock,
        }))
    }

    /// Before each run of a check, so that it sees the tracked files as they were committed.
    pub async fn restore(&self) -> Result<()> {
        if self.used.swap(true, Ordering::Relaxed) { self.checkout.restore(&self.commit).await } else { Ok(()) }
    }

    /// A command of the repository's. `arguments` are its `"$@"`.
    pub fn shell(&self, script: &str, arguments: &[String], dir: &Path) -> Launch {
        let mut env = self.env.clone();
        env.retain(|name, _| !atta_agents::is_model_key(name));
        env.insert("CI".into(), "true".into());
        self.cell.launch([&["sh", "-c", script, "sh"].map(str::to_owned)[..], arguments].concat(), dir, env)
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
        let mut launch = self.shell(setup.run, &[], self.checkout.path());
        launch.env.extend(atta_agents::passed_on(config.checks.setup_env.iter().map(String::as_str), config));
        for file in &config.checks.setup_files {
            self.cell.lend(&mut launch, &file.0, &user_home().join(&file.0), false)?;
        }
        let result = check::once(attempt, self, &setup, launch).await?;
        config.checks.setup_files.iter().try_for_each(|file| self.cell.restore(&file.0))?;
        let passed = result.status() == CheckStatus::Passed;
        self.checkout.end_setup(&self.commit, passed.then_some(&key)).await?;
        Ok((!passed).then_some(result))
    }
}

fn copy(attempt: &Attempt, path: &str, checkout: &Checkout) -> Result<(), Failure> {
    let from = attempt.worker.settings.checkout.as_ref().map_or(Path::new(""), |origin| origin.root()).join(path);
    files::make_way(checkout.path(), path).and_then(|to| std::fs::copy(&from, to)).map(drop).map_err(|error| {
        Failure::new(
            FailureKind::Setup,
            format!("{} (under `copy` in [checks]) cannot be copied: {error}", from.display()),
        )
    })
}
