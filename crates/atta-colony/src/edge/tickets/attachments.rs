//! Stores the files of tickets, so that roles can read them.

use anyhow::Result;
use atta_bus::Bus;
use atta_client::bug_report::BugReport;
use atta_connectors::tracker::{Ticket, Tracker};
use atta_flow::features::investigation::REPORT_PREFIX;
use atta_wire::Attachment;

use crate::edge::connections::Connections;

/// atta's own reports are left out.
pub(in crate::edge) async fn add(
    files: &mut BugReport<'_>,
    bus: &Bus,
    tracker: &dyn Tracker,
    ticket: &Ticket,
) -> Result<()> {
    for attachment in ticket.attachments.iter().filter(|one| !one.name.starts_with(REPORT_PREFIX)) {
        files.attach(bus, &attachment.name, async { Ok(tracker.download(&ticket.id, attachment).await?) }).await?;
    }
    Ok(())
}

/// Returns the files of all the tickets, and a note for each one that could not be read.
pub(in crate::edge) async fn of(
    bus: &Bus,
    connections: &Connections,
    ids: &[String],
) -> Result<(Vec<Attachment>, Vec<String>)> {
    let mut files = BugReport::new(&[], connections.secrets());
    for id in ids {
        let tracker = connections.tracker()?;
        add(&mut files, bus, tracker, &tracker.ticket(id).await?).await?;
    }
    Ok(files.into_files())
}
