//! Tells people that a run halts: in a comment, and in chat.

mod text;

use atta_text::markdown::before_code;
use atta_wire::write::Kind;
use atta_wire::{CommentPlace, Notice, State};

use super::{investigation, triage};
use crate::definition::RunPlan;
use crate::model::{Halt, HaltReason, Question, Write, WriteKey};
use crate::run::Run;

/// Returns the halt that the run is about to make. People who ended the pull request themselves need no message.
fn halt_to_announce(run: &Run) -> Option<&Halt> {
    run.status.pending_halt().filter(|_| !run.pull.has_ended())
}

/// The comment goes on the ticket if the run has one, and otherwise on the pull request.
pub(super) fn comment(run: &Run, plan: &RunPlan) -> Option<Write> {
    let halt = halt_to_announce(run).filter(|halt| halt.reason != HaltReason::Completed)?;
    let (number, place) = (run.status.halts + 1, run.place_of_questions());
    let key = match place == CommentPlace::Ticket && [State::Done, State::Cancelled].contains(&halt.state) {
        true => WriteKey::released(number, &run.task().digest),
        false => WriteKey::Halt { number, reason: halt.reason.clone() },
    };
    let mentions = plan.publishing.forge_mentions(&run.header.requester, run.task(), false);
    Some(Write::comment(key, place, text::announcement(run, halt, &mentions)))
}

/// Returns the chat notice, unless it has been delivered.
pub(crate) fn notice(run: &Run, plan: &RunPlan) -> Option<Write> {
    let halt = halt_to_announce(run).filter(|_| plan.publishing.chat && run.header.is_listed())?;
    // The warden announces a shared stop once, for all the runs that it stops.
    if halt.state == State::Cancelled || halt.is_shared_stop() || investigation::is_dry(run) {
        return None;
    }
    let (issue, is_done) = (triage::filed(run).zip(triage::issue(run)), halt.state == State::Done);
    if is_done && issue.is_none() && run.task().is_from_the_field() {
        return None;
    }
    let is_ready = is_done && issue.is_none() && halt.reason == HaltReason::Completed && run.pull.latest.is_some();
    if is_ready && run.outbox.was_ready_again() {
        return None;
    }
    let kind = match halt.question() {
        Some(Question::Approval | Question::Screen | Question::Unproven | Question::SetupSecrets) => {
            "approval".to_owned()
        }
        Some(Question::Open | Question::Uncommitted | Question::TicketChanged | Question::Ci) => "question".to_owned(),
        None if is_done && issue.is_some() => "issue".to_owned(),
        None if is_ready => "ready".to_owned(),
        None => halt.state.word(),
    };
    let mentions = plan.publishing.chat_mentions(&run.header.requester, run.task(), is_ready);
    let notice = match issue {
        Some((ticket, issue)) => {
            let owners = triage::owners_of_issue(run);
            let owners = owners.filter_map(|name| plan.publishing.person(name.trim_start_matches('@'))?.slack.clone());
            let mentions = Vec::from_iter(std::collections::BTreeSet::from_iter(owners.chain(mentions)));
            Notice { kind, title: issue.title, text: triage::reasoning(run), url: ticket.url.clone(), mentions }
        }
        None => {
            let ticket = run.ticket().filter(|_| !is_ready).map(|ticket| ticket.url.as_str());
            let url = ticket.or(run.pull.url()).unwrap_or_default().to_owned();
            // People in chat may not be allowed to read the repository, so they get no diff.
            let text =
                if halt.question() == Some(Question::Screen) { before_code(&halt.message) } else { &halt.message };
            Notice { kind, title: run.task().title.clone(), text: text.to_owned(), url, mentions }
        }
    };
    let key = WriteKey::Chat { number: run.status.halts + 1, reason: halt.reason.clone() };
    Some(Write::new(key, Kind::Notice(notice))).filter(|write| run.outbox.is_pending(write))
}
