//! Files a triage run's issue, and mentions the owners of the code in it.

use anyhow::Result;
use atta_connectors::tracker::NewTicket;
use atta_flow::features::triage::{NEEDS_PERSON, OWNER_FILES, owners_and_addresses};
use atta_text::{Language, decode_lossy, english, message};
use atta_wire::{Issue, Problem, Ticket};

use super::filed_before;
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::errors::is_permanent;
use crate::queue::attempt::ActiveAttempt;

/// Returns the issue, and the owners of its code.
pub(in crate::edge) async fn file(
    context: &RepoContext,
    attempt: &ActiveAttempt,
    connections: &Connections,
    key: String,
    issue: &Issue,
) -> Result<(Ticket, Vec<String>)> {
    let origin = &context.repository.origin;
    let files = origin.files(&attempt.base_commit(), &OWNER_FILES, |path| OWNER_FILES.contains(&path)).await;
    // A file that is too large costs only the mentions, and not the issue.
    let files = files.or_else(|error| {
        attempt.note([english!("edge.owners_not_read", cause = error.downcast::<Problem>()?.headline())]);
        anyhow::Ok(Default::default())
    })?;
    let rules = OWNER_FILES.iter().find_map(|path| Some(decode_lossy(files.get(*path)?))).unwrap_or_default();
    let (paths, mut owners) = ([&issue.path].into_iter().chain(&issue.other_paths), Vec::new());
    for owner in paths.filter(|path| !path.is_empty()).flat_map(|path| owners_and_addresses(&rules, path)) {
        owners.extend((!owners.contains(&owner)).then_some(owner));
    }
    if !owners.iter().any(|owner| owner.starts_with('@')) {
        owners.extend(
            connections.config.integrator.mention.0.iter().map(|name| format!("@{}", name.trim_start_matches('@'))),
        );
    }
    let mut people = Vec::from_iter(owners.iter().filter(|owner| owner.starts_with('@')).cloned());
    let (secrets, tracker) = (attempt.secrets(), connections.issue_tracker(issue.for_loop)?);
    people.extend((!issue.for_loop && connections.takes_every_ticket()).then(|| format!("\n\n`{NEEDS_PERSON}`")));
    let bus = &context.process.bus;
    let (run, generation) = (bus.journal(attempt.key.clone()).await?.into_run()?, bus.generation().await?);
    let words = filed_before::words(&run);
    let earlier = match filed_before::find(context, tracker, &words, generation > 0).await {
        // A tracker whose search is off must still get its issue.
        Err(error) if generation == 0 || is_permanent(&error) => {
            tracing::warn!("the tracker could not be searched for an earlier issue: {error:#}");
            None
        }
        earlier => earlier?,
    };
    if let Some(ticket) = earlier {
        return Ok((Ticket { id: ticket.id, url: ticket.url, reference: String::new() }, Vec::new()));
    }
    // After a restore, a lost run's id is used again, perhaps for another matter.
    let key = if generation > 0 { format!("{key}-{:.8}", atta_wire::digest(words.concat())) } else { key };
    let findings = message!(Language::of(run.task()), "triage.findings", words);
    let body = format!("{}\n\n{findings}\n\n{}", secrets.mask(&issue.body), people.join(" "));
    let new = NewTicket {
        key,
        title: secrets.mask(&issue.title).into(),
        body: body.trim_end().to_owned(),
        parent: None,
        matches_filter: issue.for_loop,
    };
    let ticket = tracker.create(&new).await?;
    Ok((Ticket { id: ticket.id, url: ticket.url, reference: String::new() }, owners))
}
