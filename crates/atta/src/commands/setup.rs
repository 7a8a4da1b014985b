use anyhow::Result;
use atta_text::english;
use serde_json::json;

use crate::args::Global;
use crate::broker::program::{find_program, version_of};
use crate::exit::Exit;
use crate::install::{RELEASE, install};
use crate::output::{print, print_json, tell};
use crate::place::home;

#[derive(clap::Args)]
pub struct Args {
    /// Install even if a suitable nats-server is there
    #[arg(long)]
    force: bool,
    /// Download the release from this copy of upstream's download site
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// Expect this SHA-256 instead of the pinned one, as for an archive that you built
    #[arg(long, value_name = "HEX", requires = "mirror")]
    sha256: Option<String>,
}

pub async fn run(args: &Args, global: &Global) -> Result<Exit> {
    let home = home()?;
    let found = find_program(&home).ok().filter(|_| !args.force && args.mirror.is_none());
    let installed = found.is_none();
    let program = match found {
        Some(program) => program,
        None => {
            tell(&english!("local.downloading", release = RELEASE));
            install(&home, args.mirror.as_deref(), args.sha256.as_deref()).await?
        }
    };
    let version = version_of(&program)?;
    // ATTA_NATS_SERVER may still name an unsuitable program.
    find_program(&home)?;
    if global.json {
        print_json(&json!({"program": program, "version": version, "installed": installed}));
    } else {
        print(&english!("local.broker_ready", version, installed, program = program.display()));
    }
    Ok(Exit::Done)
}
