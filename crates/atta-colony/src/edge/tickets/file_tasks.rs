//! Files a plan's tasks in the tracker. Without a tracker, they become files.

use std::path::Path;

use anyhow::Result;
use atta_connectors::tracker::{self, NewTicket, Tracker};
use atta_screen::secrets::Secrets;
use atta_text::{Language, english, message};
use atta_wire::{Description, Filing, Ticket};

use crate::edge::connections::Connections;

struct Filer<'a> {
    tracker: &'a dyn Tracker,
    key: &'a str,
    filing: &'a Filing,
    secrets: &'a Secrets,
}

/// `origin` is the ticket that was planned, and `root` the repository's folder. It returns a note for people.
pub(in crate::edge) async fn file(
    connections: &Connections,
    root: &Path,
    key: &str,
    origin: Option<&Ticket>,
    filing: &Filing,
    secrets: &Secrets,
) -> Result<String> {
    let folder = (!connections.config.has_tracker()).then(|| tracker::task_folder(root)).transpose()?;
    let filer = Filer { tracker: folder.as_deref().map_or_else(|| connections.tracker(), Ok)?, key, filing, secrets };
    let filed =
        if filing.prerequisites.is_empty() { filer.children(origin).await? } else { filer.independent(origin).await? };
    // The note of a local run names files from the repository's root.
    let place = |url: &String| Path::new(url).strip_prefix(root).map_or(url.clone(), |path| path.display().to_string());
    let (urls, is_independent) = (Vec::from_iter(filed.iter().map(place)), !filing.prerequisites.is_empty());
    Ok(english!("delivery.tasks_filed", urls, is_independent, are_files = folder.is_some()))
}

impl Filer<'_> {
    async fn create(
        &self,
        place: Option<usize>,
        task: &Description,
        parent: Option<String>,
    ) -> Result<tracker::Ticket> {
        let key = place.map_or(self.key.to_owned(), |place| format!("{}-{place}", self.key));
        let [title, body] = [&task.title, &task.body].map(|text| self.secrets.mask(text).into());
        Ok(self.tracker.create(&NewTicket { key, title, body, parent, matches_filter: true }).await?)
    }

    /// Returns the parent's URL.
    async fn children(&self, origin: Option<&Ticket>) -> Result<Vec<String>> {
        let (id, url) = match origin {
            Some(ticket) => (ticket.id.clone(), ticket.url.clone()),
            None => {
                let parent = self.create(None, &self.filing.parent.clone().unwrap_or_default(), None).await?;
                (parent.id, parent.url)
            }
        };
        for (place, child) in self.filing.children.iter().enumerate() {
            self.create(Some(place), child, Some(id.clone())).await?;
        }
        Ok(vec![url])
    }

    /// Each ticket has its prerequisites in its text from the start, so the loop can never take it too early.
    async fn independent(&self, origin: Option<&Ticket>) -> Result<Vec<String>> {
        let (language, mut references, mut urls) = (Language::named(&self.filing.language), Vec::new(), Vec::new());
        let whole = match origin {
            Some(ticket) => Some(self.tracker.reference(&self.tracker.ticket(&ticket.id).await?)),
            None => None,
        };
        for (place, (task, earlier)) in self.filing.children.iter().zip(&self.filing.prerequisites).enumerate() {
            let prerequisites: Vec<&String> =
                earlier.tasks.iter().filter_map(|own| references.get(*own as usize)).collect();
            let body = message!(language, "ticket.split_body", body = task.body, prerequisites, origin = whole);
            let ticket = self.create(Some(place), &Description { body, ..task.clone() }, None).await?;
            references.push(self.tracker.reference(&ticket));
            urls.push(ticket.url);
        }
        if let Some(ticket) = origin {
            self.tracker.note(&ticket.id, self.key, &message!(language, "ticket.split", references), None).await?;
        }
        Ok(urls)
    }
}
