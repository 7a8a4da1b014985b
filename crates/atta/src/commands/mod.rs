//! A file for each command. The comments on arguments are the help text.

mod answer;
mod approve;
mod audit;
mod backup;
mod canary;
mod cancel;
mod completions;
mod console;
mod cost;
mod deploy;
mod deposit;
mod diff;
mod digest;
mod doctor;
mod down;
mod eval;
mod field;
mod field_tune;
mod field_views;
mod fix;
mod forget;
mod gc;
mod ingest;
mod init;
mod integrate;
mod investigate;
mod learn;
mod logs;
mod ls;
mod mcp;
mod observe;
mod pause;
mod proposals;
mod resume;
mod revise;
mod run;
mod serve;
mod setup;
mod show;
mod stats;
mod status;
mod steer;
mod ticket_loop;
mod wait;
mod why;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::args::{Global, RunArg};
use crate::exit::Exit;

const EXIT_STATUS: &str = "Exit status: 0 done, 1 failed or cancelled, 2 wrong usage, configuration or input, 3 waiting for a person, 4 stopped by a limit, 130 interrupted while the run continues.";

/// Takes a task through a relay of coding agents to a reviewed pull request.
#[derive(Parser)]
#[command(name = "atta", version, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Write atta.toml and a task template that fit the repository
    Init(init::Args),
    /// Install the broker for local colonies, without root
    Setup(setup::Args),
    /// Test every configured part, and say how to fix what is wrong
    Doctor(doctor::Args),
    /// Start a run, and follow it until it ends or waits for a person
    Run(run::Args),
    /// Work through the tracker's tickets, and end with a summary
    Loop(ticket_loop::Args),
    /// Split a requirement into tasks, and once you approve, file them in the tracker
    Plan(run::Start),
    /// Try to reproduce a bug and find its root cause, and once you approve, post the report on its ticket
    Investigate(investigate::Args),
    /// Start a resolve run from an investigation's approved fix plan
    Fix(fix::Args),
    /// Find what reviewers keep asking for, and propose it as the team's criteria
    Learn(learn::Args),
    /// List what `learn` has proposed, and accept or reject it
    Proposals(proposals::Args),
    /// Show the results of atta's pull requests, over time and by release
    Stats,
    /// List the runs
    Ls(ls::Args),
    /// Show a run, with each step's hand-over
    Show(RunArg),
    /// Print the output of a run's agents and checks
    Logs(logs::Args),
    /// Print a run's change so far, with the edits of a role that is at work
    Diff(RunArg),
    /// Follow a run until it ends or waits for a person
    Wait(RunArg),
    /// Show tokens, time and money, by role, day, person, model, repository or pull request
    Cost(cost::Args),
    /// List who decided what, when, and by which way
    Audit(crate::args::Records),
    /// Answer a run's question, and follow the run
    Answer(answer::Args),
    /// Approve, or pick one of a run's choices, and follow the run
    Approve(approve::Args),
    /// Continue a stopped or failed run, or retry a paused one now, and follow it
    Resume(resume::Args),
    /// Ask for a change to a run's work, and follow the run
    Revise(revise::Args),
    /// Tell a running run something; the role at work and all later ones follow it
    Steer(steer::Args),
    /// End a run; its work so far is put on its branch
    Cancel(RunArg),
    /// Add deposits to the field
    Deposit(deposit::Args),
    /// Turn Sentry, SARIF, Alertmanager or coverage files into deposits
    Ingest(ingest::Args),
    /// List the hottest locations of the field
    Field(field::Args),
    /// Show the history behind a location, an issue, a run or a pull request
    Why(why::Args),
    /// Make one pass of an observer, now
    Observe(observe::Args),
    /// Judge the hottest locations, and file an issue for each that needs one
    Integrate(integrate::Args),
    /// Show what the field saw in a period, and what came of it
    Digest(digest::Args),
    /// Record that a release now runs, so that atta knows when a fix has reached production
    Deploy(deploy::Args),
    /// Run actors in the foreground
    Serve(serve::Args),
    /// Show the colony's supervisor tree, queues and stops
    Status,
    /// Print a link that signs you in to the web console, or list or withdraw links
    Console(console::Args),
    /// Serve editors and coding assistants over MCP, on standard input and output
    Mcp,
    /// Stop all new steps and outside writes, in the colony or in one repository
    Pause(pause::Args),
    /// End a `pause`, and clear the stops that wait for a person
    Unpause(pause::UnpauseArgs),
    /// End the runs and stops of a repository that is no longer served
    Forget(forget::Args),
    /// Try a release on a share of the runs
    #[command(subcommand)]
    Canary(canary::Command),
    /// Measure flows and models on the repository's own past fixes
    #[command(subcommand)]
    Eval(eval::Command),
    /// Save the colony's whole state in a file
    Backup(backup::Args),
    /// Restore a colony from a backup
    Restore(backup::RestoreArgs),
    /// Free the storage that nothing needs any more
    Gc(gc::Args),
    /// Stop the local colony; its runs continue when it is next started
    Down,
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Cli {
    pub fn serves(&self) -> bool {
        matches!(self.command, Command::Serve(_))
    }

    pub async fn run(self) -> Result<Exit> {
        let global = &self.global;
        match self.command {
            Command::Init(args) => init::run(args, global).await,
            Command::Setup(args) => setup::run(&args, global).await,
            Command::Doctor(args) => doctor::run(args, global).await,
            Command::Run(args) => run::run(args, global).await,
            Command::Loop(args) => ticket_loop::run(args, global).await,
            Command::Plan(start) => run::plan(start, global).await,
            Command::Investigate(args) => investigate::run(args, global).await,
            Command::Fix(args) => fix::run(args, global).await,
            Command::Learn(args) => learn::run(args, global).await,
            Command::Proposals(args) => proposals::run(args, global).await,
            Command::Stats => stats::run(global).await,
            Command::Ls(args) => ls::run(args, global).await,
            Command::Show(id) => show::run(id, global).await,
            Command::Logs(args) => logs::run(args, global).await,
            Command::Diff(id) => diff::run(id, global).await,
            Command::Wait(id) => wait::run(id, global).await,
            Command::Cost(args) => cost::run(args, global).await,
            Command::Audit(args) => audit::run(args, global).await,
            Command::Answer(args) => answer::run(args, global).await,
            Command::Approve(args) => approve::run(args, global).await,
            Command::Resume(args) => resume::run(args, global).await,
            Command::Revise(args) => revise::run(args, global).await,
            Command::Steer(args) => steer::run(args, global).await,
            Command::Cancel(id) => cancel::run(id, global).await,
            Command::Deposit(args) => deposit::run(args, global).await,
            Command::Field(args) => field::run(args, global).await,
            Command::Ingest(args) => ingest::run(args, global).await,
            Command::Why(args) => why::run(args, global).await,
            Command::Observe(args) => observe::run(args, global).await,
            Command::Digest(args) => digest::run(args, global).await,
            Command::Integrate(args) => integrate::run(args, global).await,
            Command::Serve(args) => serve::run(args).await,
            Command::Status => status::run(global).await,
            Command::Pause(args) => pause::pause(args, global).await,
            Command::Unpause(args) => pause::unpause(args, global).await,
            Command::Forget(args) => forget::run(args, global).await,
            Command::Deploy(args) => deploy::run(args, global).await,
            Command::Canary(command) => canary::run(command, global).await,
            Command::Eval(command) => eval::run(command, global).await,
            Command::Backup(args) => backup::backup(args, global).await,
            Command::Restore(args) => backup::restore(args, global).await,
            Command::Gc(args) => gc::run(args, global).await,
            Command::Console(args) => console::run(args, global).await,
            Command::Mcp => mcp::run(global).await,
            Command::Down => down::run(global).await,
            Command::Completions(args) => Ok(completions::run(&args, Self::command())),
        }
    }
}
