use anyhow::Result;
use atta_bus::local::{find_program, install, version_of};
use serde_json::json;

use super::Global;
use crate::exit::Exit;
use crate::output::{print, print_json, tell};
use crate::place::home;

#[derive(clap::Args)]
pub struct Args {
    /// Install even if a suitable nats-server is there
    #[arg(long)]
    force: bool,
    /// Take the makers' release from this copy of their download address
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
}

pub fn run(args: &Args, global: &Global) -> Result<Exit> {
    let home = home()?;
    let found = find_program(&home).ok().filter(|_| !args.force && args.mirror.is_none());
    let installed = found.is_none();
    let program = found.map_or_else(|| install(&home, args.mirror.as_deref(), &tell), Ok)?;
    let version = version_of(&program)?;
    // ATTA_NATS_SERVER may still name one that will not do.
    find_program(&home)?;
    if global.json {
        print_json(&json!({"program": program, "version": version, "installed": installed}));
    } else {
        print(&format!(
            "nats-server {version} is {} {}",
            if installed { "installed as" } else { "already there:" },
            program.display()
        ));
    }
    Ok(Exit::Done)
}
