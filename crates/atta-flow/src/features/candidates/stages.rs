//! Decides whether a step gets a contest, and what follows each of its rounds.

use atta_text::{headline, message};
use atta_wire::event::Kind as Event;
use atta_wire::{Brief, Entered, Part, Verdict};

use super::JUDGE;
use super::entries::{Entry, distinct, entries, finalists};
use crate::definition::RunPlan;
use crate::model::{Change, StepPath};
use crate::run::{Round, RoundPart, Run};

/// Returns the parts of a step's next round, given those that it has without a contest.
///
/// Only the first try at a step has candidates. To mend that work, one session is enough.
pub(crate) fn parts(run: &Run, plan: &RunPlan, path: &StepPath, parts: Vec<Part>) -> Vec<Part> {
    let [part] = parts.as_slice() else { return parts };
    let count = plan.roles.get(&part.role).map_or(1, |role| role.candidates);
    let is_first_try = || {
        run.history.rounds.iter().all(|round| round.path != *path || round.is_contest())
            && (path.item().is_some() || run.items.finished.is_empty())
            && run.objections().is_empty()
            && run.dialogue.revision.is_none()
            && run.work.conflicts.is_empty()
    };
    match count > 1 && !part.skipped && is_first_try() {
        true => (1..=count).map(|candidate| Part { candidate, ..part.clone() }).collect(),
        false => parts,
    }
}

/// `round` is the current one, and none of its parts can get any further. Returns `None` if no candidate has a result.
pub(crate) fn after_round(run: &Run, plan: &RunPlan, round: &Round) -> Option<Vec<Change>> {
    let (first, finalists) = (round.parts.first()?, finalists(run));
    let enter = |parts| Change::Record(Event::Entered(Entered { path: round.path.to_string(), parts }));
    if finalists.len() > 1 && !first.judges {
        // New tests are meant to fail, so the checks say nothing about an author's.
        let can_check = first.writes && !first.tests && plan.checks.iter().any(|check| check.in_flow);
        let checked = finalists.iter().filter(|entry| can_check && entry.is_change);
        let checks =
            Vec::from_iter(checked.map(|entry| Part { round: 1, candidate: entry.number(), ..Part::default() }));
        if !checks.is_empty() {
            return Some(vec![enter(checks)]);
        }
        let earlier = run.history.rounds.iter().filter(|round| round.role() == JUDGE).count() as u32;
        return Some(vec![enter(vec![Part {
            role: JUDGE.into(),
            round: earlier + 1,
            judges: true,
            ..Part::default()
        }])]);
    }
    let (winner, why) = pick(run, finalists, first)?;
    let RoundPart { role, round, reviews, writes, tests, .. } = winner.part.clone();
    let picked = Part { role, round, reviews, writes, tests, picked: winner.number(), ..Part::default() };
    // A steer that came after the winner's session has to reach the role, which goes again with that work.
    let last_report = run.contest.reports_of(winner.number()).last()?;
    let again = run.steers.are_missed_by(last_report).then(|| run.step().cloned()).flatten().map(Change::go_to);
    Some([Change::Note(note(run, &winner, &why)), enter(vec![picked])].into_iter().chain(again).collect())
}

/// `last` is the first part of the round that has just ended.
fn pick<'a>(run: &'a Run, mut finalists: Vec<Entry<'a>>, last: &RoundPart) -> Option<(Entry<'a>, String)> {
    let language = run.language();
    if finalists.is_empty() {
        // An answer may help where another candidate has given up.
        let answered = entries(run).into_iter().filter(|entry| entry.part.role_result().is_some());
        let first = answered.min_by_key(|entry| !entry.part.has_verdict(Verdict::Ask))?;
        return Some((first, message!(language, "candidates.none_finished")));
    }
    if finalists.len() == 1 {
        return Some((finalists.pop()?, message!(language, "candidates.only_one_left")));
    }
    let choice = last.output()["choice"].as_u64().filter(|_| last.has_verdict(Verdict::Done));
    match finalists.iter().position(|entry| Some(entry.number().into()) == choice) {
        Some(index) => {
            let reason = headline(&last.summary()?.replace('\n', " "), 400);
            Some((finalists.swap_remove(index), message!(language, "candidates.judged", reason)))
        }
        None => {
            let smallest = finalists.into_iter().min_by_key(|entry| (!entry.is_change, entry.lines))?;
            Some((smallest, message!(language, "candidates.not_judged")))
        }
    }
}

fn note(run: &Run, winner: &Entry, why: &str) -> String {
    let (all, distinct) = (entries(run), Vec::from_iter(distinct(run).iter().map(Entry::number)));
    let numbers =
        |wanted: &dyn Fn(&Entry) -> bool| Vec::from_iter(all.iter().filter(|own| wanted(own)).map(Entry::number));
    message!(
        run.language(),
        "candidates.picked",
        step = run.step().map(ToString::to_string),
        number = winner.number(),
        count = all.len(),
        unfinished = numbers(&|entry| !entry.is_finished()),
        repeated = numbers(&|entry| entry.is_finished() && !distinct.contains(&entry.number())),
        failed = numbers(&|entry| entry.has_passed() == Some(false)),
        unchecked = numbers(&|entry| entry.checks.is_some() && entry.has_passed().is_none()),
        why,
    )
}

pub(crate) fn adjust_brief(run: &Run, part: &RoundPart, brief: &mut Brief) {
    brief.candidate = part.candidate;
    if let Some(owners) = run.contest.test_owners_of(part.candidate) {
        brief.test_owners = Some(owners.clone());
    }
    if part.judges {
        brief.candidates = finalists(run).iter().map(|entry| entry.for_judge(run)).collect();
        brief.may_reject = false;
    }
}

/// Returns the tests that a candidate says it has removed on purpose.
pub(crate) fn removed_tests(run: &Run, candidate: u32) -> Vec<String> {
    entries(run).iter().filter(|entry| entry.number() == candidate).flat_map(|own| own.part.removed_tests()).collect()
}
