//! Reads releases from the broker.

use anyhow::Result;
use atta_bus::Bus;
use atta_config::Release;
use atta_flow::model::ReleaseId;
use atta_wire::{Message, ReleaseFiles};

pub async fn files(bus: &Bus, id: &ReleaseId) -> Result<ReleaseFiles> {
    Ok(ReleaseFiles::decode(bus.blob(id).await?.as_slice())?)
}

pub async fn load(bus: &Bus, id: &ReleaseId) -> Result<Release> {
    Ok(Release::parse(files(bus, id).await?)?)
}
