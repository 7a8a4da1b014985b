use anyhow::Result;
use atta_text::english;
use atta_wire::Resume;

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::continue_run::ContinueArgs;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{tell, warning};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    id: RunArg,
    /// Continue from this step, with the work as it is now
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    /// Let this run spend this many dollars more than run_usd
    #[arg(long, value_name = "N")]
    add_usd: Option<f64>,
    /// Let this run use this many agent sessions more than run_steps
    #[arg(long, value_name = "N")]
    add_steps: Option<u32>,
    /// Take the current flows, prompts and settings
    #[arg(long)]
    reload: bool,
    #[command(flatten)]
    next: ContinueArgs,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::OwnWorker).await?;
    let journal = client.find(&args.id.run).await?;
    let (run, repo_client) = (journal.run()?, client.unnamed());
    let (from, add_usd) = (args.from.unwrap_or_default(), args.add_usd.unwrap_or_default());
    let wanted = Resume { from, add_usd, add_steps: args.add_steps.unwrap_or_default(), ..Resume::default() };
    let action = repo_client.resume_action(run, wanted, args.reload).await?;
    if let (false, Ok(repository)) = (args.reload, client.place.repository())
        && atta_client::releases::load(&client.bus, &run.placement.release)
            .await?
            .differs_from(&repository.config_text()?)
    {
        tell(&warning(&english!("cli.config_changed")));
    }
    if !args.next.dry_run {
        repo_client.clear_agent_pauses(run).await?;
    }
    args.next.send(client, journal, action, global).await
}
