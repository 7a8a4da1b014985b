//! The gate `class` and the effect `file-issue`.

use atta_text::english;
use atta_wire::Reply;
use atta_wire::write::Kind;

use super::class::{Class, class, filed, of};
use super::issue::{approval_question, issue};
use crate::model::{Halt, HaltReason, Progress, Write, WriteKey};
use crate::run::Run;

pub(crate) fn class_gate(run: &Run, reply: Option<&Reply>) -> Progress {
    let class = class(run);
    let name = class.map(|class| english!("step.class", class = format!("{class:?}"))).unwrap_or_default();
    let Some(issue) = issue(run).filter(|_| class != Some(Class::A)) else { return Progress::outcome("fine", name) };
    match reply.map(|reply| reply.choice.as_str()) {
        None if of(run).held => {
            let question =
                Halt::asking(HaltReason::Approval, approval_question(run, &name, &issue), &["approve", "decline"]);
            Progress::Ask(question.with_text_answer(true))
        }
        None | Some("approve") => Progress::outcome("issue", name),
        Some("decline") => Progress::outcome("declined", name),
        Some(_) => Progress::outcome("answered", name),
    }
}

pub(crate) fn file_issue(run: &Run) -> Progress {
    let done = Progress::outcome(
        "done",
        filed(run).map_or_else(|| english!("step.nothing_to_file"), |issue| issue.url.clone()),
    );
    run.outbox.after_writing(issue(run).map(|issue| Write::new(WriteKey::Issue, Kind::Issue(issue))), done)
}
