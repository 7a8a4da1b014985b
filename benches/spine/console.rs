//! Measures every page of the console, and `atta ls`, in a large colony.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, ensure};
use atta_bus::{Address, Bus, Index};
use atta_wire::State;

use crate::field::{ingest, large_repository, million};
use crate::process::{Process, with_broker};
use crate::rig::{Rig, median, seconds, verdict};
use crate::scale::{ASK, WAITING};
use crate::starter::Starter;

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
    with_broker(large_repository(&[ASK])?, pages).await
}

async fn pages(rig: &Rig, address: &Address) -> Result<()> {
    let (bus, _worker) = (Bus::create(address).await?, Process::serve(rig, "engine,agents,edge,field")?);
    Starter::of(&bus, "ask").await?.bring(0..WAITING, State::Waiting, &mut Index::default()).await?;
    ingest(&bus, &million(0, jiff::Timestamp::now())).await?;
    let link = rig.atta(&["console"])?;
    let host = link["api"].as_str().and_then(|url| url.split('/').nth(2)).context("no console")?;
    let token = link["token"].as_str().context("no token")?;
    let row = |name: &str, work: &dyn Fn() -> Result<()>| {
        let millis = (0..21).map(|_| Ok(seconds(work)? * 1000.0)).collect::<Result<Vec<f64>>>()?;
        let (first, usual) = (millis[0], median(millis));
        println!("  {name:62} {first:6.1} {usual:6.1}  ({})", verdict(usual, 200.0));
        anyhow::Ok(())
    };
    println!(
        "\nThe console with {WAITING} runs and a million deposits on 100,000 files (ms: the first, the median of 21)"
    );
    for page in ["/healthz"].into_iter().chain(PAGES) {
        row(page, &|| {
            let (mut socket, mut reply) = (TcpStream::connect(host)?, String::new());
            socket.write_all(
                format!("GET {page} HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n\r\n").as_bytes(),
            )?;
            socket.read_to_string(&mut reply)?;
            ensure!(reply.starts_with("HTTP/1.0 200"), "{page}: {reply}");
            Ok(())
        })?;
    }
    row("atta ls", &|| rig.sh(&format!("'{}' ls", env!("CARGO_BIN_EXE_atta"))).map(drop))
}
