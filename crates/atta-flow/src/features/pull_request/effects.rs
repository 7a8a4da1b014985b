//! The effects `pull-request` and `ready`.

use atta_text::english;
use atta_wire::write::Kind;
use atta_wire::{Comment, CommentPlace, Finding, ThreadReply};

use super::text;
use crate::definition::StepContext;
use crate::model::{Progress, ShortCommit, StepOutcome, Write, WriteKey};
use crate::run::Run;

/// Being in this step has already made the run push and open the pull request. Review comments are answered next.
pub(crate) fn offer(run: &Run) -> Progress {
    let Some(url) = run.pull.url() else {
        return Progress::outcome(StepOutcome::Local, english!("step.local_branch"));
    };
    let replies = run.pull.assigned.iter().map(|comment| reply_to(run, comment));
    run.outbox.after_writing(replies, Progress::outcome(StepOutcome::Done, url))
}

pub(crate) fn mark_ready(run: &Run, step: &StepContext) -> Progress {
    let Some(url) = run.pull.url() else {
        return Progress::outcome(StepOutcome::Done, english!("step.no_pull_request"));
    };
    let (round, head) = (run.history.rounds.len().saturating_sub(1), &run.work.head.commit);
    let commit = ShortCommit::from(format!("{head:.10}"));
    let text = text::ready(run, &step.plan.publishing.forge_mentions(&run.header.requester, true));
    let writes = [
        Write::new(WriteKey::Ready { round, commit: commit.clone() }, Kind::Undraft(head.clone())),
        Write::comment(WriteKey::ReadyComment { round, commit }, CommentPlace::Pull, text),
    ];
    run.outbox.after_writing(writes, Progress::outcome(StepOutcome::Done, url))
}

fn reply_to(run: &Run, comment: &Comment) -> Write {
    let is_from_it = |finding: &&Finding| finding.comment.as_ref().is_some_and(|own| own.id == comment.id);
    let finding = run.review.findings.iter().find(is_from_it);
    let explanation = finding.and_then(|finding| explanation(run, finding)).unwrap_or_default();
    let dispute = finding.and_then(|finding| run.review.disputes.get(&finding.id));
    let is_settled = dispute.is_some() || run.pull.worked_on.contains(&comment.id) || !explanation.is_empty();
    let body = match dispute {
        Some(dispute) => text::left_as_it_is(run, &dispute.reason),
        None if is_settled => text::taken_up(run, &explanation),
        None => text::not_changed(run),
    };
    let (key, body) = (WriteKey::reply_to(&comment.id), body.trim_end().to_owned());
    if comment.thread.is_empty() {
        return Write::comment(
            key,
            CommentPlace::Pull,
            format!("{}: {body}", finding.map_or("", |finding| &finding.id)),
        );
    }
    // atta resolves only a bot's thread. A person resolves their own.
    let resolve = finding.is_some() && is_settled;
    Write::new(key, Kind::Reply(ThreadReply { thread: comment.thread.clone(), body, resolve }))
}

/// Returns what a writing role last said about this finding in `output.replies`.
fn explanation(run: &Run, finding: &Finding) -> Option<String> {
    run.history.parts().rev().filter(|part| part.writes).find_map(|part| {
        let output = part.output();
        let reply = output["replies"].as_array()?.iter().find(|reply| reply["finding"] == finding.id)?;
        Some(reply["text"].as_str()?.to_owned())
    })
}
