//! The `atta` command. It is a client of a colony, or with `serve` one of its workers.

mod args;
mod broker;
mod client;
mod colony_folder;
mod commands;
mod console_host;
mod continue_run;
mod exit;
mod follow;
mod input;
mod install;
mod local;
mod output;
mod overlay;
mod place;
mod project;
mod report;
mod supervised;
mod trial;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use tokio::runtime::Builder;

/// Spare threads end before an idle worker returns its freed memory, because each of them holds some.
const THREAD_KEEP_ALIVE: Duration = Duration::from_millis(500);
/// A step's futures are deep, and an unoptimised build keeps them on the stack. Only the used part takes memory.
const STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    if let Some(code) = atta_sandbox::reaper::run_if_asked() {
        return code;
    }
    let cli = commands::Cli::parse();
    let json = cli.global.json;
    if !cli.serves() {
        atta_bus::waits::tell_of_long_waits(output::tell);
    }
    let mut builder = if cli.serves() { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    builder.worker_threads(2).thread_keep_alive(THREAD_KEEP_ALIVE).max_blocking_threads(atta_supervisor::MOST_THREADS);
    let runtime = builder.thread_stack_size(STACK_BYTES).enable_all().build();
    let ending = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let ending = runtime.block_on(cli.run());
        // A step that hangs in a blocking call must not keep the process alive.
        runtime.shutdown_timeout(Duration::from_secs(5));
        ending
    });
    ExitCode::from(ending.unwrap_or_else(|error| exit::explain(&error, json)) as u8)
}
