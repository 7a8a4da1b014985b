//! The rules that end an investigation's loop, check its report, and ask whether to post it.

use atta_text::Gist;
use atta_wire::event::Kind as Event;
use atta_wire::{Draft, Halt, Judged, Problem, Reply, State};

use super::evidence::{Item, claims, items, text};
use super::faults::Facts;
use super::{ANALYST, FALSIFIER, REPORTER, Stop, case, hypothesis_stands, is_dry, played, report};
use crate::features::review::gates::{Ruling, outcome, say};
use crate::run::Run;

pub(crate) const APPROVAL: &str = "approval";
const CHOICES: [&str; 4] = ["post", "edit", "attach", "none"];

pub(crate) fn is_bug(run: &Run) -> Ruling {
    let denied = played(run, ANALYST).next_back().is_some_and(|turn| turn.output()["is_bug"] == false);
    outcome(if denied { "not_a_bug" } else { "bug" }, "")
}

/// Of the round that the falsifier has just ended. Another id or wording for the same place is nothing new.
pub(crate) fn new_evidence(run: &Run) -> Ruling {
    let turns: Vec<_> = run.turns().filter(|turn| turn.result().is_some()).collect();
    let before = |index: &usize| [FALSIFIER, ANALYST].contains(&turns[*index].part.role.as_str());
    let start = (0..turns.len().saturating_sub(1)).rfind(before).map_or(0, |index| index + 1);
    let [earlier, latest] = [&turns[..start], &turns[start..]]
        .map(|turns| turns.iter().flat_map(|turn| items(turn)).filter(|item| !item.absent).collect::<Vec<Item>>());
    let known: Vec<(&Item, Gist)> = earlier.iter().map(|item| (item, Gist::of(&item.text))).collect();
    let is_new = |item: &&Item| {
        let (gist, line) = (Gist::of(&item.text), item.place.as_ref().filter(|place| place.line.is_some()));
        !known.iter().any(|(old, own)| own.matches(&gist) || (line.is_some() && line == old.place.as_ref()))
    };
    match latest.iter().filter(is_new).count() {
        0 => outcome("stale", "the round brought no new evidence"),
        count => outcome("new", &format!("new evidence in this round: {count}")),
    }
}

/// The draft leaves out whatever is at fault, so that there is a sound report even if the reporter never mends it.
pub(crate) fn check_report(run: &Run) -> (Option<Event>, Ruling) {
    let (output, facts) =
        (played(run, REPORTER).next_back().map(|turn| turn.output()).unwrap_or_default(), Facts::of(run));
    let may_name_cause = hypothesis_stands(run) || Stop::of(run) == Stop::NotABug;
    let (mut sound, mut found, all) = (Vec::new(), Vec::new(), claims(&output));
    let count = all.len();
    for (claim, number) in all.into_iter().zip(1..) {
        let unfounded = (claim.about == "cause" && !may_name_cause)
            .then(|| "it is about the cause, and no hypothesis stands".to_owned());
        match facts.of_claim(&claim).into_iter().chain(unfounded).collect::<Vec<_>>() {
            faults if faults.is_empty() => sound.push(claim),
            faults => found.push(format!("- claim {number}: {}", faults.join("; "))),
        }
    }
    let comment = text(&output["comment"]);
    let faults = facts.of_comment(&comment);
    found.extend((!faults.is_empty()).then(|| format!("- the comment: {}", faults.join("; "))));
    let draft = report::draft(run, &sound, count - sound.len(), faults.is_empty().then_some(&comment));
    let ruling = match found.is_empty() {
        true => outcome("pass", report::verdict(run)),
        false => Ruling::Outcome(Judged {
            objects: true,
            ..Judged::new("fail", format!("The report cannot go out as it is:\n{}", found.join("\n")))
        }),
    };
    (Some(Event::Drafted(draft)), ruling)
}

/// A person's own comment meets the same rules, and the run waits on if it breaks one.
pub(crate) fn refusal_of_edit(run: &Run, reply: &Reply) -> Option<Problem> {
    let faults = match reply.choice.as_str() {
        _ if run.draft.is_none() => return None,
        "edit" => Facts::of(run).of_comment(&reply.text),
        "post" | "attach" if !reply.text.is_empty() => {
            return Some(Problem::new("that text would not be posted", "choose `edit` to post it as the comment"));
        }
        _ => return None,
    };
    let hint = "choose `edit` again, with the whole comment as its text";
    (!faults.is_empty()).then(|| Problem::new(format!("the comment cannot be posted: {}", faults.join("; ")), hint))
}

pub(crate) fn posting_choice(run: &Run, reply: Option<&Reply>) -> (Option<Event>, Ruling) {
    let (Some(ticket), Some(draft)) = (case(run).and_then(|case| case.ticket.as_ref()), &run.draft) else {
        return (None, outcome("local", ""));
    };
    match reply.map(|reply| (reply.choice.as_str(), &reply.text)) {
        _ if is_dry(run) => (None, outcome("local", "")),
        Some(("none", _)) => (None, outcome("none", "nothing was posted")),
        Some(("edit", text)) => {
            let edited = Draft { comment: report::with_notice(run, text), ..draft.clone() };
            (Some(Event::Drafted(edited)), outcome("post", ""))
        }
        Some(_) => (None, outcome("post", "")),
        None => {
            let ask = say(
                run,
                "Shall this go on the ticket? post: the comment and the report. edit: your own comment and the report. attach: only the report. none: nothing.",
                "チケットに投稿しますか? post: コメントと報告書。edit: あなたが書くコメントと報告書。attach: 報告書のみ。none: 投稿しない。",
            );
            let message = format!("{ask}\n{}\n\n{}", ticket.url, draft.comment);
            let halt =
                Halt { choices: CHOICES.map(str::to_owned).into(), ..Halt::new(State::Waiting, APPROVAL, message) };
            (None, Ruling::Question(halt))
        }
    }
}
