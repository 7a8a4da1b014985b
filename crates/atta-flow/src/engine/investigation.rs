//! The effects of an investigation: the search for related tickets, and the posting of its report.

use atta_wire::write::Kind as Wanted;
use atta_wire::{Judged, Write};

use super::Decision;
use crate::features::investigation;

impl Decision<'_> {
    /// What the tracker answered, once the write has been delivered. Without a write, that is nothing.
    fn deliver(&mut self, name: &str, wanted: Option<Wanted>) -> Option<String> {
        let key = format!("{name}-{}", self.run.visits.len());
        if self.queue(wanted.map(|wanted| Write::new(&key, wanted))) {
            return None;
        }
        Some(self.run.outside.delivered.get(&key).map(|delivery| delivery.answer.clone()).unwrap_or_default())
    }

    pub(super) fn search_tickets(&mut self) {
        match self.deliver("search", investigation::search(self.run).map(Wanted::Search)) {
            None => {}
            Some(found) if found.is_empty() => self.rule(Judged::new("none", "no related ticket was found")),
            Some(found) => self.rule(Judged::new("found", found)),
        }
    }

    pub(super) fn post_report(&mut self) {
        // Whichever flow, step or command has led here, only a person's choice of this draft posts it.
        let approved =
            self.run.visits.iter().rev().nth(1).is_some_and(|visit| visit.outcome.as_deref() == Some("post"));
        let Some(posting) = investigation::posting(self.run).filter(|_| approved && !investigation::is_dry(self.run))
        else {
            return self.rule(Judged::new("refused", "nothing was posted, since no report has just been approved"));
        };
        let url = posting.ticket.clone().unwrap_or_default().url;
        match self.deliver("report", Some(Wanted::Posting(posting))) {
            None => {}
            Some(trouble) if trouble.is_empty() => self.rule(Judged::new(
                "done",
                format!("the report has arrived on {url}, and nothing else there has changed"),
            )),
            Some(trouble) => self.rule(Judged::new("refused", format!("look at {url}: {trouble}"))),
        }
    }
}
