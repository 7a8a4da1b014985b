//! Does an investigation's work on the tracker: it reads the bug report, finds related tickets and posts the result.

use anyhow::Result;
use atta_bus::Bus;
use atta_connectors::Error;
use atta_connectors::tracker::{self, Tracker};
use atta_text::{english, fenced};
use atta_wire::{Posting, Problem, ReadTicket, Search, Ticket};

use crate::edge::comments::Comments;
use crate::edge::connections::Connections;
use crate::edge::context::RepoContext;
use crate::edge::errors::{affects_all_items, is_permanent};
use crate::edge::tickets::facts::Reader;
use atta_client::bug_report::BugReport;
use atta_client::errands::Errand;
use atta_client::observe::sentry_of;

const MAX_RELATED: usize = 8;
const RELATED_BYTES: usize = 4000;

/// Reads a ticket or a Sentry issue. The observers' group has the key for Sentry.
pub(super) async fn read_any(context: &RepoContext, url: &str) -> Result<ReadTicket> {
    let connections = context.connections()?;
    if sentry_of(&connections.config, url).is_some()
        && let Some(text) =
            (Errand::SentryIssue { url: url.to_owned() }).send::<Option<String>>(&context.client("")).await?
    {
        let source = url.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        return BugReport::new(&[], connections.secrets()).into_task(source.to_owned(), None, &text);
    }
    read(&context.process.bus, &connections, url).await
}

pub(super) async fn read(bus: &Bus, connections: &Connections, url: &str) -> Result<ReadTicket> {
    let unknown = || Problem::new(english!("edge.not_a_ticket"), english!("edge.bug_report_hint"));
    let (tracker, id) = connections.tracker_of(url)?.ok_or_else(unknown)?;
    let ticket = match tracker.ticket(&id).await {
        Err(Error::NotFound(_)) => return Err(crate::edge::tickets::read::missing(&id).into()),
        ticket => ticket?,
    };
    let mut file = BugReport::new(&tracker.people(&id).await?, connections.secrets());
    let mut reader = Reader::of_all_comments(tracker, connections.secrets(), std::slice::from_ref(&ticket.id));
    let facts = reader.read(bus, &ticket, &mut file).await?;
    let own = Ticket { id: ticket.id.clone(), url: ticket.url.clone(), reference: String::new() };
    let mut read = file.into_task(ticket.url.clone(), Some(own), &reader.whole_text(&ticket).await?)?;
    read.task.get_or_insert_default().facts.push(facts);
    Ok(read)
}

fn locate<'a>(connections: &'a Connections, ticket: &Option<Ticket>) -> Result<(&'a dyn Tracker, String), Problem> {
    let url = ticket.as_ref().map_or("", |ticket| &ticket.url);
    connections
        .tracker_of(url)?
        .ok_or_else(|| Problem::new(english!("edge.url_in_no_tracker", url), english!("edge.restore_tracker_hint")))
}

/// Returns the related tickets as masked text. Those that match more terms come first. Private tickets are left out,
/// because the report may be public.
pub(super) async fn search(connections: &Connections, search: &Search) -> Result<String> {
    let (tracker, own) = locate(connections, &search.ticket)?;
    let mut found: Vec<(tracker::Ticket, usize)> = Vec::new();
    for term in &search.terms {
        for ticket in tracker.search(term).await?.into_iter().filter(|ticket| ticket.id != own && !ticket.private) {
            match found.iter_mut().find(|(known, _)| known.id == ticket.id) {
                Some((_, hits)) => *hits += 1,
                None => found.push((ticket, 1)),
            }
        }
    }
    found.sort_by_key(|(_, hits)| std::cmp::Reverse(*hits));
    let (mut people, mut texts) = (tracker.people(&own).await?, Vec::new());
    let mut reader = Reader::of_all_comments(tracker, connections.secrets(), &[]);
    for (ticket, _) in found.iter().take(MAX_RELATED) {
        let read = async { anyhow::Ok((tracker.people(&ticket.id).await?, reader.whole_text(ticket).await?)) };
        match read.await {
            Ok((names, text)) => {
                people.extend(names);
                texts.push((ticket, text));
            }
            Err(error) if is_permanent(&error) && !affects_all_items(&error) => {
                tracing::warn!("related ticket {} is left out: {error:#}", ticket.id);
            }
            Err(error) => return Err(error),
        }
    }
    let file = BugReport::new(&people, connections.secrets());
    let describe = |(ticket, text): (&tracker::Ticket, String)| {
        let text = file.masked(&text);
        english!(
            "start_run.related_ticket",
            ticket = ticket.id,
            status = ticket.status,
            text = fenced(&text[..text.floor_char_boundary(RELATED_BYTES)])
        )
    };
    Ok(texts.into_iter().map(describe).collect::<Vec<_>>().join("\n\n"))
}

/// Posts the comment and the file, then reads the ticket back. It returns what it finds wrong there.
pub(super) async fn post(connections: &Connections, key: &str, posting: &Posting) -> Result<String> {
    let (tracker, id) = locate(connections, &posting.ticket)?;
    let (before, name) = (tracker.fields(&id).await?, &posting.file_name);
    tracker.note(&id, key, &posting.comment, Some((name, posting.report.as_bytes()))).await?;
    Comments::Ticket(tracker, &id).remove_duplicates().await?;

    let (ticket, notes, mut problems) = (tracker.ticket(&id).await?, tracker.notes(&id).await?, Vec::new());
    let has_note = |key: &str| notes.iter().any(|note| note.key.as_deref() == Some(key));
    let arrived = match ticket.attachments.iter().find(|attachment| attachment.name == *name) {
        Some(attachment) => tracker.download(&id, attachment).await? == posting.report.as_bytes(),
        None => has_note(&format!("{key}-file")),
    };
    problems.extend((!arrived).then(|| english!("delivery.report_incomplete")));
    problems.extend((!posting.comment.is_empty() && !has_note(key)).then(|| english!("delivery.comment_missing")));
    let after = tracker.fields(&id).await?;
    let mut changed = tracker.side_effects(&id, key, name).await?;
    changed.extend(before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name)).cloned());
    changed.sort();
    changed.dedup();
    problems.extend((!changed.is_empty()).then(|| english!("delivery.ticket_changed", changed = changed.join(", "))));
    Ok(problems.join("; "))
}
