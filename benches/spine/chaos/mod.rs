//! `make chaos`: runs on three brokers and a real Gitea, while processes are killed, frozen, cut off and lose their power.
//! It goes on until RUNS runs have ended, and each kind of fault has struck FAULTS times. SEED chooses the faults.
//! It then takes the fencing away for UNFENCED runs, and expects the checker to fail.

mod check;
mod faults;
mod link;
mod nodes;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use atta_bus::{Address, Bus, Index};
use atta_flow::model::RepoName;
use atta_testbed::{Gitea, Hosting};
use atta_wire::State;
use serde_json::json;
use tokio::time::{sleep, timeout};

use self::faults::Torment;
use self::nodes::Node;
use crate::rig::{REPO, Rig, project};
use crate::starter::Starter;

const AT_ONCE: usize = 24;
/// Each batch of runs has one of the integrator's, so runs are started in whole batches.
const BATCH: usize = 20;
/// If no run ends for this long, the remaining runs count as stuck.
const PATIENCE: Duration = Duration::from_secs(150);
const AGENT: &str = r#"sleep 0.3
[ "$ATTA_ROLE" != artist ] || touch "$ATTA_RUN"
[ "$ATTA_ROLE" != integrator ] || more=',"output":{"class":"C"}'
echo "{\"verdict\":\"done\",\"summary\":\"$ATTA_ROLE in $ATTA_RUN\"$more}""#;
const SETTINGS: &str = "colony = { lease = '3s', min_free_mb = 50 }
limits = { worker_losses = 50, open_pull_requests = 100000, day_steps = 100000 }
integrator = { every = '5s', candidates = 2, issues_a_day = 100000 }";
const READ: &str = "start = 'first'
steps.first = { role = 'curator', on = { done = 'check', reject = { end = 'failed' } } }
steps.check = { check = 'all', on = { pass = 'second', fail = { end = 'failed' } } }
steps.second = { role = 'curator', on = { done = { end = 'done' }, reject = { end = 'failed' } } }";
const CHANGE: &str = "start = 'write'
steps.write = { role = 'artist', on = { done = 'follow' } }
[steps.follow]
call = 'follow'
on = { ready = { end = 'done' }, fix = { end = 'failed' }, updated = { end = 'failed' }, merged = { end = 'failed' }, closed = { end = 'failed' } }";

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Some kind of fault has not struck often enough yet.
    Striking,
    Enough,
    /// All runs have ended.
    Over,
}

pub async fn run() -> Result<()> {
    let number = |name: &str, default: usize| std::env::var(name).map_or(Ok(default), |text| text.parse());
    let (runs, seed) = (number("RUNS", 1000)?, number("SEED", 1)? as u64);
    let faults = trial(runs, number("FAULTS", 10)?, seed, false).await?;
    ensure!(faults.is_empty(), "the checker has found faults; the processes' logs are in target/chaos");
    let unfenced_runs @ 1.. = number("UNFENCED", runs.min(100))? else { return Ok(()) };
    let faults = trial(unfenced_runs, 0, seed, true).await?;
    ensure!(
        faults.iter().any(|fault| fault.contains("twice")),
        "without fencing, the checker should have found something twice"
    );
    Ok(())
}

/// One run in ten opens a pull request, and one in twenty is the integrator's and files an issue.
async fn trial(least_runs: usize, least_faults: usize, seed: u64, unfenced: bool) -> Result<Vec<String>> {
    let (gitea, began) = (Gitea::start().context("there is no Gitea")?, Instant::now());
    let forge =
        format!("kind = 'gitea', url = '{}', repo = '{}', ci = 'none', poll = '10s'", gitea.url(), gitea.full_name());
    let config = format!("{SETTINGS}\nforge = {{ {forge} }}\nagents.default.command = {}", json!(["sh", "-c", AGENT]));
    let mut rig =
        Rig::of(&[("atta.toml", &config), (".atta/flows/read.toml", READ), (".atta/flows/change.toml", CHANGE)])?;
    rig.sh(&format!("git push -qf '{}' HEAD:main", gitea.clone_url("owner")))?;
    rig.env.push(("GITEA_TOKEN", gitea.token("atta")));
    let logs = project("target/chaos").join(if unfenced { "unfenced" } else { "fenced" });
    let _ = std::fs::remove_dir_all(&logs);
    std::fs::create_dir_all(&logs)?;
    let (mut brokers, ports) = nodes::brokers(&rig, &logs)?;
    let address = Address { url: nodes::urls(&ports), replicas: 3, ..Address::default() };
    let bus = patiently(async || Bus::create(&address).await).await?;
    let mut workers = nodes::workers(&rig, &ports, unfenced, &logs)?;
    let starters = [Starter::of(&bus, "read").await?, Starter::of(&bus, "change").await?];
    let (mut torment, mut accepted, phase) = (Torment::new(seed, least_faults), Vec::new(), Cell::new(Phase::Striking));
    let strike = async {
        while phase.get() != Phase::Over {
            phase.set(if torment.is_enough() { Phase::Enough } else { Phase::Striking });
            torment.round(&mut brokers, &mut workers).await?;
        }
        anyhow::Ok(())
    };
    let start =
        async { feed(&bus, &starters, least_runs, &phase, &mut accepted).await.inspect(|_| phase.set(Phase::Over)) };
    let ((), runs) = tokio::try_join!(strike, start)?;
    brokers.iter_mut().chain(&mut workers).try_for_each(Node::heal)?;
    // A process that was frozen or cut off may still write.
    sleep(Duration::from_secs(15)).await;
    let stored = patiently(async || check::read_logs(&address.url).await).await?;
    let (mut faults, comments, closed) = check::faults_on_forge(&gitea, runs / 10, runs / BATCH);
    faults.splice(..0, check::faults_in_logs(&stored, &accepted, runs));
    println!(
        "\n{} runs, seed {seed}, {} fencing, in {:.0} s",
        stored.len(),
        if unfenced { "WITHOUT" } else { "with" },
        began.elapsed().as_secs_f64()
    );
    torment.print();
    println!(
        "  {} events and {comments} comments were checked, and atta had closed {closed} duplicates: {} faults",
        stored.values().map(Vec::len).sum::<usize>(),
        faults.len()
    );
    faults.iter().take(12).for_each(|fault| println!("    {fault}"));
    Ok(faults)
}

async fn patiently<T>(work: impl AsyncFn() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match work().await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_secs(1)).await,
            result => return result,
        }
    }
}

/// Starts runs until there are `runs`, and more while faults are missing. Gives their number once all have ended, or when
/// no more of them end.
async fn feed(
    bus: &Bus,
    starters: &[Starter; 2],
    mut runs: usize,
    phase: &Cell<Phase>,
    accepted: &mut Vec<String>,
) -> Result<usize> {
    let (mut index, mut next, mut ended, mut moved) = (Index::default(), 0, 0, Instant::now());
    runs = runs.next_multiple_of(BATCH);
    while (ended < runs || phase.get() == Phase::Striking) && moved.elapsed() < PATIENCE {
        if phase.get() == Phase::Striking {
            runs = runs.max((ended + AT_ONCE).next_multiple_of(BATCH));
        }
        let numbers = next..runs.min(ended + AT_ONCE).max(next);
        let asked = numbers.clone().map(|number| {
            patiently(async move || timeout(Duration::from_secs(10), ask(bus, starters, number)).await?)
        });
        accepted.extend(futures_util::future::try_join_all(asked).await?.into_iter().flatten());
        next = numbers.end;
        sleep(Duration::from_millis(200)).await;
        let _ = timeout(Duration::from_secs(10), index.refresh(bus, Some(&REPO.into()))).await;
        let count = index.all().filter(|run| run.state() != State::Running).count();
        if count > ended {
            (count / 100 > ended / 100).then(|| println!("{count} runs have ended"));
            (ended, moved) = (count, Instant::now());
        }
    }
    Ok(runs)
}

/// This call is safe to repeat. It gives the id of a run that the colony has confirmed.
async fn ask(bus: &Bus, starters: &[Starter; 2], number: usize) -> Result<Option<String>> {
    if number % BATCH == BATCH - 1 {
        let name = format!("file{number}.py");
        let deposit = json!({"scope": "file", "location": name, "worker": "w", "strength": 5, "id": name, "metadata": {"title": name}});
        bus.deposit(&RepoName::from(REPO), &atta_field::parse(deposit.to_string().as_bytes(), jiff::Timestamp::now())?)
            .await?;
        return Ok(None);
    }
    let starter = &starters[usize::from(number % 10 == 5)];
    // Two ticket loops that see one ticket do the same, so the engines compete for each new log.
    let (first, second) = tokio::join!(starter.start(number), starter.start(number));
    match [first, second].into_iter().filter_map(Result::err).find(|error| !error.to_string().contains("exists")) {
        Some(error) => Err(error),
        None => Ok(Some(starter.id(number))),
    }
}
