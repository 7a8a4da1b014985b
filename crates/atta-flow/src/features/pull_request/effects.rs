//! The effects `pull-request` and `ready`.

use atta_text::english;
use atta_wire::CommentPlace;
use atta_wire::write::Kind;

use super::{replies, text};
use crate::definition::StepContext;
use crate::model::{Progress, ShortCommit, StepOutcome, Write, WriteKey};
use crate::run::Run;

/// Being in this step has already made the run push and open the pull request. Review comments are answered next.
pub(crate) fn offer(run: &Run) -> Progress {
    let Some(url) = run.pull.url() else {
        return Progress::outcome(StepOutcome::Local, english!("step.local_branch"));
    };
    run.outbox.after_writing(replies::after_change(run), Progress::outcome(StepOutcome::Done, url))
}

pub(crate) fn mark_ready(run: &Run, step: &StepContext) -> Progress {
    let Some(url) = run.pull.url() else {
        return Progress::outcome(StepOutcome::Done, english!("step.no_pull_request"));
    };
    let (round, head) = (run.history.rounds.len().saturating_sub(1), &run.work.head.commit);
    let commit = ShortCommit::from(format!("{head:.10}"));
    let mut mentions = step.plan.publishing.forge_mentions(&run.header.requester, run.task(), true);
    for asker in run.pull.feedback.iter().filter(|comment| comment.place() == CommentPlace::Pull) {
        let mention = format!("@{} ", asker.author);
        mentions.extend((!mentions.contains(&mention)).then_some(mention));
    }
    let text = text::ready(run, &mentions);
    let ready = Write::new(WriteKey::Ready { round, commit: commit.clone() }, Kind::Undraft(head.clone()));
    let is_news = !run.outbox.has_announced(&commit);
    let comment = is_news.then(|| Write::comment(WriteKey::ReadyComment { round, commit }, CommentPlace::Pull, text));
    run.outbox.after_writing([ready].into_iter().chain(comment), Progress::outcome(StepOutcome::Done, url))
}
