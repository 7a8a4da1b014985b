use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_client::evaluations;
use atta_eval::plan::trials;
use atta_eval::report::Report;
use atta_eval::tables::{self, Table};
use atta_eval::trial::TrialResult;
use atta_flow::run::Run;
use atta_sandbox::durable::write_shared;
use atta_text::english;
use atta_wire::{Evaluation, Problem, SignIn};
use serde_json::json;

use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, safe};

#[derive(clap::Args)]
pub struct Args {
    /// The evaluation's id, or any unambiguous start of it [default: the newest]
    id: Option<String>,
    /// Also write the report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write each judged trial's change, as SWE-bench's predictions
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let client = Client::connect(global, Need::AnyWorker).await?;
    let evaluation = evaluations::find(&client.bus, &client.repo, args.id.as_deref()).await?;
    let runs = evaluations::runs(&client.bus, &client.repo, &evaluation).await?;
    let report = Report::of(&evaluation, &runs);
    if let Some(file) = &args.html {
        let (console, repo) = (console_address(&client).await, &client.repo);
        let link = |run: &str| console.as_ref().map_or("#".to_owned(), |url| format!("{url}/runs/{run}?repo={repo}"));
        write(file, &atta_eval::page::document(&report, &link))?;
    }
    if let Some(file) = &args.predictions {
        write(file, &predictions(&client, &evaluation, &runs).await?)?;
    }
    show(&report, global);
    Ok(Exit::Done)
}

/// The edge names its address when it signs a token. This token has expired already, and is not used.
async fn console_address(client: &Client) -> Option<String> {
    let signed = client.bus.sign_in(&SignIn { name: client.person().await, ..SignIn::default() }).await.ok()?;
    Some(signed.url)
}

pub fn write(file: &Path, text: &str) -> Result<(), Problem> {
    write_shared(file, text.as_bytes()).map_err(|error| {
        let problem = Problem::new(english!("eval.cannot_write", error), english!("eval.cannot_write_hint"));
        problem.at(&file.display().to_string(), 0)
    })
}

/// SWE-bench takes one prediction for each task and model, so each repeat gets a name of its own.
async fn predictions(client: &Client, evaluation: &Evaluation, runs: &[Option<Run>]) -> Result<String> {
    let mut lines = String::new();
    for (trial, run) in trials(evaluation).zip(runs) {
        let result = TrialResult::of(&trial, run.as_ref());
        let Some(run) = run.as_ref().filter(|_| result.outcome.score().is_some()) else { continue };
        let repeat = if evaluation.repeat > 1 { format!("-{}", trial.repeat) } else { String::new() };
        let line = json!({
            "instance_id": result.instance_id,
            "model_name_or_path": format!("{}{repeat}", trial.of_setup().name),
            "model_patch": atta_text::decode_lossy(&client.unnamed().diff(run).await?),
        });
        lines += &format!("{line}\n");
    }
    Ok(lines)
}

/// The first `names` columns have text, and the others figures.
fn in_terminal(mut rows: Table, names: usize) -> String {
    rows[0].iter_mut().for_each(|heading| *heading = heading.to_uppercase());
    table(&rows, names..rows[0].len())
}

pub fn describe(report: &Report) -> String {
    let mut parts =
        vec![format!("Evaluation {}", report.id), in_terminal(tables::setups(report, atta_text::Language::English), 1)];
    parts.extend(report.comparisons.iter().map(|comparison| comparison.summary.clone()));
    parts.extend(
        Some(tables::stages(report, atta_text::Language::English))
            .filter(|rows| rows.len() > 1)
            .map(|rows| in_terminal(rows, 2)),
    );
    parts.extend(Some(tables::warnings(report).join("\n")).filter(|text| !text.is_empty()));
    safe(&parts.join("\n\n"))
}

pub fn show(report: &Report, global: &Global) {
    if global.json { print_json(report) } else { print(&describe(report)) }
}
