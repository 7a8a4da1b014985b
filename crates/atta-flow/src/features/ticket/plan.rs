//! The shape of a plan: children of one ticket in one pull request, or independent tickets that wait for each other.

use atta_text::{english, message};
use atta_wire::Prerequisites;
use serde_json::Value;

use crate::run::Run;

/// Returns the numbers that each task names in `depends_on`. They count from 1.
fn named(output: &Value) -> impl Iterator<Item = Vec<u64>> {
    let numbers =
        |task: &Value| task["depends_on"].as_array().into_iter().flatten().filter_map(Value::as_u64).collect();
    output["tasks"].as_array().into_iter().flatten().map(numbers)
}

/// Returns an entry for each task of an independent plan, and none for a plan of children.
pub(super) fn prerequisites(output: &Value) -> Vec<Prerequisites> {
    let places =
        |numbers: Vec<u64>| Prerequisites { tasks: numbers.iter().map(|own| own.saturating_sub(1) as u32).collect() };
    named(output).filter(|_| output["shape"] == "independent").map(places).collect()
}

/// A task may wait only for earlier ones, so no plan has a circle.
pub(crate) fn check(output: &Value) -> Result<(), String> {
    let wrong =
        named(output).zip(1_u64..).find(|(numbers, own)| numbers.iter().any(|other| !(1..*own).contains(other)));
    wrong
        .filter(|_| output["shape"].is_string())
        .map_or(Ok(()), |(_, number)| Err(english!("result.bad_dependency", number)))
}

/// Says which shape a planner has chosen. It is `None` for any other output.
pub(crate) fn describe(run: &Run, output: &Value) -> Option<String> {
    let is_independent = output["shape"].as_str()? == "independent";
    let list = |numbers: Vec<u64>| Vec::from_iter(numbers.iter().map(u64::to_string)).join(", ");
    let waiting = (1_u32..).zip(named(output).map(list)).filter(|(_, list)| is_independent && !list.is_empty());
    Some(message!(run.language(), "ticket.shape", is_independent, waiting = Vec::from_iter(waiting)))
}
