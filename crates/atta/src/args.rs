//! The arguments that several commands share. The comments on them are help text.

use clap::Args;

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// Print the result as one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    /// The repository, in a colony that serves several [default: the current checkout's]
    #[arg(long, global = true, value_name = "NAME")]
    pub repo: Option<String>,
}

#[derive(Args)]
pub struct RunArg {
    /// The run's id, or any unambiguous start of it
    pub run: String,
}
