//! Chooses a new run's track, and lays the canary's files over its release.

use anyhow::Result;
use atta_bus::Bus;
use atta_client::releases::files;
use atta_config::Release;
use atta_flow::definition::observer::is_flow_name;
use atta_flow::features::learning::OFFER_FLOW;
use atta_flow::model::{ReleaseId, RepoName, RunId};
use atta_warden::canary::draw;
use atta_wire::{CANARY_TRACK, CanaryState, Message, Prepare, Prepared, ReleaseFiles, STABLE_TRACK};

/// Returns the run's track and the files of its release. `own` holds the repository's files.
pub(super) async fn assign(
    bus: &Bus,
    repo: &RepoName,
    query: &Prepare,
    own: ReleaseFiles,
) -> Result<(Prepared, ReleaseFiles)> {
    let (canary, mut stable) = (bus.canary(repo).await?, own);
    for overlay in &canary.promoted {
        let overlaid = Release::overlay(
            &stable,
            &files(bus, &ReleaseId::from(&overlay.files)).await?,
            Some(&files(bus, &ReleaseId::from(&overlay.before)).await?),
        )?;
        // The repository now contains this change. If the overlay stayed, it would apply again when the team reverts
        // the change.
        if overlaid == stable && query.base.is_empty() {
            bus.update_canary(repo, |known| known.promoted.retain(|other| other != overlay)).await?;
        }
        stable = overlaid;
    }
    // Offers and observers' passes do not show how good a release is, and a canary's deposits would be held back.
    let drawn = !query.run.is_empty() && query.flow != OFFER_FLOW && !is_flow_name(&query.flow);
    let mut draw = draw(&canary, &RunId::from(&query.run)).filter(|_| drawn);
    let chosen =
        draw.as_ref().map_or(query.track == CANARY_TRACK && canary.state() == CanaryState::Running, |draw| draw.chosen);
    let Some(overlay) = canary.overlay.as_ref().filter(|_| chosen) else {
        let canary_workers = canary.workers && canary.state() == CanaryState::Promoted && drawn;
        return Ok((Prepared { track: STABLE_TRACK.to_owned(), draw, canary_workers, ..Prepared::default() }, stable));
    };
    if let Some(draw) =
        draw.as_mut().filter(|_| Release::parse(stable.clone()).is_ok_and(|release| release.plan(&query.flow).is_ok()))
    {
        draw.stable_release = bus.put_blob(&stable.encode_to_vec()).await?;
    }
    let prepared =
        Prepared { track: CANARY_TRACK.to_owned(), draw, canary_workers: canary.workers, ..Prepared::default() };
    Ok((prepared, Release::overlay(&stable, &files(bus, &ReleaseId::from(&overlay.files)).await?, None)?))
}
