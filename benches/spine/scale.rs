//! Measures the effect of more workers, and of many waiting runs.

use std::time::{Duration, Instant};

use anyhow::Result;
use atta_bus::{Address, Bus, Index, RunKey};
use atta_flow::model::RepoName;
use atta_wire::State;
use tokio::time::sleep;

use crate::hand_over;
use crate::process::{Process, cpu_seconds, with_broker};
use crate::rig::{REPO, Rig, least, median};
use crate::starter::Starter;

pub const WAITING: usize = 10_000;
pub const ASK: (&str, &str) =
    (".atta/flows/ask.toml", "start = 'ask'\n[steps.ask]\nask = 'Shall it go on?'\non.answered = { end = 'done' }");
const NAP: &str =
    "start = 'nap'\n[steps.nap]\nrole = 'curator'\non.done = { end = 'done' }\non.reject = { end = 'failed' }";
/// The default budgets would let only ten sessions reserve their money at once.
const AGENT: &str = r#"limits.step_usd = 1
agents.default.command = ["sh", "-c", """sleep 3; echo '{"verdict":"done","summary":"s"}'"""]"#;
const SLOTS: usize = 2;
const RUNS_A_SLOT: usize = 10;
const IDLE: Duration = Duration::from_secs(30);

pub async fn measure() -> Result<()> {
    println!("\nRuns of one step whose agent sleeps 3 s, with {SLOTS} slots a worker");
    let mut rates = Vec::new();
    for workers in [1, 8] {
        let rig = Rig::of(&[("atta.toml", AGENT), (".atta/flows/nap.toml", NAP)])?;
        rates.push(with_broker(rig, async |rig, address| throughput(rig, address, workers).await).await?);
    }
    let gain = rates[1] / rates[0];
    println!(
        "  1 worker    {:6.2} runs/s\n  8 workers   {:6.2} runs/s  {gain:.2}x ({})",
        rates[0],
        rates[1],
        least(gain, 7.0)
    );
    let rig = || Rig::of(&[ASK, (".atta/flows/no-op.toml", &hand_over::flow())]);
    with_broker(rig()?, async |empty, first| {
        with_broker(rig()?, async |full, second| {
            waiting([Colony::of(empty, first).await?, Colony::of(full, second).await?]).await
        })
        .await
    })
    .await
}

async fn throughput(rig: &Rig, address: &Address, workers: usize) -> Result<f64> {
    let (bus, _others) = (Bus::create(address).await?, Process::serve(rig, "engine,edge")?);
    let _agents =
        (0..workers).map(|_| Process::serve(rig, &format!("agents --slots {SLOTS}"))).collect::<Result<Vec<_>>>()?;
    let (starter, slots, mut index) = (Starter::of(&bus, "nap").await?, workers * SLOTS, Index::default());
    starter.bring(0..slots, State::Done, &mut index).await?;
    let start = Instant::now();
    starter.bring(slots..slots * (1 + RUNS_A_SLOT), State::Done, &mut index).await?;
    Ok((slots * RUNS_A_SLOT) as f64 / start.elapsed().as_secs_f64())
}

struct Colony {
    bus: Bus,
    worker: Process,
    broker: u32,
    index: Index,
}

impl Colony {
    async fn of(rig: &Rig, address: &Address) -> Result<Self> {
        let (bus, broker) = (Bus::create(address).await?, rig.sh("cat ../colony/broker/pid")?.trim().parse()?);
        Ok(Self { bus, worker: Process::serve(rig, "engine,agents,edge,field")?, broker, index: Index::default() })
    }

    fn cpu_seconds(&self) -> Result<f64> {
        Ok(cpu_seconds(self.worker.0.id())? + cpu_seconds(self.broker)?)
    }
}

/// Both colonies run at the same time, so that they meet the same load.
async fn waiting(mut colonies: [Colony; 2]) -> Result<()> {
    let (full, start) = (&mut colonies[1], Instant::now());
    Starter::of(&full.bus, "ask").await?.bring(0..WAITING, State::Waiting, &mut full.index).await?;
    println!(
        "\nNo run against {WAITING} waiting runs (started at {:.0} a second)",
        WAITING as f64 / start.elapsed().as_secs_f64()
    );
    let mut gaps = [Vec::new(), Vec::new()];
    let starters = [Starter::of(&colonies[0].bus, "no-op").await?, Starter::of(&colonies[1].bus, "no-op").await?];
    for number in 0..30 {
        for ((colony, starter), gaps) in colonies.iter_mut().zip(&starters).zip(&mut gaps) {
            starter.bring(number..number + 1, State::Done, &mut colony.index).await?;
            gaps.extend(hand_over::gaps(
                &colony.bus.journal(RunKey::new(&RepoName::from(REPO), starter.id(number))).await?.into_run()?,
            ));
        }
    }
    let row = |name: &str, unit: &str, [empty, full]: [f64; 2]| {
        println!("  {name:28} {empty:7.2} {full:7.2} {unit:2} {:.2}x", full / empty)
    };
    row("hand-over", "ms", gaps.map(median));
    sleep(Duration::from_secs(10)).await;
    let before = [colonies[0].cpu_seconds()?, colonies[1].cpu_seconds()?];
    sleep(IDLE).await;
    let share = |one: usize| anyhow::Ok((colonies[one].cpu_seconds()? - before[one]) / IDLE.as_secs_f64() * 100.0);
    row("idle CPU, worker and broker", "%", [share(0)?, share(1)?]);
    row("the worker's memory", "MB", [colonies[0].worker.megabytes()?, colonies[1].worker.megabytes()?]);
    Ok(())
}
