//! Files a matter's issue, with a mention of those who own its code.

use anyhow::Result;
use atta_connectors::tracker::NewTicket;
use atta_flow::matter::{NEEDS_PERSON, OWNER_FILES, owners};
use atta_flow::text::decode;
use atta_wire::{Issue, Ticket};

use super::Outlets;
use crate::queue::attempt::Attempt;

pub(super) async fn file(
    context: &super::RepoContext,
    attempt: &Attempt,
    outlets: &Outlets,
    key: String,
    issue: &Issue,
) -> Result<Ticket> {
    let origin = &super::repository(context)?.origin;
    let files = origin.files(&attempt.base.commit, &OWNER_FILES, |path| OWNER_FILES.contains(&path)).await?;
    let rules = OWNER_FILES.iter().find_map(|path| decode(files.get(*path)?)).unwrap_or_default();
    let mut people = if issue.path.is_empty() { Vec::new() } else { owners(&rules, &issue.path) };
    if people.is_empty() {
        people.extend(
            outlets.config.integrator.mention.0.iter().map(|name| format!("@{}", name.trim_start_matches('@'))),
        );
    }
    let (secrets, tracker) = (attempt.secrets(), outlets.issue_tracker(issue.for_loop)?);
    people.extend((!issue.for_loop && outlets.takes_every_ticket()).then(|| format!("\n\n`{NEEDS_PERSON}`")));
    let body = format!("{}\n\n{}", secrets.mask(&issue.body), people.join(" "));
    let new = NewTicket {
        key,
        title: secrets.mask(&issue.title).into(),
        body: body.trim_end().to_owned(),
        parent: None,
        matches_filter: issue.for_loop,
    };
    let ticket = tracker.create(&new).await?;
    Ok(Ticket { id: ticket.id, url: ticket.url, reference: String::new() })
}
