//! `atta loop`.

use std::time::Instant;

use anyhow::Result;
use atta_bus::Source;
use atta_client::RepoClient;
use atta_client::ticket_loop::{News, TicketLoop};
use atta_config::Config;
use atta_flow::view::RunView;
use atta_text::headline;
use atta_wire::{State, Unit};
use serde_json::{Value, json};

use super::Global;
use crate::client::Client;
use crate::exit::{Exit, problems_of};
use crate::follow::Pace;
use crate::local::Need;
use crate::output::run::outcome;
use crate::output::table::table;
use crate::output::{dollars, print, print_json, safe, tell, warning};

#[derive(clap::Args)]
pub struct Args {
    /// End when nothing more can be started, instead of looking again every five minutes
    #[arg(long)]
    once: bool,
    /// How many tickets are worked on at once [default: `parallel` under [tracker], else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallel: Option<u32>,
    /// Show the work list, and start nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let mut client = Client::connect(global, Need::Act).await?;
    let config = client.config()?;
    let mut tickets = TicketLoop::new(Source::Operator);
    let question = match args.dry_run {
        true => rehearse(&client.intake().await, &mut tickets).await?,
        false => tokio::select! {
            question = work(&args, &mut client, &config, &mut tickets) => question?,
            _ = tokio::signal::ctrl_c() => {
                tell("No more tickets are taken. The runs that are under way go on.");
                None
            }
        },
    };
    summarise(&tickets, question.as_deref(), global);
    let any = |state: State| tickets.runs.values().any(|journal| journal.run.state() == state);
    Ok(match Exit::of_several(any) {
        _ if question.is_some() => Exit::Waiting,
        Exit::Done if tickets.held.is_some() => Exit::Stopped,
        exit => exit,
    })
}

/// Reads each ticket as a start would.
async fn rehearse(intake: &RepoClient, tickets: &mut TicketLoop) -> Result<Option<String>> {
    let list = TicketLoop::list(intake).await?;
    tickets.units = list.units;
    for unit in tickets.units.iter_mut().filter(|unit| unit.run.is_empty() && unit.skipped.is_empty()) {
        match intake.ticket(&unit.ticket.clone().unwrap_or_default().id).await {
            Ok((read, _)) => {
                (unit.items, unit.skipped) =
                    (read.task.unwrap_or_default().items.into_iter().map(|item| item.title).collect(), read.reservation)
            }
            Err(error) => unit.skipped.clone_from(&problems_of(&error).0[0].message),
        }
    }
    Ok(Some(list.question).filter(|question| !question.is_empty()))
}

/// Gives the question, if it ends in one about the tracker.
async fn work(args: &Args, client: &mut Client, config: &Config, tickets: &mut TicketLoop) -> Result<Option<String>> {
    let parallel = args.parallel.map_or(config.tracker.parallel(), |count| count as usize);
    let (mut pace, mut looked, mut intake) = (Pace::default(), None::<Instant>, client.intake().await);
    loop {
        let (first, due) = (looked.is_none(), looked.is_none_or(|at| at.elapsed() >= config.tracker.every()));
        looked = if due { Some(Instant::now()) } else { looked };
        (intake.bus, intake.pool) = (client.bus.clone(), client.pool.clone());
        let news = match tickets.advance(&intake, config, parallel, due).await {
            Err(error) if first || args.once => return Err(error),
            Err(error) => {
                tell(&warning(&format!("{error:#}")));
                Vec::new()
            }
            Ok(news) => news,
        };
        for news in news {
            match news {
                News::Question(question) => return Ok(Some(question)),
                News::Started(run) => tell(&safe(&format!("run {}: {}", run.id, run.task.title))),
                News::Halted(run) => tell(&format!("{}\n", outcome(&RunView::of(&run)))),
            }
        }
        if args.once && tickets.runs.values().all(|journal| journal.run.halt.is_some()) {
            return Ok(None);
        }
        pace.rest(client).await?;
    }
}

fn summarise(tickets: &TicketLoop, question: Option<&str>, global: &Global) {
    let mut runs: Vec<_> = tickets.runs.values().map(|journal| &journal.run).collect();
    runs.sort_by_key(|run| run.created_at);
    let worked = |unit: &&Unit| {
        runs.iter().any(|run| {
            run.task.ticket.as_ref().map(|ticket| &ticket.id) == unit.ticket.as_ref().map(|ticket| &ticket.id)
        })
    };
    let others: Vec<&Unit> = tickets.units.iter().filter(|unit| !worked(unit)).collect();
    let id = |ticket: &Option<atta_wire::Ticket>| ticket.clone().unwrap_or_default().id;
    if global.json {
        let some = |text: &String| (!text.is_empty()).then(|| text.clone());
        let unit = |unit: &&Unit| json!({"ticket": id(&unit.ticket), "url": unit.ticket.as_ref().map(|ticket| &ticket.url), "title": unit.title, "items": unit.items, "run": some(&unit.run), "skipped": some(&unit.skipped)});
        let (runs, others): (Vec<RunView>, Vec<Value>) =
            (runs.into_iter().map(RunView::of).collect(), others.iter().map(unit).collect());
        return print_json(&json!({"runs": runs, "tickets": others, "question": question}));
    }
    let mut rows = vec![["TICKET", "TITLE", "STATE", "COST", "DETAIL"].map(str::to_owned).to_vec()];
    for run in runs {
        let view = RunView::of(run);
        let place = view.pr_url.or(view.branch.filter(|_| view.commit.is_some())).unwrap_or_default();
        let reason =
            view.reason.filter(|reason| reason != "completed").map(|reason| format!(" ({reason})")).unwrap_or_default();
        rows.push(vec![
            id(&run.task.ticket),
            headline(&view.title, 50),
            view.state + &reason,
            dollars(view.usage.total.usd),
            format!("run {} {place}", view.id),
        ]);
    }
    for unit in others {
        let (state, detail) = match (unit.run.as_str(), unit.skipped.as_str()) {
            ("", "") => ("to do", unit.items.join("; ")),
            ("", reason) => ("left alone", reason.to_owned()),
            (run, _) => ("taken", format!("run {run}")),
        };
        rows.push(vec![id(&unit.ticket), headline(&unit.title, 50), state.to_owned(), String::new(), detail]);
    }
    print(&match question {
        Some(question) => safe(&format!("{question}\nSettle it under [tracker] in atta.toml.")),
        None if rows.len() == 1 => "No ticket that matches the filter is to do or in progress.".to_owned(),
        None => table(&rows, 3..4),
    });
}
