//! Decides what a step's commands may read and write.

use std::path::PathBuf;

use anyhow::Result;
use atta_config::Config;
use atta_git::origin::Origin;
use atta_git::{Checkout, Mirror, Purpose};
use atta_packages::Packages;
use atta_sandbox::env::expand;
use atta_sandbox::{Sandbox, SandboxSpec, WantedLimits};
use atta_text::english;
use atta_wire::Problem;

use crate::runtime::settings::Settings;

/// Returns what the sandbox does not enforce on this machine. Fails if a sandbox is wanted and none is possible.
pub fn caveat(config: &Config) -> Result<Option<String>, Problem> {
    if !config.sandbox.enabled {
        let note = english!("worker.sandbox_off");
        return Ok(Some(note.to_owned()));
    }
    let is_closed = !config.sandbox.hosts.opens_everything();
    let gaps = atta_sandbox::gaps(is_closed).map_err(|cause| {
        Problem::new(
            format!("there is no sandbox: {cause}"),
            "to run without one, set `enabled = false` under [sandbox] in atta.toml",
        )
    })?;
    if let Some(Err(cause)) = is_closed.then(atta_sandbox::can_close_network) {
        return Err(Problem::new(english!("worker.network_not_closed", cause), english!("worker.open_the_network")));
    }
    Ok((!gaps.is_empty()).then(|| english!("worker.sandbox_gaps", gaps = gaps.join("; "))))
}

pub fn wanted_limits(config: &Config) -> WantedLimits {
    WantedLimits {
        memory_mb: config.sandbox.memory_mb.map(|mb| mb.0),
        processes: config.sandbox.processes.map(|count| count.0.into()),
        disk_mb: config.sandbox.disk_mb.map(|mb| mb.0),
        min_free_mb: config.colony.min_free_mb,
    }
}

pub(crate) fn create(
    settings: &Settings,
    config: &Config,
    purpose: Purpose,
    checkout: &Checkout,
    mirror: &Mirror,
    packages: &Packages,
    scratch: PathBuf,
) -> Result<Sandbox> {
    let home = checkout.home();
    let mut read: Vec<PathBuf> = config
        .sandbox
        .read
        .iter()
        .map(|path| expand(&path.0))
        .chain(mirror.shared_folders())
        .chain([scratch])
        .collect();
    let mut write: Vec<PathBuf> = config.sandbox.write.iter().map(|path| expand(&path.0)).collect();
    for cache in write.iter().filter(|path| !path.exists()) {
        // Only a path that exists can be granted. If it cannot be created, the command's own error will say so.
        let _ = std::fs::create_dir_all(cache);
    }
    if purpose == Purpose::Read { &mut read } else { &mut write }.push(checkout.path().to_owned());
    let own = settings.checkout.as_ref();
    let mut hidden = [std::slice::from_ref(&settings.home), &packages.hidden].concat();
    hidden.extend(own.map(|origin| origin.common_dir().to_owned()));
    Ok(Sandbox::new(SandboxSpec {
        confined: config.sandbox.enabled,
        home: &home,
        read,
        write,
        hidden,
        checkout: own.map(Origin::root),
        work: checkout.path(),
        // The free space concerns the worker's disk, so the worker's own setting counts.
        limits: WantedLimits { min_free_mb: settings.config.colony.min_free_mb, ..wanted_limits(config) },
        home_files: &packages.home_files,
        has_secret: atta_packages::has_secret,
    })?)
}
