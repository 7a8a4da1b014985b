use std::path::{Path, PathBuf};

use anyhow::Result;
use atta_client::canary::{CanaryView, decide, view};
use atta_config::{CONFIG_FILE, Config, Release, is_release_path, read_config};
use atta_warden::canary::{self, Action, runs_agents};
use atta_warden::compare::Figures;
use atta_wire::{CANARY_TRACK, Message, Overlay, Problem, Problems, ReleaseFiles, STABLE_TRACK};

use super::Global;
use crate::client::Client;
use crate::exit::Exit;
use crate::local::Need;
use crate::output::table::table;
use crate::output::{print, print_json, safe};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a share of new runs to another release
    Start(Start),
    /// Compare the tracks, and list the decisions
    Status,
    /// Make the canary stable, now
    Promote,
    /// End the canary, now; its runs carry on under stable
    Rollback,
    /// Take the last promotion back, for new runs
    Revert,
}

#[derive(clap::Args)]
pub struct Start {
    /// Its tables replace those of atta.toml, and the files of an .atta/ beside it replace the repository's
    #[arg(long, value_name = "FILE", required_unless_present = "workers")]
    config: Option<PathBuf>,
    /// The share of new runs to begin with
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100))]
    percent: u32,
    /// Its steps go to workers started with `--track canary` [default: if any is running]
    #[arg(long)]
    workers: bool,
    /// Its id. If one of this name has been started before, nothing is done
    #[arg(long)]
    name: Option<String>,
}

pub async fn run(command: Command, global: &Global) -> Result<Exit> {
    let client =
        Client::connect(global, if matches!(command, Command::Start(_)) { Need::Act } else { Need::Look }).await?;
    let (bus, repo, by) = (&client.bus, &client.repo, client.person().await);
    match command {
        Command::Start(args) => start(&client, args, &by).await?,
        Command::Status => {}
        Command::Revert => bus.update_canary(repo, |known| canary::revert(known, &by, atta_client::now())).await??,
        Command::Promote => decide(bus, repo, &bus.canary(repo).await?, Action::Promote, "by hand", 0, &by).await?,
        Command::Rollback => decide(bus, repo, &bus.canary(repo).await?, Action::Rollback, "by hand", 0, &by).await?,
    }
    let view = view(bus, repo, &client.index().await?).await?;
    if global.json {
        print_json(&view)
    } else {
        print(&safe(&describe(&view)))
    }
    Ok(Exit::Done)
}

fn own_files(client: &Client, config: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let file = config
        .canonicalize()
        .map_err(|error| Problem::new(format!("cannot read {}: {error}", config.display()), "correct --config"))?;
    let mut files = vec![(CONFIG_FILE.to_owned(), read_config(&file)?.into_bytes())];
    // The repository's own .atta/ is stable's.
    let beside = file
        .parent()
        .filter(|dir| client.place.repository().ok().is_none_or(|repository| *dir != repository.origin.root()));
    for (dir, folder) in beside
        .into_iter()
        .flat_map(|dir| ["flows", "roles", "review", "instructions"].map(|folder| (dir, format!(".atta/{folder}"))))
    {
        for entry in std::fs::read_dir(dir.join(&folder)).into_iter().flatten().flatten() {
            let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
            if is_release_path(&path) {
                files.push((path, std::fs::read(entry.path())?));
            }
        }
    }
    Ok(files)
}

async fn start(client: &Client, args: Start, by: &str) -> Result<()> {
    let (bus, repo) = (&client.bus, &client.repo);
    if bus.canary(repo).await?.decisions.iter().any(|decision| Some(&decision.canary) == args.name.as_ref()) {
        return Ok(());
    }
    let id = args.name.clone().unwrap_or_else(|| atta_bus::random_id(8));
    let own = args.config.as_deref().map(|file| own_files(client, file)).transpose()?.unwrap_or_default();
    let text = own.first().map(|(_, text)| String::from_utf8_lossy(text).into_owned()).unwrap_or_default();
    let (over, before) =
        (Release::assemble(own)?, client.intake().await.prepare("relay", "", "", STABLE_TRACK).await?.release);
    let stable = ReleaseFiles::decode(bus.blob(&before).await?.as_slice())?;
    let release = Release::overlay(&stable, &over, None).and_then(Release::parse).map_err(|problem| {
        // The merged text has other lines than the file that was given.
        let (name, own) = (
            args.config.clone().unwrap_or_default(),
            Config::from_text(&text).err().filter(|own| own.message == problem.message),
        );
        if problem.file == CONFIG_FILE {
            problem.at(&name.display().to_string(), own.map_or(0, |own| own.line))
        } else {
            problem
        }
    })?;
    let problems: Vec<Problem> =
        release.flows().filter_map(|flow| release.flow(flow).err()).flat_map(|found| found.0).collect();
    anyhow::ensure!(problems.is_empty(), Problems(problems));
    let overlay = Overlay { files: bus.put_blob(&over.encode_to_vec()).await?, before };
    let workers =
        args.workers || bus.workers().await?.iter().any(|worker| worker.track == CANARY_TRACK && runs_agents(worker));
    if bus.canary(repo).await?.state() == atta_wire::CanaryState::RolledBack {
        bus.drop_held_deposits(repo).await?;
    }
    Ok(bus
        .update_canary(repo, |known| {
            canary::start(known, &id, overlay.clone(), args.percent, workers, by, atta_client::now())
        })
        .await??)
}

fn describe(view: &CanaryView) -> String {
    let Some(id) = &view.id else {
        return "No canary has been tried. `atta canary start --config FILE` starts one.".to_owned();
    };
    let cell = |figures: &Figures| {
        format!(
            "{} of {}{}",
            figures.bad,
            figures.runs,
            figures.median.map(|median| format!(" (median {median:.2})")).unwrap_or_default()
        )
    };
    let mut figures = vec![["BAD BY", "CANARY", "STABLE", "EVIDENCE"].map(str::to_owned).to_vec()];
    figures.extend(view.figures.iter().map(|one| {
        vec![
            one.name.to_owned(),
            cell(&one.canary),
            cell(&one.stable),
            format!("{:.1} of {:.0}", one.evidence, one.threshold),
        ]
    }));
    let decisions = view
        .decisions
        .iter()
        .filter(|one| one.canary == *id)
        .map(|one| format!("{:.19}Z {} ({}%), by {}: {}", one.at, one.action, one.percent, one.by, one.reason));
    let state = match view.state.as_str() {
        "running" => format!("takes {}% of new runs", view.percent),
        "promoted" => "is promoted, and stands until you change those parts of atta.toml or .atta/".to_owned(),
        _ => "is rolled back".to_owned(),
    };
    format!(
        "Canary {id} {state}: {}\n\n{}\n\n{}",
        view.reason.as_deref().unwrap_or_default(),
        table(&figures, 0..0),
        decisions.collect::<Vec<_>>().join("\n")
    )
}
