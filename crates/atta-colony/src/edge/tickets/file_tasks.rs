//! Files a plan's tasks in the tracker.

use anyhow::Result;
use atta_connectors::tracker::NewTicket;
use atta_screen::secrets::Secrets;
use atta_wire::{Description, Filing, Ticket};

use super::read::reference;
use crate::edge::connections::Connections;

/// Files the tasks as children of `parent`, or of a new ticket. It returns the parent's URL.
pub(in crate::edge) async fn file(
    connections: &Connections,
    key: &str,
    parent: Option<&Ticket>,
    filing: &Filing,
    secrets: &Secrets,
) -> Result<String> {
    let tracker = connections.tracker()?;
    let new = |key: String, task: &Description, parent: Option<String>| NewTicket {
        key,
        title: secrets.mask(&task.title).into(),
        body: secrets.mask(&task.body).into(),
        parent,
        matches_filter: true,
    };
    let parent = match (parent, &filing.parent) {
        (Some(ticket), _) => ticket.clone(),
        (None, task) => reference(
            connections,
            &tracker.create(&new(key.to_owned(), &task.clone().unwrap_or_default(), None)).await?,
        ),
    };
    for (index, child) in filing.children.iter().enumerate() {
        tracker.create(&new(format!("{key}-{index}"), child, Some(parent.id.clone()))).await?;
    }
    Ok(parent.url)
}
