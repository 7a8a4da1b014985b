//! The gate `class` and the effect `file-issue`.

use atta_text::english;
use atta_wire::Reply;
use atta_wire::write::Kind;

use super::class::{Class, class, followed, of};
use super::issue::{approval_question, issue};
use super::join;
use crate::model::{Halt, HaltReason, Progress, StepOutcome, Write, WriteKey};
use crate::run::Run;

pub(crate) fn class_gate(run: &Run, reply: Option<&Reply>) -> Progress {
    if let Some(progress) = join::after_joining(run).or_else(|| join::search(run).filter(|_| reply.is_none())) {
        return progress;
    }
    let (class, same_as) = (class(run), join::wanted(run));
    let name = class.map(|class| english!("step.class", class = format!("{class:?}"))).unwrap_or_default();
    let Some(issue) = issue(run).filter(|_| class != Some(Class::A) || same_as.is_some()) else {
        return Progress::outcome(StepOutcome::Fine, name);
    };
    match reply.map(|reply| reply.choice.as_str()) {
        None if of(run).held => {
            let question = approval_question(run, &name, &issue, same_as.as_deref());
            let question = Halt::asking(HaltReason::Approval, question, &["approve", "decline"]);
            Progress::Ask(question.with_text_answer(true))
        }
        None | Some("approve") => match same_as {
            Some(reference) => join::ask_to_join(run, reference),
            None => Progress::outcome(StepOutcome::Issue, name),
        },
        Some("decline") => Progress::outcome(StepOutcome::Declined, name),
        Some(_) => Progress::outcome(StepOutcome::Answered, name),
    }
}

pub(crate) fn file_issue(run: &Run) -> Progress {
    let done = Progress::outcome(
        StepOutcome::Done,
        followed(run).map_or_else(|| english!("step.nothing_to_file"), |issue| issue.url.clone()),
    );
    let issue = issue(run).filter(|_| join::joined(run).is_none());
    run.outbox.after_writing(issue.map(|issue| Write::new(WriteKey::Issue, Kind::Issue(issue))), done)
}
