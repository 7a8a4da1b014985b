//! The steps at which a person decides: open decisions, the design's approval, disputes, and a flow's own question.

use atta_text::{Gist, english};
use atta_wire::event::Kind as Event;
use atta_wire::{Assumed, Reply, Ruled};
use serde::Deserialize;

use super::text::{self, OpenDecision};
use crate::definition::StepContext;
use crate::model::{Halt, HaltReason, Progress, Ruling, StepOutcome};
use crate::run::{RoundPart, Run};

fn question(reason: HaltReason, message: String, choices: &[&str]) -> Progress {
    Progress::Ask(Halt::asking(reason, message, choices).with_text_answer(true))
}

fn inputs<'a>(run: &'a Run, step: &StepContext) -> Vec<&'a RoundPart> {
    run.latest_results(&step.inputs()).into_iter().map(|(_, part)| part).collect()
}

/// Asks the question of an `ask` step. The person's choice is the outcome.
pub(crate) fn ask(
    run: &Run,
    step: &StepContext,
    question: &str,
    choices: &[String],
    reply: Option<&Reply>,
) -> Progress {
    match reply {
        Some(reply) if reply.choice.is_empty() => Progress::outcome(StepOutcome::Answered, &reply.text),
        Some(reply) => Progress::outcome(StepOutcome::named(&reply.choice), &reply.text),
        None => {
            let halt =
                Halt::asking(HaltReason::Question, text::own_question(run, question, &inputs(run, step)), choices);
            Progress::Ask(halt.with_text_answer(step.step.has_outcome(&StepOutcome::Answered)))
        }
    }
}

/// Asks about the decisions whose result a person would notice. The others become assumptions.
pub(crate) fn open_decisions(run: &Run, step: &StepContext, reply: Option<&Reply>) -> Ruling {
    let listed = inputs(run, step).into_iter().filter_map(|part| part.output()["decisions"].as_array().cloned());
    let asked: Vec<Gist> = run.dialogue.asked.iter().map(|question| Gist::of(question)).collect();
    let decisions = listed.flatten().filter_map(|item| OpenDecision::deserialize(item).ok());
    let new = decisions.filter(|decision| !asked.contains(&Gist::of(&decision.question)));
    let (open, minor): (Vec<OpenDecision>, Vec<OpenDecision>) = new.partition(|decision| decision.noticeable);
    if reply.is_none() && !open.is_empty() {
        return question(HaltReason::Question, text::open_decisions(run, &open), &["accept"]).into();
    }
    let progress = match reply.filter(|reply| !reply.text.is_empty()) {
        Some(reply) => Progress::outcome(StepOutcome::Answered, &reply.text),
        None => Progress::outcome(StepOutcome::Settled, ""),
    };
    progress.after(Event::Assumed(Assumed {
        step: step.path.to_string(),
        assumptions: minor.iter().map(|decision| format!("{} → {}", decision.question, decision.choice)).collect(),
        asked: open.into_iter().map(|decision| decision.question).collect(),
    }))
}

pub(crate) fn approval(run: &Run, step: &StepContext, reply: Option<&Reply>) -> Progress {
    match reply {
        Some(reply) if reply.choice.is_empty() => Progress::outcome(StepOutcome::Answered, &reply.text),
        Some(reply) => Progress::outcome(StepOutcome::Approved, &reply.text),
        None if !run.header.approve_design => {
            Progress::outcome(StepOutcome::Approved, english!("step.no_approval_needed"))
        }
        None => {
            let design: Vec<String> = inputs(run, step).into_iter().filter_map(RoundPart::summary).collect();
            question(HaltReason::Approval, text::design_approval(run, &design), &["approve"])
        }
    }
}

/// Asks a person to rule on the findings that a reviewer has raised again after reading the dispute.
pub(crate) fn disputes(run: &Run, reply: Option<&Reply>) -> Ruling {
    let standing = run.review.disputes.iter().filter(|(_, dispute)| dispute.stands);
    let ids: Vec<String> = standing.clone().map(|(id, _)| id.clone()).collect();
    let open_or_cleared =
        |is_open, summary| Progress::outcome(if is_open { StepOutcome::Open } else { StepOutcome::Cleared }, summary);
    let ruled = |waived, upheld| Event::Ruled(Ruled { waived, upheld });
    match reply {
        None if ids.is_empty() => open_or_cleared(!run.objections().is_empty(), String::new()).into(),
        None => {
            let disputes =
                standing.filter_map(|(id, dispute)| Some((run.review.finding(id)?, dispute.reason.as_str())));
            question(HaltReason::Dispute, text::disputes(run, disputes), &["waive", "uphold"]).into()
        }
        Some(reply) if reply.choice == "waive" => {
            let waived = run.review.waived.iter().chain(&ids).cloned().collect();
            let is_open = run.objections().iter().any(|(_, part)| part.objects(&waived));
            open_or_cleared(is_open, english!("step.waived", ids = ids.join(", "))).after(ruled(ids, Vec::new()))
        }
        Some(reply) if reply.choice.is_empty() => {
            Progress::outcome(StepOutcome::Answered, &reply.text).after(ruled(Vec::new(), Vec::new()))
        }
        Some(_) => Progress::outcome(StepOutcome::Answered, "upheld").after(ruled(Vec::new(), ids)),
    }
}
