//! Stores the files of a ticket, so that roles can read them.

use anyhow::Result;
use atta_bus::Bus;
use atta_client::bug_report::BugReport;
use atta_connectors::http::encode;
use atta_connectors::tracker::{Attachment, Ticket, Tracker, is_picture_name};
use atta_flow::features::investigation::REPORT_PREFIX;
use atta_text::english;
use atta_text::markdown::targets;

/// `more` has the files that the ticket itself does not list. atta's own reports and pictures are left out.
pub(super) async fn add(
    files: &mut BugReport<'_>,
    bus: &Bus,
    tracker: &dyn Tracker,
    ticket: &Ticket,
    more: Vec<Attachment>,
) -> Result<()> {
    let mut all = ticket.attachments.clone();
    all.extend(more.into_iter().filter(|file| !ticket.attachments.contains(file)));
    for attachment in all.iter().filter(|one| !one.name.starts_with(REPORT_PREFIX) && !is_picture_name(&one.name)) {
        files.attach(bus, &attachment.name, async { Ok(tracker.download(&ticket.id, attachment).await?) }).await?;
    }
    for (target, _) in targets(&ticket.body).iter().filter(|(target, is_image)| *is_image && target.contains("://")) {
        let address = target.split(['?', '#']).next().unwrap_or_default();
        let name = address.rsplit('/').next().unwrap_or_default();
        if !all.iter().any(|file| file.url.contains(name) || encode(&file.name) == name) {
            files.leave_out(address, english!("attachment.elsewhere"));
        }
    }
    Ok(())
}
