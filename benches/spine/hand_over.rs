//! Measures the time from the start of one no-op step to the start of the next.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{Config, RetentionPolicy};
use atta_bus::{Address, Bus};
use atta_flow::model::Job;
use atta_flow::model::RepoName;
use atta_flow::run::Run;
use futures_util::StreamExt;

use crate::broker::LocalBroker;
use crate::rig::{Rig, median, output, project, verdict};

const STEPS: usize = 20;
const RUNS: usize = 30;

/// A check step with no commands takes the whole path: order, lease, report, decision and log.
pub fn flow() -> String {
    let next = |step: usize| if step + 1 < STEPS { format!("'s{}'", step + 1) } else { "{ end = 'done' }".to_owned() };
    let steps = (0..STEPS).map(|step| {
        format!("[steps.s{step}]\ncheck = 'all'\non.pass = {}\non.fail = {{ end = 'failed' }}\n", next(step))
    });
    format!("start = 's0'\n{}", steps.collect::<String>())
}

/// Gives the gaps between steps, in milliseconds.
pub fn gaps(run: &Run) -> Vec<f64> {
    let steps = run.history.attempts.iter().filter(|attempt| attempt.job == Job::Checks);
    let starts: Vec<i64> = steps.map(|attempt| attempt.ordered_at.0).collect();
    starts.windows(2).map(|pair| (pair[1] - pair[0]) as f64 / 1000.0).collect()
}

pub async fn measure() -> Result<()> {
    let rig = Rig::new([(".atta/flows/no-op.toml".to_owned(), flow())])?;
    rig.atta(&["ls"])?;
    let colony = std::fs::read_dir(rig.path("home/colonies"))?.next().context("no colony")??.path();
    let address = LocalBroker::new(&rig.path("home"), &colony).address().context("no broker")?;
    let mut bare = Vec::new();
    for run in 0..RUNS {
        bare.extend(bare_loop(&address, run).await?);
        rig.atta(&["run", "../task.md", "--flow", "no-op"])?;
    }
    let gaps = Bus::create(&address).await?.runs(&RepoName::from("repo")).await?.iter().flat_map(gaps).collect();
    let (bare, atta) = (median(bare), median(gaps));
    println!(
        "\nHand-over between no-op steps (medians of {RUNS} runs of {STEPS} steps; one broker, sync_interval: always)"
    );
    println!("  bare JetStream loop   {bare:6.2} ms");
    println!("  atta                  {atta:6.2} ms {:5.2}x  ({})", atta / bare, verdict(atta / bare, 1.8));
    for (name, script) in [("LangGraph, SQLite", "with_langgraph.py"), ("Temporal dev server", "with_temporal.py")] {
        match peer(&rig, script) {
            Ok(gap) => println!("  {name:21} {gap:6.2} ms {:5.2}x", gap / bare),
            Err(error) => println!("  {name:21} SKIPPED: {error:#}"),
        }
    }
    Ok(())
}

/// Measures the minimum for a durable hand-over: a pull, a conditional append, an enqueue and a confirmed ack.
async fn bare_loop(address: &Address, run: usize) -> Result<Vec<f64>> {
    let client =
        async_nats::ConnectOptions::with_token(address.token.clone().unwrap_or_default()).connect(&address.url).await?;
    let js = async_nats::jetstream::new(client.clone());
    let stream = |name: &str, retention: RetentionPolicy| Config {
        name: name.to_owned(),
        subjects: vec![format!("{name}.*")],
        retention,
        ..Config::default()
    };
    js.get_or_create_stream(stream("log", RetentionPolicy::Limits)).await?;
    let work = js.get_or_create_stream(stream("work", RetentionPolicy::WorkQueue)).await?;
    let consumer =
        work.create_consumer(pull::Config { durable_name: Some("bare".to_owned()), ..Default::default() }).await?;
    let (inbox, payload) = (client.new_inbox(), vec![0_u8; 200]);
    let mut deliveries = client.subscribe(inbox.clone()).await?;
    let (mut starts, mut revision) = (Vec::new(), 0);
    js.publish("work.next", payload.clone().into()).await?.await?;
    for step in 1..=STEPS {
        consumer
            .request_batch(
                pull::BatchConfig { batch: 1, expires: Some(Duration::from_secs(5)), ..Default::default() },
                inbox.clone().into(),
            )
            .await?;
        let ack_to = deliveries.next().await.and_then(|message| message.reply).context("no delivery")?;
        starts.push(Instant::now());
        let append = PublishMessage::build().payload(payload.clone().into()).expected_last_subject_sequence(revision);
        revision = js.send_publish(format!("log.{run}"), append).await?.await?.sequence;
        if step < STEPS {
            js.publish("work.next", payload.clone().into()).await?.await?;
        }
        client.request(ack_to, "".into()).await?;
    }
    Ok(starts.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1000.0).collect())
}

fn peer(rig: &Rig, script: &str) -> Result<f64> {
    let mut command = Command::new(project(".tools/peers/bin/python"));
    command
        .arg(project("benches/peers").join(script))
        .arg(rig.path(""))
        .args([STEPS, RUNS].map(|count| count.to_string()));
    let printed = output(&mut command)?;
    // The Temporal server prints its own lines too.
    let rows =
        printed.lines().filter_map(|line| line.split(' ').map(|gap| gap.parse().ok()).collect::<Option<Vec<f64>>>());
    Ok(median(rows.flatten().collect()))
}
