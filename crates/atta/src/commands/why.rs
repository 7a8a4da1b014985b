use anyhow::Result;
use atta_client::why::{self, Chain, Explanation, LocationHistory};
use atta_field::{Deposit, Folder, Hotspot, LearntFrom, meta};
use atta_flow::features::triage;
use atta_flow::model::{PullOutcome, RunId};
use atta_text::{Language, english, headline};
use atta_wire::Summary;
use jiff::Timestamp;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// A location, a folder, a run's id, or the URL or number of an issue or a pull request
    thing: String,
    /// How many deposits to show for a location
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(..=1000))]
    top: u16,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let why = why::explain(&client.unnamed(), &client.saved(), &args.thing, args.top.into()).await?;
    let Explanation { chains, runs, folder, places } = &why;
    if global.json {
        print_json(&why.view());
    } else {
        print(
            &chains
                .iter()
                .rev()
                .map(describe_chain)
                .chain(runs.iter().map(describe_run))
                .chain(folder.iter().map(describe_folder))
                .chain(places.iter().map(describe_place))
                .collect::<Vec<_>>()
                .join("\n\n"),
        );
    }
    Ok(Exit::Done)
}

fn describe_chain(chain: &Chain) -> String {
    let run = &chain.run;
    let judged =
        triage::class(run).map_or(run.state().word(), |class| format!("class {class:?}. {}", triage::reasoning(run)));
    let outcome = chain.fix.as_ref().and_then(|fix| fix.pull_outcome()).map(PullOutcome::name).unwrap_or("open");
    let lines = [
        chain.pull().map(|pull| english!("cli.why_pull_request", url = pull.url, outcome)),
        chain.fix.as_ref().map(|fix| english!("cli.why_fix", id = fix.header.id, state = fix.state().word())),
        triage::followed(run)
            .map(|issue| english!("cli.why_issue", url = issue.url, joined = triage::joined(run).is_some())),
        Some(english!(
            "cli.why_triage",
            id = run.header.id,
            created_at = minute(Timestamp::from_microsecond(run.header.created_at.0).unwrap_or_default()),
            place = Vec::from_iter(triage::places(run).into_iter().map(|place| place.location)).join(", "),
            judged
        )),
    ];
    format!("{}\n{}", safe(&lines.into_iter().flatten().collect::<Vec<_>>().join("\n")), list(&chain.cited()))
}

fn describe_run((id, run): &(RunId, Summary)) -> String {
    safe(&english!(
        "cli.why_run",
        id,
        state = run.state().word(),
        requester = run.requester,
        title = run.title,
        pull_request = run.pr_url,
        ticket = run.ticket_url
    ))
}

fn describe_folder(folder: &Folder) -> String {
    let (score, development) = (format!("{:.2}", folder.hotspot.score), folder.describe(Language::English));
    safe(
        english!("cli.why_folder", folder = folder.hotspot.location, score, files = folder.files, development)
            .trim_end(),
    )
}

fn describe_place(place: &LocationHistory) -> String {
    let Hotspot { scope, location, score, positive_strength, negative_mass, .. } = &place.hotspot;
    let head = english!(
        "cli.why_score",
        location,
        scope,
        score = format!("{score:.2}"),
        positive_strength = format!("{positive_strength:.2}"),
        negative_mass = format!("{negative_mass:.2}")
    );
    let code = place.hotspot.code.as_ref().map(|code| {
        let (is_learnt, by_role) = (code.learnt_from.is_some(), code.learnt_from == Some(LearntFrom::Role));
        format!("\n{}", english!("cli.why_code", code = code.to_string(), is_learnt, by_role))
    });
    format!("{}\n{}", safe(&(head + &code.unwrap_or_default())), list(&place.deposits))
}

fn minute(time: Timestamp) -> String {
    time.strftime("%F %RZ").to_string()
}

fn list(deposits: &[Deposit]) -> String {
    let row = |deposit: &Deposit| {
        let said = |key: &str| deposit.metadata.get(key)?.as_str();
        let what = [meta::REASON, meta::TITLE, meta::CATEGORY].into_iter().find_map(said).unwrap_or_default();
        let what = deposit.metadata.get(meta::LINE).map_or(what.to_owned(), |line| format!("line {line}: {what}"));
        let (strength, source) = (format!("{:+.1}", deposit.strength), said(meta::SOURCE).unwrap_or_default());
        [&minute(deposit.at), &strength, &deposit.worker, &headline(&what, 80), source].map(safe).to_vec()
    };
    let head = ["WHEN", "STRENGTH", "SOURCE", "WHAT", "FROM"].map(str::to_owned).to_vec();
    table(&[head].into_iter().chain(deposits.iter().map(row)).collect::<Vec<_>>(), 1..2)
}
