//! Gives a workspace the package settings of the user and of the base. The branch's files never count.

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use atta_config::Config;
use atta_flow::model::CommitId;
use atta_git::{Checkout, Mirror};
use atta_net::Endpoint;
use atta_packages::{MissingLogins, Packages, Project, Reach};
use atta_sandbox::env::Env;
use lru::LruCache;
use parking_lot::Mutex;

const CACHED_BASES: NonZeroUsize = NonZeroUsize::new(8).unwrap();
const NO_PIP_INDEX: &str = "PIP_NO_INDEX";

/// A commit never changes, so only the first step on a base asks git.
static PROJECTS: LazyLock<Mutex<LruCache<CommitId, Arc<Project>>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(CACHED_BASES)));

/// The user's few settings files are read for each step, so a renewed token counts at once.
pub(super) async fn find(
    checkout: &Checkout,
    mirror: &Mirror,
    base: &CommitId,
    config: &Config,
) -> Result<Arc<Packages>> {
    let known = PROJECTS.lock().get(base).cloned();
    let project = match known {
        Some(project) => project,
        None => Arc::new(read(checkout, mirror, base).await?),
    };
    PROJECTS.lock().put(base.clone(), project.clone());
    Ok(Arc::new(atta_client::find_packages(config, &project)))
}

async fn read(checkout: &Checkout, mirror: &Mirror, base: &CommitId) -> Result<Project> {
    let listing = checkout.listing(base).await?;
    let paths: Vec<Cow<str>> = listing.files().map(|(path, _)| path).collect();
    let (mut project, wanted) = Project::new(paths.iter().map(|path| &**path));
    project.files = mirror.texts_of(base, &wanted).await?;
    Ok(project)
}

/// Returns the private registries that commands reach without the proxy, and so without their login.
pub(crate) fn missing_logins(packages: &Packages, config: &Config, has_setup_secrets: bool) -> MissingLogins {
    let sandbox = &config.sandbox;
    let is_proxied = |host: &Endpoint| sandbox.enabled && !sandbox.hosts.opens(host);
    packages.missing_logins(Reach { is_proxied: &is_proxied, has_setup_secrets, has_users_files: !sandbox.enabled })
}

/// Adds the package managers' variables, which have no secrets.
pub(crate) fn add_variables(env: &mut Env, packages: &Packages, config: &Config, has_setup_secrets: bool) {
    if missing_logins(packages, config, false).concern_pip {
        env.remove(std::ffi::OsStr::new(NO_PIP_INDEX));
    }
    env.extend(packages.variables.iter().map(|(name, value)| (name.into(), value.into())));
    if missing_logins(packages, config, has_setup_secrets).concern_pip {
        env.insert(NO_PIP_INDEX.into(), "1".into());
    }
}
