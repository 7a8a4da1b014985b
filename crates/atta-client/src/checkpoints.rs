//! Reads checkpoints from the broker.

use anyhow::Result;
use atta_bus::Bus;
use atta_git::packs;
use atta_wire::Checkpoint;

/// Returns a git pack with all objects of the checkpoint that the base lacks. It is empty for the base.
pub async fn pack_of(bus: &Bus, checkpoint: &Checkpoint) -> Result<Vec<u8>> {
    let (mut blobs, mut next) = (Vec::new(), Some(checkpoint.pack.clone()).filter(|name| !name.is_empty()));
    while let Some(name) = next {
        let blob = bus.blob(&name).await?;
        next = packs::split(&blob).0.map(str::to_owned);
        blobs.push(blob);
    }
    match blobs.len() {
        0 | 1 => Ok(blobs.pop().unwrap_or_default()),
        _ => packs::join(blobs.iter().rev().map(|blob| packs::split(blob).1)),
    }
}
