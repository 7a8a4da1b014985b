//! The effects `commit`, `ticket` and `file-tasks`.

use atta_text::english;
use atta_wire::event::Kind as Event;
use atta_wire::write::Kind;
use atta_wire::{CommentPlace, Description, Filing, ItemCommitted};

use super::{plan, text};
use crate::definition::StepContext;
use crate::features::evidence::pairs;
use crate::model::{Progress, Ruling, StepOutcome, Write, WriteKey};
use crate::run::Run;

/// Makes the head the work item's one commit. Later work goes on top of it.
pub(crate) fn commit_item(run: &Run) -> Ruling {
    let summary = english!("step.item_committed", commit = format!("{:.10}", run.work.head.commit));
    Progress::outcome(StepOutcome::Done, summary).after(Event::ItemCommitted(ItemCommitted {}))
}

/// Gives the ticket back to people. Its stage follows from this comment.
pub(crate) fn hand_over(run: &Run) -> Progress {
    if run.task().ticket().is_none() {
        return Progress::outcome(StepOutcome::Done, english!("step.no_ticket"));
    }
    let key = WriteKey::HandedOver { commit: format!("{:.10}", run.work.head.commit).into() };
    // After a revision, the pull request's description has the new evidence.
    let comment = (!run.outbox.handed_over()).then(|| Write::comment(key, CommentPlace::Ticket, text::finished(run)));
    let comment = comment.map(|comment| comment.with_pictures(pairs::section(run).1));
    run.outbox.after_writing(comment, Progress::outcome(StepOutcome::Done, english!("step.ticket_moved")))
}

/// Files a planner's tasks. If they are children and the task has no ticket, it is filed first, as their parent.
pub(crate) fn file_tasks(run: &Run, step: &StepContext) -> Progress {
    let (task, inputs) = (run.task(), run.latest_results(&step.inputs()));
    let children: Vec<Description> = inputs.iter().flat_map(|(_, part)| text::tasks(run, &part.output())).collect();
    let parent = task.ticket().is_none().then(|| Description { title: task.title.clone(), body: task.body.clone() });
    let prerequisites = inputs.iter().flat_map(|(_, part)| plan::prerequisites(&part.output())).collect();
    let done = Progress::outcome(StepOutcome::Done, english!("step.tasks_filed", count = children.len()));
    let (key, language) = (WriteKey::in_round("filing", run.history.rounds.len()), run.language().code().to_owned());
    run.outbox
        .after_writing([Write::new(key, Kind::Filing(Filing { parent, children, prerequisites, language }))], done)
}
