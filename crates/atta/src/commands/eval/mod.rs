//! `atta eval`. The command starts the runs in turn, and the colony carries them out.

mod batch;
mod build;
mod candidate;
mod drive;
pub mod gate;
mod prepare;
mod report;
mod run;

use anyhow::Result;

use crate::args::Global;
use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make tasks from the fixes in the base's history
    Build(build::Args),
    /// Try each set-up on each task, and let the hidden tests judge
    Run(run::Args),
    /// Show or export an evaluation's report
    Report(report::Args),
}

pub async fn run(command: Command, global: &Global) -> Result<Exit> {
    match command {
        Command::Build(args) => build::run(args, global).await,
        Command::Run(args) => run::run(args, global).await,
        Command::Report(args) => report::run(args, global).await,
    }
}
