//! Measures the field at a million deposits, and compares it with Postgres.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use atta_bus::{Address, Bus};
use atta_field::{Deposit, Field, meta};
use atta_flow::model::RepoName;
use jiff::{SignedDuration, Timestamp};
use serde_json::Map;

use crate::postgres::Postgres;
use crate::process::{Process, with_broker};
use crate::rig::{REPO, Rig, least, median, seconds, verdict};

const MILLION: usize = 1_000_000;
const LOCATIONS: usize = 100_000;
const BATCH: usize = 10_000;
const ROUNDS: usize = 5;
const WORKERS: [(&str, f64, f64); 4] =
    [("sentry", 14.0, 1.0), ("datadog", 7.0, 1.0), ("quality", 21.0, 1.0), ("refactor", 60.0, -1.0)];

fn location(number: usize) -> String {
    format!("app/services/module_{number}.py")
}

pub fn million(seed: u64, now: Timestamp) -> Vec<Deposit> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let deposit = |number| {
        let (worker, half_life_days, sign) = WORKERS[rng.usize(..WORKERS.len())];
        Deposit {
            scope: "file".to_owned(),
            location: location(rng.usize(..LOCATIONS)),
            worker: worker.to_owned(),
            strength: sign * (0.5 + 1.5 * rng.f64()),
            half_life_days,
            metadata: Map::from_iter([(meta::CATEGORY.to_owned(), "test_gap".into())]),
            id: format!("{seed}-{number}"),
            at: now - SignedDuration::from_secs(rng.i64(0..90 * 86_400)),
        }
    };
    (0..MILLION).map(deposit).collect()
}

/// Gives the seconds until all deposits are durable, and until a query shows them.
pub async fn ingest(bus: &Bus, deposits: &[Deposit]) -> Result<(f64, f64)> {
    let start = Instant::now();
    for batch in deposits.chunks(BATCH) {
        bus.deposit(&RepoName::from(REPO), batch).await?;
    }
    let durable = start.elapsed().as_secs_f64();
    bus.field(&RepoName::from(REPO), 20, None, None).await?;
    Ok((durable, start.elapsed().as_secs_f64()))
}

async fn top(bus: &Bus, at: Option<Timestamp>, times: usize) -> Result<f64> {
    let mut millis = Vec::new();
    for _ in 0..times {
        let start = Instant::now();
        ensure!(bus.field(&RepoName::from(REPO), 20, None, at).await?.len() == 20, "the field is short of hotspots");
        millis.push(start.elapsed().as_secs_f64() * 1000.0);
    }
    Ok(median(millis))
}

pub async fn measure() -> Result<()> {
    with_broker(large_repository(&[])?, compare).await
}

/// The repository's commit has a file for each location.
pub fn large_repository(files: &[(&str, &str)]) -> Result<Rig> {
    let rig = Rig::of(&[&[("README", "")], files].concat())?;
    rig.sh(&format!(
        "empty=$(git hash-object -w /dev/null)
         seq 0 {} | sed \"s|.*|100644 $empty\tapp/services/module_&.py|\" | git update-index --index-info
         git -c user.name=b -c user.email=b@localhost commit -qm Files",
        LOCATIONS - 1
    ))?;
    Ok(rig)
}

async fn compare(rig: &Rig, address: &Address) -> Result<()> {
    let (bus, now) = (Bus::create(address).await?, Timestamp::from_second(Timestamp::now().as_second())?);
    let (edge, mut server) = (Process::serve(rig, "edge")?, Process::serve(rig, "field")?);
    bus.field(&RepoName::from(REPO), 20, None, None).await?;
    println!("\nThe field: {MILLION} deposits on {LOCATIONS} files");
    let postgres = Postgres::start().inspect_err(|error| println!("  Postgres is left out: {error}")).ok();
    let (deposits, mut commits) = (million(0, now), None);
    if let Some(postgres) = &postgres {
        let rate = *commits.insert(postgres.commit_rate()?);
        println!("  Postgres, 16 clients' commits {rate:9.0} /s");
        println!("  Postgres, one COPY            {:9.0} /s", MILLION as f64 / seconds(|| postgres.copy(&deposits))?);
        postgres.fold(now)?;
    }
    let (durable, visible) = ingest(&bus, &deposits).await?;
    drop(deposits);
    for (name, rate) in [("durable", MILLION as f64 / durable), ("and folded", MILLION as f64 / visible)] {
        let ratio = commits.map(|commits| format!("{:.1}x ({})", rate / commits, least(rate / commits, 3.0)));
        println!("  atta, {name:23} {rate:9.0} /s  {}", ratio.unwrap_or_default());
    }

    let saved = |snapshot: Vec<u8>| Field::restore(&snapshot).is_some_and(|field| field.deposits() == MILLION);
    let deadline = Instant::now() + Duration::from_secs(120);
    while !bus.field_snapshot(&RepoName::from(REPO)).await.is_some_and(saved) {
        ensure!(Instant::now() < deadline, "the field server saved no snapshot");
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(top(&bus, None, 200).await?);
        theirs.extend(postgres.as_ref().map(|postgres| postgres.top(now)).transpose()?);
    }
    let small = median(ours);
    println!("  top 20, atta                  {small:9.2} ms");
    println!("  top 20 at a given time, atta  {:9.2} ms", top(&bus, Some(now), ROUNDS).await?);
    if let Some(postgres) = postgres {
        let theirs = median(theirs);
        println!(
            "  top 20, Postgres, pre-folded  {theirs:9.2} ms  {:.0}x ({})",
            theirs / small,
            least(theirs / small, 10.0)
        );
        for hotspot in bus.field(&RepoName::from(REPO), 20, None, Some(now)).await? {
            let apart = (postgres.net(&hotspot.location, now)? - hotspot.current_strength).abs();
            ensure!(apart < 1e-6, "Postgres has another strength for {}", hotspot.location);
        }
    }
    let (mut memory, mut restarts) = (server.peak_megabytes()?, Vec::new());
    for _ in 0..ROUNDS {
        drop(server);
        let start = Instant::now();
        server = Process::serve(rig, "field")?;
        bus.field(&RepoName::from(REPO), 20, None, None).await?;
        restarts.push(start.elapsed().as_secs_f64());
        memory = memory.max(server.peak_megabytes()?);
    }
    let restart = median(restarts);
    println!("  field server's peak memory    {memory:9.0} MB  ({})", verdict(memory, 300.0));
    println!("  restart to first answer       {restart:9.2} s   ({})", verdict(restart, 2.0));
    tokio::time::sleep(Duration::from_secs(3)).await;
    let memory = edge.megabytes()?;
    println!("  edge's memory afterwards      {memory:9.0} MB  ({})", verdict(memory, 50.0));
    Ok(())
}
