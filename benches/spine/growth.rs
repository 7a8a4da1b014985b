//! Measures whether the field's query slows down between one million and ten million deposits.

use std::time::Instant;

use anyhow::{Result, ensure};
use atta_bus::Bus;
use atta_field::Deposit;
use atta_flow::model::RepoName;
use jiff::Timestamp;

use crate::field::{ingest, large_repository, million};
use crate::process::{Process, with_broker};
use crate::rig::{REPO, median};

/// This many colonies of each kind are measured. Two equal colonies differ by one or two percent, so one is not enough.
const COPIES: usize = 3;
const TURNS: usize = 10_000;
const KINDS: [Kind; 3] = [Kind::Million, Kind::Echoed, Kind::Fresh];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Million,
    /// Each deposit has nine weak repeats, so each file has ten times as many deposits and the answer keeps its length.
    Echoed,
    /// This adds nine million new deposits. The hottest files then have more sources, and the answer is longer.
    Fresh,
}

impl Kind {
    fn million(self, copy: u64, number: u64, now: Timestamp) -> Vec<Deposit> {
        let echo = |deposit: Deposit| Deposit {
            id: format!("{number}-{}", deposit.id),
            strength: deposit.strength / 10_000.0,
            ..deposit
        };
        match self {
            Self::Echoed if number > 0 => million(10 * copy, now).into_iter().map(echo).collect(),
            _ => million(10 * copy + number, now),
        }
    }
}

pub async fn measure() -> Result<()> {
    println!("\nThe field at 1M and at 10M deposits");
    grow(Vec::new(), Timestamp::now()).await
}

/// Adds a colony, which lives until all have been compared.
async fn grow(mut colonies: Vec<Bus>, now: Timestamp) -> Result<()> {
    let (copy, kind) = (colonies.len() / KINDS.len(), KINDS[colonies.len() % KINDS.len()]);
    if copy == COPIES {
        return compare(&colonies).await;
    }
    with_broker(large_repository(&[])?, async |rig, address| {
        let bus = Bus::create(address).await?;
        let (_edge, server) = (Process::serve(rig, "edge")?, Process::serve(rig, "field")?);
        for number in 0..if kind == Kind::Million { 1 } else { 10 } {
            ingest(&bus, &kind.million(copy as u64, number, now)).await?;
        }
        let length = serde_json::to_vec(&bus.field(&RepoName::from(REPO), 20, None, None).await?)?.len();
        println!("  {kind:?}: an answer of {length} bytes, a field server of {:.0} MB", server.peak_megabytes()?);
        colonies.push(bus);
        Box::pin(grow(colonies, now)).await
    })
    .await
}

async fn compare(colonies: &[Bus]) -> Result<()> {
    // A difference in the time for an empty answer is not caused by the ranking.
    for top in [20, 0] {
        let millis = in_turns(colonies, top).await?;
        let of = |kind: usize| millis.iter().skip(kind).step_by(KINDS.len()).copied().collect::<Vec<_>>();
        let slowest = of(0).into_iter().fold(0.0, f64::max);
        for (number, kind) in KINDS.iter().enumerate() {
            let (own, ratio) = (of(number), median(of(number)) / median(of(0)));
            let apart = if own.iter().all(|millis| *millis > slowest) { "SLOWER than each of 1M" } else { "" };
            println!("  top {top:2}, {:8} {own:.3?} ms  {ratio:.3}x  {apart}", format!("{kind:?}"));
        }
    }
    Ok(())
}

/// Gives each colony's median time. The colonies take turns in a shuffled order, so that all get the same noise.
async fn in_turns(colonies: &[Bus], top: usize) -> Result<Vec<f64>> {
    let (mut millis, mut rng) = (vec![Vec::new(); colonies.len()], fastrand::Rng::with_seed(0));
    let mut order: Vec<usize> = (0..colonies.len()).collect();
    for _ in 0..TURNS {
        rng.shuffle(&mut order);
        for &colony in &order {
            let start = Instant::now();
            ensure!(
                colonies[colony].field(&RepoName::from(REPO), top, None, None).await?.len() == top,
                "the field is short of hotspots"
            );
            millis[colony].push(start.elapsed().as_secs_f64() * 1000.0);
        }
    }
    Ok(millis.into_iter().map(median).collect())
}
