//! Gives an attempt a checkout of its commit. Everything comes from the broker.

pub(crate) mod locks;
pub(crate) mod mirror;
pub(crate) mod network;
pub(crate) mod packages;
pub(crate) mod sandbox;

use std::fs::{self, Permissions};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use atta_config::Config;
use atta_flow::model::CommitId;
use atta_git::{Checkout, Listing, Mirror, Purpose, SavedState};
use atta_packages::Packages;
use atta_sandbox::Lock;
use atta_sandbox::env::Env;
use atta_sandbox::{Launch, Sandbox};
use atta_wire::{Failure, FailureKind};
use parking_lot::Mutex;

use self::network::StepNetwork;
use crate::queue::attempt::ActiveAttempt;

/// A user's file that `copy` names.
pub(crate) struct Copied {
    pub path: String,
    pub content: Vec<u8>,
    pub permissions: Permissions,
}

pub(crate) struct Workspace {
    pub mirror: Mirror,
    pub checkout: Checkout,
    pub scratch: PathBuf,
    pub sandbox: Arc<Sandbox>,
    /// This is `None` if the network is open.
    pub network: Option<StepNetwork>,
    pub packages: Arc<Packages>,
    /// The environment of both agents and checks.
    pub env: Env,
    pub purpose: Purpose,
    /// The files of its commit.
    pub listing: Arc<Listing>,
    pub copies: Vec<Copied>,
    /// What each try starts from, besides the commit.
    start: Mutex<Arc<SavedState>>,
    /// True if a try has begun since the checkout was last restored.
    used: AtomicBool,
    /// No other step on the machine has this number.
    pub slot: u32,
    _slot: Lock,
}

impl Workspace {
    /// Opens a workspace. A checkout for reading is ready at once, and any other is filled by `set_up`.
    pub async fn open(
        attempt: &ActiveAttempt,
        purpose: Purpose,
        commit: &CommitId,
        config: &Config,
    ) -> Result<Result<Self, Failure>> {
        let (worker, base) = (&attempt.worker, &attempt.base);
        let checkouts = attempt.cache().await?.checkouts();
        if let Some(message) = worker.check_disk() {
            return Ok(Err(Failure::new(FailureKind::LowDisk, message)));
        }
        let mirror = mirror::open(attempt).await?;
        let mut checkout = Checkout::take(&checkouts, purpose, &mirror, base)?;
        let copies = || config.checks.copy.iter().map(|path| path.0.as_str());
        checkout.never_commit(config.checks.all().iter().filter_map(|check| check.junit).chain(copies()));
        checkout.never_commit(config.checks.artifacts.iter().map(|pattern| pattern.0.as_str()));
        let copies = match copies().filter(|_| purpose != Purpose::Read).map(|path| read_copy(attempt, path)).collect()
        {
            Ok(copies) => copies,
            Err(failure) => return Ok(Err(failure)),
        };
        let scratch = checkout.fresh_scratch()?;
        let packages = packages::find(&checkout, &mirror, &attempt.base_commit(), config).await?;
        let mut sandbox =
            sandbox::create(&worker.settings, config, purpose, &checkout, &mirror, &packages, scratch.clone())?;
        let network = StepNetwork::close(attempt, config, &packages, &mut sandbox, &scratch).await?;
        let ((slot, lock), mut env) = (locks::slot(&worker.settings.home)?, atta_agents::shared_environment(config));
        packages::add_variables(&mut env, &packages, config, false);
        if sandbox.is_confined() {
            packages.load_yarn_script(&mut env, sandbox.home());
        }
        env.extend([
            ("ATTA_RUN".into(), attempt.order.run.clone().into()),
            ("ATTA_SLOT".into(), slot.to_string().into()),
        ]);
        if purpose != Purpose::Check {
            // Python trusts bytecode whose source has the same size and second, which a role's quick edit can have.
            env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        }
        let listing = checkout.listing(commit).await?;
        let (sandbox, start, used) = (Arc::new(sandbox), Mutex::default(), false.into());
        let workspace = Self {
            mirror,
            checkout,
            scratch,
            sandbox,
            network,
            packages,
            env,
            purpose,
            listing,
            copies,
            start,
            used,
            slot,
            _slot: lock,
        };
        if purpose == Purpose::Read
            && let Err(error) = workspace.restore(&workspace.listing, &Arc::default()).await
        {
            workspace.start_afresh(&error).await?;
            workspace.restore(&workspace.listing, &Arc::default()).await?;
        }
        Ok(Ok(workspace))
    }

    /// Makes the checkout and the home hold exactly `listing` and `saved`, and empties `$TMPDIR`.
    pub async fn restore(&self, listing: &Arc<Listing>, saved: &Arc<SavedState>) -> Result<()> {
        self.checkout.restore(listing, saved).await?;
        if let Some(network) = self.network.as_ref().filter(|_| self.purpose != Purpose::Read) {
            network.runs_code_of(&listing.commit);
        }
        let sandbox = self.sandbox.clone();
        Ok(tokio::task::spawn_blocking(move || sandbox.reset()).await??)
    }

    /// Restores the checkout if the latest commands have passed a limit on disk space, and then returns true. Their files
    /// would otherwise be saved, or stay until the checkout's next use.
    pub async fn free_disk(&self, listing: &Arc<Listing>, saved: &Arc<SavedState>) -> Result<bool> {
        let is_over = self.sandbox.excess().is_some_and(atta_sandbox::Excess::is_about_disk);
        if is_over { self.restore(listing, saved).await.map(|()| true) } else { Ok(false) }
    }

    /// Discards a checkout that could not be restored, with all that was saved for it.
    pub async fn start_afresh(&self, cause: &anyhow::Error) -> Result<()> {
        tracing::warn!("starting {} afresh: {cause:#}", self.checkout.path().display());
        self.checkout.discard().await
    }

    pub fn start(&self) -> Arc<SavedState> {
        self.start.lock().clone()
    }

    pub fn start_from(&self, saved: Arc<SavedState>) {
        *self.start.lock() = saved;
    }

    /// Undoes all that earlier tries wrote. Services start after this, since it also empties `$TMPDIR`.
    pub async fn begin_try(&self) -> Result<()> {
        if self.used.swap(true, Ordering::Relaxed) { self.restore(&self.listing, &self.start()).await } else { Ok(()) }
    }

    /// Records what the network has refused since the last call as the doing of `command`, and returns it.
    pub fn collect_refusals(&self, command: &str) -> Vec<atta_net::Refusal> {
        self.network.iter().flat_map(|network| network.collect_refusals(command)).collect()
    }

    /// Prepares one of the repository's commands. `arguments` become its `"$@"`.
    pub fn shell(&self, script: &str, arguments: &[String], dir: &Path) -> Launch {
        self.shell_with(|_| {}, script, arguments, dir)
    }

    /// Like `shell`, but `change` adjusts the variables before the sandbox adds its own.
    pub fn shell_with(&self, change: impl FnOnce(&mut Env), script: &str, arguments: &[String], dir: &Path) -> Launch {
        let mut env = self.env.clone();
        env.retain(|name, _| !atta_agents::is_model_key(name));
        env.insert("CI".into(), "true".into());
        change(&mut env);
        self.sandbox.launch([&["sh", "-c", script, "sh"].map(str::to_owned)[..], arguments].concat(), dir, env)
    }
}

fn read_copy(attempt: &ActiveAttempt, path: &str) -> Result<Copied, Failure> {
    let from = attempt.worker.settings.checkout.as_ref().map_or(Path::new(""), |origin| origin.root()).join(path);
    let read =
        || Ok(Copied { path: path.to_owned(), content: fs::read(&from)?, permissions: from.metadata()?.permissions() });
    read().map_err(|error: std::io::Error| {
        Failure::new(
            FailureKind::Setup,
            format!("{} (under `copy` in [checks]) cannot be copied: {error}", from.display()),
        )
    })
}
