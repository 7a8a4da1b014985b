use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use atta_text::{english, suggest};
use atta_wire::{Problem, State, TranscriptChunk};
use console::style;
use serde_json::json;

use crate::args::{Global, RunArg};
use crate::client::Client;
use crate::exit::Exit;
use crate::follow::Poller;
use crate::local::Need;
use crate::output::{print, print_json, safe, write};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    id: RunArg,
    /// Keep printing until the run ends or waits for a person
    #[arg(short, long)]
    follow: bool,
    /// Only this step, or this role
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// Print the prompts that the agents were given instead
    #[arg(long)]
    prompts: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::AnyWorker).await?;
    let mut journal = client.find(&args.id.run).await?;
    let wanted = |chunk: &TranscriptChunk| {
        chunk.prompt == args.prompts && args.step.as_ref().is_none_or(|name| [&chunk.path, &chunk.role].contains(&name))
    };
    let turns = journal
        .run()?
        .history
        .rounds
        .iter()
        .flat_map(|round| round.parts.iter().flat_map(|part| [round.path.as_str(), &part.role]));
    let names: BTreeSet<&str> = turns.chain(["(baseline)"]).filter(|name| !name.is_empty()).collect();
    if let Some(name) = args.step.as_deref().filter(|name| !args.follow && !names.contains(name)) {
        return Err(Problem::new(english!("cli.no_such_step", name), suggest(name, names)).into());
    }
    let (mut cursor, mut poller, mut last_shown) = (0, Poller::default(), 0);
    // The output of steps that ran in parallel is sorted by attempt, as far as it has been read.
    let mut unshown: BTreeMap<u32, TranscriptChunk> = BTreeMap::new();
    loop {
        let last_pass = !args.follow || journal.run()?.state() != State::Running;
        while let Some(chunk) = client.bus.next_transcript(&journal.key, &mut cursor).await? {
            if wanted(&chunk) {
                unshown.entry(chunk.attempt).and_modify(|known| known.text += &chunk.text).or_insert(chunk);
            }
        }
        if !global.json {
            std::mem::take(&mut unshown).into_values().for_each(|chunk| show(&chunk, &mut last_shown));
        }
        if last_pass {
            break;
        }
        poller.wait(&mut client).await?;
        client.bus.catch_up(&mut journal).await?;
    }
    if global.json {
        let entry = |chunk: TranscriptChunk| json!({"attempt": chunk.attempt, "path": chunk.path, "role": (!chunk.role.is_empty()).then_some(&chunk.role), "text": chunk.text});
        print_json(&unshown.into_values().map(entry).collect::<Vec<_>>());
    }
    Ok(Exit::Done)
}

fn show(chunk: &TranscriptChunk, last_shown: &mut u32) {
    if std::mem::replace(last_shown, chunk.attempt) != chunk.attempt {
        let role = if chunk.role.is_empty() { String::new() } else { format!(", {}", chunk.role) };
        print(&style(format!("== {}{role} (#{})", chunk.path, chunk.attempt)).bold().to_string());
    }
    write(safe(&chunk.text).as_bytes());
}
