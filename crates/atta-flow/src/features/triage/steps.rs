//! The gate `class` and the effect `file-issue`.

use atta_text::english;
use atta_wire::Reply;
use atta_wire::write::Kind;

use super::class::{Class, class, filed, of};
use super::issue::{approval_question, issue};
use crate::model::{Halt, HaltReason, Progress, StepOutcome, Write, WriteKey};
use crate::run::Run;

pub(crate) fn class_gate(run: &Run, reply: Option<&Reply>) -> Progress {
    let class = class(run);
    let name = class.map(|class| english!("step.class", class = format!("{class:?}"))).unwrap_or_default();
    let Some(issue) = issue(run).filter(|_| class != Some(Class::A)) else {
        return Progress::outcome(StepOutcome::Fine, name);
    };
    match reply.map(|reply| reply.choice.as_str()) {
        None if of(run).held => {
            let question =
                Halt::asking(HaltReason::Approval, approval_question(run, &name, &issue), &["approve", "decline"]);
            Progress::Ask(question.with_text_answer(true))
        }
        None | Some("approve") => Progress::outcome(StepOutcome::Issue, name),
        Some("decline") => Progress::outcome(StepOutcome::Declined, name),
        Some(_) => Progress::outcome(StepOutcome::Answered, name),
    }
}

pub(crate) fn file_issue(run: &Run) -> Progress {
    let done = Progress::outcome(
        StepOutcome::Done,
        filed(run).map_or_else(|| english!("step.nothing_to_file"), |issue| issue.url.clone()),
    );
    run.outbox.after_writing(issue(run).map(|issue| Write::new(WriteKey::Issue, Kind::Issue(issue))), done)
}
