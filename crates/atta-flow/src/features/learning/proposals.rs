//! Collects lessons, checks the proposals that a role makes from them, and records people's decisions.

use std::collections::BTreeSet;

use atta_text::{Gist, english, headline, slug, suggest};
use atta_wire::event::Kind as Event;
use atta_wire::{Decided, Lesson, Problem, Proposal, Proposed, Task, digest};
use serde::Deserialize;

use super::text;
use crate::model::{Change, Progress, Ruling, StepOutcome};
use crate::run::Run;

pub const FLOW: &str = "learn";
/// The flow that offers an accepted proposal's change.
pub const OFFER_FLOW: &str = "propose";
pub const REVIEW: &str = ".atta/review/";
pub const INSTRUCTIONS: &str = ".atta/instructions/";
const MAX_LESSONS: usize = 400;
const LONGEST_RULE: usize = 800;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Claimed {
    title: String,
    text: String,
    role: Option<String>,
    paths: Option<Vec<String>>,
    sources: Vec<String>,
}

/// Makes a lesson from a comment. `key` must be the same each time that comment is read.
pub fn lesson(key: &str, author: &str, text: &str, file: &str, origin: &str) -> Lesson {
    Lesson {
        id: format!("c{}", &digest(format!("{origin} {key}"))[..7]),
        author: author.to_owned(),
        text: headline(&text.split_whitespace().collect::<Vec<_>>().join(" "), 600),
        file: file.to_owned(),
        origin: origin.to_owned(),
    }
}

/// Returns the lessons that a run's roles have noted.
pub fn noted(run: &Run) -> Vec<Lesson> {
    let notes = run.history.parts().filter_map(|part| Some((&part.role, part.role_result()?)));
    let notes = notes.flat_map(|(role, result)| result.learnings.iter().map(move |text| (role, text)));
    let mask = crate::features::investigation::mask(run);
    notes.map(|(role, text)| lesson(text, role, &mask.apply(text), "", &run.header.id)).collect()
}

/// Returns each proposal of these runs, with its run and a person's decision on it.
pub fn proposals(runs: &[Run]) -> impl Iterator<Item = (&Run, &Proposal, Option<&Decided>)> {
    runs.iter().flat_map(|run| {
        run.results
            .proposals
            .iter()
            .map(move |one| (run, one, run.results.decisions.iter().find(|decided| decided.proposal == one.id)))
    })
}

/// Makes the task of a learning run from `lessons`, newest first. Returns `None` if there is nothing new to read.
pub fn task(mut lessons: Vec<Lesson>, runs: &[Run]) -> Option<Task> {
    // A comment leads to one proposal at most, so a rejected proposal cannot return.
    let mut seen: BTreeSet<String> =
        proposals(runs).flat_map(|(_, proposal, _)| &proposal.lessons).map(|lesson| lesson.id.clone()).collect();
    lessons.retain(|lesson| !lesson.text.is_empty() && seen.insert(lesson.id.clone()));
    lessons.truncate(MAX_LESSONS);
    let finished = runs.iter().filter(|run| run.state() == atta_wire::State::Done);
    let read: BTreeSet<&String> = finished.flat_map(|run| &run.task().lessons).map(|lesson| &lesson.id).collect();
    if lessons.len() < 2 || lessons.iter().all(|lesson| read.contains(&lesson.id)) {
        return None;
    }
    let earlier: Vec<_> = proposals(runs).map(|(_, proposal, decided)| (proposal, decided)).collect();
    let (title, body) = text::reading_task(&lessons, &earlier);
    let settled = proposals(runs).map(|(_, proposal, _)| proposal.text.clone()).collect();
    Some(Task { title, body, lessons, settled, ..Task::default() })
}

fn proposal(claimed: Claimed, task: &Task, roles: &[String]) -> Result<Proposal, String> {
    let (role, paths, text) = (
        claimed.role.unwrap_or_default().to_lowercase(),
        claimed.paths.unwrap_or_default(),
        claimed.text.trim().to_owned(),
    );
    if let Some(id) = claimed.sources.iter().find(|id| !task.lessons.iter().any(|lesson| lesson.id == **id)) {
        return Err(english!("learning.fault_unknown_comment", id));
    }
    let lessons: Vec<Lesson> =
        task.lessons.iter().filter(|lesson| claimed.sources.contains(&lesson.id)).cloned().collect();
    if lessons.len() < 2 {
        return Err(english!("learning.fault_one_source"));
    } else if text.is_empty() || text.chars().count() > LONGEST_RULE {
        return Err(english!("learning.fault_length", longest_rule = LONGEST_RULE));
    } else if !role.is_empty() && !roles.contains(&role) {
        return Err(english!(
            "learning.fault_unknown_role",
            role,
            hint = suggest(&role, roles.iter().map(String::as_str))
        ));
    } else if role.is_empty() == paths.is_empty() {
        return Err(english!("learning.fault_no_target"));
    }
    paths.iter().try_for_each(|path| atta_text::PathPattern::new(path).map(drop))?;
    let title = headline(if claimed.title.trim().is_empty() { &text } else { &claimed.title }, 100);
    let id = digest(format!("{role} {paths:?} {text}"))[..8].to_owned();
    Ok(Proposal { id, title, role, paths, text, lessons })
}

/// The gate `proposals`. It keeps the valid proposals, even if it sends the others back.
pub(crate) fn check_proposals(run: &Run, roles: &[String]) -> Ruling {
    let output = run
        .history
        .parts()
        .rev()
        .map(|part| part.output())
        .find(|output| output["proposals"].is_array())
        .unwrap_or_default();
    let mut known: Vec<Gist> = run.task().settled.iter().map(|text| Gist::of(text)).collect();
    let (mut proposals, mut faults) = (Vec::new(), Vec::new());
    for (claimed, number) in output["proposals"].as_array().into_iter().flatten().zip(1..) {
        let claimed = Claimed::deserialize(claimed).map_err(|error| error.to_string());
        match claimed.and_then(|claimed| proposal(claimed, run.task(), roles)) {
            Ok(one) if known.iter().any(|gist| gist.matches(&Gist::of(&one.text))) => {}
            Ok(one) => {
                known.push(Gist::of(&one.text));
                proposals.push(one);
            }
            Err(fault) => faults.push(english!("learning.fault", number, fault)),
        }
    }
    let progress = match faults.is_empty() {
        true => Progress::outcome(StepOutcome::Pass, english!("learning.proposed", count = proposals.len())),
        false => Progress::objection(StepOutcome::Fail, faults.join("\n")),
    };
    progress.after(Event::Proposed(Proposed { proposals }))
}

/// Records that the person `by` accepts or rejects a proposal. Each proposal is decided only once.
pub(crate) fn decide_proposal(run: &Run, by: &str, wanted: &Decided) -> Result<Change, Problem> {
    let refuse = |what: String| {
        Err(Problem::new(
            english!("refusal.proposal", proposal = wanted.proposal, what),
            english!("refusal.proposal_hint"),
        ))
    };
    match proposals(std::slice::from_ref(run)).find(|(_, proposal, _)| proposal.id == wanted.proposal) {
        None => refuse(english!("refusal.proposal_missing")),
        Some(_) if run.status.halt().is_none() => refuse(english!("refusal.proposal_unfinished")),
        Some((.., Some(decided))) => refuse(if decided.accepted {
            english!("refusal.proposal_accepted")
        } else {
            english!("refusal.proposal_rejected")
        }),
        Some(_) => Ok(Change::Record(Event::Decided(Decided { by: by.to_owned(), ..wanted.clone() }))),
    }
}

/// Returns the file under `.atta/` that the proposal adds to, and the text that it adds.
pub fn change(proposal: &Proposal) -> (String, String) {
    if !proposal.role.is_empty() {
        return (format!("{INSTRUCTIONS}{}.md", proposal.role), format!("{}\n", proposal.text));
    }
    let name = [slug(&proposal.title, 40), proposal.id.clone()].join("-");
    let text = format!("---\npaths: {}\n---\n{}\n", serde_json::json!(proposal.paths), proposal.text);
    (format!("{REVIEW}{}.md", name.trim_start_matches('-')), text)
}
