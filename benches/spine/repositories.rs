//! Measures what repositories cost while nothing happens in them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use atta_bus::{Address, Bus};
use atta_testbed::{Hosting, MockForge, REPO};
use tokio::time::sleep;

use crate::process::{Process, cpu_seconds, with_broker};
use crate::rig::Rig;

const GROUPS: [&str; 3] = ["edge", "field", "engine"];
/// This time is a multiple of the default periods of the ticket loop and the integrator.
const IDLE: Duration = Duration::from_secs(300);

pub async fn measure() -> Result<()> {
    println!("\nIdle repositories: the share of a core, and memory");
    for count in [100, 1000] {
        let github = MockForge::github();
        github.set_allowance(1_000_000, Duration::from_secs(3600));
        let forge = format!("forge = {{ kind = 'github', url = '{}', repo = '{REPO}' }}\n", github.url());
        let entries: String = (0..count).map(|number| format!("[[repos]]\nname = 'r{number}'\n{forge}")).collect();
        let mut rig = Rig::of(&[("atta.toml", &entries)])?;
        rig.env.push(("GITHUB_TOKEN", github.token("atta")));
        with_broker(rig, async |rig, address| idle(rig, address, &github, count).await).await?;
    }
    Ok(())
}

async fn idle(rig: &Rig, address: &Address, github: &MockForge, count: usize) -> Result<()> {
    let (bus, began) = (Bus::create(address).await?, Instant::now());
    let mut workers = GROUPS.map(|group| Process::serve(rig, group)).into_iter().collect::<Result<Vec<_>>>()?;
    while bus.limits(&format!("r{}", count - 1).into()).await?.is_none() {
        ensure!(began.elapsed() < IDLE, "the edge has not started");
        sleep(Duration::from_millis(200)).await;
    }
    sleep(Duration::from_secs(60)).await;
    let broker: u32 = rig.sh("cat ../colony/broker/pid")?.trim().parse()?;
    let pids: Vec<u32> = workers.iter().map(|worker| worker.0.id()).chain([broker]).collect();
    let used = || pids.iter().map(|pid| cpu_seconds(*pid)).collect::<Result<Vec<f64>>>();
    let (before, asked) = (used()?, github.counts());
    sleep(IDLE).await;
    for (name, worker) in GROUPS.iter().zip(&mut workers) {
        ensure!(worker.0.try_wait()?.is_none(), "the {name} has ended");
    }
    println!("  {count} of them");
    for (number, (name, after)) in GROUPS.into_iter().chain(["broker"]).zip(used()?).enumerate() {
        let share = (after - before[number]) / IDLE.as_secs_f64() * 100.0;
        println!("    {name:8} {share:6.1} % {:6.0} MB", crate::process::megabytes(pids[number])?);
    }
    let hourly = |requests: u64| requests as f64 * 3600.0 / IDLE.as_secs_f64() / count as f64;
    let (all, charged) = (github.counts().all - asked.all, github.counts().charged - asked.charged);
    println!("    requests in an hour for each: {:.0}, of which {:.0} not a 304", hourly(all), hourly(charged));
    Ok(())
}
