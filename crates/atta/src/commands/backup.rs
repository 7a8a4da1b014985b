use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use atta_bus::{Backup, Bus, Index, Schedule};
use atta_client::stops::has_lost_state;
use atta_text::english;
use atta_wire::Problem;
use serde_json::json;

use crate::args::Global;
use crate::exit::Exit;
use crate::output::{print, print_json, tell, warning};
use crate::place::Place;

#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    file: PathBuf,
    /// Replace the runs and deposits that the colony has
    #[arg(long)]
    force: bool,
}

fn file_problem(file: &Path, error: impl ToString) -> Problem {
    Problem::new(error.to_string(), "").at(&file.display().to_string(), 0)
}

async fn report(bus: &Bus, file: &Path, verb: &str, global: &Global) -> Result<Index> {
    let mut index = Index::default();
    index.refresh(bus, None).await?;
    let (runs, bytes) = (index.all().count(), file.metadata()?.len());
    match global.json {
        true => print_json(&json!({"file": file, "runs": runs, "bytes": bytes})),
        false => print(&english!(
            "cli.backup_done",
            verb,
            file = file.display(),
            runs,
            megabytes = format!("{:.1}", bytes as f64 / 1e6)
        )),
    }
    Ok(index)
}

pub async fn backup(args: Args, global: &Global) -> Result<Exit> {
    let path = std::path::absolute(&args.file)?;
    // Only its owner can read the file, and an older backup is replaced only by a complete one.
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))
        .map_err(|error| file_problem(&args.file, error))?;
    let save = async |bus: &Bus| {
        // A schedule would otherwise replace the good backups with those of an empty broker.
        let lost = atta_warden::stops::state_lost();
        ensure!(!has_lost_state(bus).await?, Problem::new(lost.message, english!("cli.no_backup_of_loss")));
        bus.back_up(BufWriter::new(file.as_file())).await?;
        file.as_file().sync_all()?;
        file.persist(&path).map_err(|error| file_problem(&args.file, error.error))?;
        atta_sandbox::durable::sync(path.parent().unwrap_or(&path))?;
        // A broker whose disk is full must still give a backup.
        let _ = bus.move_time(&Schedule::backed_up(), |_| Some(atta_client::now())).await;
        report(bus, &args.file, "Saved", global).await
    };
    Place::here().await?.with_broker(save).await.map(|_| Exit::Done)
}

pub async fn restore(args: RestoreArgs, global: &Global) -> Result<Exit> {
    let (place, backup) =
        (Place::here().await?, Backup::open(File::open(&args.file).map_err(|error| file_problem(&args.file, error))?)?);
    let may_replace = async |bus: &Bus| {
        let in_use = || Problem::new(english!("cli.colony_not_empty"), english!("cli.colony_not_empty_hint"));
        // Observers go on while the state is lost, and their next passes make the same deposits again.
        let has_only_deposits =
            async { anyhow::Ok(has_lost_state(bus).await? && bus.log_heads(None, 0).await?.is_empty()) };
        ensure!(args.force || bus.is_empty().await? || has_only_deposits.await?, in_use());
        Ok(())
    };
    let index = match &place.remote {
        Some(address) => {
            let bus = Bus::for_restore(address).await?;
            may_replace(&bus).await?;
            let running = Problem::new(english!("cli.workers_running"), english!("cli.workers_running_hint"));
            ensure!(bus.workers().await?.is_empty(), running);
            bus.restore(backup).await?;
            report(&bus, &args.file, "Restored", global).await?
        }
        None => {
            let colony = place.local_colony()?;
            // A store that is damaged may not open, and `--force` is the way out.
            if !args.force {
                colony.with_broker(may_replace).await?;
            }
            if !colony.restore(backup).await? {
                return Ok(Exit::Interrupted);
            }
            colony.with_broker(async |bus| report(bus, &args.file, "Restored", global).await).await?
        }
    };
    if let (None, Some(theirs)) = (&place.remote, index.repos().keys().next())
        && !index.repos().contains_key(&place.repository()?.name)
    {
        tell(&warning(&english!("cli.backup_of_other_repository", theirs)));
    }
    Ok(Exit::Done)
}
