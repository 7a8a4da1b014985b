//! The comments on a ticket, the question about an edit, and a planner's tasks in the form of the task template.

use atta_text::markdown::inert;
use atta_text::{headline, message};
use atta_wire::Description;
use serde_json::Value;

use crate::features::{acceptance, evidence};
use crate::run::Run;

/// Returns the tasks in a planner's output.
pub(crate) fn tasks(run: &Run, output: &Value) -> Vec<Description> {
    output["tasks"].as_array().into_iter().flatten().map(|one| task(run, one)).collect()
}

pub(crate) fn task(run: &Run, task: &Value) -> Description {
    let section = |key: &str| match &task[key] {
        Value::Array(items) => {
            let boxes =
                items.iter().filter_map(Value::as_str).map(|item| format!("- [ ] {}\n", item.replace('\n', " ")));
            boxes.collect::<String>().trim().to_owned()
        }
        other => other.as_str().unwrap_or_default().trim().to_owned(),
    };
    let body = message!(
        run.language(),
        "ticket.body",
        background = section("background"),
        goal = section("goal"),
        behaviour = section("behaviour"),
        criteria = section("criteria"),
        scope = section("scope"),
        out_of_scope = section("out_of_scope")
    );
    Description { title: headline(task["title"].as_str().unwrap_or_default(), 200), body: inert(&body) }
}

pub(super) fn finished(run: &Run) -> String {
    message!(
        run.language(),
        "ticket.finished",
        url = run.pull.url(),
        branch = run.work.branch,
        evidence = evidence::text::table_and_pairs(run),
        criteria = acceptance::text::appendix(run)
    )
}

pub(super) fn ended(run: &Run, is_merged: bool) -> String {
    let stays_open = !acceptance::unfinished_tickets(run).is_empty();
    message!(run.language(), "ticket.ended", url = run.pull.url(), is_merged, stays_open)
}

pub(super) fn edit_question(run: &Run) -> String {
    message!(run.language(), "ticket.edit_question")
}
