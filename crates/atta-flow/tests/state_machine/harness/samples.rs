//! Tasks, results and commands that many tests use.

use std::fmt::Display;

use atta_wire::command::Action;
use atta_wire::*;
use serde_json::{Value, json};

pub const CHECKS: &str = "checks.test = 't'\n";
/// A forge whose CI has one check, `test`. More keys of `[forge]` can follow.
pub const FORGE: &str = "checks.test = 't'\n[forge]\nkind = 'github'\nrepo = 'a/b'\nci = ['test']\n";

pub fn checkpoint(name: impl Display) -> Checkpoint {
    let id = |kind| digest(format!("{kind} {name}"));
    Checkpoint { commit: id("commit"), tree: id("tree"), ..Checkpoint::default() }
}

pub fn task(title: &str, criteria: &[&str]) -> Task {
    let criteria = criteria.iter().map(|text| text.to_string()).collect();
    Task { title: title.into(), body: format!("# {title}\n"), criteria, ..Task::default() }
}

pub fn ticket(id: &str) -> Ticket {
    Ticket { id: id.into(), url: format!("https://forge.test/issues/{id}"), reference: format!("#{id}") }
}

pub fn ticket_task(id: &str, title: &str, criteria: &[&str]) -> Task {
    Task { origin: Some(task::Origin::Ticket(ticket(id))), digest: "first".into(), ..task(title, criteria) }
}

/// Gives ticket 1 with the children 2 and 3, each of which has the criteria A and B.
pub fn ticket_with_children() -> Task {
    let items = [("2", "First"), ("3", "Second")].map(|(id, title)| ticket_task(id, title, &["A", "B"]));
    Task { items: items.into(), ..ticket_task("1", "Parent", &[]) }
}

pub fn bug_report(dry_run: bool) -> Task {
    let case = BugReport { source: ticket("1").url, ticket: Some(ticket("1")), dry_run, ..BugReport::default() };
    Task { origin: Some(task::Origin::BugReport(case)), ..task("The total is short", &[]) }
}

/// Gives the task of a triage run. With `held`, a person approves the issue before it is filed.
pub fn hot_location(held: bool) -> Task {
    let subject = HotLocation { scope: "file".into(), location: "a.py".into(), held, ..HotLocation::default() };
    Task { origin: Some(task::Origin::HotLocation(subject)), ..task("Signals at a.py", &[]) }
}

/// Gives review comments with the ids `c1`, `c2` and so on.
pub fn review_comments(numbers: impl IntoIterator<Item = u32>) -> Vec<Lesson> {
    let lesson = |number| Lesson { id: format!("c{number}"), text: "No floats.".into(), ..Lesson::default() };
    numbers.into_iter().map(lesson).collect()
}

/// Puts a run on the canary track.
pub fn on_canary(started: &mut Started) {
    let draw = Draw { chosen: true, stable_release: "stable".into(), ..Draw::default() };
    (started.track, started.release, started.draw) = (CANARY_TRACK.into(), "canary".into(), Some(draw));
}

pub fn done(output: Value) -> Value {
    json!({"verdict": "done", "output": output})
}

pub fn says(verdict: &str) -> Value {
    json!({"verdict": verdict})
}

pub fn asks(question: &str) -> Value {
    json!({"verdict": "ask", "question": question})
}

pub fn finds(text: &str) -> Value {
    json!({"verdict": "done", "findings": [{"severity": "high", "text": text, "file": "work.txt", "line": 1}]})
}

pub fn disputes(finding: &str, reason: &str) -> Value {
    done(json!({"disputes": [{"finding": finding, "reason": reason}]}))
}

/// Gives a decision that a person would notice, and so is asked about.
pub fn decision(question: &str) -> Value {
    json!({"question": question, "alternatives": ["browser", "API"], "choice": "API", "noticeable": true})
}

pub fn answer(text: &str) -> Action {
    Action::Answer(Answer { text: text.into() })
}

/// An empty choice approves where there is only one.
pub fn choose(choice: &str) -> Action {
    choose_with(choice, "")
}

pub fn choose_with(choice: &str, text: &str) -> Action {
    Action::Approve(Approve { choice: choice.into(), text: text.into() })
}

/// An empty step resumes where the run is.
pub fn resume(from: &str) -> Action {
    Action::Resume(Resume { from: from.into(), ..Resume::default() })
}

pub fn add_usd(add_usd: f64) -> Action {
    Action::Resume(Resume { add_usd, ..Resume::default() })
}

pub fn revise(roles: &[&str], message: &str) -> Action {
    let comment = Comment { id: message.into(), text: message.into(), ..Comment::default() };
    let comments = Vec::from_iter((!message.is_empty()).then_some(comment));
    Action::Revise(Revision { roles: roles.iter().map(|role| role.to_string()).collect(), comments })
}

pub fn steer(text: &str) -> Action {
    Action::Steer(Steer { text: text.into() })
}

pub fn cancel() -> Action {
    Action::Cancel(Cancel::default())
}

/// Gives the latest round of a step in a run's view.
#[track_caller]
pub fn step<'a>(run: &'a Value, path: &str) -> &'a Value {
    let found = run["steps"].as_array().unwrap().iter().rfind(|step| step["path"] == path);
    found.unwrap_or_else(|| panic!("no {path} in {run}"))
}

/// Gives the verdict on each acceptance criterion in a run's view.
pub fn met(run: &Value) -> Value {
    run["criteria"].as_array().unwrap().iter().map(|criterion| criterion["met"].clone()).collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}
