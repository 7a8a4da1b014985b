//! Work items, the effects on a tracker, and a ticket that changes under its run.

use atta_wire::event::Kind as Event;
use atta_wire::write::Kind as Wanted;
use atta_wire::{Description, Filing, Halt, Judged, Sealed, State, Venue, Write};

use super::{Decision, TICKET_CHANGED};
use crate::definition::Flow;
use crate::features::pull_request::outbox;
use crate::features::review::gates::say;
use crate::features::ticket::text as plan;
use crate::features::triage;
use crate::run::HANDED_OVER;
use crate::task;

impl Decision<'_> {
    /// Where an `each` step goes on, unless all its items are done.
    pub(super) fn next_item(&self, path: &str, flow: &Flow) -> Option<String> {
        let (key, _) = self.run.items().into_iter().find(|(key, _)| !self.run.finished.contains(key))?;
        Some(format!("{}[{key}]/{}", crate::model::path::name(path), flow.start))
    }

    pub(super) fn commit_item(&mut self) {
        self.emit(Event::Sealed(Sealed {}));
        self.rule(Judged::new("done", format!("the item is commit {:.10}", self.run.head.commit)));
    }

    pub(super) fn hand_over_ticket(&mut self) {
        let comment = self.run.task.ticket.as_ref().map(|_| {
            Write::comment(
                format!("{HANDED_OVER}-{:.10}", self.run.head.commit),
                Venue::Ticket,
                outbox::ticket_comment(self.run),
            )
        });
        if !self.queue(comment.clone()) {
            self.rule(Judged::new(
                "done",
                if comment.is_some() { "the ticket has moved on" } else { "there is no ticket" },
            ));
        }
    }

    pub(super) fn file_tasks(&mut self) {
        let (run, path) = (&*self.run, self.run.step().unwrap_or_default());
        let inputs = self.flow().inputs(path);
        let turns = inputs.iter().filter_map(|input| run.latest(input)).flat_map(|visit| &visit.turns);
        let children: Vec<Description> =
            turns.flat_map(|turn| plan::tasks(&turn.output(), task::is_japanese(&run.task))).collect();
        let parent = run
            .task
            .ticket
            .is_none()
            .then(|| Description { title: run.task.title.clone(), body: run.task.body.clone() });
        let count = children.len();
        if !self.queue([Write::new(
            format!("filing-{}", self.run.visits.len()),
            Wanted::Filing(Filing { parent, children }),
        )]) {
            self.rule(Judged::new("done", format!("{count} tasks have been filed")));
        }
    }

    pub(super) fn file_issue(&mut self) {
        if !self.queue(triage::issue(self.run).map(|issue| Write::new("issue", Wanted::Issue(issue)))) {
            let url = triage::filed(self.run).map_or("there is nothing to file", |issue| &issue.url);
            self.rule(Judged::new("done", url.to_owned()));
        }
    }

    /// A closed ticket cancels its run at once.
    pub(super) fn mind_closure(&mut self) {
        let halt = Halt::new(State::Cancelled, "ticket_closed", "the ticket was closed");
        match self.run.state() {
            _ if !self.run.outside.ticket_closed => {}
            State::Running => self.emit(Event::Halting(halt)),
            State::Done | State::Cancelled => {}
            _ => self.emit(Event::Halted(halt)),
        }
    }

    pub(super) fn ask_about_edit(&mut self) {
        let ask = say(
            self.run,
            "The ticket has been edited since this run read it. Shall atta go through it again as it is now, keeping the work so far (restart), or go on by the old text (ignore)?",
            "実行開始後にチケットが編集されました。これまでの作業を残したまま、現在の内容で最初からやり直しますか (restart)、元の内容のまま続けますか (ignore)?",
        );
        self.halt(Halt {
            choices: vec!["restart".to_owned(), "ignore".to_owned()],
            ..Halt::new(State::Waiting, TICKET_CHANGED, ask)
        });
    }
}
