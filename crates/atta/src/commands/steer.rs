use anyhow::Result;
use atta_text::english;
use atta_wire::command::Action;
use atta_wire::{State, Steer};

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print, print_run};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    id: RunArg,
    /// What the role at work and all later ones must follow
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::AnyWorker).await?;
    let mut journal = client.find(&args.id.run).await?;
    client.send(&journal.key, journal.run()?.status.halts, Action::Steer(Steer { text: args.text })).await?;
    client.bus.catch_up(&mut journal).await?;
    let run = journal.run()?;
    if global.json {
        print_run(run, global);
    } else {
        let (id, state) = (&run.header.id, run.state());
        print(&english!("steering.taken", id, is_running = state == State::Running, state = state.word()));
    }
    Ok(Exit::Done)
}
