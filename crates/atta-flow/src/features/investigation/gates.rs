//! The rules that end an investigation's loop, check its report, and ask whether to post it.

use atta_text::{Gist, english};
use atta_wire::event::Kind as Event;
use atta_wire::{Draft, Problem, Reply};

use super::course::{Ending, hypothesis_stands, is_dry, played};
use super::effects::reported_ticket;
use super::evidence::{Item, claims, items, text};
use super::faults::Facts;
use super::report;
use super::roles::{ANALYST, FALSIFIER, REPORTER};
use crate::model::{Halt, HaltReason, Progress, Ruling, StepOutcome};
use crate::run::Run;

const CHOICES: [&str; 4] = ["post", "edit", "attach", "none"];

pub(crate) fn is_bug(run: &Run) -> Progress {
    let denied = played(run, ANALYST).next_back().is_some_and(|part| part.output()["is_bug"] == false);
    Progress::outcome(if denied { StepOutcome::NotABug } else { StepOutcome::Bug }, "")
}

/// Decides whether the loop's last round found new evidence. Another id or wording for a known place is not new.
pub(crate) fn new_evidence(run: &Run) -> Progress {
    let parts: Vec<_> = run.history.parts().filter(|part| part.role_result().is_some()).collect();
    let before = |index: &usize| [FALSIFIER, ANALYST].contains(&parts[*index].role.as_str());
    let start = (0..parts.len().saturating_sub(1)).rfind(before).map_or(0, |index| index + 1);
    let [earlier, latest] = [&parts[..start], &parts[start..]]
        .map(|parts| parts.iter().flat_map(|part| items(part)).filter(|item| !item.absent).collect::<Vec<Item>>());
    let known: Vec<(&Item, Gist)> = earlier.iter().map(|item| (item, Gist::of(&item.text))).collect();
    let is_new = |item: &&Item| {
        let (gist, line) = (Gist::of(&item.text), item.place.as_ref().filter(|place| place.line.is_some()));
        !known.iter().any(|(old, own)| own.matches(&gist) || (line.is_some() && line == old.place.as_ref()))
    };
    match latest.iter().filter(is_new).count() {
        0 => Progress::outcome(StepOutcome::Stale, english!("investigation.no_new_evidence")),
        count => Progress::outcome(StepOutcome::New, english!("investigation.new_evidence", count)),
    }
}

/// Checks the reporter's result. The draft omits what is wrong, so it is valid even if the reporter never fixes it.
pub(crate) fn check_report(run: &Run) -> Ruling {
    let (output, facts) =
        (played(run, REPORTER).next_back().map(|part| part.output()).unwrap_or_default(), Facts::of(run));
    let may_name_cause = hypothesis_stands(run) || Ending::of(run) == Ending::NotABug;
    let (mut sound, mut found, all) = (Vec::new(), Vec::new(), claims(&output));
    let count = all.len();
    for (claim, number) in all.into_iter().zip(1..) {
        let unfounded =
            (claim.about == "cause" && !may_name_cause).then(|| english!("investigation.fault_no_hypothesis"));
        match facts.of_claim(&claim).into_iter().chain(unfounded).collect::<Vec<_>>() {
            faults if faults.is_empty() => sound.push(claim),
            faults => found.push(english!("investigation.claim_faults", number, faults = faults.join("; "))),
        }
    }
    let comment = text(&output["comment"]);
    let faults = facts.of_comment(&comment);
    found.extend((!faults.is_empty()).then(|| english!("investigation.comment_faults", faults = faults.join("; "))));
    let draft = report::draft(run, &sound, count - sound.len(), faults.is_empty().then_some(&comment));
    let progress = match found.is_empty() {
        true => Progress::outcome(StepOutcome::Pass, report::verdict(run)),
        false => Progress::objection(StepOutcome::Fail, english!("investigation.refused", faults = found.join("\n"))),
    };
    progress.after(Event::Drafted(draft))
}

/// A person's own comment must meet the same rules as the reporter's. If it does not, the run keeps waiting.
pub(crate) fn check_edit(run: &Run, reply: &Reply) -> Result<(), Problem> {
    let faults = match reply.choice.as_str() {
        _ if run.results.draft.is_none() => Vec::new(),
        "edit" => Facts::of(run).of_comment(&reply.text),
        "post" | "attach" if !reply.text.is_empty() => {
            return Err(Problem::new(english!("refusal.text_not_posted"), english!("refusal.text_not_posted_hint")));
        }
        _ => Vec::new(),
    };
    if faults.is_empty() {
        return Ok(());
    }
    let hint = english!("refusal.bad_comment_hint");
    Err(Problem::new(english!("refusal.bad_comment", faults = faults.join("; ")), hint))
}

/// Asks whether the report goes on the ticket.
pub(crate) fn posting_choice(run: &Run, reply: Option<&Reply>) -> Ruling {
    let Some((ticket, draft)) = reported_ticket(run).zip(run.results.draft.as_ref()).filter(|_| !is_dry(run)) else {
        return Progress::outcome(StepOutcome::Local, "").into();
    };
    match reply.map(|reply| (reply.choice.as_str(), &reply.text)) {
        Some(("none", _)) => Progress::outcome(StepOutcome::None, english!("investigation.not_posted")).into(),
        Some(("edit", text)) => {
            let edited = Draft { comment: report::with_notice(run, text), ..draft.clone() };
            Progress::outcome(StepOutcome::Post, "").after(Event::Drafted(edited))
        }
        Some(_) => Progress::outcome(StepOutcome::Post, "").into(),
        None => {
            let question = report::posting_question(run, &ticket.url, &draft.comment);
            Progress::Ask(Halt::asking(HaltReason::Approval, question, &CHOICES).with_text_answer(true)).into()
        }
    }
}
