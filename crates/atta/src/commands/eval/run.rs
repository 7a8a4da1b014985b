use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_client::{DEFAULT_FLOW, evaluations};
use atta_eval::plan::{most_usd, trials};
use atta_wire::Evaluation;
use serde_json::json;

use super::drive::{announce, carry_out};
use super::prepare::{self, Options, Setup, Wish};
use super::report::show;
use crate::args::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::{print_json, tell, warning};
use crate::overlay::Overlay;

#[derive(clap::Args)]
pub struct Args {
    /// The task file, in SWE-bench's JSON Lines
    #[arg(required_unless_present = "resume")]
    file: Option<PathBuf>,
    /// A flow to try; may be given several times [default: relay]
    #[arg(long)]
    flow: Vec<String>,
    /// Settings to try with each flow, as for `canary start`; may be given several times [default: atta.toml]
    #[arg(long, value_name = "TOML")]
    config: Vec<PathBuf>,
    /// How often each set-up tries each task
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    repeat: u32,
    #[command(flatten)]
    options: Options,
    /// How many trials to run at once [default: two for each worker]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=256))]
    parallel: Option<u32>,
    /// Check the tasks and the set-ups, state the most that they can cost, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Carry on an evaluation that was interrupted or stopped
    #[arg(long, value_name = "ID", conflicts_with_all = ["file", "flow", "config", "repeat", "unsealed"])]
    resume: Option<String>,
}

/// A file is known by its stem, unless another has the same.
fn name_of(config: &Path, all: &[PathBuf]) -> String {
    let has_namesake = all.iter().any(|other| other != config && other.file_stem() == config.file_stem());
    config.file_stem().filter(|_| !has_namesake).unwrap_or(config.as_os_str()).to_string_lossy().into_owned()
}

/// Returns each flow with each file of settings.
fn setups(client: &Client, args: &Args) -> Result<Vec<Setup>> {
    let flows = if args.flow.is_empty() { &[DEFAULT_FLOW.to_owned()][..] } else { &args.flow };
    let mut configs = Vec::new();
    for config in &args.config {
        configs.push((Some(name_of(config, &args.config)), Overlay::read(client, config)?));
    }
    configs.extend(args.config.is_empty().then(|| (None, Overlay::default())));
    let mut setups = Vec::<Setup>::new();
    for (flow, (config, overlay)) in flows.iter().flat_map(|flow| configs.iter().map(move |config| (flow, config))) {
        let stem = match config {
            Some(config) if flows.len() > 1 => format!("{flow}+{config}"),
            config => config.as_ref().unwrap_or(flow).clone(),
        };
        // The same set-up twice shows how much a result varies by chance.
        let mut names = (1..).map(|count| if count == 1 { stem.clone() } else { format!("{stem} #{count}") });
        let name = names.find(|name| setups.iter().all(|own| own.name != *name)).unwrap_or_default();
        setups.push(Setup { name, flow: flow.clone(), overlay: overlay.clone() });
    }
    Ok(setups)
}

fn describe(evaluation: &Evaluation, global: &Global) -> Exit {
    announce(evaluation);
    evaluation.caveats.iter().for_each(|caveat| tell(&warning(caveat)));
    if global.json {
        let Evaluation { setups, tasks, budget_usd, caveats, .. } = evaluation;
        let setups = setups.iter().map(|own| json!({"name": own.name, "flow": own.flow, "trial_usd": own.trial_usd}));
        print_json(&json!({
            "tasks": tasks.len(), "trials": trials(evaluation).count(), "budget_usd": budget_usd,
            "setups": Vec::from_iter(setups), "caveats": caveats,
        }));
    }
    Exit::Done
}

pub async fn run(args: Args, global: &Global) -> Result<Exit> {
    let tasks = args.file.as_deref().map(prepare::read_tasks).transpose()?;
    let mut client = Client::connect(global, Need::OwnWorker).await?;
    let evaluation = match args.file.as_deref().zip(tasks) {
        Some((file, read)) => {
            let (setups, Args { repeat, options, .. }) = (setups(&client, &args)?, &args);
            prepare::plan(&client, Wish { file, tasks: read.tasks, setups, repeat: *repeat, options }).await?
        }
        None => {
            let known = evaluations::find(&client.bus, &client.repo, args.resume.as_deref()).await?;
            let most = most_usd(&known.setups, known.tasks.len(), known.repeat);
            Evaluation { budget_usd: args.options.budget.map_or(known.budget_usd, |usd| usd.min(most)), ..known }
        }
    };
    if args.dry_run {
        return Ok(describe(&evaluation, global));
    }
    let (report, exit) = carry_out(&mut client, &evaluation, args.parallel).await?;
    show(&report, global);
    Ok(exit)
}
