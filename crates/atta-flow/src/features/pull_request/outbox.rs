//! The writes that a run owes. They follow from its state, so a crash loses none.

use atta_text::headline;
use atta_text::markdown::inert;
use atta_wire::write::Kind;
use atta_wire::{Halt, Move, Notice, Stage, State, Ticket, Venue, Write, digest};

use super::{ForgeRules, Outlet, describe};
use crate::definition;
use crate::definition::Effect;
use crate::engine::RunPlan;
use crate::features::review::gates::say;
use crate::features::{acceptance, triage};
use crate::run::{HANDED_OVER, Position, Product, Run};

/// Begins the key of the comment that announces a halt, and is followed by the halt's number.
pub const HALT: &str = "halt-";

pub(crate) struct Owed {
    pub push: bool,
    /// The branch for an unfinished item. The run's own gets one commit for each, and that is never rewritten.
    pub aside: String,
    pub writes: Vec<Write>,
}

impl Owed {
    pub fn is_empty(&self) -> bool {
        !self.push && self.writes.is_empty()
    }
}

/// To the branch, the forge and the tracker.
pub(crate) fn owed(run: &Run, playbook: &RunPlan) -> Owed {
    let (outside, outlet) = (&run.outside, &playbook.outlet);
    let step = run.step().and_then(|path| playbook.flow.find(path)).filter(|_| run.position == Position::Inside);
    let offering = step.is_some_and(|step| matches!(step.kind, definition::Kind::Effect(Effect::PullRequest)));
    let between = matches!(run.position, Position::Before(_));
    // Once it is ready, people may merge it at any time, so it gets only reviewed work.
    let early = outlet.forge.as_ref().is_some_and(|rules| rules.early)
        && playbook.flow.has_effect(Effect::PullRequest)
        && !playbook.flow.has(|kind| matches!(kind, definition::Kind::Each(_)))
        && !outside.was_ready();
    let may_push =
        run.unpublished() && run.concerns().is_empty() && run.conflicts.is_empty() && !run.stretch.owes_adoption;
    let push = may_push
        && !outside.pull_has_ended()
        && (offering || (early && between) || (run.halting.is_some() && !outside.was_ready()));
    let keeps_aside = |halt: &Halt| halt.state() != State::Waiting && (halt.state() != State::Done || run.sealed_any());
    let set_aside = run.halting.as_ref().is_some_and(keeps_aside)
        && run.aside.as_ref().is_none_or(|(_, commit)| *commit != run.head.commit);
    let (push, aside) = match run.item() {
        Some(_) => (push && set_aside, format!("{}-wip{}", run.branch, run.halts + 1)),
        None => (push, String::new()),
    };
    let opens = (early || offering) && run.changed() && (push || run.published.is_some());
    let has_pull = outlet.forge.is_some() && (outside.pull.is_some() || opens) && !outside.pull_has_ended();
    let mut writes = Vec::new();
    if let Some(rules) = outlet
        .forge
        .as_ref()
        .filter(|_| has_pull && (between || offering || run.halting.is_some() || outside.was_ready()))
    {
        let description = describe::description(run, rules);
        writes.push(Write {
            version: digest(&description.body),
            ..Write::new("description", Kind::Description(description))
        });
        writes.extend(hand_overs(run, rules));
    }
    let taken =
        || format!("{} (run `{}`)", say(run, "atta has started on this.", "atta が対応を開始しました。"), run.id);
    writes.extend(run.task.ticket.iter().map(|_| Write::comment("started", Venue::Ticket, taken())));
    writes.extend_from_slice(&outside.queued);
    let venue = if run.task.ticket.is_some() { Venue::Ticket } else { Venue::Pull };
    let announced = run.halting.as_ref().filter(|halt| halt.reason != "completed" && !outside.pull_has_ended());
    writes.extend(announced.map(|halt| Write::comment(halt_key(run, halt), venue, announcement(run, halt, outlet))));
    writes.extend(moves(run, playbook));
    let reachable = |write: &Write| match &write.kind {
        Some(Kind::Comment(comment)) if comment.venue() == Venue::Ticket => !outside.ticket_closed,
        Some(Kind::Move(_) | Kind::Filing(_) | Kind::Issue(_)) => !outside.ticket_closed,
        Some(Kind::Posting(_) | Kind::Search(_)) => true,
        _ => has_pull,
    };
    writes.retain(|write| outside.owes(write) && reachable(write));
    Owed { push, aside, writes }
}

/// Whether an edit or a closure of the ticket matters now. atta's own filing and hand-over change it too.
pub fn minds_ticket(run: &Run) -> bool {
    let handed_over = run.outside.delivered.keys().any(|key| key.starts_with(HANDED_OVER));
    let filing = run.outside.queued.iter().any(|write| matches!(write.kind, Some(Kind::Filing(_))));
    let finished = run.state() == State::Done;
    run.task.ticket.is_some() && !handed_over && !filing && !finished
}

/// Where the ticket and its children should be, in a flow that hands them over.
fn moves(run: &Run, playbook: &RunPlan) -> Vec<Write> {
    if run.task.ticket.is_none() || !playbook.flow.has_effect(Effect::Ticket) {
        return Vec::new();
    }
    let given_up = run.halting.as_ref().is_some_and(|halt| {
        halt.state() == State::Cancelled || (halt.state() == State::Done && !run.outside.handed_over())
    });
    let whole = match run.outside.outcome() {
        Some("rejected") => Some(Stage::Todo),
        // Merged before atta had its proof, it is for people to close.
        Some(_) if !run.outside.handed_over() => return Vec::new(),
        Some(_) => Some(Stage::Merged),
        None if given_up => Some(Stage::Todo),
        None => None,
    };
    let children = run.items().into_iter().filter(|_| !run.task.items.is_empty()).filter_map(|(key, item)| {
        let own = if run.finished.contains(&key) { Stage::InReview } else { Stage::InProgress };
        let begun = run.item() == Some(&key)
            || run.visits.iter().any(|visit| crate::model::path::item(&visit.path) == Some(&key));
        Some((item.ticket.as_ref().filter(|_| begun)?, whole.unwrap_or(own)))
    });
    let own = whole.unwrap_or(if run.outside.handed_over() { Stage::InReview } else { Stage::InProgress });
    let write = |(ticket, stage): (&Ticket, Stage)| Write {
        version: stage.word(),
        ..Write::new(
            format!("stage-{}", ticket.id),
            Kind::Move(Move { ticket: ticket.id.clone(), stage: stage.into() }),
        )
    };
    let unfinished = acceptance::unfinished_tickets(run);
    let last_open_stage = if playbook.outlet.review_closes { Stage::InProgress } else { Stage::InReview };
    let kept_open = |(ticket, stage)| match stage {
        Stage::InReview | Stage::Merged if unfinished.contains(&ticket) => (ticket, last_open_stage),
        _ => (ticket, stage),
    };
    let above = run.task.groups.iter().chain(&run.task.ticket).map(|ticket| (ticket, own));
    children.chain(above).map(kept_open).map(write).collect()
}

pub(crate) fn ticket_comment(run: &Run) -> String {
    let place = run.outside.pull.as_ref().map_or_else(|| format!("`{}`", run.branch), |pull| pull.url.clone());
    format!(
        "{} {place}\n\n{}{}",
        say(run, "**atta has finished this.** The work is in", "**対応が完了しました。** 変更:"),
        describe::evidence(run),
        acceptance::text::appendix(run)
    )
}

fn hand_overs(run: &Run, rules: &ForgeRules) -> Vec<Write> {
    let mut writes = Vec::new();
    for (index, visit) in run.visits.iter().enumerate().filter(|(_, visit)| visit.outcome.is_some()) {
        for (part, turn) in visit.turns.iter().enumerate() {
            let key = format!("step-{index}-{part}");
            let handed_over = matches!(turn.product, Some(Product::Role(_))) || turn.objects(&run.waived);
            if handed_over && (rules.fold || !run.outside.delivered.contains_key(&key)) {
                writes.push((key, describe::hand_over(visit, turn)));
            }
        }
    }
    if !rules.fold {
        return writes.into_iter().map(|(key, body)| Write::comment(key, Venue::Pull, body)).collect();
    }
    let bodies: Vec<String> = writes.into_iter().map(|(_, body)| body).collect();
    vec![Write {
        version: bodies.len().to_string(),
        ..Write::comment("hand-overs", Venue::Pull, describe::folded(&bodies))
    }]
}

fn halt_key(run: &Run, halt: &Halt) -> String {
    format!("{HALT}{}-{}", run.halts + 1, halt.reason)
}

fn announcement(run: &Run, halt: &Halt, outlet: &Outlet) -> String {
    let heading = match halt.state() {
        State::Waiting => say(run, "atta needs your answer", "atta から確認があります"),
        State::Done if halt.reason == "cannot_reproduce" => {
            say(run, "atta cannot reproduce this", "再現できませんでした")
        }
        State::Done => say(run, "atta found nothing to change", "変更は不要と判断しました"),
        State::Stopped => say(run, "atta has stopped", "atta は停止しました"),
        State::Cancelled => say(run, "atta's run was cancelled", "実行はキャンセルされました"),
        _ => say(run, "atta's run has failed", "実行に失敗しました"),
    };
    let mut ways: Vec<String> = match halt.choices.as_slice() {
        [_] => vec!["`/atta approve`".to_owned()],
        choices => choices.iter().map(|choice| format!("`/atta approve {choice}`")).collect(),
    };
    ways.extend(halt.takes_text.then(|| "`/atta answer …`".to_owned()));
    ways.extend(matches!(halt.state(), State::Stopped | State::Failed).then(|| "`/atta resume`".to_owned()));
    let reply = if ways.is_empty() {
        String::new()
    } else {
        format!("{} {}", say(run, "Reply with:", "返信方法:"), ways.join(" · "))
    };
    // A failure's further lines are a program's output, which may tell of the worker's machine.
    let message = if halt.state() == State::Failed { headline(&halt.message, 500) } else { halt.message.clone() };
    let mentions = outlet.forge_mentions(&run.requester, false);
    let criteria = if halt.reason == "no_change" { acceptance::text::appendix(run) } else { String::new() };
    format!("{mentions}**{heading}** (run `{}`, {})\n\n{}{criteria}\n\n{reply}", run.id, halt.reason, inert(&message))
        .trim_end()
        .to_owned()
}

pub(crate) fn ready_comment(run: &Run, outlet: &Outlet) -> String {
    let ready = say(run, "**This is ready for your review**, at", "**レビューの準備ができました。** コミット:");
    format!("{}{ready} {:.10}", outlet.forge_mentions(&run.requester, true), run.head.commit)
}

/// For chat, while the run is about to halt.
pub(crate) fn notice(run: &Run, outlet: &Outlet) -> Option<Write> {
    let halt = run.halting.as_ref().filter(|_| outlet.chat && !run.trial && !run.outside.pull_has_ended())?;
    let issue = triage::filed(run).zip(triage::issue(run));
    let kind = match (halt.state(), halt.reason.as_str()) {
        (State::Cancelled, _) => return None,
        // The warden announces these once, for all the runs that they stop.
        (State::Stopped, reason) if crate::run::SHARED_STOPS.contains(&reason) => return None,
        _ if crate::features::investigation::is_dry(run) => return None,
        (State::Done, _) if issue.is_some() => "issue".to_owned(),
        (State::Done, _) if run.task.matter.is_some() || !run.task.observer.is_empty() => return None,
        (State::Waiting, "approval" | "screen" | crate::engine::UNPROVEN) => "approval".to_owned(),
        (State::Waiting, _) => "question".to_owned(),
        (State::Done, "completed") if run.outside.pull.is_some() => "ready".to_owned(),
        (state, _) => state.word(),
    };
    let (pull, ticket) = (run.outside.pull.as_ref().map(|pull| &pull.url), run.ticket().map(|ticket| &ticket.url));
    let url = if kind == "ready" { pull } else { ticket.or(pull) }.cloned().unwrap_or_default();
    let mentions = outlet.chat_mentions(&run.requester, kind == "ready");
    let notice = match issue {
        Some((ticket, issue)) => {
            Notice { kind, title: issue.title, text: triage::reasoning(run), url: ticket.url.clone(), mentions }
        }
        None => Notice { kind, title: run.task.title.clone(), text: halt.message.clone(), url, mentions },
    };
    Some(Write::new(format!("chat-{}", halt_key(run, halt)), Kind::Notice(notice)))
        .filter(|write| run.outside.owes(write))
}
