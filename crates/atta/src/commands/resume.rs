use anyhow::Result;
use atta_config::read_config;
use atta_wire::Resume;
use atta_wire::command::Action;

use super::{Global, Which};
use crate::carry::Carry;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{tell, warning};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Go on from this step, with the work as it is now
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    /// Let this run spend so many dollars more than run_usd
    #[arg(long, value_name = "N")]
    add_usd: Option<f64>,
    /// Take the current flows, prompts and settings
    #[arg(long)]
    reload: bool,
    #[command(flatten)]
    carry: Carry,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::Act).await?;
    let journal = client.find(&args.which.run).await?;
    let run = &journal.run;
    let release = if args.reload {
        client.intake().await.prepare(&run.flow, &run.base.branch, "", &run.track).await?.release
    } else {
        String::new()
    };
    if let (false, Ok(repository)) = (args.reload, client.place.repository())
        && client.release(&run.release).await?.differs_from(&read_config(&repository.config_file)?)
    {
        tell(&warning("atta.toml has changed since this run started; only its limits apply, unless you add --reload"));
    }
    if run.sleep.is_some() && !args.carry.dry_run {
        for pause in client.bus.pauses().await?.iter().filter(|pause| pause.pool == run.pool) {
            client.bus.lift_pause(&pause.pool, &pause.agent).await?;
        }
    }
    let resume = Resume { from: args.from.unwrap_or_default(), add_usd: args.add_usd.unwrap_or_default(), release };
    args.carry.on(client, journal, Action::Resume(resume), global).await
}
