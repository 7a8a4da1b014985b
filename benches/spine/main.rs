//! `make bench` measures atta, the broker alone and similar systems in one run. Arguments choose parts by name.

#[allow(dead_code, unused_imports, reason = "the benchmarks need only a part of it")]
#[path = "../../crates/atta/src/broker/mod.rs"]
mod broker;
mod canary;
mod chaos;
mod clean;
mod console;
mod evaluation;
mod field;
mod following;
mod gateway;
mod growth;
mod hand_over;
mod histories;
mod inputs;
mod install;
mod otlp;
mod postgres;
mod process;
mod relay;
mod repositories;
mod rig;
mod sandbox;
mod scale;
mod simulation;
mod starter;
mod storage;
mod surface;
mod world;

use anyhow::Result;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wanted = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    if wanted("hand-over") {
        hand_over::measure().await?;
    }
    if wanted("relay") {
        relay::measure()?;
    }
    if wanted("clean") {
        clean::node_modules()?;
    }
    if wanted("cargo") {
        clean::cargo()?;
    }
    if wanted("sandbox") {
        sandbox::measure()?;
    }
    if wanted("install") {
        install::measure()?;
    }
    if wanted("gateway") {
        gateway::measure().await?;
    }
    if wanted("following") {
        following::measure()?;
    }
    if wanted("simulation") {
        simulation::measure();
    }
    if wanted("histories") {
        histories::measure().await?;
    }
    if wanted("canary") {
        canary::measure();
    }
    if wanted("eval") {
        evaluation::measure()?;
    }
    if wanted("field") {
        field::measure().await?;
    }
    if wanted("growth") {
        growth::measure().await?;
    }
    if wanted("storage") {
        storage::measure()?;
    }
    if wanted("scale") {
        scale::measure().await?;
    }
    if wanted("repositories") {
        repositories::measure().await?;
    }
    if wanted("console") {
        console::measure().await?;
    }
    if wanted("surface") {
        surface::measure().await?;
    }
    if wanted("inputs") {
        inputs::growth::measure()?;
    }
    if wanted("reports") {
        inputs::memory::measure().await?;
    }
    if wanted("otlp") {
        otlp::measure().await?;
    }
    if chosen == ["chaos"] {
        chaos::run().await?;
    }
    Ok(())
}
