//! Reads what tickets say outside their text: their fields, their files, and the tickets that they link to or name.

use std::collections::BTreeSet;

use anyhow::Result;
use atta_bus::Bus;
use atta_client::bug_report::BugReport;
use atta_connectors::tracker::{Details, Ticket, Tracker, is_certain, mentions};
use atta_flow::features::pull_request::slash_commands::is_slash_command;
use atta_screen::secrets::Secrets;
use atta_text::{english, headline, some_of};
use atta_wire::{Prepared, TicketFacts};

use super::attachments;
use crate::edge::comments::{Comments, WriteAccess};
use crate::edge::connections::Connections;
use crate::edge::errors::{affects_all_items, is_permanent};

const MAX_FIELDS: usize = 60;
const FIELD_BYTES: usize = 2000;
/// These two count for a whole run.
const MAX_LINKED: usize = 8;
const MAX_LOOK_UPS: usize = 200;
const LINKED_BYTES: usize = 6000;

pub(in crate::edge) struct Reader<'a> {
    tracker: &'a dyn Tracker,
    secrets: &'a Secrets,
    /// If this is set, only the comments of people with write access count.
    access: Option<WriteAccess>,
    /// The run's own tickets, and those that have been read.
    seen: BTreeSet<String>,
    linked: usize,
    look_ups: usize,
}

/// Gives `None` for a failure that concerns only one ticket.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if is_permanent(&error) && !affects_all_items(&error) => Ok(None),
        result => result.map(Some),
    }
}

/// Returns the part of a run's preparation that comes from its tickets.
pub(in crate::edge) async fn of(bus: &Bus, connections: &Connections, ids: &[String]) -> Result<Prepared> {
    if ids.is_empty() {
        return Ok(Prepared::default());
    }
    let (tracker, secrets, mut facts) = (connections.tracker()?, connections.secrets(), Vec::new());
    let mut reader = Reader { access: Some(WriteAccess::default()), ..Reader::of_all_comments(tracker, secrets, ids) };
    let mut files = BugReport::new(&[], secrets);
    for id in ids {
        facts.push(reader.read(bus, &tracker.ticket(id).await?, &mut files).await?);
    }
    let (attachments, unread) = files.into_files();
    Ok(Prepared { attachments, unread, facts, ..Prepared::default() })
}

impl<'a> Reader<'a> {
    /// This is for an investigation. People who report bugs are rarely members, and none of its roles can write.
    pub fn of_all_comments(tracker: &'a dyn Tracker, secrets: &'a Secrets, own: &[String]) -> Self {
        Self { tracker, secrets, access: None, seen: own.iter().cloned().collect(), linked: 0, look_ups: 0 }
    }

    async fn counts(&mut self, ticket: &Ticket, author: &str) -> Result<bool> {
        let Some(access) = &mut self.access else { return Ok(true) };
        access.is_granted(Comments::Ticket(self.tracker, &ticket.id), author).await
    }

    /// Returns the ticket with its public comments.
    pub async fn whole_text(&mut self, ticket: &Ticket) -> Result<String> {
        let mut text = format!("# {}\n\n{}\n", ticket.title, ticket.body.trim());
        for note in self.tracker.notes(&ticket.id).await? {
            let is_public = note.key.is_none() && !note.private && !is_slash_command(&note.body);
            if is_public && self.counts(ticket, &note.author).await? {
                let by_author = note.author == ticket.author;
                text += &format!("\n{}\n", english!("start_run.bug_report_comment", by_author, body = note.body));
            }
        }
        Ok(text)
    }

    /// Adds the ticket's files to `files`, whose mask also applies to the facts.
    pub async fn read(&mut self, bus: &Bus, ticket: &Ticket, files: &mut BugReport<'_>) -> Result<TicketFacts> {
        let details = match self.tracker.details(&ticket.id).await.map_err(anyhow::Error::from) {
            Err(cause) if is_permanent(&cause) && !affects_all_items(&cause) => {
                files.note(&english!("attachment.facts_unread", ticket = ticket.id, cause));
                Details::default()
            }
            details => details?,
        };
        let mut more = Vec::new();
        for (file, author) in &details.files {
            // The ticket's author could as well have put the file into the description.
            let commenter = author.as_ref().filter(|author| **author != ticket.author);
            if commenter.is_none() || self.counts(ticket, commenter.map_or("", String::as_str)).await? {
                more.push(file.clone());
            }
        }
        attachments::add(files, bus, self.tracker, ticket, more).await?;
        let fields = field_lines(ticket, &details, |text| files.masked(text));
        let text = self.whole_text(ticket).await? + &fields.join("\n");
        let linked = self.linked_to(ticket, details.links, &text).await?;
        Ok(TicketFacts {
            ticket: ticket.id.clone(),
            fields,
            linked: linked.iter().map(|one| files.masked(one)).collect(),
        })
    }

    async fn linked_to(
        &mut self,
        ticket: &Ticket,
        mut links: Vec<(String, String)>,
        text: &str,
    ) -> Result<Vec<String>> {
        let blockers = unless_refused(self.tracker.linked_blockers(&ticket.id).await.map_err(Into::into))?;
        let blockers = blockers.into_iter().flatten().filter_map(|blocker| blocker.ticket);
        links.extend(blockers.map(|(id, _)| ("blocker".to_owned(), id)));
        links.extend(ticket.parent.clone().map(|id| ("parent".to_owned(), id)));
        let links = links.into_iter().map(|link| (link, true));
        let named = mentions(text).into_iter().map(|name| (("named in the text".to_owned(), name), false));
        let (mut texts, mut left_out) = (Vec::new(), Vec::new());
        for ((relation, name), is_link) in links.chain(named) {
            let is_ticket = is_link || is_certain(&name);
            if self.tracker.id_of(&name).is_some_and(|id| self.seen.contains(&id)) {
                continue;
            } else if self.linked >= MAX_LINKED || self.look_ups >= MAX_LOOK_UPS {
                left_out.extend(is_ticket.then_some(name));
                continue;
            }
            self.look_ups += 1;
            let id = match self.tracker.id_of(&name).filter(|_| is_link) {
                Some(id) => Some(id),
                None => match unless_refused(self.tracker.look_up(&ticket.id, &name).await.map_err(Into::into))? {
                    Some(Some(found)) => found.ticket.map(|(id, _)| id),
                    Some(None) | None => None,
                },
            };
            let text = match id {
                Some(id) if !self.seen.insert(id.clone()) => continue,
                Some(id) => unless_refused(self.describe(&id, &name, &relation).await)?,
                None if is_ticket => None,
                None => continue,
            };
            self.linked += 1;
            texts.push(text.unwrap_or_else(|| english!("attachment.linked_unread", name, relation)));
        }
        texts
            .extend((!left_out.is_empty()).then(|| english!("attachment.linked_too_many", names = some_of(&left_out))));
        Ok(texts)
    }

    /// A private ticket is left out, because roles write text that may be public.
    async fn describe(&mut self, id: &str, name: &str, relation: &str) -> Result<String> {
        let ticket = self.tracker.ticket(id).await?;
        if ticket.private {
            return Ok(english!("attachment.linked_private", name, relation));
        }
        let mask = BugReport::new(&self.tracker.people(id).await?, self.secrets);
        let text = mask.masked(&self.whole_text(&ticket).await?);
        let (kept, is_cut) = (text[..text.floor_char_boundary(LINKED_BYTES)].trim_end(), text.len() > LINKED_BYTES);
        Ok(english!("attachment.linked", name, relation, status = ticket.status, text = kept, is_cut))
    }
}

fn field_lines(ticket: &Ticket, details: &Details, mask: impl Fn(&str) -> String) -> Vec<String> {
    let labels = ticket.labels.join(", ");
    // On Redmine and Notion, the labels are one of the fields.
    let has_labels = labels.is_empty() || details.fields.iter().any(|(_, value)| *value == labels);
    let labels = (!has_labels).then(|| ("Labels".to_owned(), labels));
    let line = |(name, value): &(String, String)| {
        headline(&mask(&format!("{name}: {}", Vec::from_iter(value.lines()).join(" / "))), FIELD_BYTES)
    };
    let mut lines = Vec::from_iter(labels.iter().chain(details.fields.iter().take(MAX_FIELDS)).map(line));
    let count = details.fields.len().saturating_sub(MAX_FIELDS);
    lines.extend((count > 0).then(|| english!("attachment.more_fields", count)));
    lines
}
