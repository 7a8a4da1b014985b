//! Finds an issue that atta has filed and no longer knows of, as after a restore.
//!
//! Each issue has a word for each of its findings, which the tracker's search can find.

use anyhow::Result;
use atta_connectors::tracker::{Ticket, Tracker};
use atta_flow::features::triage;
use atta_flow::run::Run;
use atta_wire::digest;

use crate::edge::context::RepoContext;

const MOST_WORDS: usize = 12;
/// Forges allow few searches.
const MOST_SEARCHES: usize = 3;

/// Returns the words for the run's findings, the strongest first.
pub(super) fn words(run: &Run) -> Vec<String> {
    let places = triage::places(run);
    let findings =
        places.iter().flat_map(|place| place.signals.iter().map(move |it| (&place.location, &it.fingerprint)));
    let word = |(location, finding)| format!("atta{:.12}", digest(format!("{} {location} {finding}", run.header.repo)));
    findings.map(word).take(MOST_WORDS).collect()
}

/// A closed issue counts only `after_restore`. Its end then settles the findings, as it did in the lost state.
pub(super) async fn find(
    context: &RepoContext,
    tracker: &dyn Tracker,
    words: &[String],
    after_restore: bool,
) -> Result<Option<Ticket>> {
    let (index, me) = (context.process.index().await?, tracker.me().await?);
    let runs = index.of(&context.repository.name);
    for word in words.iter().take(MOST_SEARCHES) {
        let mut found = tracker.search(word).await?;
        found.retain(|ticket| {
            let is_known = runs.iter().any(|(_, run)| run.issue_url == ticket.url || run.joined_url == ticket.url);
            !is_known && ticket.author.eq_ignore_ascii_case(&me) && (after_restore || !ticket.stage.is_closed())
        });
        found.sort_by_key(|ticket| ticket.stage.is_closed());
        for ticket in found {
            // A search may match loosely, and may leave the text out.
            if tracker.ticket(&ticket.id).await?.body.contains(word) {
                return Ok(Some(ticket));
            }
        }
    }
    Ok(None)
}
