//! What an investigation does outside its own run: the search for related tickets, the posting, and the task for a fix.

use atta_text::english;
use atta_wire::event::Kind as Event;
use atta_wire::write::Kind;
use atta_wire::{Posting, Search, Task, Ticket};

use super::course::{is_dry, mask, plan, played, strings};
use super::report;
use super::roles::ANALYST;
use crate::definition::RunPlan;
use crate::model::{Change, Progress, StepOutcome, Write, WriteKey};
use crate::run::Run;

const MAX_SEARCH_TERMS: usize = 8;

pub(super) fn reported_ticket(run: &Run) -> Option<&Ticket> {
    run.task().bug_report()?.ticket.as_ref()
}

/// Makes the write, if there is one, and then gives the tracker's answer to `then`. Without a write the answer is empty.
fn ask_tracker(run: &Run, name: &str, write: Option<Kind>, then: impl Fn(&str) -> Progress) -> Progress {
    let key = WriteKey::in_round(name, run.history.rounds.len());
    let outcome = then(run.outbox.delivered.get(&key).map_or("", |delivery| &delivery.answer));
    run.outbox.after_writing(write.map(|kind| Write::new(key, kind)), outcome)
}

fn search(run: &Run) -> Option<Search> {
    let mut terms = strings(&played(run, ANALYST).next_back()?.output()["search_terms"]);
    terms.truncate(MAX_SEARCH_TERMS);
    Some(Search { ticket: Some(reported_ticket(run)?.clone()), terms }).filter(|search| !search.terms.is_empty())
}

pub(crate) fn search_tickets(run: &Run) -> Progress {
    ask_tracker(run, "search", search(run).map(Kind::Search), |found| match found {
        "" => Progress::outcome(StepOutcome::None, english!("investigation.no_related_ticket")),
        found => Progress::outcome(StepOutcome::Found, found),
    })
}

/// Returns what would be posted, given the latest draft and the person's choice.
pub fn posting(run: &Run) -> Option<Posting> {
    let draft = run.results.draft.clone()?;
    let attach_only = run.dialogue.last_chose("attach");
    Some(Posting {
        ticket: Some(reported_ticket(run)?.clone()),
        comment: if attach_only { String::new() } else { draft.comment },
        file_name: report::file_name(run),
        report: draft.report,
    })
}

pub(crate) fn post_report(run: &Run) -> Progress {
    // A report is posted only right after a person has chosen that, whichever flow or command led to this step.
    let approved = run.history.rounds.iter().rev().nth(1).is_some_and(|round| round.outcome == Some(StepOutcome::Post));
    let Some(posting) = posting(run).filter(|_| approved && !is_dry(run)) else {
        return Progress::outcome(StepOutcome::Refused, english!("investigation.not_approved"));
    };
    let url = reported_ticket(run).map_or("", |ticket| &ticket.url);
    ask_tracker(run, "report", Some(Kind::Posting(posting)), |trouble| match trouble {
        "" => Progress::outcome(StepOutcome::Done, english!("investigation.posted", url)),
        trouble => Progress::outcome(StepOutcome::Refused, english!("investigation.posting_trouble", url, trouble)),
    })
}

/// Drafts a report from what is known, when an agent or a budget halts the run before the reporter has finished.
pub(crate) fn interim_report(run: &Run, plan: &RunPlan) -> Option<Change> {
    run.task().bug_report()?;
    let is_at_role = !plan.flow.find(run.step()?)?.actions().is_empty();
    is_at_role.then(|| Change::Record(Event::Drafted(report::draft(run, &[], 0, None))))
}

/// Adds the cause and the fix plan to `task`, and masks it as the investigation's was. Returns `None` without a plan.
pub fn fix_task(run: &Run, mut task: Task) -> Option<Task> {
    let mask = plan(run).map(|_| mask(run))?;
    let hide = |task: &mut Task| {
        [&mut task.title, &mut task.body]
            .into_iter()
            .chain(&mut task.criteria)
            .for_each(|text| *text = mask.apply(text))
    };
    task.items.iter_mut().for_each(hide);
    hide(&mut task);
    let origin = task.origin.take_if(|origin| !matches!(origin, atta_wire::task::Origin::BugReport(_)));
    Some(Task { body: format!("{}\n\n{}", task.body.trim_end(), report::for_fix(run)), origin, ..task })
}
