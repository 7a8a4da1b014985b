//! Measures every page of the console, and `atta ls`, in a large colony.

use anyhow::Result;
use atta_bus::{Address, Bus, Index};
use atta_wire::State;

use crate::field::{ingest, large_repository, million};
use crate::process::{Process, with_broker};
use crate::rig::{Api, Rig, median, program, seconds, verdict};
use crate::scale::{ASK, WAITING};
use crate::starter::Starter;
use crate::surface::colony::{Colony, Size};

const PAGES: [&str; 9] = [
    "/",
    "/runs",
    "/runs?q=nothing+09999&state=waiting",
    "/runs/new",
    "/runs/ask05000",
    "/field",
    "/field?dir=app/services/",
    "/field/location?scope=file&location=app/services/module_7.py",
    "/colony",
];

pub async fn measure() -> Result<()> {
    with_broker(large_repository(&[ASK])?, pages).await?;
    records().await
}

fn row(name: &str, work: &dyn Fn() -> Result<()>) -> Result<()> {
    let millis = (0..21).map(|_| Ok(seconds(work)? * 1000.0)).collect::<Result<Vec<f64>>>()?;
    let (first, usual) = (millis[0], median(millis));
    println!("  {name:62} {first:6.1} {usual:6.1}  ({})", verdict(usual, 200.0));
    Ok(())
}

/// These pages read what runs have spent and what people have decided, so they need runs with a history.
async fn records() -> Result<()> {
    let colony = Colony::with_revisions(Size { runs: WAITING, files: 100, deposits: 100 }, 1).await?;
    let api = Api::of(&colony.rig)?;
    println!("\nThe console with {WAITING} runs, of which nine in ten are relays with one revision");
    for page in ["/cost", "/audit", "/audit?q=nobody", "/runs", "/colony", &format!("/runs/{}", colony.done)] {
        row(page, &|| api.call("GET", page, &[]))?;
    }
    Ok(())
}

async fn pages(rig: &Rig, address: &Address) -> Result<()> {
    let (bus, _worker) = (Bus::create(address).await?, Process::serve(rig, "engine,agents,edge,field")?);
    Starter::of(&bus, "ask").await?.bring(0..WAITING, State::Waiting, &mut Index::default()).await?;
    ingest(&bus, &million(0, jiff::Timestamp::now())).await?;
    let api = Api::of(rig)?;
    println!(
        "\nThe console with {WAITING} runs and a million deposits on 100,000 files (ms: the first, the median of 21)"
    );
    for page in ["/healthz"].into_iter().chain(PAGES) {
        row(page, &|| api.call("GET", page, &[]))?;
    }
    row("atta ls", &|| rig.sh(&format!("'{}' ls", program())).map(drop))
}
